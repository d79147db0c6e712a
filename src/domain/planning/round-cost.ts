import type { HistoryIndex } from "../indexing/history-index.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { LogSegment } from "../projection/log-segment.js";
import { NO_BOUNDS, type ProjectionState } from "../projection/projection-state.js";
import { ESSENTIAL_VALUE_PER_TOKEN, MAX_ORDINARY_TOKENS } from "../retention/retention-policy.js";
import { REPLY_EXCERPT_TOKENS } from "../retention/reuse-model.js";

/** Tokens below the cut-off still prevent some misses, so only this share of their cache reads counts as waste. */
const WASTED_SHARE = 0.6;
/** The share of a full log that is at the full level. Lines and excerpts take the rest. */
const FULL_LEVEL_SHARE = 0.75;

/** The benefit and cost of a round that leaves everything before `start` unchanged. */
export interface RoundCostEstimate {
  /** A position among the tool steps. From 0, the round rebuilds the whole log. */
  readonly start: number;
  readonly freeableTokens: number;
  /** The mean number of requests in which the freeable tokens have been read from the cache needlessly. */
  readonly meanAge: number;
  /** The tokens that remain after the first change, and so must be written to the cache again. */
  readonly rewrittenTokens: number;
}

export interface RoundCostOptions {
  /** The provider's tokens per estimated token. The estimate is in the provider's tokens. */
  readonly scale: number;
  /** The price of rewriting a token, as a multiple of the price of reading it. */
  readonly rewritePrice: number;
  /** Whether the cache would keep everything before `indexedStep`. */
  readonly keepsPrefix: (indexedStep: IndexedStep) => boolean;
}

/**
 * Returns the start at which the wasted cache reads most exceed the cost of rewriting the suffix, by scanning back from
 * the latest step. A large result that has just aged pays at once; a rebuild of the log only rarely.
 */
