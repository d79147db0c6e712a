import type { Budget } from "../budget/budget-resolver.js";
import { CacheStateTracker } from "../budget/cache-state-tracker.js";
import { Headroom } from "../budget/headroom.js";
import type { EstimatedTokens, ReportedTokens } from "../budget/token-scale.js";
import { predictPromptTokens, UsageCalibrator } from "../budget/usage-calibrator.js";
import type { ControlMark } from "../history/session-controls.js";
import type { ModelRef, Step } from "../history/transcript.js";
import { HistoryIndex } from "../indexing/history-index.js";
import type { IndexOptions } from "../indexing/sizing.js";
import { ProjectionState } from "../projection/projection-state.js";
import type { ConsolidationStrategy, FreeableTokens } from "../strategies/consolidation-strategy.js";
import { findBestRoundStart, type RoundCostEstimate } from "./round-cost.js";
import type { DeferralReason, RequestMetrics, RoundPolicy, Trigger } from "./round-policy.js";

/** Content of unknown size, which can force a request to be sent unchanged. */
export type Blocker = NonNullable<Step["uncounted"]> | "history-unavailable";

export interface PlannerOptions extends IndexOptions {
  readonly budget: Budget;
  readonly policy: RoundPolicy;
  readonly strategy: ConsolidationStrategy;
  /** The overhead to assume until the provider has reported a prompt size. */
  readonly estimatedOverheadTokens: number;
  readonly blockers: ReadonlySet<Blocker>;
  readonly lacksRecords: boolean;
  readonly marks: readonly ControlMark[];
}

export interface Round {
  /** The number of steps in the round's request. */
  readonly stepCount: number;
  readonly trigger: Trigger;
  readonly freedTokens: ReportedTokens;
  /** The index of the first step that the round changed. A cache may still hold the steps before it. */
  readonly firstChangedIndex: number;
}

/**
 * The planner's state after a prefix of a history. Each decision uses only earlier steps, so the same history gives
 * the same rounds with nothing stored. The index and the trackers are append-only, and clones share them.
 */
export class PlannerState {
  projection = new ProjectionState();
  rounds: readonly Round[] = [];
  freeable: FreeableTokens = { normal: 0, underPressure: 0 };
  /** The size of the steps that no request has contained yet. */
  unsentTokens: EstimatedTokens = 0;
  /** The step count until which no early round is evaluated, after one proved worse than its estimate. */
  cooldownEndIndex = 0;
  /** The consecutive requests that could not be fitted to the window, and the step count at the last one. */
  fitFailures = { count: 0, stepCount: 0 };
  /** The round requested for the next request: a prune, or one that restores pinned or refetched content. */
  pendingTrigger: "asked" | "pinned" | "needed" | undefined;
  isPaused = false;
  /** Without rounds: the tokens that the latest request's folds saved. `undefined` until a request has folds. */
  transientSavedTokens: EstimatedTokens | undefined;

  constructor(
    readonly options: PlannerOptions,
    readonly index = new HistoryIndex(options),
    readonly calibrator = new UsageCalibrator(options.budget, options.estimatedOverheadTokens),
    readonly headroom = new Headroom(options.budget),
    readonly cache = new CacheStateTracker(options.budget),
  ) {}

  clone(): PlannerState {
    const { options, index, calibrator, headroom, cache } = this;
    return Object.assign(new PlannerState(options, index, calibrator, headroom, cache), this);
  }

  /** The provider's tokens per estimated token, for comparing history with the target. */
  get historyScale(): number {
    const { isCurrentModel, scale } = this.calibrator.calibration;
    return isCurrentModel ? scale : 1;
  }

  /** The part of the calibrated overhead that is media which the profile doesn't count as history. */
  get mediaTokens(): ReportedTokens {
    return this.options.policy.rules.countsMedia ? 0 : this.calibrator.calibration.uncountedTokens;
  }

