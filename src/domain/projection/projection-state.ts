import type { ToolCall } from "../history/transcript.js";
import { isReply, type IndexedStep, type FoldableOutput } from "./indexed-step.js";
import type { LogSegment, RetainedStep } from "./log-segment.js";

/** The estimated size of the marker that replaces an old reply or a result. */
export const MARKER_TOKENS = 12;

/** A range of history indexes, `until` exclusive. */
export interface Span {
  readonly from: number;
  readonly until: number;
}

/** The host's placeholder replaces all `outputs` within the span, except `exemptOutputs`. */
export interface FoldedOutputs extends Span {
  readonly outputs: ReadonlyMap<ToolCall, FoldableOutput>;
  readonly exemptOutputs: ReadonlySet<FoldableOutput>;
  readonly choices?: StrategyChoices;
}

/** A linked list, newest round first, of the strategy name that selected each fold. */
export interface StrategyChoices {
  readonly strategies: ReadonlyMap<FoldableOutput, string>;
  readonly previous: StrategyChoices | undefined;
}

/** For each kind of content, the history index before which it may be removed. Bounds never decrease. */
export interface LogBounds {
  readonly steps: number;
  readonly replies: number;
  /** Applies to protected or pinned calls. */
  readonly protection: number;
}

export interface WorkLog {
  readonly bounds: LogBounds;
  /** Ascending. A step outside all segments is sent unchanged. */
  readonly segments: readonly LogSegment[];
  /** The tokens kept of each old reply that is longer than a marker. */
  readonly replies: ReadonlyMap<IndexedStep, number>;
  readonly repliesKeepReasoning: boolean;
}

export const NO_BOUNDS: LogBounds = { steps: 0, replies: 0, protection: 0 };

const NO_STEPS: ReadonlySet<IndexedStep> = new Set();
const NO_FOLDING: FoldedOutputs = { from: 0, until: 0, outputs: new Map(), exemptOutputs: new Set() };

/** What a request shows of the history. Immutable: each step and each round produces a new one. */
export class ProjectionState {
  constructor(
    /** The estimated size of the history as sent. */
    readonly tokens = 0,
    readonly folding = NO_FOLDING,
    readonly log?: WorkLog,
    /** Disjoint and ascending. */
    readonly omittedReasoningSpans: readonly Span[] = [],
    /** The provider itself drops the reasoning of the steps before this index. */
    readonly billedReasoningStart = 0,
    /** The tokens kept of each truncated quotation in a compaction summary. */
    readonly truncatedQuotations: ReadonlyMap<IndexedStep, number> = new Map(),
    /** The tokens kept of each recent result that was truncated to fit the window. 0 means the host's placeholder. */
    readonly truncatedResults: ReadonlyMap<ToolCall, number> = new Map(),
    /** The user messages whose images are replaced with markers. */
    readonly omittedImages: ReadonlySet<IndexedStep> = NO_STEPS,
    /** The user messages whose text is replaced with a marker, since a later message repeats it. */
    readonly repeatedMessages: ReadonlySet<IndexedStep> = NO_STEPS,
  ) {}

  /** Returns a copy with `changes`. This runs for every step, and a spread would take several times as long. */
  copyWith(changes: Partial<ProjectionState>): ProjectionState {
    return new ProjectionState(
      changes.tokens ?? this.tokens,
      changes.folding ?? this.folding,
      changes.log ?? this.log,
      changes.omittedReasoningSpans ?? this.omittedReasoningSpans,
      changes.billedReasoningStart ?? this.billedReasoningStart,
      changes.truncatedQuotations ?? this.truncatedQuotations,
      changes.truncatedResults ?? this.truncatedResults,
      changes.omittedImages ?? this.omittedImages,
      changes.repeatedMessages ?? this.repeatedMessages,
    );
  }

  /** Adds the last of `indexedSteps`, and drops the reasoning that the provider no longer bills. */
  appendStep(indexedSteps: readonly IndexedStep[], billedReasoningStart: number): ProjectionState {
    const { bodyTokens = 0, reasoningTokens = 0 } = indexedSteps.at(-1) ?? {};
    const unbilledSteps = indexedSteps.slice(this.billedReasoningStart, billedReasoningStart);
    const tokens = this.tokens + bodyTokens + reasoningTokens - this.sumReasoningTokens(unbilledSteps);
    return this.copyWith({ tokens, billedReasoningStart });
  }

