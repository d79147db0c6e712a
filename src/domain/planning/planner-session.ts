import { findKeep, isCheckpoint } from "../history/checkpoint.js";
import type { ControlMark } from "../history/session-controls.js";
import type { ModelRef, Step } from "../history/transcript.js";
import { getResultTokens } from "../indexing/sizing.js";
import { isCallInContext } from "../work-log/visibility.js";
import { PlannerState, type PlannerOptions } from "./planner-state.js";
import { getKeptQuotationTokens } from "./quotation-limit.js";
import { recordRound, replayPastRequest, runDueRound } from "./rounds.js";

export { forecastNextRound, type Forecast } from "./forecast.js";
export type { Blocker, Round } from "./planner-state.js";
export type { DeferralReason, Trigger } from "./round-policy.js";

/** One planned request. It shares its session's index, so it is valid only until the next `appendStep`. */
export type PlannedRequest = Readonly<PlannerState>;

/** The planner's entry point. It takes a history one step at a time, and plans the request that follows those steps.
 * A round is one batch of shortening, which later requests repeat. A profile that doesn't work `inRounds` shortens each
 * request anew instead. */
export class PlannerSession {
  private state: PlannerState | undefined;
  private readonly steps: Step[] = [];

  constructor(private readonly options: PlannerOptions) {}

  /** The state after the appended steps, before any round for the next request. */
  get current(): PlannedRequest {
    return this.getState();
  }

  /**
   * Appends `step`. For a response, the request that it answered is derived again, unless the caller passes that
   * request as `answeredRequest`, as a simulation of a provider does.
   */
  appendStep(step: Step, answeredRequest?: PlannedRequest): void {
    const state = answeredRequest?.clone() ?? this.getState();
    if (!answeredRequest && step.author === "model") replayPastRequest(state, step.model);
    advanceState(state, step);
    this.state = state;
    this.steps.push(step);
  }

  /**
   * Plans a request to `model` that holds the appended steps and then `tail`. The steps of `tail` have no influence on
   * the round. Later calls behave as if this one had not been made.
   */
  planRequest(tail: readonly Step[], model: ModelRef | undefined, isPruneRequested = false): PlannedRequest {
    const request = this.getState().clone();
    const { options, index } = request;
    const { inRounds } = options.policy;
    // In rounds, a prune call in history has already requested the round at its own step.
    if (isPruneRequested && !(inRounds && index.hasPruneCall)) request.pendingTrigger = "asked";
    runDueRound(request, model);
    // `tail` is added to the shared index, so the session rebuilds its own state if it is used again.
    if (tail.length > 0) this.state = undefined;
    for (const step of tail) advanceState(request, step);

    // With `bindsThinking`, reasoning is valid only after unchanged text. Without rounds any request may change it.
    const hasFolded =
      request.transientSavedTokens !== undefined || index.hasPruneCall || request.rounds.length > 0;
    if (!inRounds && options.traits.bindsThinking && hasFolded)
      request.projection = request.projection.omitReasoning(index.indexedSteps, 0);
    return request;
  }

  /** Returns the state, which is rebuilt from all steps if `planRequest` has given it away. */
  private getState(): PlannerState {
    if (this.state) return this.state;
    this.state = new PlannerState(this.options);
    for (const step of this.steps.splice(0)) this.appendStep(step);
    return this.state;
  }
}

/** Advances `state` past `step`: records its usage and size, notes any round that it requests, and applies the user's
 * commands that are tied to it. */
function advanceState(state: PlannerState, step: Step): void {
  const { options, index, headroom, projection, transientSavedTokens = 0 } = state;
  const round = state.rounds.at(-1);
  if (round?.trigger === "paid-back" && round.stepCount === index.indexedSteps.length) {
    const { overheadTokens, scale } = state.calibrator.calibration;
    const prefixTokens = projection.getPrefixTokens(index.indexedSteps, round.firstChangedIndex);
    state.cache.recordRound(step, overheadTokens, prefixTokens * scale);
  }
  if (step.usage) {
    state.calibrator.recordUsage(step, {
      tokens: projection.tokens - transientSavedTokens,
      errorMarginTokens: transientSavedTokens > 0 ? headroom.maxStepTokens : 0,
      unfoldedTokens: index.originalTokens,
      uncountedPartCount: index.uncountedCount,
    });
  }
  // Repeated reads matter only to a work log, which other strategies use only to avoid an overflow.
  index.detectsRefetches ||=
    options.strategy.usesWorkLog || projection.log !== undefined || state.fitFailures.count > 0;
  const indexedStep = index.addStep(step, (sized) =>
    isCallInContext(index, projection, sized.step.indexedStep, sized.call),
  );
  state.projection = projection.appendStep(index.indexedSteps, index.billedReasoningStart);
  let tokens = indexedStep.originalTokens;
  const cutTokens = (step.quotationTokens ?? 0) - getKeptQuotationTokens(step, options.budget);
  if (cutTokens > 0) {
    // No request held the whole quotation, so this is not a round: it invalidates neither cache nor reasoning.
    state.projection = state.projection.truncateQuotation(indexedStep, cutTokens);
    tokens -= cutTokens;
  }

  state.cache.addStep(step);
  state.unsentTokens += tokens;
  const resultTokens = step.calls.reduce((total, call) => total + getResultTokens(options.sizing, call), 0);
  if (step.author === "model") headroom.recordStep(tokens, resultTokens);
  else headroom.recordUserMessage(tokens);

  if (options.strategy.needsRestore?.(state)) state.pendingTrigger ??= "needed";
  if (options.policy.inRounds && step.calls.some(isCheckpoint)) state.pendingTrigger = "asked";
  addNewlyFreeableTokens(state);
  const keep = findKeep(step);
  if (keep) {
    index.setCheckpointPins(keep);
    addNewlyFreeableTokens(state);
  }
  for (const mark of options.marks) if (mark.stepId === step.id) applyControlMark(state, mark);
  // `thinkingRefusedBy` means that the provider found the text before some reasoning changed. History doesn't say
  // which, so all reasoning so far is omitted.
  if (step.thinkingRefusedBy && options.traits.bindsThinking)
    recordRound(state, state.projection.omitReasoning(index.indexedSteps, 0), "refused");
}

function addNewlyFreeableTokens(state: PlannerState): void {
  const { normal, underPressure } = state.freeable;
  const added = state.options.strategy.getNewlyFreeableTokens(state);
  state.freeable = { normal: normal + added.normal, underPressure: underPressure + added.underPressure };
}

/** Applies `mark`, which is a prune, pause, resume, pin or unpin by the user. */
function applyControlMark(state: PlannerState, mark: ControlMark): void {
  const { options, index } = state;
  if (mark.action === "prune") state.pendingTrigger = "asked";
  else if (!("pinId" in mark)) {
    // Without rounds the folds last for one request only, so a pause first adds the current ones to `state`.
    if (mark.action === "pause" && !options.policy.inRounds) runDueRound(state, undefined);
    state.isPaused = mark.action === "pause";
  } else {
    index.setUserPin(mark.pinId, mark.action === "pin");
    if (mark.action === "pin" && options.strategy.hidesPinnedContent(state))
      state.pendingTrigger ??= "pinned";
    addNewlyFreeableTokens(state);
  }
}