  /** The largest history with which the next step can't reach the compaction threshold. */
  get maxHistoryTokens(): EstimatedTokens {
    return this.headroom.getMaxHistoryTokens(this.calibrator.calibration, this.countUnsizedParts());
  }

  /** The reason why the request must be sent unchanged, if there is one. */
  get blocker(): Blocker | undefined {
    const { options, index, projection } = this;
    const isChanged = this.rounds.length > 0 || projection.truncatedQuotations.size > 0;
    if (isChanged || !(options.lacksRecords || index.uncountedCount)) return undefined;
    if (projection.tokens > this.maxHistoryTokens) return undefined;
    if (options.lacksRecords) return "history-unavailable";
    return index.uncountedKinds.values().find((kind) => options.blockers.has(kind));
  }

  /** The reason why no further round is due after this request. */
  get deferralReason(): DeferralReason {
    const decision = this.options.policy.decideRound(this.computeMetrics());
    return "waiting" in decision ? decision.waiting : "too-little";
  }

  /** Returns the history that the provider is likely to accept, and the history that it is sure to accept. */
  getWindowCapacity(stepScale?: number): { likely: EstimatedTokens; safe: EstimatedTokens } {
    return this.headroom.getHistoryLimits(this.calibrator.calibration, this.countUnsizedParts(), stepScale);
  }

  /** Returns the sizes and flags of a request to `model` that is sent now. */
  computeMetrics(model?: ModelRef): RequestMetrics {
    const { options, projection, freeable, historyScale: scale, maxHistoryTokens } = this;
    const promptTokens = predictPromptTokens(this.calibrator.calibration, projection.tokens);
    const mayStartEarly =
      projection.tokens * scale >= options.policy.rules.minEarlyRoundTokens &&
      this.index.indexedSteps.length >= this.cooldownEndIndex;
    return {
      historyTokens: projection.tokens * scale,
      promptTokens,
      unsentTokens: this.unsentTokens * scale,
      targetTokens: Math.min(options.budget.targetTokens, Math.floor(maxHistoryTokens * scale)),
      isNearThreshold: projection.tokens > maxHistoryTokens,
      freeableTokens: freeable.normal * scale,
      maxFreeableTokens: (freeable.normal + freeable.underPressure) * scale,
      roundCost: mayStartEarly ? this.estimateRoundCost(promptTokens) : undefined,
      discardedReasoningTokens: mayStartEarly ? this.sumDiscardedReasoningTokens() : 0,
      isPruneRequested: this.pendingTrigger === "asked",
      isPaused: this.isPaused,
      isBlocked: this.blocker !== undefined,
      isCacheCold: this.cache.isCacheCold(model),
    };
  }

  /** Returns the estimate for the early round that would pay best in a prompt of `promptTokens`. */
  estimateRoundCost(promptTokens: ReportedTokens): RoundCostEstimate {
    const { prices } = this.options.budget;
    const recentStepCount = this.index.indexedSteps.length - this.index.steps.recentZoneStart.steps;
    const lastRoundIndex = this.rounds.at(-1)?.stepCount ?? 0;
    return findBestRoundStart(this.index, this.projection, {
      scale: this.historyScale,
      rewritePrice: prices.getRewriteCost(promptTokens, promptTokens) / prices.getReadCost(promptTokens),
      keepsPrefix: ({ index, step }) =>
        this.cache.keepsPrefix(step, index >= lastRoundIndex, recentStepCount),
    });
  }

  private sumDiscardedReasoningTokens(): number {
    if (!this.options.traits.discardsReasoning) return 0;
    const recentSteps = this.index.indexedSteps.slice(this.index.steps.recentZoneStart.steps);
    const turnSteps = recentSteps.slice(recentSteps.findLastIndex(({ step }) => step.author === "user") + 1);
    return turnSteps.reduce((total, step) => total + this.projection.getReasoningTokens(step), 0);
  }

  private countUnsizedParts(): number {
    if (this.options.policy.rules.countsMedia) return 0;
    return this.index.uncountedCount - this.calibrator.calibration.reportedUncountedPartCount;
  }
}
