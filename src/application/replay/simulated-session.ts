import type { Budget } from "../../domain/budget/budget-resolver.js";
import type { Step, ToolCall } from "../../domain/history/transcript.js";
import { iterateGeneratedTexts } from "../../domain/commit/render-plan.js";
import type { IndexedProjection } from "../../domain/indexing/history-index.js";
import type { PlannedRequest, PlannerSession } from "../../domain/planning/planner-session.js";
import { isFoldingEnabled } from "../../domain/settings/settings.js";
import type { IndexedStep } from "../../domain/projection/indexed-step.js";
import { getCallLevel, listCallsInContext, listSentSteps } from "../../domain/work-log/visibility.js";
import { sum } from "../numbers.js";
import type { Engine } from "../ports/engines.js";
import type { CallDisposition } from "../ports/inventory.js";
import type { RetentionCause } from "../ports/projection-report.js";
import { getCallDispositions, computeRetainedTokens } from "../project/inventory.js";
import { IMAGE_TOKENS, type Calibration } from "./calibration.js";
import type { ModelSetup } from "./model-setup.js";
import type { ReferenceIndex } from "./reference-index.js";
import type { PromptBreakdown } from "./replay.js";
import type { SimulatedPrompt } from "./simulated-provider.js";

/** One model under one policy. */
export interface SessionOptions extends ModelSetup, Calibration {
  readonly engine: Engine;
  readonly budget: Budget;
}

/** Claude finds a cache entry at most this many content blocks before the end of a prompt. */
const LOOK_BACK_BLOCKS = 19;

/** The history since the last compaction, as the plugin's planner projects it for one model. */
export class SimulatedSession {
  /** The steps that are not logged. The array is replaced whenever the work log changes. */
  sentSteps: IndexedStep[] = [];
  state: PlannedRequest;
  private readonly session: PlannerSession;
  readonly isFoldingOn: boolean;
  private readonly stepsByCall = new Map<ToolCall, IndexedStep>();
  private sentImageCount = 0;
  private readonly stepsWithImages: IndexedStep[] = [];
  private readonly stepsWithoutCalls: IndexedStep[] = [];

  constructor(readonly options: SessionOptions) {
    const { engine, budget, usesCache } = options;
    this.isFoldingOn = isFoldingEnabled(engine.settings);
    this.session = engine.planner.createSession(
      { steps: [], usesCache },
      { budget, estimatedOverheadTokens: 0 },
    );
    this.state = this.session.current;
  }

  /** Appends the steps of `history` that other models answered, planning them as the plugin would for this one. */
  appendMissingSteps(history: readonly Step[]): void {
    for (const step of history.slice(this.state.index.indexedSteps.length))
      this.appendStep(step, this.isFoldingOn);
    this.updateLayout();
  }

  /** Appends `step` as the response to the latest planned request, or, if `derivesRequest`, to one derived for it. */
  appendStep(step: Step, derivesRequest = false): void {
    this.session.appendStep(step, derivesRequest ? undefined : this.state);
    this.state = this.session.current;
    const indexedStep = this.state.index.indexedSteps.at(-1) as IndexedStep;
    for (const call of step.calls) this.stepsByCall.set(call, indexedStep);
    this.sentSteps.push(indexedStep);
    if (step.calls.length === 0) this.stepsWithoutCalls.push(indexedStep);
    if (step.imageCount > 0) this.stepsWithImages.push(indexedStep);
    this.sentImageCount += step.imageCount;
  }

  isUnmodified(call: ToolCall): boolean {
    const indexedStep = this.stepsByCall.get(call);
    return indexedStep !== undefined && this.state.projection.isUnmodified(indexedStep, call);
  }

  getDispositions(): Iterable<[ToolCall, CallDisposition]> {
    return getCallDispositions(this.state);
  }

  /** Returns true if the file content of `call` is sent. A write's content is in its input, which never folds. */
  isInContext(call: ToolCall): boolean {
    const { index, projection } = this.state;
    if (getCallLevel(index, projection, call) === "full") return true;
    if (call.role === "read") return this.isUnmodified(call);
    const indexedStep = this.stepsByCall.get(call);
    return indexedStep !== undefined && !projection.isLogged(indexedStep);
  }

  listCallsInContext(): ToolCall[] {
    const { index, projection } = this.state;
    const loggedCalls = projection.log ? listCallsInContext(index, projection).map(({ call }) => call) : [];
    const sentCalls = this.sentSteps.flatMap(({ step }) => step.calls);
    return [...sentCalls, ...loggedCalls].filter((call) => this.isInContext(call));
  }

  /** Returns the `items` that occur neither in the request's steps nor in the text that DCP generates. */
  findMissingReferences(items: readonly string[], references: ReferenceIndex): string[] {
    const { projection } = this.state;
    const missing = new Set(items);
    const removeFound = (matches: ReadonlySet<string>) => {
      for (const item of missing) if (matches.has(item)) missing.delete(item);
    };
    for (const indexedStep of this.sentSteps.toReversed()) {
      const { step } = indexedStep;
      const replyTokens = projection.getOldReplyTokens(indexedStep) ?? Infinity;
      if (replyTokens >= step.textTokens) removeFound(references.findInStep(step));
      for (const call of step.calls)
        if (projection.isUnmodified(indexedStep, call)) removeFound(references.findInOutput(call));
      if (missing.size === 0) return [];
    }
    const isRelevant = (step: Step) =>
      references.listMatches(step).some((matches) => !missing.isDisjointFrom(matches));
    for (const text of iterateGeneratedTexts(this.state, isRelevant)) {
      removeFound(references.findInText(text));
      if (missing.size === 0) return [];
    }
    return [...missing];
  }

