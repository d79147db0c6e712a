import { inject, injectable } from "tsyringe";
import { ProjectDirectory } from "../../domain/history/file-path.js";
import { getReplyPinId } from "../../domain/history/pin-ids.js";
import { isReply } from "../../domain/projection/indexed-step.js";
import { truncateEnd } from "../../domain/work-log/truncation.js";
import type { ItemDisposition } from "../ports/inventory.js";
import { SessionRepository, type StoredEntry } from "../ports/session-repository.js";
import type { SearchMatch, SearchResult } from "../ports/tui-channel.js";
import { RequestProjector, type Preview } from "../project/request-projector.js";
import { findMatches, formatExcerptLine, listInputValues } from "../recall/entry-search.js";
import { TextQuery } from "../recall/text-query.js";
import { formatCallName, getCallPinId } from "./call-lister.js";
import { EntryLocator, type LocatedEntry } from "./entry-locator.js";

const MAX_MATCH_COUNT = 50;

const ENTRY_NAMES = {
  message: "Your message",
  reply: "The model's text",
  reasoning: "The model's reasoning",
};

/** Searches a whole session for `/dcp-log`, and says what its latest request had of each match. */
@injectable()
export class SessionSearcher {
  constructor(
    @inject(SessionRepository) private readonly repository: SessionRepository,
    @inject(RequestProjector) private readonly projector: RequestProjector,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  /** Rejects if the host fails. */
  async searchSession(sessionId: string, text: string, pins: readonly string[]): Promise<SearchResult> {
    const { entries, startsAtCompaction } = await this.repository.readEntries(sessionId);
    const query = new TextQuery([text]);
    const found = findMatches(entries, query);
    const session = found.length > 0 ? await this.repository.loadSession(sessionId) : undefined;
    const next = session && (await this.projector.previewRequest(session.openNextRequest));
    const latest = session?.latestRequest
      ? await this.projector.previewRequest(session.latestRequest.open)
      : next;
    const [inLatest, inNext] = [latest, next].map((preview) => locateEntries(preview, entries));

    const matches = found.slice(0, MAX_MATCH_COUNT).map((entry): SearchMatch => {
      const { call, kind } = entry;
      const name = call
        ? formatCallName(call, this.directory)
        : ENTRY_NAMES[kind as keyof typeof ENTRY_NAMES];
      const step = inNext?.get(entry)?.indexedStep.step;
      const disposition =
        inLatest?.get(entry)?.disposition ?? (inNext ? (step ? "new" : "compacted") : "unknown");
      const callPinId = call && getCallPinId(call, pins, this.directory);
      const replyPinId = kind === "reply" && step && isReply(step) ? getReplyPinId(entry.text) : undefined;
      // Only a file can come back after a compaction.
      const pinId = step || callPinId !== entry.id ? (callPinId ?? replyPinId) : undefined;
      const visibility = getVisibility(disposition, query.matches(name));
      const isPinned = pinId !== undefined && pins.includes(pinId);
      return { name, excerpt: findExcerpt(entry, query), visibility, disposition, pinId, isPinned };
    });
    return { matches, matchCount: found.length, startsAtCompaction };
  }
}

function locateEntries(
  preview: Preview | undefined,
  entries: readonly StoredEntry[],
): Map<StoredEntry, LocatedEntry> | undefined {
  return (
    preview?.plannedRequest && new EntryLocator(preview.plannedRequest, preview.plan).locateEntries(entries)
  );
}

/** A folded call and a line of the work log still show the call's name, so that counts if `matchesName`. */
function getVisibility(disposition: ItemDisposition, matchesName: boolean): SearchMatch["visibility"] {
  if (typeof disposition === "string") {
    if (disposition === "new" || disposition === "unknown") return undefined;
    return disposition === "unchanged" ? "full" : disposition === "shortened" ? "part" : "none";
  }
  const nameOnly = matchesName ? "part" : "none";
  if (disposition.kind === "logged")
    return ({ full: "full", excerpt: "part", line: nameOnly, count: "none" } as const)[disposition.level];
  return disposition.kind === "folded" || disposition.reason === "already-folded" ? nameOnly : "full";
}

function findExcerpt({ call, text }: StoredEntry, query: TextQuery): string {
  const lines = [text, ...listInputValues(call?.input)].flatMap((value) => value.split("\n"));
  const line = lines.find((candidate) => query.matches(candidate));
  return line === undefined ? truncateEnd(text) : formatExcerptLine(line, 0, query).trim();
}
