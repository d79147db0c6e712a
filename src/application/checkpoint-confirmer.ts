import { inject, injectable } from "tsyringe";
import { findKeep, hasSummary, listKeepPinIds, parseKeep } from "../domain/history/checkpoint.js";
import { ProjectDirectory } from "../domain/history/file-path.js";
import { truncateMiddle } from "../domain/work-log/truncation.js";
import { SessionRepository } from "./ports/session-repository.js";
import { RequestProjector } from "./project/request-projector.js";

/** Writes the result of `dcp_prune`. The planner reads the checkpoint itself from history. */
@injectable()
export class CheckpointConfirmer {
  constructor(
    @inject(SessionRepository) private readonly repository: SessionRepository,
    @inject(RequestProjector) private readonly projector: RequestProjector,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  /** Says what will stay after a call with `input`, and which entries of `keep` match nothing. Never rejects. */
  async confirmCheckpoint(sessionId: string, input: unknown): Promise<string> {
    const sentences = [
      "Eligible old outputs will be cleared before your next step.",
      ...(hasSummary(input) ? ["Your summary stays."] : []),
      ...(hasSummary(input) || parseKeep(input) ? await this.describeKeep(sessionId, input) : []),
    ];
    return `${sentences.join(" ")} Carry on.`;
  }

  private async describeKeep(sessionId: string, input: unknown): Promise<string[]> {
    const session = await this.repository.loadSession(sessionId).catch(() => undefined);
    const preview = session && (await this.projector.previewRequest(session.openNextRequest));
    const index = preview?.plannedRequest?.index;
    if (!index)
      return parseKeep(input)?.length ? ["keep applies, but its entries could not be checked."] : [];

    const keep =
      parseKeep(input) ?? index.indexedSteps.map(({ step }) => findKeep(step)).findLast(Boolean) ?? [];
    const { kept, unmatched } = Object.groupBy(keep, (entry) =>
      listKeepPinIds(entry, this.directory).some((pinId) => index.steps.pins.hasContent(pinId))
        ? "kept"
        : "unmatched",
    );
    const formatList = (label: string, entries: string[] | undefined) =>
      entries ? [`${label}: ${entries.map((entry) => truncateMiddle(entry)).join(", ")}.`] : [];
    return [
      ...formatList("Kept in full", kept),
      ...formatList("Matched no file or id in your context", unmatched),
    ];
  }
}
