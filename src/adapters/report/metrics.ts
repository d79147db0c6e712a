import { formatNumber, formatCount } from "../../application/numbers.js";
import { CONTEXT_LOSS_METRICS } from "../../application/replay/context-loss.js";
import { COST_PART_LABELS } from "../../application/replay/findings.js";
import { capitalize, formatCostChange, formatDollars } from "../../application/replay/formatting.js";
import type { PolicyTotals, Totals } from "../../application/replay/replay.js";

/** One row of a comparison table, in the text and HTML reports. */
export type Metric = readonly [name: string, format: (totals: PolicyTotals) => string, description: string];

const asCount = (key: keyof Totals) => (totals: Totals) => formatNumber(totals[key]);
const asPercent = (key: keyof Totals) => (totals: PolicyTotals) =>
  `${Math.round((100 * totals[key]) / (totals.baselineCost || 1))}%`;

export const METRICS: readonly Metric[] = [
  ["Input cost", formatCost, "The model's own answers cost the same either way, and are left out."],
  [
    "Compactions",
    asCount("compactionCount"),
    "Times that OpenCode replaced the history with a summary, apart from your own /compact.",
  ],
  ...CONTEXT_LOSS_METRICS.map(({ unit, condition, description, countLosses, countCases }): Metric => [
    `${capitalize(unit)}s ${condition}`,
    (totals) => `${formatNumber(countLosses(totals))} of ${formatNumber(countCases(totals))}`,
    description,
  ]),
  ["Largest request", asCount("peakPrompt"), "In tokens."],
  ["Tokens sent", asCount("tokensSent"), "All the requests added up."],
  ["Cache breaks", asCount("cacheBreaks"), "Times that DCP changed an earlier part, so the rest missed."],
  ["Outputs folded", asCount("foldedOutputs"), "Tool outputs that DCP replaced with a short note."],
  ["Steps logged", asCount("loggedSteps"), "Steps that DCP replaced with the work log."],
];

/** Each is a percentage of the cost with no plugin, so that both rows and columns are comparable. */
export const COST_PARTS: readonly Metric[] = [
  ...COST_PART_LABELS.map(({ key, name, description }): Metric => [
    capitalize(name),
    asPercent(key),
    description,
  ]),
  ["Total", asPercent("cost"), ""],
];

export function formatCost({ policy, relativeCost, dollars }: PolicyTotals): string {
  if (policy === "none") return dollars === undefined ? "baseline" : formatDollars(dollars);
  return (dollars === undefined ? "" : `${formatDollars(dollars)}, `) + formatCostChange(relativeCost);
}

export function formatCompactionCount({ compactionCount }: PolicyTotals): string {
  return compactionCount > 0 ? formatCount(compactionCount, "compaction") : "";
}