export function findBestRoundStart(
  index: HistoryIndex,
  projection: ProjectionState,
  { scale, rewritePrice, keepsPrefix }: RoundCostOptions,
): RoundCostEstimate {
  const { steps, indexedSteps } = index;
  const { ranker, pins, toolSteps } = steps;
  const now = indexedSteps.length;
  const segments = projection.log?.segments ?? [];
  let [freeable, wasted, suffixTokens] = [0, 0, 0];
  let [best, bestGain]: [RoundCostEstimate, number] = [
    { start: 0, freeableTokens: freeable, meanAge: 0, rewrittenTokens: projection.tokens },
    -Infinity,
  ];
  const addFreeable = (tokens: number, since: number) => {
    if (tokens <= 0 || since > now) return;
    freeable += tokens;
    wasted += tokens * (now - since) * WASTED_SHARE;
  };
  let [freeTokens, evictionAge] = [MAX_ORDINARY_TOKENS * FULL_LEVEL_SHARE, Infinity];
  const isFixed = ({ call, retentionReason }: SizedCall) =>
    retentionReason !== undefined || pins.hasCall(call);
  /** Adds the `tokens` above the excerpt of `call`, which has been old from `oldSince`. Returns when they expire. */
  const addFullLevel = (call: SizedCall, tokens: number, oldSince: number) => {
    const stepIndex = call.step.indexedStep.index;
    let expiry = ranker.getPastExpiry(call, "full");
    // If the model reads quickly, valued calls fill the log, and the oldest are evicted before they expire.
    if (expiry > now && (freeTokens -= call.fullTokens) < 0) {
      evictionAge = Math.min(evictionAge, now - stepIndex);
      if (ranker.evaluateCall(call, "full").valuePerToken < ESSENTIAL_VALUE_PER_TOKEN)
        expiry = stepIndex + evictionAge;
    }
    expiry = Math.max(oldSince, expiry);
    if (expiry <= now && !isFixed(call)) addFreeable(tokens, expiry);
    return expiry;
  };
  const considerStart = (start: number, tokens: number) => {
    const gain = wasted - (tokens - freeable) * rewritePrice;
    if (gain <= bestGain) return;
    [best, bestGain] = [
      {
        start,
        freeableTokens: freeable,
        meanAge: wasted / (freeable || 1),
        rewrittenTokens: tokens - freeable,
      },
      gain,
    ];
  };

  let next = indexedSteps.length;
  for (let stepIndex = toolSteps.length - 1, last = segments.length - 1; stepIndex >= 0; stepIndex--) {
    const segment = segments[last];
    const isInSegment = segment !== undefined && stepIndex < segment.levels.end;
    if (isInSegment) stepIndex = segment.levels.start;
    const step = toolSteps[stepIndex] as SizedStep;
    const before = freeable;
    if (isInSegment) {
      const { levels, createdAtStepCount } = segment;
      for (const call of levels.fullCalls)
        if (call.fullTokens > call.excerptTokens)
          addFullLevel(call, call.fullTokens - call.excerptTokens, createdAtStepCount);
      for (const { tokens, expiry } of levels.expiries)
        addFreeable(tokens, Math.max(expiry, createdAtStepCount));
      last--;
      if (stepIndex > 0) suffixTokens += getSegmentTokens(projection, segment, indexedSteps, next);
    } else {
      for (let at = step.indexedStep.index; at < next; at++)
        suffixTokens += getUnmodifiedTokens(projection, indexedSteps[at] as IndexedStep);
      if (step.agedAtStepCount <= now) {
        addFreeable(projection.getReasoningTokens(step.indexedStep), step.agedAtStepCount);
        for (const call of step.calls) {
          if (isFixed(call)) continue;
          const { inputTokens, outputTokens, imageCount } = call.call;
          const wholeTokens = inputTokens + outputTokens + imageCount * index.options.sizing.imageTokens;
          addFreeable(wholeTokens - call.fullTokens - call.lineTokens, step.agedAtStepCount);
          const fullExpiry = addFullLevel(call, call.fullTokens - call.excerptTokens, step.agedAtStepCount);
          if (fullExpiry <= now)
            addFreeable(call.excerptTokens, Math.max(fullExpiry, ranker.getPastExpiry(call, "excerpt")));
        }
      }
    }
    next = step.indexedStep.index;
    if (stepIndex > 0 && freeable > before && keepsPrefix(step.indexedStep))
      considerStart(stepIndex, suffixTokens);
  }
  // Only a rebuild shortens replies and attached files.
  const { replies = new Map<IndexedStep, number>(), bounds = NO_BOUNDS } = projection.log ?? {};
  const rebuiltAtStepCount = segments[0]?.createdAtStepCount ?? 0;
  const newlyOldReplies = steps.oldReplies.slice(
    steps.oldReplies.findLastIndex(({ index }) => index < bounds.replies) + 1,
  );
  for (const reply of [...replies.keys(), ...newlyOldReplies]) {
    const oldSince = Math.max(rebuiltAtStepCount, reply.index + 1);
    if (!index.options.traits.needsReasoning) addFreeable(projection.getReasoningTokens(reply), oldSince);
    const tokens = (replies.get(reply) ?? reply.step.textTokens) - REPLY_EXCERPT_TOKENS;
    if (tokens > 0) addFreeable(tokens, Math.max(oldSince, ranker.evaluateReply(reply, "full").expiry));
  }
  for (const file of steps.attachedFiles) {
    const { indexedStep } = file.step;
    if (!projection.findSegment(indexedStep)?.shortenedFiles.has(file.call))
      addFullLevel(
        file,
        file.fullTokens - file.excerptTokens,
        Math.max(rebuiltAtStepCount, indexedStep.index + 1),
      );
  }
  considerStart(0, projection.tokens);
  return {
    ...best,
    freeableTokens: best.freeableTokens * scale,
    rewrittenTokens: best.rewrittenTokens * scale,
  };
}

/** Returns the size of a step that no round has changed. */
function getUnmodifiedTokens(projection: ProjectionState, indexedStep: IndexedStep): number {
  return indexedStep.bodyTokens + projection.getReasoningTokens(indexedStep);
}

/** Returns the size of `segment`'s log and steps, and of the messages from its start up to the index `next`. */
function getSegmentTokens(
  projection: ProjectionState,
  segment: LogSegment,
  indexedSteps: readonly IndexedStep[],
  next: number,
): number {
  let tokens = segment.tokens + projection.sumStepTokens([...segment.retainedSteps.keys()]);
  for (let at = segment.from; at < next; at++) {
    const indexedStep = indexedSteps[at] as IndexedStep;
    if (indexedStep.step.calls.length === 0) tokens += projection.getStepTokens(indexedStep);
  }
  return tokens;
}