  /** Returns the next prompt, after running a round if one is due. */
  planPrompt(): SimulatedPrompt {
    const roundCount = this.state.rounds.length;
    if (this.isFoldingOn) this.state = this.session.planRequest([], this.options.budget.model);
    const round = this.state.rounds[roundCount];
    if (round) this.updateLayout();
    return this.toPrompt(this.state, round?.firstChangedIndex);
  }

  /** Returns the compaction prompt for `steps` on a host that appends it to the last request. */
  planExtendedCompaction(steps: readonly Step[]): SimulatedPrompt {
    if (!this.isFoldingOn) return this.toPrompt(this.state);
    const plan = this.planCompaction(steps);
    return this.toPrompt(plan, plan.firstChangedIndex);
  }

  /** Returns the size of the compaction prompt for `steps` on a host that sends it separately. */
  getSeparateCompactionTokens(steps: readonly Step[]): number {
    const { index, projection } = this.planCompaction(steps);
    return this.options.scale * (this.isFoldingOn ? projection.tokens : index.originalTokens);
  }

  /** Splits the `promptTokens` of request number `request` by the reason that they are sent. */
  getPromptBreakdown(request: number, promptTokens: number): PromptBreakdown {
    const { state } = this;
    const overheadTokens = Math.round(this.options.overheadTokens);
    const estimatedTokens = state.projection.tokens * state.historyScale + state.mediaTokens;
    const scale = (promptTokens - overheadTokens) / (estimatedTokens || 1);
    const retained = Object.entries(computeRetainedTokens(state))
      .map(([cause, tokens]) => ({ cause: cause as RetentionCause, tokens: Math.floor(tokens * scale) }))
      .toSorted((left, right) => right.tokens - left.tokens);
    const foldableTokens = promptTokens - overheadTokens - sum(retained, ({ tokens }) => tokens);
    const deferralReason = state.deferralReason;
    return { request, promptTokens, overheadTokens, retained, foldableTokens, deferralReason };
  }

  private planCompaction(steps: readonly Step[]) {
    const { engine, budget, usesCache } = this.options;
    const conditions = { budget, estimatedOverheadTokens: 0 };
    return engine.planner.planCompaction({ steps, usesCache }, conditions, budget);
  }

  /** Converts a projection to provider tokens. Every image costs `IMAGE_TOKENS`, whatever the profile estimated. */
  private toPrompt({ index, projection }: IndexedProjection, stepIndex = Infinity): SimulatedPrompt {
    const { scale, overheadTokens, budget } = this.options;
    const estimatedImageTokens = this.state.options.policy.rules.countsMedia ? budget.traits.imageTokens : 0;
    const textTokens = projection.tokens - this.sentImageCount * estimatedImageTokens;
    const historyTokens = scale * textTokens + this.sentImageCount * IMAGE_TOKENS;
    const prompt = { tokens: overheadTokens + historyTokens, stepCount: index.indexedSteps.length };
    if (stepIndex === Infinity) return prompt;
    const estimatedTokens = projection.getPrefixTokens(index.indexedSteps, stepIndex);
    const prefixTokens = overheadTokens + (historyTokens * estimatedTokens) / projection.tokens;
    return { ...prompt, change: { stepIndex, prefixTokens, lookBackIndex: this.findLookBackIndex() } };
  }

  /** Returns the lowest step count at which the provider still finds a cache entry. */
  private findLookBackIndex(): number {
    const { lookBackSteps } = this.options.budget.traits;
    let remainingBlocks = lookBackSteps ?? LOOK_BACK_BLOCKS;
    // A step's calls count as one block, and so do their results.
    const countBlocks = ({ texts, reasoning, calls }: Step) =>
      lookBackSteps ? 1 : texts.length + (reasoning ? 1 : 0) + (calls.length > 0 ? 2 : 0);
    const outOfRange = this.sentSteps.findLast(({ step }) => (remainingBlocks -= countBlocks(step)) < 0);
    return outOfRange ? outOfRange.index + 1 : 0;
  }

  private updateLayout(): void {
    const { index, projection } = this.state;
    if (projection.log)
      this.sentSteps = listSentSteps(index.steps.toolSteps, projection.log.segments)
        .map(({ indexedStep }) => indexedStep)
        .concat(this.stepsWithoutCalls)
        .sort((left, right) => left.index - right.index);
    this.sentImageCount = sum(this.stepsWithImages, (indexedStep) => {
      if (projection.isLogged(indexedStep)) return 0;
      const { imageCount, calls } = indexedStep.step;
      return imageCount - sum(calls, (call) => (this.isUnmodified(call) ? 0 : call.imageCount));
    });
  }
}
