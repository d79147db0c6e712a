/** The causes of a cache miss, as `stats --json` names them. DCP causes only `round`. */
export const MISS_CAUSES = ["round", "idle", "compaction", "model", "agent", "other"] as const;
export type MissCause = (typeof MISS_CAUSES)[number];

/**
 * `spent…` is recorded, and `baseline…` is the estimate with no plugin. Dollars are 0 if the host has no prices.
 * Units are tokens weighted by price, so they also give a ratio for such a model.
 */
export const ZERO_COST_TOTALS = {
  spentDollars: 0,
  baselineDollars: 0,
  subAgentDollars: 0,
  spentUnits: 0,
  baselineUnits: 0,
  /** The part of both `spentUnits` and `baselineUnits` that is the model's responses. */
  outputUnits: 0,
  requestCount: 0,
  /** The requests that differ from those with no plugin. */
  changedRequestCount: 0,
  /** Both count only automatic compactions. */
  compactionCount: 0,
  baselineCompactionCount: 0,
  recallCount: 0,
  repeatedReadCount: 0,
  ...(Object.fromEntries(MISS_CAUSES.map((cause) => [`${cause}MissDollars`, 0])) as Record<
    `${MissCause}MissDollars`,
    number
  >),
};

export type CostTotals = typeof ZERO_COST_TOTALS;

/** The cost of a session and its sub-agents. */
export interface CostEstimate {
  readonly totals: CostTotals;
  readonly subAgentCount: number;
  /** True if only the history since the latest compaction is covered. */
  readonly isPartial: boolean;
  /** Unknown values on which the baseline depends, such as "the window of p/model". */
  readonly assumptions: readonly string[];
  /** Set on request under the standard profile: the estimated ratio of lean's cost to the baseline. */
  readonly leanRelativeCost?: number | undefined;
}

/** Adds `addend` to `totals` in place, and returns `totals`. */
export function addCostTotals(totals: CostTotals, addend: Partial<CostTotals>): CostTotals {
  for (const key of Object.keys(addend) as (keyof CostTotals)[]) totals[key] += addend[key] ?? 0;
  return totals;
}

/** Returns the ratio of the spent cost to the baseline. If any model has a price, free models don't count. */
export function getRelativeCost({ spentDollars, baselineDollars, spentUnits, baselineUnits }: CostTotals) {
  if (baselineDollars > 0) return spentDollars / baselineDollars;
  return baselineUnits > 0 ? spentUnits / baselineUnits : 1;
}
