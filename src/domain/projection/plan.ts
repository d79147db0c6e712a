/** Locates a tool call in a transcript: `steps[stepIndex].calls[callIndex]`. */
export interface CallRef {
  readonly stepIndex: number;
  readonly callIndex: number;
}

export interface Fold extends CallRef {
  /** Replaces the call's output and attachments. Defaults to the host's placeholder. */
  readonly text?: string | undefined;
}

/** A work log block, appended to the referenced call's result. */
export interface LogBlock extends CallRef {
  readonly text: string;
  /** The result must not change, so the block becomes text of the call's step. That is a last resort. */
  readonly isStepText?: boolean;
}

/** The replacement text of `steps[stepIndex].attachedFiles[fileIndex]`. */
export interface AttachedFileFold {
  readonly stepIndex: number;
  readonly fileIndex: number;
  readonly text: string;
}

/** The replacement text of an old reply, or of a user message that a later one repeats. */
export interface Reply {
  readonly stepIndex: number;
  readonly text: string;
}

/** Truncates a compaction summary's quotation of earlier steps to `keptFraction` of its length. */
export interface QuotationTruncation {
  readonly stepIndex: number;
  readonly keptFraction: number;
}

/** The changes that require rebuilding the message list. */
export interface Rearrangement {
  /** Step indexes, ascending. */
  readonly removedSteps: readonly number[];
  readonly replies: readonly Reply[];
  readonly attachedFileFolds: readonly AttachedFileFold[];
  /** Indexes of the steps that are sent without their reasoning. */
  readonly omittedReasoning: readonly number[];
  /** Indexes of the user messages whose images are replaced with a marker. */
  readonly omittedImages: readonly number[];
  readonly quotationTruncations: readonly QuotationTruncation[];
}

/** All changes to one request. It holds only indexes and text, so it applies to any request with an equal transcript. */
export interface Plan extends Rearrangement {
  readonly folds: readonly Fold[];
  readonly logBlocks: readonly LogBlock[];
}

/** Returns the referenced call. Throws a `RangeError` if `steps` has none at that position. */
export function resolveCall<Call>(
  steps: readonly { readonly calls: readonly Call[] }[],
  { stepIndex, callIndex }: CallRef,
): Call {
  const call = steps[stepIndex]?.calls[callIndex];
  if (!call) throw new RangeError(`Step ${stepIndex} has no call at index ${callIndex}`);
  return call;
}
