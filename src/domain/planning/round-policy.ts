import type { Budget } from "../budget/budget-resolver.js";
import type { ReportedTokens } from "../budget/token-scale.js";
import type { Profile } from "../settings/settings.js";
import type { RoundCostEstimate } from "./round-cost.js";

/**
 * The least that a round must free, since each one invalidates the cache or hides content. As a share of: the target,
 * over the target; the threshold, near it; the history, on a cold cache; and the prompt, for an early round.
 */
const MIN_FREED_SHARE = { target: 0.25, threshold: 0.05, history: 0.1, prompt: 0.05 };

/** What a profile decides beyond its settings and its consolidation strategy. */
export interface ProfileRules {
  /** Whether it can work without rounds and fold exactly to the target, where the settings allow that. */
  readonly canFoldExactly: boolean;
  /** Whether media counts at its documented size. Otherwise its size is unknown, and it can block folding. */
  readonly countsMedia: boolean;
  /** Whether a session that reports no usage is left to overflow, so that the host compacts it. */
  readonly defersToCompaction: boolean;
  /** The history from which a round may start below the target, if it is free or has reached break-even. */
  readonly minEarlyRoundTokens: number;
}

export const PROFILE_RULES: Readonly<Record<Profile, ProfileRules>> = {
  standard: {
    canFoldExactly: true,
    countsMedia: false,
    defersToCompaction: true,
    minEarlyRoundTokens: Infinity,
  },
  lean: { canFoldExactly: false, countsMedia: true, defersToCompaction: false, minEarlyRoundTokens: 24_000 },
};

export type Trigger =
  "over-target" | "last-chance" | "paid-back" | "cold-cache" | "asked" | "pinned" | "needed" | "refused";
export type DeferralReason = "under-target" | "too-little" | "not-paid-back" | "paused" | "blocked";
export type Decision = { readonly trigger: Trigger } | { readonly waiting: DeferralReason };

/** The sizes and flags of a request, before any round. */
export interface RequestMetrics {
  readonly historyTokens: ReportedTokens;
  readonly promptTokens: ReportedTokens;
  /** The size of the steps that no request, and therefore no cache, has contained yet. */
  readonly unsentTokens: ReportedTokens;
  /** The budget's target, lowered where the overhead leaves less space under the threshold. */
  readonly targetTokens: ReportedTokens;
  /** Whether the next step could reach the compaction threshold. */
  readonly isNearThreshold: boolean;
  readonly freeableTokens: ReportedTokens;
  /** `freeableTokens`, plus what is evicted only near the threshold. */
  readonly maxFreeableTokens: ReportedTokens;
  /** The early round that would pay best, once history is large enough for one. */
  readonly roundCost: RoundCostEstimate | undefined;
  /** The current turn's reasoning that a round would keep, and that the provider would then discard. */
  readonly discardedReasoningTokens: ReportedTokens;
  readonly isPruneRequested: boolean;
  readonly isPaused: boolean;
  /** Whether content of unknown size forces the request to be sent unchanged. */
  readonly isBlocked: boolean;
  readonly isCacheCold: boolean;
}

/** Decides when a round starts. If `inRounds` is false, each request is folded exactly to the target. */
export class RoundPolicy {
  constructor(
    readonly rules: ProfileRules,
    private readonly budget: Budget,
    readonly inRounds: boolean,
  ) {}

  decideRound(metrics: RequestMetrics): Decision {
    const { historyTokens, freeableTokens, isPaused } = metrics;
    if (metrics.isBlocked) return { waiting: "blocked" };
    if (metrics.isPruneRequested) return { trigger: "asked" };

    const isOverTarget = historyTokens > metrics.targetTokens;
    const minFreedTokens = this.inRounds ? this.budget.targetTokens * MIN_FREED_SHARE.target : 0;
    if (isOverTarget && !isPaused && freeableTokens > 0 && freeableTokens >= minFreedTokens)
      return { trigger: "over-target" };
    const canDelayCompaction =
      metrics.maxFreeableTokens >= this.budget.thresholdTokens * MIN_FREED_SHARE.threshold;
    if (isOverTarget && metrics.isNearThreshold && canDelayCompaction) return { trigger: "last-chance" };
    if (isPaused) return { waiting: "paused" };

    const mayStartEarly = historyTokens >= this.rules.minEarlyRoundTokens;
    if (mayStartEarly && metrics.isCacheCold && freeableTokens >= historyTokens * MIN_FREED_SHARE.history)
      return { trigger: "cold-cache" };
    if (mayStartEarly && this.hasReachedBreakEven(metrics)) return { trigger: "paid-back" };
    if (isOverTarget) return { waiting: "too-little" };
    return { waiting: mayStartEarly ? "not-paid-back" : "under-target" };
  }

  /** Returns true once the cache reads spent on freeable tokens equal what the round adds to the next request's price. */
  private hasReachedBreakEven(metrics: RequestMetrics): boolean {
    const { promptTokens, unsentTokens, roundCost, discardedReasoningTokens } = metrics;
    if (!roundCost || roundCost.freeableTokens < promptTokens * MIN_FREED_SHARE.prompt) return false;
    const { prices } = this.budget;
    const remainingTokens = promptTokens - roundCost.freeableTokens;
    const wastedCost =
      roundCost.meanAge * (prices.getReadCost(promptTokens) - prices.getReadCost(remainingTokens));
    const rewriteCost = prices.getRewriteCost(roundCost.rewrittenTokens - unsentTokens, remainingTokens);
    return wastedCost >= rewriteCost + prices.getOutputCost(discardedReasoningTokens, remainingTokens);
  }
}
