import { predictPromptTokens } from "../../domain/budget/usage-calibrator.js";
import { isSameModel } from "../../domain/history/transcript.js";
import type { IndexedProjection } from "../../domain/indexing/history-index.js";
import { forecastNextRound, type PlannedRequest, type Round } from "../../domain/planning/planner-session.js";
import { REDUNDANT } from "../../domain/strategies/fold-strategy.js";
import { sum } from "../numbers.js";
import type { PlanChanges, SessionMetrics } from "../ports/projection-report.js";
import { computeRetainedTokens } from "./inventory.js";

/** Counts what `planned` changes. `scale` converts estimates to the provider's tokens. */
export function computeChanges(planned: IndexedProjection, scale: number, targetTokens: number): PlanChanges {
  const strategyNames = [...planned.projection.collectFolds().values()];
  return {
    historyTokensBefore: Math.round(planned.index.originalTokens * scale),
    historyTokensAfter: Math.round(planned.projection.tokens * scale),
    targetTokens,
    foldedOutputs: strategyNames.length,
    redundantOutputs: strategyNames.filter((name) => name === REDUNDANT).length,
    loggedSteps: planned.projection.countLoggedSteps(),
  };
}

export function computeSessionMetrics(request: PlannedRequest): SessionMetrics {
  const { calibration } = request.calibrator;
  const { limits, prices } = request.options.budget.modelInfo;
  const { historyTokens, promptTokens, targetTokens, freeableTokens } = request.computeMetrics();
  return {
    unfoldedPromptTokens: Math.round(predictPromptTokens(calibration, request.index.originalTokens)),
    sentPromptTokens: Math.round(promptTokens),
    overheadTokens: Math.round(calibration.overheadTokens - request.mediaTokens),
    thresholdTokens: request.options.budget.thresholdTokens,
    modelInfo: { limits, prices },
    usesRounds: request.options.policy.inRounds,
    rounds: request.rounds.map((round) => {
      const { stepCount, trigger, freedTokens } = round;
      return { stepIndex: stepCount, trigger, freedTokens, wasSent: wasRoundSent(round, request) };
    }),
    isPaused: request.isPaused,
    deferralReason: request.deferralReason,
    nextRound: forecastNextRound(request),
    isQuotaExceeded: request.projection.log?.segments.some(({ isQuotaExceeded }) => isQuotaExceeded) ?? false,
    retainedTokens: Math.round(historyTokens - freeableTokens),
    retainedTokensByCause: historyTokens > targetTokens ? computeRetainedTokens(request) : undefined,
  };
}

/**
 * Returns false if history contradicts a round: another model answered its request, or the reported prompt grew as if
 * nothing had been freed. The planner derives past rounds from the current model and settings, so some were never sent.
 */
function wasRoundSent(
  { stepCount, freedTokens }: Round,
  { index, options, calibrator }: PlannedRequest,
): boolean {
  const steps = index.indexedSteps;
  let [before, after] = [stepCount - 1, stepCount];
  while (steps[before]?.step.author === "user") before--;
  while (steps[after]?.step.author === "user") after++;
  const { model } = options.budget;
  const isCurrentModel = (stepIndex: number) => isSameModel(steps[stepIndex]?.step.model ?? model, model);
  if (!isCurrentModel(after)) return false;

  const [earlier, later] = [steps[before]?.step.usage?.prompt, steps[after]?.step.usage?.prompt];
  if (!earlier || !later || !isCurrentModel(before) || freedTokens <= 0) return true;
  const addedTokens =
    calibrator.calibration.scale * sum(steps.slice(before, after), ({ step }) => step.tokens);
  return later - earlier <= Math.max(0, addedTokens - freedTokens / 2);
}
