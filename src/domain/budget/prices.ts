import type { PriceTier, Rates } from "../ports/model-catalog.js";
import type { ModelTraits } from "./model-traits.js";

export interface Prices extends Rates {
  /** The rates for larger prompts, in descending order of `above`. */
  readonly tiers?: readonly PriceTier[];
}

export const DEFAULT_PRICES: Prices = { cacheRead: 0.1, cacheWrite: 1.25, input: 1, output: 5 };

/**
 * Returns undefined if `catalog` has no prices. An unlisted cache price has the base tier's ratio to the input price.
 * If that lists none either, a read costs `readMultiplier` input tokens.
 */
export function parseCatalogPrices(
  catalog: readonly PriceTier[] = [],
  readMultiplier = 1,
): Prices | undefined {
  const listed = catalog.filter(({ input }) => input > 0).toSorted((left, right) => right.above - left.above);
  const base = listed.at(-1);
  if (!base) return undefined;
  const tiers = listed.map((tier) => ({
    ...tier,
    cacheRead: tier.cacheRead || tier.input * (base.cacheRead / base.input || readMultiplier),
    // A missing write price means no surcharge, and one below the input price is a fee on top of it.
    cacheWrite: Math.max(tier.cacheWrite || tier.input * (base.cacheWrite / base.input), tier.input),
  }));
  const lowest = tiers.pop();
  return lowest && { ...lowest, tiers };
}

/** Raises the write rates of `prices` to those for the cache lifetime that the user has requested. */
export function applyCacheWriteMultiplier(traits: ModelTraits, prices = DEFAULT_PRICES): Prices {
  const raiseWriteRate = <T extends Rates>(rates: T) => ({
    ...rates,
    cacheWrite: Math.max(rates.cacheWrite, rates.input * traits.minCacheWriteMultiplier),
  });
  return { ...raiseWriteRate(prices), tiers: prices.tiers?.map(raiseWriteRate) };
}

/** The inverse of `parseCatalogPrices`. */
export function toPriceTiers({ tiers = [], ...rates }: Prices): PriceTier[] {
  return [{ ...rates, above: 0 }, ...tiers];
}

export function getRates(prices: Prices, promptTokens: number): Rates {
  return prices.tiers?.find(({ above }) => promptTokens > above) ?? prices;
}

export class CachePrices {
  constructor(private readonly prices: Prices) {}

  /** The largest prompt that is billed at the base rates. */
  get baseTierTokens(): number {
    return this.prices.tiers?.at(-1)?.above ?? Infinity;
  }

  /** Returns the cost of reading all `promptTokens` from the cache. */
  getReadCost(promptTokens: number): number {
    return promptTokens * getRates(this.prices, promptTokens).cacheRead;
  }

  /** Returns the cost of generating `tokens` in response to `promptTokens`. */
  getOutputCost(tokens: number, promptTokens: number): number {
    return tokens * getRates(this.prices, promptTokens).output;
  }

  /** Returns the extra cost of writing `tokens` of a prompt to the cache instead of reading them. */
  getRewriteCost(tokens: number, promptTokens: number): number {
    const { cacheWrite, cacheRead } = getRates(this.prices, promptTokens);
    return tokens * (cacheWrite - cacheRead);
  }
}
