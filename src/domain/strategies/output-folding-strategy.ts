import { inject, injectable } from "tsyringe";
import type { ToolCall } from "../history/transcript.js";
import type { HistoryIndex, IndexedProjection } from "../indexing/history-index.js";
import { getResultTokens } from "../indexing/sizing.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import { BudgetFolder } from "./budget-folder.js";
import type { ConsolidationStrategy, RoundGoal } from "./consolidation-strategy.js";

/** Replaces old successful outputs with the host's placeholder. */
@injectable()
export class OutputFoldingStrategy implements ConsolidationStrategy {
  readonly profile = "standard";
  readonly usesWorkLog = false;

  constructor(@inject(BudgetFolder) private readonly budgetFolder: BudgetFolder) {}

  getNewlyFreeableTokens({ index: { outputs }, projection }: IndexedProjection) {
    let normal = 0;
    for (const output of outputs.changedOutputs) {
      if (projection.isUnmodified(output.indexedStep, output.call))
        normal += outputs.pinnedOutputs.has(output) ? -output.savedTokens : output.savedTokens;
    }
    return { normal, underPressure: 0 };
  }

  getRemovableTokens({ options: { protector, sizing } }: HistoryIndex, { step }: IndexedStep) {
    const foldableCalls = step.calls.filter((call) => !protector.getKeepReason(call));
    return foldableCalls.reduce((total, call) => total + getResultTokens(sizing, call), 0);
  }

  proposeRound(current: IndexedProjection, goal: RoundGoal) {
    return this.budgetFolder.foldToBudget(current, goal.tokens);
  }

  shrinkSteps({ index, projection }: IndexedProjection, steps: readonly IndexedStep[], goalTokens: number) {
    for (const indexedStep of steps) {
      for (const call of indexedStep.step.calls) {
        const mayFold = !index.options.protector.getKeepReason(call) && !index.outputs.isPinned(call);
        if (projection.tokens > goalTokens && mayFold && projection.isUnmodified(indexedStep, call))
          projection = projection.truncateResult(call, 0);
      }
    }
    return projection;
  }

  isPinned({ outputs }: HistoryIndex, call: ToolCall) {
    return outputs.isPinned(call);
  }

  hidesPinnedContent({ index, projection }: IndexedProjection) {
    const pinnedOutputs = index.outputs.pinnedOutputs.values();
    return pinnedOutputs.some(({ indexedStep, call }) => projection.findFoldedOutput(indexedStep, call));
  }

  getKeepReason({ index: { outputs, options } }: IndexedProjection, _step: IndexedStep, call: ToolCall) {
    const reason = options.protector.getKeepReason(call) ?? (outputs.isPinned(call) ? "pinned" : undefined);
    return reason ?? (outputs.foldableOutputs.has(call) ? undefined : "recent");
  }
}
