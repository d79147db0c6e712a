import { getRelativeCost, type CostEstimate, type CostTotals } from "../ports/cost-totals.js";
import { formatCostChange, formatDollars, formatList } from "../replay/formatting.js";

/** Returns the one figure, such as "8% less than no plugin". */
export function formatSaving(totals: CostTotals): string {
  return `${formatChangeFromBaseline(getRelativeCost(totals))} no plugin`;
}

/** Returns the sentences that follow a session's figures in `/dcp` and `stats`. */
export function listCostNotes({
  totals,
  leanRelativeCost,
  assumptions,
  isPartial,
}: Omit<CostEstimate, "subAgentCount">): string[] {
  return [
    explainLoss(totals),
    leanRelativeCost !== undefined &&
      `The lean profile would have cost ${formatChangeFromBaseline(leanRelativeCost)} no plugin, by a replay.`,
    isPartial && "These figures cover only what follows the latest compaction.",
    assumptions.length > 0 && `Guessed: ${formatList(assumptions)}.`,
  ].filter((note) => typeof note === "string");
}

/** Returns why `totals` cost more than with no plugin, or undefined if they didn't. */
function explainLoss(totals: CostTotals): string | undefined {
  if (Math.round(100 * (getRelativeCost(totals) - 1)) <= 0) return undefined;
  if (totals.baselineCompactionCount > totals.compactionCount)
    return "It cost more because it kept history that a compaction would have dropped.";
  const amount = totals.roundMissDollars > 0 ? ` (${formatDollars(totals.roundMissDollars)})` : "";
  return `It cost more because its rounds broke the cache${amount}, and the shorter prompts have not yet paid that back.`;
}

function formatChangeFromBaseline(ratio: number): string {
  const change = formatCostChange(ratio);
  return `${change} ${change === formatCostChange(1) ? "as" : "than"}`;
}
