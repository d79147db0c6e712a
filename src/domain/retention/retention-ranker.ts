import { isCheckpoint } from "../history/checkpoint.js";
import { isCurrentCopy, type KnownFile } from "../history/file-state-index.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import { getCallItems, getItemTokens, type RetentionItem, type RetentionPolicy } from "./retention-policy.js";
import { getCallFeatures, getFileFeatures, getReplyFeatures, getStepFeatures } from "./reuse-model.js";
import { getInitialProbabilityPerToken, type ItemLevel, type ReuseFeatures } from "./reuse-model.js";
import { REUSE_TABLE } from "./reuse-table.js";

/**
 * The cost of a miss, in tokens read from the cache: about one more request, plus writing the item to the cache again,
 * or a page of it. Values have the same unit, so the cut-off is a value of 1 per token: an item stays while the misses
 * that it is expected to prevent cost more than sending it.
 */
const MISS_COST = { requestTokens: 120_000, perItemToken: 12.5, maxItemTokens: 8_000 };
/** No fitted value reaches the cut-off at this age, so a round's work does not grow with the history. */
const MAX_AGE_STEPS = 6 * REUSE_TABLE.halfLifeSteps;
/** The value per token of the most unusual side effect. The nth has an nth of it. */
const SIDE_EFFECT_VALUE_PER_TOKEN = 30;

/** What one level of an item is worth now. */
export interface Valuation {
  readonly valuePerToken: number;
  /** The step count, past or future, at which the value falls below the cut-off unless a later step raises it. */
  readonly expiry: number;
}

/** A level for a call, a tool step's lines or a reply. */
export interface RankedItem extends Valuation {
  readonly item: SizedCall | SizedStep | IndexedStep;
  readonly level: ItemLevel;
}

/** Values the old items of one history, by the greater of the fitted table and the retention policies. */
export class RetentionRanker {
  /** The number of steps in the history. */
  stepCount = 0;
  /** The history index of the latest checkpoint. The work before it is finished, so only its lines keep a fitted value. */
  private checkpointIndex = 0;
  /** The fitted expiries. A fitted value halves at a fixed rate, so its expiry determines it at every step. */
  private readonly callExpiries = new Map<SizedCall, Record<"excerpt" | "full", number>>();
  private readonly fileAccesses = new Map<
    KnownFile,
    { readonly stepIndex: number; readonly expiry: number }
  >();

  constructor(
    private readonly policies: readonly RetentionPolicy[],
    private readonly listFileCalls: (file: KnownFile) => SizedCall[],
  ) {}

  /** Counts `indexedStep`, whose `calls` include a user message's attached files. */
  addStep({ index, step }: IndexedStep, calls: readonly SizedCall[]): void {
    this.stepCount = index + 1;
    if (step.calls.some(isCheckpoint)) this.checkpointIndex = index;
    for (const call of calls) {
      const excerpt = computeExpiry(getCallFeatures(call, "excerpt"));
      const full = hasFullLevel(call) ? computeExpiry(getCallFeatures(call, "full")) : -Infinity;
      this.callExpiries.set(call, { excerpt, full });
      for (const { file } of call.copies)
        this.fileAccesses.set(file, {
          stepIndex: index,
          expiry: computeExpiry(getFileFeatures(file, index)),
        });
    }
  }

  /**
   * Returns the levels at or above the cut-off, by value per token and then newest first. It considers `steps`,
   * `replies`, `sideEffects` (most unusual first), and the calls that a file or a policy gives a value.
   */
  rankItems(
    steps: readonly SizedStep[],
    replies: readonly IndexedStep[],
    sideEffects: readonly SizedCall[],
  ): RankedItem[] {
    const ranked: RankedItem[] = [];
    const addLevel = (item: RankedItem["item"], level: ItemLevel, valuation: Valuation) => {
      if (valuation.valuePerToken >= 1) ranked.push({ item, level, ...valuation });
    };
    const calls = new Set(steps.flatMap((step) => step.calls));
    const items = new Set<RetentionItem>([...calls].flatMap(({ copies }) => copies.map(({ file }) => file)));
    for (const { values } of this.policies)
      for (const [item, { expiry }] of values) if (expiry > this.stepCount) items.add(item);
    for (const item of items) {
      if ("call" in item) calls.add(item);
      else if ("currentCopies" in item && this.evaluateFile(item).valuePerToken >= 1)
        for (const call of this.listFileCalls(item)) calls.add(call);
    }

    for (const step of steps) addLevel(step, "line", this.toValuation(computeExpiry(getStepFeatures(step))));
    for (const level of ["excerpt", "full"] as const) {
      for (const call of calls) addLevel(call, level, this.evaluateCall(call, level));
      for (const reply of replies) addLevel(reply, level, this.evaluateReply(reply, level));
    }
    for (const [index, call] of sideEffects.entries())
      addLevel(call, "line", { valuePerToken: SIDE_EFFECT_VALUE_PER_TOKEN / (index + 1), expiry: Infinity });
    return ranked.sort(
      (left, right) => right.valuePerToken - left.valuePerToken || getStepIndex(right) - getStepIndex(left),
    );
  }

