import { isCheckpoint, listKeepPinIds } from "../history/checkpoint.js";
import type { Step } from "../history/transcript.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import type { ContextPredicate } from "../retention/retention-policy.js";
import { OutputIndex } from "./output-index.js";
import type { IndexOptions } from "./sizing.js";
import { StepIndex } from "./step-index.js";
import type { ProjectionState } from "../projection/projection-state.js";

/** A history, and what a request shows of it. */
export interface IndexedProjection {
  readonly index: HistoryIndex;
  readonly projection: ProjectionState;
}

type SubIndex = OutputIndex | StepIndex;

/**
 * The append-only facts about a history that rounds read. A profile usually needs only one sub-index, so each is
 * built on first use by replaying all updates in order. Its content does not depend on when that happens.
 */
export class HistoryIndex {
  readonly indexedSteps: IndexedStep[] = [];
  /** The size of the history with nothing folded. */
  originalTokens = 0;
  /** The index of the first step whose reasoning the provider still bills. */
  billedReasoningStart = 0;
  /** The number of content parts of unknown size. */
  uncountedCount = 0;
  /** The kinds of those parts, in order of first occurrence. */
  readonly uncountedKinds = new Set<NonNullable<Step["uncounted"]>>();
  hasPruneCall = false;
  /** While false, `addStep` ignores `wasInContext`, so that `steps` need not be built. */
  detectsRefetches = false;
  private turnReasoningTokens = 0;
  private readonly userPinIds = new Set<string>();
  private checkpointPinIds = new Set<string>();
  private readonly updates: ((subIndex: SubIndex) => void)[] = [];
  private outputIndex: OutputIndex | undefined;
  private stepIndex: StepIndex | undefined;

  constructor(readonly options: IndexOptions) {}

  /** The sub-index for output folding. */
  get outputs(): OutputIndex {
    return (this.outputIndex ??= this.replayUpdates(new OutputIndex(this.options)));
  }

  /** The sub-index for the work log. */
  get steps(): StepIndex {
    return (this.stepIndex ??= this.replayUpdates(new StepIndex(this.options)));
  }

  addStep(step: Step, wasInContext?: ContextPredicate): IndexedStep {
    const { sizing } = this.options;
    const index = this.indexedSteps.length;
    if (step.author === "user" && sizing.dropsPastReasoning) {
      this.originalTokens -= this.turnReasoningTokens;
      [this.billedReasoningStart, this.turnReasoningTokens] = [index, 0];
    }
    const reasoningTokens = sizing.getReasoningTokens(step);
    let bodyTokens = step.tokens + step.imageCount * sizing.imageTokens;
    const originalTokens = bodyTokens + reasoningTokens;
    for (const call of step.calls) bodyTokens -= call.outputTokens - sizing.getOutputTokens(call);

    const indexedStep = { step, index, originalTokens, bodyTokens, reasoningTokens };
    this.indexedSteps.push(indexedStep);
    this.originalTokens += bodyTokens + reasoningTokens;
    this.turnReasoningTokens += reasoningTokens;
    this.hasPruneCall ||= step.calls.some(isCheckpoint);
    if (step.uncounted) {
      this.uncountedCount += Math.max(1, step.imageCount);
      this.uncountedKinds.add(step.uncounted);
    }
    this.outputIndex?.addStep(indexedStep);
    if (this.detectsRefetches) this.steps.addStep(indexedStep, wasInContext);
    else this.stepIndex?.addStep(indexedStep);
    this.updates.push((subIndex) => subIndex.addStep(indexedStep));
    return indexedStep;
  }

  /** Applies the user's pin or unpin. It also covers what later steps add under `pinId`. */
  setUserPin(pinId: string, isPinned: boolean): void {
    if (isPinned) this.userPinIds.add(pinId);
    else this.userPinIds.delete(pinId);
    this.publishPins();
  }

  /** Replaces the pins of the previous checkpoint with the paths and ids in `keep`. */
  setCheckpointPins(keep: readonly string[]): void {
    this.checkpointPinIds = new Set(
      keep.flatMap((entry) => listKeepPinIds(entry, this.options.protector.directory)),
    );
    this.publishPins();
  }

  private publishPins(): void {
    const pinIds = this.userPinIds.union(this.checkpointPinIds);
    this.outputIndex?.setPinIds(pinIds);
    this.stepIndex?.setPinIds(pinIds);
    this.updates.push((subIndex) => subIndex.setPinIds(pinIds));
  }

  private replayUpdates<Index extends SubIndex>(subIndex: Index): Index {
    for (const applyUpdate of this.updates) applyUpdate(subIndex);
    return subIndex;
  }
}
