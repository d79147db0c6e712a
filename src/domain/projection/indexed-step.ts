import type { CallAnalysis } from "../history/command-analyzer.js";
import type { FileCopy } from "../history/file-state-index.js";
import type { Step, ToolCall } from "../history/transcript.js";

/** A step with its index in the history and its sizes in estimated tokens. */
export interface IndexedStep {
  readonly step: Step;
  readonly index: number;
  /** Its size in an ordinary request, with nothing folded. */
  readonly originalTokens: number;
  /** Its size without reasoning, under the index's `Sizing`. */
  readonly bodyTokens: number;
  readonly reasoningTokens: number;
}

/** An output that is not protected, so the host's placeholder may replace it. */
export interface FoldableOutput {
  readonly call: ToolCall;
  readonly indexedStep: IndexedStep;
  readonly savedTokens: number;
}

/**
 * A call with its estimated size at each `DetailLevel`. Rounds work on these sizes alone. Text is rendered to fit
 * them only after the last round, which keeps replaying many rounds fast.
 */
export interface SizedCall {
  readonly call: ToolCall;
  readonly step: SizedStep;
  readonly copies: readonly FileCopy[];
  readonly analysis: CallAnalysis;
  /** True if it changed a file, in which case its input holds the text. */
  readonly isChange: boolean;
  /** Why protection keeps it unmodified, if it does. */
  readonly retentionReason: string | undefined;
  readonly lineTokens: number;
  /** The excerpt that accompanies it even at the `line` level. */
  readonly briefTokens: number;
  readonly excerptTokens: number;
  readonly fullTokens: number;
}

/** A tool step: a step that has at least one call. */
export interface SizedStep {
  readonly indexedStep: IndexedStep;
  readonly calls: readonly SizedCall[];
  /** The nearest earlier user message, reply or compaction. */
  readonly precedingMessage: IndexedStep | undefined;
  /** Its index among the tool steps. */
  readonly position: number;
  readonly directory: string;
  /** Its size without results and reasoning. */
  readonly baseTokens: number;
  /** The part of `baseTokens` that is the input of file changes. */
  readonly changeTokens: number;
  /** Of the earlier steps in its turn that change no file, the cheapest to retain. */
  readonly cheapestEarlierStep: SizedStep | undefined;
  /** The history's step count at which it left the recent zone, or `Infinity`. */
  readonly agedAtStepCount: number;
}

/** Returns true for a response that ends a turn. One without text is excluded, since the hosts may not send it. */
export function isReply({ author, calls, isCompaction, uncounted, texts }: Step): boolean {
  if (author !== "model" || calls.length > 0 || isCompaction || uncounted) return false;
  return texts.some((text) => text.trim() !== "");
}