  /** The history index before which only a policy, or a later access to its file, gives an item a value. */
  get horizonIndex(): number {
    return this.stepCount - MAX_AGE_STEPS;
  }

  /** Returns true if a policy that restores content, which the model has fetched again, gives `call` a value now. */
  isRefetched(call: SizedCall): boolean {
    return this.policies.some(
      ({ values, urgentCalls }) =>
        urgentCalls && getCallItems(call).some((item) => (values.get(item)?.expiry ?? 0) > this.stepCount),
    );
  }

  evaluateReply(reply: IndexedStep, level: "excerpt" | "full"): Valuation {
    const fitted = this.toValuation(computeExpiry(getReplyFeatures(reply, level)), reply.index);
    return level === "full" ? this.applyPolicies(reply, fitted) : fitted;
  }

  /** A copy of a file is worth at least as much as that file's state, and nothing once it has been replaced. */
  evaluateCall(sizedCall: SizedCall, level: "excerpt" | "full"): Valuation {
    const { copies } = sizedCall;
    if (copies[0] && !copies.some(isCurrentCopy))
      return { valuePerToken: 0, expiry: this.fileAccesses.get(copies[0].file)?.stepIndex ?? 0 };
    let valuation = this.toValuation(
      this.callExpiries.get(sizedCall)?.[level] ?? 0,
      sizedCall.step.indexedStep.index,
    );
    if (level !== "full") return valuation;
    for (const copy of copies)
      if (isCurrentCopy(copy)) valuation = selectGreater(valuation, this.evaluateFile(copy.file));
    return copies.length > 0 ? valuation : this.applyPolicies(sizedCall, valuation);
  }

  /** Returns the expiry of `evaluateCall` if that has passed, and otherwise any later step count, which is faster. */
  getPastExpiry(sizedCall: SizedCall, level: "excerpt" | "full"): number {
    const expiry = this.callExpiries.get(sizedCall)?.[level] ?? 0;
    const isCurrent =
      sizedCall.step.indexedStep.index >= this.checkpointIndex && sizedCall.copies.every(isCurrentCopy);
    if (isCurrent && expiry > this.stepCount) return expiry;
    return this.evaluateCall(sizedCall, level).expiry;
  }

  private evaluateFile(file: KnownFile): Valuation {
    const { expiry = 0, stepIndex } = this.fileAccesses.get(file) ?? {};
    return this.applyPolicies(file, this.toValuation(expiry, stepIndex));
  }

  /** `stepIndex` is the history index of an item that a later checkpoint ends. */
  private toValuation(expiry: number, stepIndex = Infinity): Valuation {
    if (stepIndex < this.checkpointIndex)
      return { valuePerToken: 0, expiry: Math.min(expiry, this.checkpointIndex) };
    return {
      valuePerToken: Math.exp(((expiry - this.stepCount) * Math.LN2) / REUSE_TABLE.halfLifeSteps),
      expiry,
    };
  }

  private applyPolicies(item: RetentionItem, fitted: Valuation): Valuation {
    let valuation = fitted;
    for (const { values } of this.policies) {
      const itemValue = values.get(item);
      if (!itemValue) continue;
      const { value, expiry } = itemValue;
      const valuePerToken = value / getItemTokens(item);
      if (valuePerToken >= 1)
        valuation = selectGreater(valuation, {
          valuePerToken: expiry > this.stepCount ? valuePerToken : 0,
          expiry,
        });
    }
    return valuation;
  }
}

/** Returns the step count at which the fitted value of an item with `features` falls to the cut-off. */
function computeExpiry(features: ReuseFeatures): number {
  const { requestTokens, perItemToken, maxItemTokens } = MISS_COST;
  const missCost = requestTokens + perItemToken * Math.min(features.tokens, maxItemTokens);
  return (
    features.stepIndex +
    REUSE_TABLE.halfLifeSteps * Math.log2(getInitialProbabilityPerToken(features) * missCost)
  );
}

function selectGreater(left: Valuation, right: Valuation): Valuation {
  return {
    valuePerToken: Math.max(left.valuePerToken, right.valuePerToken),
    expiry: Math.max(left.expiry, right.expiry),
  };
}

/** The log cannot hold an image, and the results of DCP's own tools and of a to-do list only repeat other text. */
function hasFullLevel({ call, excerptTokens }: SizedCall): boolean {
  return excerptTokens > 0 && call.imageCount === 0;
}

function getStepIndex({ item }: RankedItem): number {
  return "index" in item ? item.index : ("call" in item ? item.step : item).indexedStep.index;
}