  /** Returns a copy that omits the reasoning of all steps from index `from` to the current end of `indexedSteps`. */
  omitReasoning(indexedSteps: readonly IndexedStep[], from: number): ProjectionState {
    if (from >= indexedSteps.length) return this;
    const earlierSpans = this.omittedReasoningSpans.filter(({ until }) => until < from);
    const mergedSpans = this.omittedReasoningSpans.slice(earlierSpans.length);
    const span = { from: Math.min(from, mergedSpans[0]?.from ?? from), until: indexedSteps.length };
    let [tokens, next] = [this.tokens, span.from];
    // Visit only the gaps between spans, which keeps the total work of many rounds linear.
    for (const merged of [...mergedSpans, { from: span.until, until: span.until }]) {
      tokens -= this.sumReasoningTokens(indexedSteps.slice(next, merged.from));
      next = merged.until;
    }
    return this.copyWith({ tokens, omittedReasoningSpans: [...earlierSpans, span] });
  }

  /** Removes up to `tokens` more from the quotation in `indexedStep`, if it has one. */
  truncateQuotation(indexedStep: IndexedStep, tokens: number): ProjectionState {
    const keptTokens = this.truncatedQuotations.get(indexedStep) ?? indexedStep.step.quotationTokens ?? 0;
    const cutTokens = Math.min(keptTokens, Math.ceil(tokens));
    if (cutTokens <= 0) return this;
    const truncatedQuotations = new Map(this.truncatedQuotations).set(indexedStep, keptTokens - cutTokens);
    return this.copyWith({ tokens: this.tokens - cutTokens, truncatedQuotations });
  }

  /** Truncates the result of `call`, which must be unmodified, to `keptTokens`. */
  truncateResult(call: ToolCall, keptTokens: number): ProjectionState {
    const truncatedResults = new Map(this.truncatedResults).set(call, keptTokens);
    return this.copyWith({ tokens: this.tokens - getTruncationSavings(call, keptTokens), truncatedResults });
  }

  /** Adds `messages` to the set `name`. */
  shortenMessages(
    name: "omittedImages" | "repeatedMessages",
    messages: readonly IndexedStep[],
  ): ProjectionState {
    const next = this.copyWith({ [name]: this[name].union(new Set(messages)) });
    return next.copyWith({
      tokens: this.tokens - this.sumStepTokens(messages) + next.sumStepTokens(messages),
    });
  }

  findSegment({ index }: IndexedStep): LogSegment | undefined {
    if (!this.log || index >= this.log.bounds.steps) return undefined;
    const segment = this.log.segments.findLast(({ from }) => from <= index);
    return segment && index < segment.until ? segment : undefined;
  }

  private findRetainedStep(indexedStep: IndexedStep): RetainedStep | undefined {
    return this.findSegment(indexedStep)?.retainedSteps.get(indexedStep);
  }

  /** Returns true if the work log replaces `indexedStep`. */
  isLogged(indexedStep: IndexedStep): boolean {
    if (indexedStep.step.calls.length === 0) return false;
    return this.findSegment(indexedStep)?.retainedSteps.has(indexedStep) === false;
  }

  countLoggedSteps(): number {
    let count = 0;
    for (const { levels, retainedSteps } of this.log?.segments ?? [])
      count += levels.end - levels.start - retainedSteps.size;
    return count;
  }

  /** Returns the size of the log segments whose first logged step is before `endIndex`. */
  getLogTokens(endIndex = Infinity): number {
    let total = 0;
    for (const { firstLoggedStep, tokens } of this.log?.segments ?? [])
      if (firstLoggedStep && firstLoggedStep.index < endIndex) total += tokens;
    return total;
  }

  /** Returns the output of `call` if the host's placeholder replaces it. */
  findFoldedOutput({ index }: IndexedStep, call: ToolCall): FoldableOutput | undefined {
    const { from, until, outputs, exemptOutputs } = this.folding;
    const output = index >= from && index < until ? outputs.get(call) : undefined;
    return output && !exemptOutputs.has(output) ? output : undefined;
  }

  /** Returns the tokens kept of a truncated result. A truncation ends once a log segment covers its step. */
  getTruncatedResultTokens(indexedStep: IndexedStep, call: ToolCall): number | undefined {
    const keptTokens = this.truncatedResults.get(call);
    return keptTokens === undefined || this.findSegment(indexedStep) ? undefined : keptTokens;
  }

  /** Returns true if `call` is sent as a call, with its whole result. */
  isUnmodified(indexedStep: IndexedStep, call: ToolCall): boolean {
    if (this.getTruncatedResultTokens(indexedStep, call) !== undefined) return false;
    if (this.isLogged(indexedStep) || this.findFoldedOutput(indexedStep, call)) return false;
    return !this.findRetainedStep(indexedStep)?.results[indexedStep.step.calls.indexOf(call)]?.level;
  }

  /** Returns the tokens kept of the text of `indexedStep`, or `undefined` if it is not an old reply. */
  getOldReplyTokens(indexedStep: IndexedStep): number | undefined {
    if (!this.log || indexedStep.index >= this.log.bounds.replies || !isReply(indexedStep.step))
      return undefined;
    return this.log.replies.get(indexedStep) ?? Math.min(indexedStep.step.textTokens, MARKER_TOKENS);
  }

