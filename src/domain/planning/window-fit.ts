// Keeps a request inside the model's context window, since a refusal can end the session.
import { DENSE_SCALE, estimateOutputScale, type EstimatedTokens } from "../budget/token-scale.js";
import { isSameModel, type ModelRef, type Step } from "../history/transcript.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import { MARKER_TOKENS, type ProjectionState } from "../projection/projection-state.js";
import { findLatestResponseIndex, LogFitter, omitRepeatedMessages } from "./log-fitting.js";
import type { PlannerState } from "./planner-state.js";

/** The share of the window's capacity that a fitted request fills. */
const FITTED_SHARE = 0.9;
/** The overhead to assume after a compaction, on a host that doesn't expose its system text and tools. */
const DEFAULT_OVERHEAD_TOKENS = 10_000;
/** The least that a truncated result keeps. */
const MIN_TRUNCATED_TOKENS = 300;
const BACKOFF_START_FAILURE_COUNT = 4;

/** Returns true if `model` would refuse a request with `tokens` of history, and fitting should be tried. */
export function exceedsWindow(state: PlannerState, tokens: EstimatedTokens, model?: ModelRef): boolean {
  const { budget, policy } = state.options;
  if (tokens <= state.getWindowCapacity().safe && !followsCompaction(state)) return false;
  if (isBackingOff(state) || (model && !isSameModel(model, budget.model))) return false;
  if (policy.rules.defersToCompaction && exceedsThresholdWithoutUsage(state, tokens)) return false;
  return tokens > getHistoryCapacity(state, estimateOutputScale(getLatestResponse(state)?.calls ?? []));
}

/**
 * Shrinks `original` to the window: first by omitting repeated user text, then by the strategy's own means, then by
 * logging whole steps, and last by omitting the user's older images and truncating the latest results.
 * Returns `undefined` if the request still doesn't fit.
 */
export function fitToContextWindow(
  state: PlannerState,
  original: ProjectionState,
): ProjectionState | undefined {
  const { index, options } = state;
  const stepScale = estimateOutputScale(getLatestResponse(state)?.calls ?? []);
  const capacityTokens = getHistoryCapacity(state, stepScale);
  const goalTokens = capacityTokens * FITTED_SHARE;
  const earlierSteps = index.indexedSteps.slice(0, Math.max(0, findLatestResponseIndex(index)));
  let projection = omitRepeatedMessages({ index, projection: original });
  projection = options.strategy.shrinkSteps?.({ index, projection }, earlierSteps, goalTokens) ?? projection;
  if (projection.tokens > capacityTokens)
    projection = new LogFitter(index, projection, goalTokens).logOlderSteps();
  const { likely, safe } = state.getWindowCapacity(stepScale);
  projection = omitOldestImages(projection, earlierSteps, safe);
  // Truncating dense text frees more of the provider's tokens than its estimate.
  const densityFactor = Math.max(1, stepScale / state.calibrator.calibration.scale);
  const excessTokens = (projection.tokens - safe + (likely * (1 - FITTED_SHARE)) / 2) / densityFactor;
  if (projection.tokens > safe) projection = truncateLatestResults(state, projection, excessTokens);
  return projection.tokens <= likely ? projection : undefined;
}

/**
 * Returns true while window fitting is in exponential backoff. After `BACKOFF_START_FAILURE_COUNT` consecutive
 * failures the declared window is probably too small, and each attempt reads all history, so attempts get rarer.
 */
function isBackingOff({ index, fitFailures: { count, stepCount } }: PlannerState): boolean {
  return index.indexedSteps.length < stepCount + Math.floor(2 ** (count - BACKOFF_START_FAILURE_COUNT));
}

/**
 * Returns true if `tokens` is over the threshold and no recent usage was reported. The host then compacts only after
 * a refusal, which fitting every request would prevent indefinitely.
 */
function exceedsThresholdWithoutUsage(state: PlannerState, tokens: EstimatedTokens): boolean {
  const { modelInfo, thresholdTokens } = state.options.budget;
  const tokensSinceUsage = state.index.originalTokens - state.calibrator.lastReportedHistoryTokens;
  return (
    tokensSinceUsage >= modelInfo.limits.context && tokens - state.headroom.unreportedTokens > thresholdTokens
  );
}

/** Omits the images of the user messages in `steps`, oldest first, until `original` has at most `maxTokens`. */
function omitOldestImages(
  original: ProjectionState,
  steps: readonly IndexedStep[],
  maxTokens: EstimatedTokens,
): ProjectionState {
  let excessTokens = original.tokens - maxTokens;
  const messages: IndexedStep[] = [];
  for (const message of steps) {
    // This is 0 under a profile that doesn't count media.
    const imageTokens = message.bodyTokens - message.step.tokens;
    if (excessTokens <= 0) break;
    if (message.step.author !== "user" || imageTokens <= 0 || original.omittedImages.has(message)) continue;
    messages.push(message);
    excessTokens -= imageTokens - message.step.imageCount * MARKER_TOKENS;
  }
  return original.shortenMessages("omittedImages", messages);
}

/** Removes `excessTokens` from the latest step's large results, the same share from each. */
function truncateLatestResults(
  state: PlannerState,
  original: ProjectionState,
  excessTokens: number,
): ProjectionState {
  const calls = (getLatestResponse(state)?.calls ?? [])
    .filter((call) => call.outputTokens > MIN_TRUNCATED_TOKENS && !original.truncatedResults.has(call))
    .filter((call) => !state.options.protector.getRetentionReason(call));
  const removableTokens = calls.reduce((total, call) => total + call.outputTokens - MIN_TRUNCATED_TOKENS, 0);
  const keptShare = Math.max(0, 1 - excessTokens / removableTokens);
  return calls.reduce((projection, call) => {
    const keptTokens = MIN_TRUNCATED_TOKENS + (call.outputTokens - MIN_TRUNCATED_TOKENS) * keptShare;
    return projection.truncateResult(call, Math.floor(keptTokens));
  }, original);
}

/** Returns the history that fits, if the results that no reported usage covers have the token scale `stepScale`. */
function getHistoryCapacity(state: PlannerState, stepScale: number): EstimatedTokens {
  const { safe } = state.getWindowCapacity(stepScale);
  if (!followsCompaction(state)) return safe;
  return (safe - (state.calibrator.calibration.overheadTokens ? 0 : DEFAULT_OVERHEAD_TOKENS)) / DENSE_SCALE;
}

/** Returns true if no response has come since the host's compaction, so that no reported usage covers the history. */
function followsCompaction(state: PlannerState): boolean {
  const first = state.index.indexedSteps.find(({ step, index }) => step.isCompaction || index > 1)?.step;
  if (!first?.isCompaction) return false;
  return (getLatestResponse(state)?.createdAt ?? -Infinity) <= (first.createdAt ?? -Infinity);
}

function getLatestResponse({ index }: PlannerState): Step | undefined {
  return index.indexedSteps[findLatestResponseIndex(index)]?.step;
}
