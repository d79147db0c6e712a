// Runs rounds. Each function updates the `state` that it is given.
import type { ModelRef } from "../history/transcript.js";
import { findFirstChangedIndex } from "../projection/first-change.js";
import type { ProjectionState } from "../projection/projection-state.js";
import type { Proposal } from "../strategies/consolidation-strategy.js";
import { dropInvalidatedReasoning } from "./log-fitting.js";
import type { PlannerState } from "./planner-state.js";
import type { RequestMetrics, Trigger } from "./round-policy.js";
import { exceedsWindow, fitToContextWindow } from "./window-fit.js";

/** A round that can stop part-way folds down to this share of the target. */
const ROUND_DEPTH = 0.25;
/** The steps to skip after an early round proved worse than its estimate. */
const COOLDOWN_STEP_COUNT = 4;
/** The smallest history that the free space is computed from. A lower target asks for earlier rounds, not for an unusable log. */
const MIN_QUOTA_BASE_TOKENS = 40_000;

/** Runs the round that is due, if any, for a request to `model` that is sent now. */
export function runDueRound(state: PlannerState, model: ModelRef | undefined): void {
  const metrics = state.computeMetrics(model);
  const decision = state.options.policy.decideRound(metrics);
  const { pendingTrigger } = state;
  let trigger = "trigger" in decision ? decision.trigger : undefined;
  const restoresContent = pendingTrigger === "pinned" || pendingTrigger === "needed";
  if (restoresContent && !(trigger && metrics.historyTokens > metrics.targetTokens)) trigger = pendingTrigger;

  // The estimate scans the whole request, so it is made for every second step.
  if (!trigger && metrics.roundCost) state.cooldownEndIndex = state.index.indexedSteps.length + 2;

  let proposal = trigger && proposeRound(state, trigger, metrics);
  if (trigger && proposal && !restoresContent) trigger = confirmTrigger(state, trigger, proposal, metrics);
  if (!trigger && exceedsWindow(state, state.projection.tokens, model))
    proposal = proposeRound(state, (trigger = "last-chance"), metrics);
  // A new layout can be larger than the last one, which is acceptable only to restore content.
  const mayGrow =
    restoresContent || (trigger === "asked" && state.options.strategy.hidesPinnedContent(state));
  if (trigger) runRound(state, trigger, mayGrow || proposal?.freeableTokens ? proposal : undefined, model);
  state.unsentTokens = 0;
  state.transientSavedTokens &&= 0;
}

/** Replays an earlier request to `model`. Without rounds its folds were transient, so only their size is recorded. */
export function replayPastRequest(state: PlannerState, model: ModelRef | undefined): void {
  const isPermanent = state.options.policy.inRounds || state.isPaused || state.pendingTrigger === "asked";
  if (isPermanent || exceedsWindow(state, state.projection.tokens - state.freeable.normal, model))
    return runDueRound(state, model);
  const { historyTokens, targetTokens, freeableTokens, isBlocked } = state.computeMetrics(model);
  const savedTokens = isBlocked
    ? 0
    : Math.min(historyTokens - targetTokens, freeableTokens) / state.historyScale;
  state.transientSavedTokens = savedTokens > 0 ? savedTokens : state.transientSavedTokens && 0;
}

/** Makes `projection` current, and records a round if it sends anything differently. */
export function recordRound(state: PlannerState, projection: ProjectionState, trigger: Trigger): void {
  const { indexedSteps } = state.index;
  const firstChangedIndex = findFirstChangedIndex(state.projection, projection, indexedSteps);
  const freedTokens = Math.round((state.projection.tokens - projection.tokens) * state.historyScale);
  state.projection = projection;
  if (firstChangedIndex < Infinity)
    state.rounds = [
      ...state.rounds,
      { stepCount: indexedSteps.length, trigger, freedTokens, firstChangedIndex },
    ];
}

/** Decides again with the exact saving of `proposal` in place of the estimate. Returns the trigger if a round is still due. */
function confirmTrigger(
  state: PlannerState,
  trigger: Trigger,
  proposal: Proposal,
  metrics: RequestMetrics,
): Trigger | undefined {
  const { policy } = state.options;
  const { roundCost } = metrics;
  const freeableTokens = proposal.freeableTokens * state.historyScale;
  if (trigger === "paid-back" && roundCost) {
    const rewrittenTokens = roundCost.rewrittenTokens + roundCost.freeableTokens - freeableTokens;
    const exactCost = { ...roundCost, freeableTokens, rewrittenTokens };
    if ("trigger" in policy.decideRound({ ...metrics, roundCost: exactCost })) return trigger;
    state.cooldownEndIndex = state.index.indexedSteps.length + COOLDOWN_STEP_COUNT;
    return undefined;
  }
  state.freeable = { ...state.freeable, normal: proposal.freeableTokens };
  const exact = { ...metrics, freeableTokens, maxFreeableTokens: freeableTokens, roundCost: undefined };
  const decision = policy.decideRound(exact);
  return "trigger" in decision ? decision.trigger : undefined;
}

function proposeRound(state: PlannerState, trigger: Trigger, metrics: RequestMetrics): Proposal {
  const { options, historyScale } = state;
  const depth = options.policy.inRounds || trigger === "last-chance" ? ROUND_DEPTH : 1;
  const goalTokens = (metrics.targetTokens * depth) / historyScale;
  return options.strategy.proposeRound(state, {
    tokens: trigger === "asked" ? -Infinity : trigger === "pinned" ? Infinity : goalTokens,
    maxTokens: state.maxHistoryTokens,
    isNearThreshold: metrics.isNearThreshold,
    start: trigger === "paid-back" ? (metrics.roundCost?.start ?? 0) : 0,
    quotaBaseTokens: Math.max(metrics.targetTokens, MIN_QUOTA_BASE_TOKENS) / historyScale,
  });
}

/** Applies `proposal`, and shortens the request further if `model` would still refuse it. */
function runRound(state: PlannerState, trigger: Trigger, proposal?: Proposal, model?: ModelRef): void {
  const keepValidReasoning = (projection: ProjectionState) =>
    state.options.traits.discardsReasoning ? dropInvalidatedReasoning(state, projection) : projection;
  let projection = keepValidReasoning(proposal?.projection ?? state.projection);
  if (exceedsWindow(state, projection.tokens, model)) {
    const fitted = fitToContextWindow(state, projection);
    const stepCount = fitted ? 0 : state.index.indexedSteps.length;
    state.fitFailures = { count: fitted ? 0 : state.fitFailures.count + 1, stepCount };
    // If the request can't fit, the host's compaction should get the session without the extra truncation.
    projection = keepValidReasoning(fitted ?? projection);
  }
  state.pendingTrigger = undefined;
  state.freeable = proposal?.remaining ?? state.freeable;
  recordRound(state, projection, trigger);
}
