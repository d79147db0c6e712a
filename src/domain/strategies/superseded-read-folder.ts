import { inject, injectable } from "tsyringe";
import { ProjectDirectory } from "../history/file-path.js";
import { FileStateIndex, isCurrentCopy } from "../history/file-state-index.js";
import type { ToolCall } from "../history/transcript.js";
import { SUPERSEDED, type FoldCandidates, type FoldStrategy } from "./fold-strategy.js";

/** Selects reads whose lines a later step has read again, or whose file it has replaced. */
@injectable()
export class SupersededReadFolder implements FoldStrategy {
  readonly name = SUPERSEDED;

  constructor(@inject(ProjectDirectory) private readonly projectDirectory: string) {}

  selectCandidates({ visible }: FoldCandidates): readonly ToolCall[] {
    const fileStates = new FileStateIndex(this.projectDirectory);
    for (const call of visible) fileStates.addStep({ calls: [call] });
    return visible.filter((call) =>
      fileStates.getCopies(call).some((copy) => copy.kind === "read" && !isCurrentCopy(copy)),
    );
  }
}
