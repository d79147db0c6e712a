import { getRates, type Prices } from "../../domain/budget/prices.js";
import type { Usage } from "../../domain/history/transcript.js";
import type { RecordedMessage } from "../ports/recording.js";

/** `ideal` never expires. `claude` stores whole prompts, which expire. `recorded` misses where the real cache did. */
export const CACHE_MODELS = ["ideal", "claude", "recorded"] as const;
export type CacheModel = (typeof CACHE_MODELS)[number];

/** How one model's requests are billed. */
export interface PricingModel {
  readonly prices: Prices;
  readonly cache: CacheModel;
  readonly cacheLifetimeMs: number;
  readonly usesCache: boolean;
  /** The recorded provider had this kind of cache, so its reported usage shows the misses. */
  readonly isRecordedCache: boolean;
}

/** The parts of a run's total cost. */
export const ZERO_COSTS = {
  overheadCost: 0,
  historyCost: 0,
  newTextCost: 0,
  roundsCost: 0,
  expiryCost: 0,
  compactionCost: 0,
};

type CostPart = keyof typeof ZERO_COSTS;

/** A request's size in provider tokens. */
export interface SimulatedPrompt {
  readonly tokens: number;
  readonly stepCount: number;
  /** Set if the prompt does not extend the previous one. `prefixTokens` is the size before `stepIndex`. */
  readonly change?: { stepIndex: number; prefixTokens: number; lookBackIndex: number };
}

export type PromptUsage = Pick<Usage, "prompt" | "cacheRead" | "cacheWrite">;

/** Providers cache in blocks, so reading this fraction of the previous prompt counts as a full hit. */
const FULL_HIT_RATIO = 0.97;
/** A smaller size change with no cache read means that the system prompt or tools changed, as with another agent. */
const SMALL_CHANGE_RATIO = 0.1;

/** Prices the requests of one run, and reports their usage as a provider would. */
export class SimulatedProvider {
  readonly totals = { ...ZERO_COSTS, cost: 0, tokensSent: 0 };
  /** The longest cacheable prefix of the next prompt, and the fraction of it that is still cached. */
  private storedTokens = 0;
  private hitRatio = 1;
  /** The `claude` cache, by step count. It can serve only a prefix that was once a whole prompt. */
  private readonly entries = new Map<number, { tokens: number; storedAtMs: number }>();
  private nowMs = 0;
  /** The cost part to charge for the next miss, if a round did not cause it. */
  private missCause: CostPart | undefined;
  private unsentTokens = 0;
  private previousResponse: RecordedMessage | undefined;

  constructor(
    private pricing: PricingModel,
    private readonly overheadTokens: number,
    private readonly rewrittenResponses: ReadonlySet<RecordedMessage> = new Set(),
  ) {}

  /** Advances the clock to the request of `response`. A different `pricing` is another model, with a cold cache. */
  advanceTo(response: RecordedMessage, pricing: PricingModel): void {
    if (pricing !== this.pricing && this.previousResponse) this.truncateCache(0, "expiryCost");
    this.nowMs = response.createdAt ?? this.nowMs;
    this.pricing = pricing;
    this.hitRatio = this.getHitRatio(response);
    if (response.usage?.prompt || !this.previousResponse?.usage?.prompt) this.previousResponse = response;
  }

  resetTotals(): void {
    Object.assign(this.totals, ZERO_COSTS, { cost: 0, tokensSent: 0 });
  }

  /** Registers `tokens` that no prompt has contained yet. */
  addUnsentTokens(tokens: number): void {
    this.unsentTokens += tokens;
  }

