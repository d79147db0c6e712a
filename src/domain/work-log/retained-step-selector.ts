import type { ToolCall } from "../history/transcript.js";
import type { HistoryIndex } from "../indexing/history-index.js";
import { getResultTokens } from "../indexing/sizing.js";
import type { SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { DetailLevel, RetainedStep } from "../projection/log-segment.js";
import type { LogBounds } from "../projection/projection-state.js";
import type { LevelAssigner } from "./level-assigner.js";

/** For the header that replaces a result. */
const FOLD_TEXT_TOKENS = 22;
const MAX_ANCHOR_TOKENS = 1_000;

/** Decides, for one layout, which old steps cannot move into the log and how their results are shortened. */
export class RetainedStepSelector {
  constructor(
    private readonly index: HistoryIndex,
    private readonly bounds: LogBounds,
    private readonly levels: LevelAssigner,
  ) {}

  /** Returns the protected steps among `sentSteps`, and the anchors and pinned steps within the segment. */
  selectRequiredSteps(sentSteps: readonly SizedStep[]): Set<SizedStep> {
    const { anchors, pins, sizedCalls, thinkingOpener } = this.index.steps;
    const protectedSteps = sentSteps.filter(
      ({ indexedStep, calls }) =>
        indexedStep.step.uncounted === "unfamiliar-content" || calls.some((call) => this.isProtected(call)),
    );
    // A change requires all later changes to its file, which is too costly for any anchor but the latest.
    const usableAnchors = anchors.filter(
      (step) => step === anchors.at(-1) || (step.changeTokens === 0 && step.baseTokens <= MAX_ANCHOR_TOKENS),
    );
    const pinnedSteps = pins.calls.flatMap((call) => sizedCalls.get(call)?.step ?? []);
    const steps = protectedSteps.concat(
      [...usableAnchors, ...pinnedSteps].filter((step) => step.indexedStep.index >= this.bounds.protection),
      (this.index.options.traits.opensTurnsWithThinking && thinkingOpener) || [],
    );
    return new Set(steps.filter((step) => this.levels.coversStep(step)));
  }

  /** Requires the later changes to each file that `step` shows. Returns the size of its other unmodified results. */
  requireLaterChanges(step: SizedStep): number {
    let tokens = 0;
    for (const call of step.calls) {
      const isUnmodified = this.isUnmodified(call);
      if (call.isChange || (isUnmodified && call.copies.length > 0)) this.levels.requireCall(call);
      else if (isUnmodified) tokens += call.fullTokens;
    }
    return tokens;
  }

  /** Shortens each result of `step` to the level that it would have in the log. */
  truncateResults(step: SizedStep, strategyChoices?: ReadonlyMap<ToolCall, string>): RetainedStep {
    let tokens = step.indexedStep.bodyTokens;
    const results = step.calls.map((sizedCall) => {
      const { call, isChange } = sizedCall;
      const level = isChange ? "count" : this.levels.getLevel(sizedCall);
      const appendedText = (this.isPinned(sizedCall) && call.appendedText) || "";
      const savedTokens = this.getFoldSavings(sizedCall, level, appendedText);
      if (savedTokens !== undefined) tokens -= savedTokens - FOLD_TEXT_TOKENS;
      const showsDiff = isChange && call.differsFromInput === true;
      if (showsDiff) tokens += sizedCall.fullTokens;
      const strategy = strategyChoices?.get(call);
      return { level: savedTokens === undefined ? undefined : level, appendedText, strategy, showsDiff };
    });
    return { step, tokens, results, omitsReasoning: this.omitsReasoning(step) };
  }

  /** Old reasoning has no value, so it stays only where the provider may check it: by a signature, or by its presence. */
  omitsReasoning(step: SizedStep): boolean {
    const { needsReasoning, opensTurnsWithThinking } = this.index.options.traits;
    if (needsReasoning || (opensTurnsWithThinking && step === this.index.steps.thinkingOpener)) return false;
    const { reasoning, uncounted } = step.indexedStep.step;
    return reasoning?.isEncrypted === false && uncounted !== "unfamiliar-content";
  }

  /** Returns `undefined` if the result is not folded. */
  private getFoldSavings(sizedCall: SizedCall, level: DetailLevel, appendedText: string): number | undefined {
    const { sizing, estimator, protector } = this.index.options;
    const { call, copies, isChange } = sizedCall;
    if (this.isUnmodified(sizedCall) || call.foldRestriction === "already-folded" || level === "full")
      return undefined;
    const appendedTokens = Math.ceil(estimator.estimateTokens(appendedText));
    const keptTokens = this.levels.getContentTokens(sizedCall, level) + appendedTokens;
    const savedTokens = getResultTokens(sizing, call) - keptTokens;
    // A file copy could become stale, and attachments have no known size, so both fold however little that saves.
    const mustFold = (copies.length > 0 && !isChange) || call.foldRestriction === "attachments";
    return mustFold || protector.meetsMinimumSavings(savedTokens) ? savedTokens : undefined;
  }

  private isProtected({ step, retentionReason }: SizedCall): boolean {
    return retentionReason !== undefined && step.indexedStep.index >= this.bounds.protection;
  }

  private isPinned({ call, step }: SizedCall): boolean {
    return step.indexedStep.index >= this.bounds.protection && this.index.steps.pins.isPinnedDirectly(call);
  }

  private isUnmodified(sizedCall: SizedCall): boolean {
    const { role, appendedText } = sizedCall.call;
    // A to-do list's result only repeats its input, and appended text is kept without its file.
    return this.isProtected(sizedCall) || (this.isPinned(sizedCall) && role !== "todo" && !appendedText);
  }
}
