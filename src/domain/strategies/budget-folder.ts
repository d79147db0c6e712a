import { injectable, injectAll } from "tsyringe";
import type { EstimatedTokens } from "../budget/token-scale.js";
import type { ToolCall } from "../history/transcript.js";
import type { IndexedProjection } from "../indexing/history-index.js";
import type { FoldableOutput, IndexedStep } from "../projection/indexed-step.js";
import type { ProjectionState } from "../projection/projection-state.js";
import type { Proposal } from "./consolidation-strategy.js";
import { FoldStrategy, OLDEST } from "./fold-strategy.js";

/** Folds eligible outputs until history meets a budget: first those that the fold strategies select, then the oldest. */
@injectable()
export class BudgetFolder {
  constructor(@injectAll(FoldStrategy) private readonly strategies: readonly FoldStrategy[]) {}

  /** Folds until history is at most `goalTokens` or no candidate is left, and restores outputs that are now pinned. */
  foldToBudget({ index, projection }: IndexedProjection, goalTokens: EstimatedTokens): Proposal {
    const { foldableOutputs: outputs, pinnedOutputs, recentZoneStart: until } = index.outputs;
    const restored = [...pinnedOutputs].filter(({ indexedStep, call }) =>
      projection.findFoldedOutput(indexedStep, call),
    );
    const aged = index.indexedSteps
      .slice(projection.folding.until, until)
      .flatMap(({ step }) => step.calls.flatMap((call) => outputs.get(call) ?? []));
    const exemptOutputs = new Set([...projection.folding.exemptOutputs, ...restored, ...aged]);
    const candidates = new Map(
      [...exemptOutputs]
        .filter(
          (output) => !pinnedOutputs.has(output) && projection.isUnmodified(output.indexedStep, output.call),
        )
        .sort((left, right) => left.indexedStep.index - right.indexedStep.index)
        .map((output) => [output.call, output]),
    );
    const freeableTokens = sumSavedTokens(candidates.values());
    const choices = { strategies: new Map<FoldableOutput, string>(), previous: projection.folding.choices };
    const folding = { from: projection.folding.from, until, outputs, exemptOutputs, choices };
    const next = projection.copyWith({ folding });
    let tokens = projection.tokens + sumSavedTokens(restored);

    const foldCalls = (calls: Iterable<ToolCall>, strategyName: string) => {
      for (const call of calls) {
        const output = tokens > goalTokens ? candidates.get(call) : undefined;
        if (!output) continue;
        candidates.delete(call);
        exemptOutputs.delete(output);
        choices.strategies.set(output, strategyName);
        tokens -= output.savedTokens;
      }
    };
    for (const strategy of this.strategies) {
      const [oldest] = candidates.values();
      if (tokens <= goalTokens || !oldest) break;
      const visible = listUnfoldedCalls(next, index.indexedSteps.slice(oldest.indexedStep.index));
      foldCalls(strategy.selectCandidates({ candidates: [...candidates.keys()], visible }), strategy.name);
    }
    foldCalls(candidates.keys(), OLDEST);
    const remaining = { normal: sumSavedTokens(candidates.values()), underPressure: 0 };
    return { projection: next.copyWith({ tokens }), freeableTokens, remaining };
  }
}

function listUnfoldedCalls(projection: ProjectionState, steps: readonly IndexedStep[]): ToolCall[] {
  const visible: ToolCall[] = [];
  for (const indexedStep of steps) {
    for (const call of indexedStep.step.calls)
      if (call.foldRestriction !== "already-folded" && projection.isUnmodified(indexedStep, call))
        visible.push(call);
  }
  return visible;
}

function sumSavedTokens(outputs: Iterable<FoldableOutput>): number {
  return [...outputs].reduce((total, { savedTokens }) => total + savedTokens, 0);
}
