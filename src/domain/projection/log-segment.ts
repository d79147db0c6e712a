import type { ToolCall } from "../history/transcript.js";
import type { IndexedStep, SizedCall, SizedStep } from "./indexed-step.js";

/** How much the log shows of a call: its whole result, an excerpt, one line, or only a count in the heading. */
export type DetailLevel = "full" | "excerpt" | "line" | "count";

/** A range of old steps as one round laid it out. It is frozen until a round starts at or before it. */
export interface LogSegment {
  /** The range of history indexes, `until` exclusive. */
  readonly from: number;
  readonly until: number;
  readonly levels: DetailLevels;
  /** The steps that are still sent as steps. All others are listed or counted in `blocks`. */
  readonly retainedSteps: ReadonlyMap<IndexedStep, RetainedStep>;
  readonly blocks: readonly BlockLayout[];
  /** The files attached to user messages in the range that are not sent whole, by the host's read of each. */
  readonly shortenedFiles: ReadonlyMap<ToolCall, ShortenedFile>;
  /** Maps a call shown in or before this segment to the later call that may have changed its file. */
  readonly staleWarnings: ReadonlyMap<SizedCall, ToolCall>;
  /** The estimated size of `blocks`. */
  readonly tokens: number;
  readonly firstLoggedStep: IndexedStep | undefined;
  /** True if some refetched text did not fit the free space. */
  readonly isQuotaExceeded: boolean;
  /** The history's step count at its round. */
  readonly createdAtStepCount: number;
}

/** The level of each call in a segment. Later steps do not change it. */
export interface DetailLevels {
  /** The range of tool step positions, `end` exclusive. */
  readonly start: number;
  readonly end: number;
  readonly fullCalls: ReadonlySet<SizedCall>;
  readonly fullTokens: number;
  /** The token limit of each excerpt. */
  readonly excerptedCalls: ReadonlyMap<SizedCall, number>;
  /** The size of each granted line and excerpt, and the step count at which its value falls below the cut-off. */
  readonly expiries: readonly { readonly tokens: number; readonly expiry: number }[];
  getLevel(call: SizedCall): DetailLevel;
  /** Returns the level of the step's text. Its calls can have other levels. */
  getStepLevel(step: SizedStep): DetailLevel;
  /** Returns the size of what follows the call's line. */
  getContentTokens(call: SizedCall, level?: DetailLevel): number;
}

export interface ShortenedFile {
  readonly attachedFile: SizedCall;
  /** The token limit of its excerpt. With 0, only a mark is sent. */
  readonly excerptTokens: number;
  readonly savedTokens: number;
}

export interface RetainedStep {
  readonly step: SizedStep;
  /** Its size without reasoning. */
  readonly tokens: number;
  readonly omitsReasoning: boolean;
  /** Parallel to `step.calls`. */
  readonly results: readonly RetainedResult[];
}

export interface RetainedResult {
  /** The level of the text that replaces the result, or `undefined` if it is not replaced. */
  readonly level: DetailLevel | undefined;
  /** The call's appended text, if it is pinned. */
  readonly appendedText: string;
  /** The name of the strategy that selected it for folding. */
  readonly strategy: string | undefined;
  /** True if the change that the host applied differs from the call's input, so its diff is appended. */
  readonly showsDiff: boolean;
}

/** The listed steps within one contiguous range of removed steps. */
export interface StepRun {
  /** The last step before them that is still sent. */
  readonly precedingStep: IndexedStep | undefined;
  readonly steps: readonly SizedStep[];
}

/** One block of the log, appended to the last result of `attachmentStep`. */
export interface BlockLayout {
  readonly attachmentStep: SizedStep;
  /** The run that follows `attachmentStep`, and neighbouring runs that have no attachment step. */
  readonly runs: readonly StepRun[];
}
