import { isCheckpoint } from "../history/checkpoint.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import { isReadOnlyCall, RefetchDetector } from "./refetch-detector.js";
import { ESSENTIAL_VALUE_PER_TOKEN, getCallItems, getItemTokens } from "./retention-policy.js";
import type {
  ContextPredicate,
  ItemValue,
  RetentionContext,
  RetentionItem,
  RetentionPolicy,
} from "./retention-policy.js";

/** The lease in steps after a first refetch, the factor for each further one, and the cap. */
const LEASE_STEPS = { initial: 12, growthFactor: 4, max: 1_000 };
/** A sequence with this many refetching steps is confirmed: the model is reloading a working set. */
const MIN_SEQUENCE_STEPS = 4;
/** Subtracted from that count for each step without a refetch, so that sparse refetches never add up. */
const DECAY_PER_STEP = 0.5;

/** Consecutive read-only steps, starting at a refetch. */
interface RefetchSequence {
  /** The earlier calls whose text was fetched again. */
  readonly originals: Set<SizedCall>;
  /** The steps of `originals` that `findRelatedCalls` has yet to start from, and the steps that it has visited. */
  readonly pendingSteps: SizedStep[];
  readonly visitedSteps: Set<SizedStep>;
  refetchStepCount: number;
  /** The calls that the model needs together. Empty until the sequence is confirmed. */
  readonly workingSet: Set<SizedCall>;
}

/**
 * Retains text that the model fetches again, with any tool, after a round removed it.
 * When the model starts to refetch a whole working set, the rest of that set is restored in advance.
 */
export class RefetchRetentionPolicy implements RetentionPolicy {
  readonly values = new Map<RetentionItem, ItemValue>();
  urgentCalls: readonly SizedCall[] = [];
  private readonly detector: RefetchDetector;
  private stepCount = 0;
  private readonly refetchCounts = new Map<RetentionItem, number>();
  private sequence: RefetchSequence | undefined;
  private sequenceCount = 0;

  constructor(private readonly context: RetentionContext) {
    this.detector = new RefetchDetector(context.toolSteps);
  }

  addMessage({ index }: IndexedStep): void {
    this.stepCount = index + 1;
    this.urgentCalls = [];
    this.endSequence();
  }

  addToolStep(step: SizedStep, wasInContext: ContextPredicate): void {
    this.stepCount = step.indexedStep.index + 1;
    this.urgentCalls = [];
    if (step.calls.some(({ call }) => isCheckpoint(call))) {
      this.sequence = undefined;
      this.values.clear();
    }
    const previousOriginalCount = this.sequence?.originals.size ?? 0;
    for (const call of step.calls) {
      const original = this.detector.detectRefetch(call, wasInContext);
      if (original) this.recordRefetch(call, original);
    }
    const { sequence } = this;
    if (!sequence) return;
    const wasConfirmed = sequence.refetchStepCount >= MIN_SEQUENCE_STEPS;
    if (!step.calls.every(isReadOnlyCall)) this.endSequence();
    else if (sequence.originals.size > previousOriginalCount) {
      if (++sequence.refetchStepCount < MIN_SEQUENCE_STEPS) return;
      if (!wasConfirmed) this.sequenceCount++;
      this.urgentCalls = this.findRelatedCalls(sequence, step);
      this.addToWorkingSet(sequence, this.urgentCalls);
    } else if (wasConfirmed) this.addToWorkingSet(sequence, step.calls);
    else sequence.refetchStepCount = Math.max(0, sequence.refetchStepCount - DECAY_PER_STEP);
  }

  private recordRefetch(call: SizedCall, original: SizedCall): void {
    this.sequence ??= {
      originals: new Set(),
      pendingSteps: [],
      visitedSteps: new Set(),
      refetchStepCount: 0,
      workingSet: new Set(),
    };
    this.sequence.originals.add(original);
    this.sequence.pendingSteps.push(original.step);
    // The new copy replaces the original.
    this.sequence.workingSet.delete(original);
    const originalItems = getCallItems(original);
    for (const item of originalItems) this.values.delete(item);
    const refetchCount = Math.max(...originalItems.map((item) => this.getRefetchCount(item))) + 1;
    for (const item of [...originalItems, ...getCallItems(call)]) this.refetchCounts.set(item, refetchCount);
    this.leaseCall(call, getLeaseSteps(refetchCount));
  }

  /** Restarts the leases of the working set, since the model only now begins to use it. */
  private endSequence(): void {
    for (const call of this.sequence?.workingSet ?? [])
      this.leaseCall(call, getLeaseSteps(this.sequenceCount));
    this.sequence = undefined;
  }

  /** Returns the calls outside `workingSet` in the read-only runs, within a turn, around `step` and `pendingSteps`. */
  private findRelatedCalls(
    { pendingSteps, visitedSteps, workingSet }: RefetchSequence,
    step: SizedStep,
  ): SizedCall[] {
    const steps = new Set<SizedStep>();
    for (const start of [step, ...pendingSteps.splice(0)]) {
      const extendsRun = (next: SizedStep) =>
        !steps.has(next) &&
        !visitedSteps.has(next) &&
        next.precedingMessage === start.precedingMessage &&
        next.calls.every(isReadOnlyCall);
      steps.add(start);
      for (const direction of [-1, 1]) {
        const getNext = ({ position }: SizedStep) => this.context.toolSteps[position + direction];
        for (let next = getNext(start); next && extendsRun(next); next = getNext(next)) steps.add(next);
      }
    }
    for (const each of steps) visitedSteps.add(each);
    return [...steps]
      .sort((left, right) => left.position - right.position)
      .flatMap(({ calls }) => calls)
      .filter((call) => isReadOnlyCall(call) && !this.detector.isSuperseded(call) && !workingSet.has(call));
  }

  private addToWorkingSet({ workingSet }: RefetchSequence, calls: readonly SizedCall[]): void {
    for (const call of calls) {
      workingSet.add(call);
      this.leaseCall(call, LEASE_STEPS.max);
    }
  }

  private leaseCall(call: SizedCall, stepCount: number): void {
    for (const item of getCallItems(call)) {
      const valuePerToken = 2 * ESSENTIAL_VALUE_PER_TOKEN + this.getRefetchCount(item);
      this.values.set(item, {
        value: valuePerToken * getItemTokens(item),
        expiry: this.stepCount + stepCount,
      });
    }
  }

  private getRefetchCount(item: RetentionItem): number {
    return this.refetchCounts.get(item) ?? 0;
  }
}

function getLeaseSteps(refetchCount: number): number {
  return Math.min(LEASE_STEPS.max, LEASE_STEPS.initial * LEASE_STEPS.growthFactor ** (refetchCount - 1));
}
