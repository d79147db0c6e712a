import type { InjectionToken } from "tsyringe";
import type { ToolCall } from "../history/transcript.js";

/** The names under which reports list the built-in folds. */
export const OLDEST = "oldest";
export const REDUNDANT = "redundant";
export const SUPERSEDED = "superseded";

export interface FoldCandidates {
  /** The unfolded outputs that protection allows to fold, oldest first. */
  readonly candidates: readonly ToolCall[];
  /** Every unfolded call from the oldest candidate's step on, protected ones included, oldest first. */
  readonly visible: readonly ToolCall[];
}

/** Selects outputs that should fold before the oldest ones. */
export interface FoldStrategy {
  readonly name: string;
  /**
   * Returns candidates in the order in which they should fold. They fold only as far as needed, and a call that is not a
   * candidate is ignored. The same `calls` must give the same result, or rounds invalidate the cache.
   */
  selectCandidates(calls: FoldCandidates): readonly ToolCall[];
}

export const FoldStrategy: InjectionToken<FoldStrategy> = Symbol("FoldStrategy");
