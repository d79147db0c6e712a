import type { FileStateIndex } from "../history/file-state-index.js";
import type { ToolCall } from "../history/transcript.js";
import { isReply, type IndexedStep, type SizedCall, type SizedStep } from "../projection/indexed-step.js";
import type { PinIndex } from "../protection/pin-index.js";
import type { RecentZone } from "../protection/recent-zone.js";
import type { ContextPredicate, RetentionPolicy } from "../retention/retention-policy.js";
import { RetentionRanker, type RankedItem } from "../retention/retention-ranker.js";
import { SideEffectIndex } from "./side-effect-index.js";
import type { IndexOptions } from "./sizing.js";

/** Each anchor is retained indefinitely, so without a cap a user who interrupts every turn would fill the window. */
const MAX_ANCHORS = 10;

type AgingStep = SizedStep & { agedAtStepCount: number; readonly originalTokens: number };

/** Tracks the inputs of the work log's layout: sizes, ages, pins and retention policies. */
export class StepIndex {
  readonly pins: PinIndex;
  readonly fileStates: FileStateIndex;
  readonly ranker: RetentionRanker;
  readonly policies: readonly RetentionPolicy[];
  readonly toolSteps: SizedStep[] = [];
  readonly sideEffects = new SideEffectIndex();
  readonly sizedCalls = new Map<ToolCall, SizedCall>();
  /** The files attached to user messages, in order. The `step` of each is its message, at the next tool step's position. */
  readonly attachedFiles: SizedCall[] = [];
  /** The history indexes before which tool steps and replies have left their recent zones. */
  readonly recentZoneStart = { steps: 0, replies: 0 };
  readonly oldReplies: IndexedStep[] = [];
  /** The cheapest step of each recent turn without a reply. It is retained so that the turn does not look unanswered. */
  readonly anchors: SizedStep[] = [];
  /** The latest step that opened a turn with reasoning. */
  thinkingOpener: SizedStep | undefined;
  /** The effects of the latest `addStep` or `setPinIds`. */
  newlyAgedSteps: IndexedStep[] = [];
  newlyUnpinnedCalls: readonly ToolCall[] = [];
  private readonly sizedAttachedFiles = new Map<ToolCall, SizedCall>();
  private readonly toolZone: RecentZone<AgingStep>;
  /** Replies do not count toward `toolZone`, so they age in a zone of all responses. */
  private readonly replyZone: RecentZone<IndexedStep>;
  private anchorCandidate: SizedStep | undefined;
  private precedingMessage: IndexedStep | undefined;

  constructor(private readonly options: IndexOptions) {
    const { protector, retentionPolicies } = options;
    this.pins = protector.createPinIndex();
    this.fileStates = this.pins.fileStates;
    this.toolZone = protector.createRecentZone();
    this.replyZone = protector.createRecentZone();
    const { fileStates, toolSteps } = this;
    this.policies = retentionPolicies.map((Policy) => new Policy({ fileStates, toolSteps }));
    this.ranker = new RetentionRanker(this.policies, ({ currentCopies }) =>
      currentCopies.flatMap(
        ({ call }) => this.sizedCalls.get(call) ?? this.sizedAttachedFiles.get(call) ?? [],
      ),
    );
  }

  /** The `ToolCall.step` of the latest tool step. */
  get latestStepNumber(): number {
    return this.toolSteps.at(-1)?.calls[0]?.call.step ?? 0;
  }

  addStep(indexedStep: IndexedStep, wasInContext: ContextPredicate = () => true): void {
    const { step } = indexedStep;
    this.newlyUnpinnedCalls = this.pins.addStep(step);
    this.newlyAgedSteps = [];
    if (step.calls.length > 0) this.addToolStep(indexedStep, wasInContext);
    else this.addMessage(indexedStep);
    if (step.author !== "model") return;
    for (const agedStep of this.replyZone.addStep(indexedStep))
      if (agedStep.step.calls.length === 0) this.markAged(agedStep, "replies");
  }

  setPinIds(pinIds: ReadonlySet<string>): void {
    this.newlyAgedSteps = [];
    this.newlyUnpinnedCalls = this.pins.setPinIds(pinIds);
  }

