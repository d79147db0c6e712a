import { inject, injectable } from "tsyringe";
import { ProjectDirectory } from "../../domain/history/file-path.js";
import { getReplyPinId } from "../../domain/history/pin-ids.js";
import type { PlannedRequest } from "../../domain/planning/planner-session.js";
import { isReply } from "../../domain/projection/indexed-step.js";
import { truncateEnd } from "../../domain/work-log/truncation.js";
import { SessionRepository } from "../ports/session-repository.js";
import type { PinChoice } from "../ports/tui-channel.js";
import { CallLister, findFile, formatCallName, getCallPinId } from "./call-lister.js";

const GROUPS = ["pinned", "file", "reply", "result"] as const;
/** The host's select dialog renders every option. */
const MAX_CHOICES_PER_GROUP = 200;

/** Lists what `/dcp-pin` offers. */
@injectable()
export class PinChoiceLister {
  constructor(
    @inject(SessionRepository) private readonly repository: SessionRepository,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  /** Returns all `pins`, and then the other files, replies and results of `request`, newest first. Never rejects. */
  async listChoices(
    sessionId: string,
    request: PlannedRequest,
    pins: readonly string[],
  ): Promise<PinChoice[]> {
    const choices = new Map<string, PinChoice>();
    for (const choice of [
      ...new CallLister(request, this.directory).listPinChoices(pins),
      ...listReplies(request),
    ])
      choices.getOrInsert(
        choice.pinId,
        pins.includes(choice.pinId) ? { ...choice, group: "pinned" } : choice,
      );

    const absentPins = pins.filter((pinId) => !choices.has(pinId));
    const names = absentPins.length > 0 ? await this.loadNames(sessionId, absentPins) : undefined;
    for (const pinId of absentPins) {
      const name = names?.get(pinId);
      const disposition = request.index.steps.pins.hasContent(pinId)
        ? "unchanged"
        : name
          ? "compacted"
          : "unread";
      choices.set(pinId, {
        pinId,
        group: "pinned",
        name: name ?? "A path that you typed",
        tokens: 0,
        disposition,
      });
    }
    const groups = Object.groupBy(choices.values(), ({ group }) => group);
    return GROUPS.flatMap((group) => groups[group]?.slice(0, MAX_CHOICES_PER_GROUP) ?? []);
  }

  /** A pin stores no name, so one from before a compaction is named from the whole stored history. */
  private async loadNames(sessionId: string, pins: readonly string[]): Promise<Map<string, string>> {
    const { entries = [] } = (await this.repository.readEntries(sessionId).catch(() => undefined)) ?? {};
    const { directory } = this;
    return new Map(
      entries.map(({ call, text }) =>
        call
          ? [
              getCallPinId(call, pins, directory),
              findFile(call, directory) ?? formatCallName(call, directory),
            ]
          : [getReplyPinId(text), truncateEnd(text)],
      ),
    );
  }
}

function listReplies({ index, projection, historyScale }: PlannedRequest): PinChoice[] {
  return index.indexedSteps.toReversed().flatMap((reply): PinChoice | [] => {
    const { texts, textTokens } = reply.step;
    if (!isReply(reply.step)) return [];
    const text = texts.find((candidate) => candidate.trim()) ?? "";
    const disposition =
      (projection.getOldReplyTokens(reply) ?? textTokens) < textTokens ? "shortened" : "unchanged";
    const tokens = Math.round(textTokens * historyScale);
    return {
      pinId: getReplyPinId(text),
      group: "reply",
      name: truncateEnd(text.trim()),
      tokens,
      disposition,
    };
  });
}
