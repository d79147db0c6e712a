import type { ReportedTokens } from "../budget/token-scale.js";
import type { PlannerState } from "./planner-state.js";
import type { RoundCostEstimate } from "./round-cost.js";

/** The number of latest steps from which the growth rate is measured. */
const SAMPLE_STEP_COUNT = 12;
/** The most requests to simulate. For a session that grows more slowly, each one stands for several. */
const MAX_FORECAST_REQUESTS = 400;

export interface Forecast {
  /** The prompt size, in the provider's tokens, at which the round is due. */
  readonly prompt: ReportedTokens;
  /** Whether one more step of the recent size triggers the round. */
  readonly isNext: boolean;
  /** Whether the round starts at once if the cache expires first. */
  readonly followsPause: boolean;
}

/** Predicts the next round at the recent growth rate. Returns `undefined` if the host's compaction comes first. */
export function forecastNextRound(state: Readonly<PlannerState>): Forecast | undefined {
  const { policy, budget } = state.options;
  const { indexedSteps } = state.index;
  const { growthTokens, freeableGrowth } = measureGrowthRate(state);
  const maxHistoryTokens = state.maxHistoryTokens * state.historyScale;
  let metrics = { ...state.computeMetrics(), isPaused: false };
  if (policy.rules.minEarlyRoundTokens < Infinity)
    metrics.roundCost ??= state.estimateRoundCost(metrics.promptTokens);
  // If the cache was cold for this request, the request has warmed it.
  if (policy.inRounds && indexedSteps.at(-1)?.step.author === "user") metrics.isCacheCold = false;
  const followsPause =
    !metrics.isCacheCold && "trigger" in policy.decideRound({ ...metrics, isCacheCold: true });
  for (let requestCount = 1; metrics.promptTokens < budget.thresholdTokens; requestCount++) {
    const { historyTokens, promptTokens, targetTokens } = metrics;
    metrics = {
      ...metrics,
      historyTokens: historyTokens + growthTokens,
      promptTokens: promptTokens + growthTokens,
      unsentTokens: growthTokens,
      isNearThreshold: historyTokens + growthTokens > maxHistoryTokens,
      freeableTokens: metrics.freeableTokens + freeableGrowth,
      maxFreeableTokens: metrics.maxFreeableTokens + freeableGrowth,
      roundCost: metrics.roundCost && advanceRoundCost(metrics.roundCost, freeableGrowth),
    };
    const isCoolingDown = indexedSteps.length + requestCount < state.cooldownEndIndex;
    if ("waiting" in policy.decideRound(isCoolingDown ? { ...metrics, roundCost: undefined } : metrics))
      continue;
    const tokensToTarget = historyTokens <= targetTokens ? targetTokens - historyTokens : Infinity;
    const prompt = Math.round(promptTokens + Math.min(growthTokens, tokensToTarget));
    return { prompt, isNext: requestCount === 1, followsPause };
  }
  return undefined;
}

/** Returns `cost` one request later, when its freeable tokens have been read once more and `addedTokens` have joined them. */
function advanceRoundCost(cost: RoundCostEstimate, addedTokens: ReportedTokens): RoundCostEstimate {
  const freeableTokens = cost.freeableTokens + addedTokens;
  return {
    ...cost,
    freeableTokens,
    meanAge: (cost.freeableTokens * (cost.meanAge + 1)) / (freeableTokens || 1),
  };
}

/** Returns the tokens that each request adds to history, and how many of them a round may later remove. */
function measureGrowthRate({ index, options, historyScale }: Readonly<PlannerState>) {
  const responses = index.indexedSteps
    .slice(-SAMPLE_STEP_COUNT)
    .filter(({ step }) => step.author === "model");
  let [totalTokens, removableTokens] = [0, 0];
  for (const response of responses) {
    totalTokens += response.originalTokens;
    removableTokens += options.strategy.getRemovableTokens(index, response);
  }
  const meanTokens = (totalTokens * historyScale) / Math.max(1, responses.length);
  const growthTokens = Math.max(meanTokens, options.budget.thresholdTokens / MAX_FORECAST_REQUESTS, 1);
  return {
    growthTokens,
    freeableGrowth: growthTokens * (totalTokens === 0 ? 1 : removableTokens / totalTokens),
  };
}