  /** Charges for `prompt`. If `costPart` is given, the whole cost goes to that part. */
  sendPrompt({ tokens, stepCount, change }: SimulatedPrompt, costPart?: CostPart): PromptUsage {
    const { cache, usesCache, prices } = this.pricing;
    const prefixTokens = Math.min(this.storedTokens, tokens, change ? this.findCachedTokens(change) : tokens);
    if (cache === "claude") this.entries.set(stepCount, { tokens, storedAtMs: this.nowMs });
    const missCause = this.missCause ?? (change && "roundsCost");
    const newTokens = Math.min(tokens - prefixTokens, missCause ? this.unsentTokens : Infinity);
    const readTokens = usesCache ? prefixTokens * this.hitRatio : tokens - newTokens;
    const rewrittenTokens = usesCache ? (tokens - prefixTokens - newTokens) * this.hitRatio : 0;
    const expiredTokens = Math.max(0, tokens - readTokens - newTokens - rewrittenTokens);
    const overheadTokens = Math.min(readTokens, this.overheadTokens);

    const rates = getRates(prices, tokens);
    const readPrice = usesCache ? rates.cacheRead : rates.input;
    const writePrice = usesCache ? rates.cacheWrite : rates.input;
    this.addCost(costPart ?? "overheadCost", overheadTokens * readPrice);
    this.addCost(costPart ?? "historyCost", (readTokens - overheadTokens) * readPrice);
    this.addCost(costPart ?? "newTextCost", newTokens * writePrice);
    this.addCost(costPart ?? missCause ?? "roundsCost", rewrittenTokens * writePrice);
    this.addCost(costPart ?? "expiryCost", expiredTokens * writePrice);

    this.totals.tokensSent += tokens;
    [this.storedTokens, this.hitRatio, this.missCause, this.unsentTokens] = [tokens, 1, undefined, 0];
    const cacheRead = usesCache ? readTokens : 0;
    return { prompt: Math.round(tokens), cacheRead, cacheWrite: cache === "claude" ? tokens - cacheRead : 0 };
  }

  /** Charges for a compaction prompt that shares no prefix with the session's prompts. */
  sendSeparatePrompt(tokens: number): void {
    this.addCost("compactionCost", tokens * getRates(this.pricing.prices, tokens).input);
    this.totals.tokensSent += tokens;
  }

  /** Charges for output that the replay adds. Recorded output is equal in every run, so it is never charged. */
  chargeOutput(tokens: number, costPart: CostPart): void {
    this.addCost(costPart, tokens * getRates(this.pricing.prices, this.storedTokens).output);
  }

  /** Limits the prefix that the next prompt shares with the previous one to `tokens`. */
  truncateCache(tokens: number, missCause: CostPart): void {
    this.storedTokens = Math.min(this.storedTokens, tokens);
    this.missCause = missCause;
    this.entries.clear();
  }

  /** Returns the longest cached prefix before a change, and evicts the entries that are invalidated or expired. */
  private findCachedTokens(change: NonNullable<SimulatedPrompt["change"]>): number {
    if (this.pricing.cache !== "claude") return change.prefixTokens;
    const minStoredAtMs = this.nowMs - this.pricing.cacheLifetimeMs;
    let cachedTokens = this.overheadTokens;
    for (const [stepCount, { tokens, storedAtMs }] of this.entries) {
      if (stepCount > change.stepIndex || storedAtMs < minStoredAtMs) this.entries.delete(stepCount);
      else if (stepCount >= change.lookBackIndex) cachedTokens = Math.max(cachedTokens, tokens);
    }
    return cachedTokens;
  }

  private addCost(part: CostPart, amount: number): void {
    this.totals[part] += amount;
    this.totals.cost += amount;
  }

  private getHitRatio(response: RecordedMessage): number {
    const { usage, createdAt = 0 } = response;
    const { cache, cacheLifetimeMs, isRecordedCache } = this.pricing;
    const isExpired = createdAt - (this.previousResponse?.createdAt ?? Infinity) > cacheLifetimeMs;
    const previousTokens = this.previousResponse?.usage?.prompt;
    if (!isRecordedCache || !usage?.prompt || !previousTokens) return cache === "claude" && isExpired ? 0 : 1;
    // Misses caused by the recording's own folds and compactions do not carry over to the replay.
    if (this.rewrittenResponses.has(response) || usage.prompt < previousTokens) {
      const isSmallChange = Math.abs(usage.prompt / previousTokens - 1) < SMALL_CHANGE_RATIO;
      return usage.cacheRead === 0 && (isExpired || isSmallChange) ? 0 : 1;
    }
    const isProviderMiss = cache === "recorded" || isExpired || usage.cacheRead === 0;
    return isProviderMiss ? Math.min(1, usage.cacheRead / previousTokens / FULL_HIT_RATIO) : 1;
  }
}
