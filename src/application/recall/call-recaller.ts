import { inject, injectable } from "tsyringe";
import { toAbsolutePath, ProjectDirectory } from "../../domain/history/file-path.js";
import { truncateEnd } from "../../domain/work-log/truncation.js";
import { SessionRepository, type StoredEntry } from "../ports/session-repository.js";
import { formatEntryPage, getEntryText, type ToolResult } from "./entry-page.js";
import { formatMatchList, findMatches, rankEntry, MATCH_RANKS } from "./entry-search.js";
import { parseIds, parseRecallRequest, type RecallArguments, type RecallRequest } from "./recall-request.js";
import { DEFAULT_PAGE_LIMIT, type PageLimit } from "./text-pages.js";
import { TextQuery } from "./text-query.js";

const UNREADABLE_MESSAGE =
  "The stored history could not be read. Try once more, or run the original call again.";
const NO_MATCH_MESSAGE =
  "Nothing stored matches. The query is plain text, not a pattern: try a shorter piece, or run the call again.";
const WORD_SEARCH_NOTICE = "Nothing holds that exact text, so its words were sought one by one.";
const PARTIAL_HISTORY_NOTICE =
  "OpenCode did not give the history from before its last summary, so that was left out.";

/** The longest sole match that is returned in full instead of as an excerpt, by how the query matches it. */
const MAX_INLINE_CHARACTERS = { subject: 5_000, mention: 1_000 };

type Entries = readonly StoredEntry[];

/** Implements `dcp_recall`: returns entries of stored history by id, or searches them by query. */
@injectable()
export class CallRecaller {
  constructor(
    @inject(SessionRepository) private readonly history: SessionRepository,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  async recall(sessionId: string, args: RecallArguments, limit = DEFAULT_PAGE_LIMIT): Promise<ToolResult> {
    const request = parseRecallRequest(args);
    if ("error" in request) return { text: request.error };
    try {
      const { entries, startsAtCompaction } = await this.history.readEntries(sessionId);
      // No round removes the user's words, and the latest message would match most queries.
      const result = this.resolveRequest(
        entries.filter(({ kind }) => kind !== "message"),
        request,
        limit,
      );
      return startsAtCompaction ? { ...result, text: `${PARTIAL_HISTORY_NOTICE}\n${result.text}` } : result;
    } catch {
      return { text: UNREADABLE_MESSAGE };
    }
  }

  private resolveRequest(entries: Entries, request: RecallRequest, limit: PageLimit): ToolResult {
    const { ids, query, offset } = request;
    if (query === undefined) return this.formatPagesById(entries, request, limit);
    // A model may put ids in the query.
    const queryIds = ids.length > 0 ? [] : parseIds(query);
    if (queryIds.length > 0 && queryIds.every((id) => findEntriesById(entries, id).length > 0))
      return this.formatPagesById(entries, { ...request, ids: queryIds }, limit);

    const scope = ids.length > 0 ? ids.flatMap((id) => findEntriesById(entries, id)).toReversed() : entries;
    for (const isWordSearch of [false, true]) {
      const textQuery = new TextQuery(isWordSearch ? query.split(/\s+/) : [query]);
      const matches = findMatches(scope, textQuery);
      const [best] = matches;
      if (!best) continue;
      const kind = ids.length > 0 || rankEntry(best, textQuery) < MATCH_RANKS.mention ? "subject" : "mention";
      const isShort = getEntryText(best).text.length <= MAX_INLINE_CHARACTERS[kind];
      if (matches.length === 1 && (isShort || offset !== undefined || request.lines))
        return formatEntryPage(best, request, this.findLaterChangeIds(best, entries), limit);
      const isOutdated = (entry: StoredEntry) => this.findLaterChangeIds(entry, entries).length > 0;
      const list = formatMatchList(matches, offset ?? 0, textQuery, isOutdated);
      return { text: isWordSearch ? `${WORD_SEARCH_NOTICE}\n${list}` : list };
    }
    // Some models fill in every argument, so the ids still apply if the query matches nothing.
    return ids.length > 0 ? this.formatPagesById(entries, request, limit) : { text: NO_MATCH_MESSAGE };
  }

  /** Divides `limit` among the requested ids, shortest entry first, so that longer ones get the unused space. */
  private formatPagesById(entries: Entries, request: RecallRequest, limit: PageLimit): ToolResult {
    const lookups = request.ids.map((id, index) => {
      const matches = findEntriesById(entries, id);
      return { id, index, matches, length: matches[0] ? getEntryText(matches[0]).text.length : 0 };
    });
    const results: ToolResult[] = [];
    let { bytes, lines } = limit;
    let remainingCount = lookups.length;
    for (const { id, index, matches } of lookups.toSorted((left, right) => left.length - right.length)) {
      const share = { bytes: Math.floor(bytes / remainingCount), lines: Math.floor(lines / remainingCount) };
      const result = !matches[0]
        ? { text: `Nothing in this session has the id ${truncateEnd(id)}. A query finds ids.` }
        : matches.length > 1
          ? { text: formatMatchList(matches, request.offset ?? 0, undefined, () => false) }
          : formatEntryPage(matches[0], request, this.findLaterChangeIds(matches[0], entries), share);
      results[index] = result;
      bytes -= new TextEncoder().encode(result.text).length + 2;
      lines -= result.text.split("\n").length + 1;
      remainingCount--;
    }
    const attachments = results.flatMap((result) => result.attachments ?? []);
    return { text: results.map(({ text }) => text).join("\n\n"), attachments };
  }

  /** Returns the ids of the later calls that changed a file of `entry`, oldest first. */
  private findLaterChangeIds(entry: StoredEntry, entries: Entries): string[] {
    const listFiles = ({ call }: StoredEntry) => {
      const effects = call?.status === "completed" ? call.getFileEffects() : [];
      return effects.map(({ file }) => toAbsolutePath(file, this.directory));
    };
    const files = new Set(listFiles(entry));
    return entries
      .slice(entries.indexOf(entry) + 1)
      .filter((later) => later.call?.role === "change" && listFiles(later).some((file) => files.has(file)))
      .map(({ id }) => id);
  }
}

/** Returns the entries with the short id `requestedId`, or else those with it among `otherIds`, newest first. */
function findEntriesById(entries: Entries, requestedId: string): StoredEntry[] {
  const spellings = [requestedId, requestedId.toLowerCase()];
  const byShortId = entries.filter(({ id }) => id === requestedId.toLowerCase());
  const byOtherId = entries.filter(({ otherIds }) => otherIds.some((id) => spellings.includes(id)));
  return (byShortId.length > 0 ? byShortId : byOtherId).toReversed();
}
