import type { BudgetProblem } from "../../domain/budget/budget-resolver.js";
import type { Blocker, DeferralReason, Forecast, Trigger } from "../../domain/planning/planner-session.js";
import type { RequestPurpose } from "../../domain/ports/host-request.js";
import type { ModelInfo } from "../../domain/ports/model-catalog.js";
import type { ModelRef } from "../../domain/history/transcript.js";
import type { KeepReason } from "../../domain/protection/step-protector.js";
import type { Profile } from "../../domain/settings/settings.js";

/** Why a request was sent unchanged. */
export type SkipReason =
  BudgetProblem | Blocker | "disabled" | "no-identity" | "commit-failed" | "internal-error";

/** A category of tokens that no round can free. */
export type RetentionCause = KeepReason | "messages" | "inputs" | "reasoning" | "work-log";

/**
 * The result of projecting one request, as plain data with no conversation text. It is the only source for the log,
 * the toasts and the TUI. A field is absent if projection stopped before computing it.
 */
export interface ProjectionReport {
  sessionId?: string | undefined;
  model?: ModelRef | undefined;
  /** `prune` is an ordinary request that follows the model's call of `dcp_prune`. */
  purpose?: RequestPurpose | "prune";
  profile?: Profile;
  skipped?: SkipReason | undefined;
  /** The setting that turns folding off for this request. */
  disabledBy?: "enabled" | "dtc.enabled" | undefined;
  /** True if the session no longer fits under its settings, so its earlier folds still apply. */
  isOversized?: boolean;
  /** True if the history has reasoning that is valid only after the exact prefix it was generated with. */
  hasBoundThinking?: boolean;
  /** Why the limits come from the last known values or the largest accepted prompt instead of the catalog. */
  limitsAssumedFor?: BudgetProblem | undefined;
  changes?: PlanChanges;
  /** Absent for a compaction request. */
  metrics?: SessionMetrics;
}

/** What the plan changes. Token counts here and in `SessionMetrics` are predictions of the provider's count. */
export interface PlanChanges {
  readonly historyTokensBefore: number;
  readonly historyTokensAfter: number;
  /** The target history size. For a compaction request, the maximum that fits. */
  readonly targetTokens: number;
  readonly foldedOutputs: number;
  readonly redundantOutputs: number;
  readonly loggedSteps: number;
}

export interface SessionMetrics {
  readonly unfoldedPromptTokens: number;
  readonly sentPromptTokens: number;
  readonly overheadTokens: number;
  readonly thresholdTokens: number;
  readonly modelInfo: Pick<ModelInfo, "limits" | "prices">;
  /** If false, each request folds exactly to the target, and `rounds` has only the current request's. */
  readonly usesRounds: boolean;
  readonly rounds: readonly RoundMetrics[];
  readonly isPaused: boolean;
  /** Why no further round is due. */
  readonly deferralReason: DeferralReason;
  readonly nextRound?: Forecast | undefined;
  /** True if the model has refetched more than the target can hold. */
  readonly isQuotaExceeded: boolean;
  /** The history that would remain after a round that folded everything it may. */
  readonly retainedTokens: number;
  /** Present only while history is over the target. */
  readonly retainedTokensByCause?: Partial<Record<RetentionCause, number>> | undefined;
}

/** Returns false until usage has revealed the overhead. No host's system text is under 100 tokens. */
export function isOverheadKnown({ overheadTokens }: SessionMetrics): boolean {
  return overheadTokens >= 100;
}

export interface RoundMetrics {
  readonly stepIndex: number;
  readonly trigger: Trigger;
  readonly freedTokens: number;
  /** False if the round is only derived: its folds were first sent later, after the model or settings changed or DCP was added. */
  readonly wasSent: boolean;
}