  /** Ranks `replies` and the calls of the steps from history index `from` on. The result can include earlier calls. */
  rankItems(from: number, replies: readonly IndexedStep[]): RankedItem[] {
    const firstIndex = Math.max(from, this.ranker.horizonIndex);
    const listRecent = <Item>(items: readonly Item[], getStep: (item: Item) => SizedStep) =>
      items.slice(items.findLastIndex((item) => getStep(item).indexedStep.index < firstIndex) + 1);
    const steps = new Set([
      ...listRecent(this.toolSteps, (step) => step),
      ...listRecent(this.attachedFiles, ({ step }) => step).map(({ step }) => step),
    ]);
    return this.ranker.rankItems([...steps], replies, this.sideEffects.listRanked());
  }

  private addToolStep(indexedStep: IndexedStep, wasInContext: ContextPredicate): void {
    const step = this.createSizedStep(indexedStep, indexedStep.step.calls);
    for (const sizedCall of step.calls) this.sizedCalls.set(sizedCall.call, sizedCall);
    this.toolSteps.push(step);
    for (const call of step.calls) this.sideEffects.addCall(call);
    this.ranker.addStep(indexedStep, step.calls);
    for (const agedStep of this.toolZone.addStep(step)) {
      agedStep.agedAtStepCount = indexedStep.index + 1;
      this.markAged(agedStep.indexedStep, "steps");
    }
    for (const policy of this.policies) policy.addToolStep(step, wasInContext);
    if (this.precedingMessage?.step.author !== "user") return;
    const opensTurn = this.precedingMessage.index === indexedStep.index - 1;
    if (opensTurn && indexedStep.step.reasoning) this.thinkingOpener = step;
    if (getRetentionCost(step) < getRetentionCost(this.anchorCandidate)) this.anchorCandidate = step;
  }

  private createSizedStep(indexedStep: IndexedStep, calls: readonly ToolCall[]): AgingStep {
    const { protector, estimator, estimateCallSizes } = this.options;
    const { directory = protector.directory, tokens } = indexedStep.step;
    const last = this.toolSteps.at(-1);
    const previous = last?.precedingMessage === this.precedingMessage ? last : undefined;
    const cheapest = previous?.cheapestEarlierStep;
    const isCheaper = previous?.changeTokens === 0 && getRetentionCost(previous) < getRetentionCost(cheapest);
    const step = {
      indexedStep,
      calls: [] as SizedCall[],
      precedingMessage: this.precedingMessage,
      position: this.toolSteps.length,
      directory,
      originalTokens: indexedStep.originalTokens,
      baseTokens: tokens,
      changeTokens: 0,
      cheapestEarlierStep: isCheaper ? previous : cheapest,
      agedAtStepCount: Infinity,
    };
    for (const call of calls) {
      const copies = this.fileStates.getCopies(call);
      const isChange = call.role === "change" && copies.length > 0;
      const fullTokens = isChange ? (call.changeTokens ?? call.inputTokens) : call.outputTokens;
      const retentionReason = protector.getLogRetentionReason(call);
      const sizes = estimateCallSizes(call, directory, estimator);
      const analysis = this.fileStates.getAnalysis(call, directory);
      const sizedCall = { call, step, copies, analysis, isChange, retentionReason, fullTokens, ...sizes };
      step.calls.push(sizedCall);
      step.baseTokens -= call.outputTokens;
      if (isChange) step.changeTokens += call.inputTokens;
    }
    return step;
  }

  private addMessage(message: IndexedStep): void {
    for (const policy of this.policies) policy.addMessage?.(message);
    const { author, isCompaction, uncounted, attachedFiles } = message.step;
    const files = attachedFiles?.length ? this.createSizedStep(message, attachedFiles).calls : [];
    this.attachedFiles.push(...files);
    for (const file of files) this.sizedAttachedFiles.set(file.call, file);
    this.ranker.addStep(message, files);
    if (author === "model" && !isCompaction && !uncounted && !isReply(message.step)) return;
    if (author === "user" && this.anchorCandidate) this.anchors.push(this.anchorCandidate);
    if (this.anchors.length > MAX_ANCHORS) this.anchors.shift();
    this.anchorCandidate = undefined;
    this.precedingMessage = message;
  }

  private markAged(indexedStep: IndexedStep, zone: "steps" | "replies"): void {
    this.newlyAgedSteps.push(indexedStep);
    this.recentZoneStart[zone] = indexedStep.index + 1;
    if (isReply(indexedStep.step)) this.oldReplies.push(indexedStep);
  }
}

/** Ranks `step` for retention, lowest first. A change ranks last, since it requires all later changes to its file. */
function getRetentionCost(step: SizedStep | undefined): number {
  if (!step) return Infinity;
  return step.baseTokens + step.indexedStep.reasoningTokens + (step.changeTokens > 0 ? 1e6 : 0);
}