  /** Returns true if the reasoning of `indexedStep` is left out. That is permanent, even if the step leaves the log. */
  omitsReasoning(indexedStep: IndexedStep): boolean {
    if (!indexedStep.step.reasoning) return false;
    const span = this.omittedReasoningSpans.findLast(({ from }) => from <= indexedStep.index);
    if (span && indexedStep.index < span.until) return true;
    if (this.findRetainedStep(indexedStep)?.omitsReasoning) return true;
    return this.log?.repliesKeepReasoning === false && this.getOldReplyTokens(indexedStep) !== undefined;
  }

  /** Returns the billed reasoning tokens of `indexedStep`, assuming that it is sent as a step. */
  getReasoningTokens(indexedStep: IndexedStep): number {
    const isBilled = indexedStep.reasoningTokens > 0 && indexedStep.index >= this.billedReasoningStart;
    return isBilled && !this.omitsReasoning(indexedStep) ? indexedStep.reasoningTokens : 0;
  }

  /** Returns the size of `indexedStep` without reasoning, assuming that it is sent as a step. */
  getBodyTokens(indexedStep: IndexedStep): number {
    const { calls, textTokens, imageCount, quotationTokens = 0 } = indexedStep.step;
    if (calls.length === 0) {
      const keptQuotationTokens = this.truncatedQuotations.get(indexedStep) ?? quotationTokens;
      const keptTextTokens = this.repeatedMessages.has(indexedStep)
        ? MARKER_TOKENS
        : (this.getOldReplyTokens(indexedStep) ?? textTokens);
      const bodyTokens = this.omittedImages.has(indexedStep)
        ? indexedStep.step.tokens + imageCount * MARKER_TOKENS
        : indexedStep.bodyTokens;
      let tokens = bodyTokens + keptQuotationTokens - quotationTokens + keptTextTokens - textTokens;
      for (const file of indexedStep.step.attachedFiles ?? [])
        tokens -= this.findSegment(indexedStep)?.shortenedFiles.get(file)?.savedTokens ?? 0;
      return tokens;
    }
    let tokens = this.findRetainedStep(indexedStep)?.tokens ?? indexedStep.bodyTokens;
    for (const call of calls)
      tokens -=
        this.findFoldedOutput(indexedStep, call)?.savedTokens ??
        getTruncationSavings(call, this.getTruncatedResultTokens(indexedStep, call));
    return tokens;
  }

  /** Returns the size of `indexedStep` as sent, which is 0 if it is logged. */
  getStepTokens(indexedStep: IndexedStep): number {
    if (this.isLogged(indexedStep)) return 0;
    return this.getBodyTokens(indexedStep) + this.getReasoningTokens(indexedStep);
  }

  sumStepTokens(indexedSteps: readonly IndexedStep[]): number {
    return indexedSteps.reduce((total, indexedStep) => total + this.getStepTokens(indexedStep), 0);
  }

  /** Maps each call whose result is replaced to the name of the strategy that selected it, if any. */
  collectFolds(): Map<ToolCall, string | undefined> {
    const folds = new Map<ToolCall, string | undefined>();
    for (const call of this.truncatedResults.keys()) folds.set(call, undefined);
    for (let round = this.folding.choices; round; round = round.previous)
      for (const [{ indexedStep, call }, strategy] of round.strategies)
        if (!folds.has(call) && this.findFoldedOutput(indexedStep, call)) folds.set(call, strategy);
    for (const segment of this.log?.segments ?? [])
      for (const [{ step }, { results }] of segment.retainedSteps)
        for (const [callIndex, { level, strategy }] of results.entries())
          if (level) folds.set(step.calls[callIndex] as ToolCall, strategy);
    return folds;
  }

  /** Returns the size of the request before step `endIndex`, which is the part that a cache may still hold. */
  getPrefixTokens(indexedSteps: readonly IndexedStep[], endIndex: number): number {
    const logTokens = this.getLogTokens(endIndex);
    // Sum from the nearer end, since changes start near one of them however long the history is.
    if (endIndex < indexedSteps.length / 2)
      return this.sumStepTokens(indexedSteps.slice(0, endIndex)) + logTokens;
    return this.tokens - this.sumStepTokens(indexedSteps.slice(endIndex)) - this.getLogTokens() + logTokens;
  }

  private sumReasoningTokens(indexedSteps: readonly IndexedStep[]): number {
    let total = 0;
    for (const each of indexedSteps) if (!this.isLogged(each)) total += this.getReasoningTokens(each);
    return total;
  }
}

function getTruncationSavings({ outputTokens }: ToolCall, keptTokens: number | undefined): number {
  return keptTokens === undefined ? 0 : outputTokens - Math.max(keptTokens, MARKER_TOKENS);
}
