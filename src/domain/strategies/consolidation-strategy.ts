import type { InjectionToken } from "tsyringe";
import type { EstimatedTokens } from "../budget/token-scale.js";
import type { ToolCall } from "../history/transcript.js";
import type { HistoryIndex, IndexedProjection } from "../indexing/history-index.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import type { ProjectionState } from "../projection/projection-state.js";
import type { KeepReason } from "../protection/step-protector.js";
import type { Profile } from "../settings/settings.js";

export interface RoundGoal {
  /** The history at which a round stops, if it can stop part-way. At infinity, it only restores pinned content. */
  readonly tokens: EstimatedTokens;
  /** The largest history with which the next step can't reach the compaction threshold. */
  readonly maxTokens: EstimatedTokens;
  readonly isNearThreshold: boolean;
  /** The position of the first tool step that may change, for a strategy that can leave earlier ones alone. */
  readonly start: number;
  /** The history size from which the free space for ranked items is computed. */
  readonly quotaBaseTokens: EstimatedTokens;
}

/** An upper bound on what a round would free. */
export interface FreeableTokens {
  readonly normal: EstimatedTokens;
  /** What is evicted in addition, but only near the compaction threshold. */
  readonly underPressure: EstimatedTokens;
}

export interface Proposal {
  readonly projection: ProjectionState;
  /** Exactly what a round could free of the projection that it started from. */
  readonly freeableTokens: EstimatedTokens;
  /** What the next round could free of the new projection. */
  readonly remaining: FreeableTokens;
}

/** What a profile's rounds do. A strategy is stateless, and the last one bound for a profile is used. */
export interface ConsolidationStrategy {
  readonly profile: Profile;
  /** Whether its ordinary rounds write a work log. Otherwise only a request that would be refused gets one. */
  readonly usesWorkLog: boolean;
  /** Returns what the latest step or pin adds to the freeable tokens. It runs for every step, so it must be fast. */
  getNewlyFreeableTokens(current: IndexedProjection): FreeableTokens;
  /** Returns the tokens of `step` that a round could remove once it is old. */
  getRemovableTokens(index: HistoryIndex, step: IndexedStep): EstimatedTokens;
  proposeRound(current: IndexedProjection, goal: RoundGoal): Proposal;
  /** Shortens `steps`, recent or not, towards `goalTokens`. Called only for a request that would be refused. */
  shrinkSteps?(
    current: IndexedProjection,
    steps: readonly IndexedStep[],
    goalTokens: number,
  ): ProjectionState;
  isPinned(index: HistoryIndex, call: ToolCall): boolean;
  /** Returns true if something pinned is out of context, so that only a round can restore it. */
  hidesPinnedContent(current: IndexedProjection): boolean;
  /** Returns true if the latest step shows a need for content that only a round can restore. */
  needsRestore?(current: IndexedProjection): boolean;
  /** Returns the reason why a round would leave `call` as it is, if there is one. */
  getKeepReason(current: IndexedProjection, step: IndexedStep, call: ToolCall): KeepReason | undefined;
  /** For a strategy that removes whole steps: returns the reason why a round would keep `step`, if there is one. */
  getStepKeepReason?(current: IndexedProjection, step: IndexedStep): KeepReason | "messages" | undefined;
}

export const ConsolidationStrategy: InjectionToken<ConsolidationStrategy> = Symbol("ConsolidationStrategy");
