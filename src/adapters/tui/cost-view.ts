import { formatSaving, listCostNotes } from "../../application/cost/cost-sentences.js";
import { formatCount } from "../../application/numbers.js";
import { getRelativeCost, type CostEstimate, type CostTotals } from "../../application/ports/cost-totals.js";
import { formatDollars } from "../../application/replay/formatting.js";
import { createMutedRow, createSection, type Row } from "./row.js";

/** Returns the sidebar's cost rows, or none if DCP never changed the session. */
export function buildEstimateRows(estimate: CostEstimate): Row[] {
  const { totals, isPartial } = estimate;
  if (totals.changedRequestCount === 0) return [];
  const avoidedCount = totals.baselineCompactionCount - totals.compactionCount;
  const compactions = `and ${formatCount(Math.abs(avoidedCount), "compaction")}`;
  const rows = totals.spentDollars > 0 ? [createMutedRow(`${formatDollars(totals.spentDollars)} spent`)] : [];
  rows.push(...buildSubAgentRows(estimate), buildSavingRow(totals));
  if (avoidedCount > 0) rows.push({ text: `${compactions} fewer`, tone: "good" });
  if (avoidedCount < 0) rows.push({ text: `${compactions} more`, tone: "warning" });
  if (isPartial) rows.push(createMutedRow("only since the latest compaction"));
  return rows;
}

export function buildComparisonRows(estimate: CostEstimate | "unavailable" | undefined): Row[] {
  const title = "What this session cost";
  if (!estimate) return createSection(title, [createMutedRow("Loading…")]);
  if (estimate === "unavailable")
    return createSection(title, [createMutedRow("The session can't be loaded.")]);
  const { totals } = estimate;
  const noteRows = listCostNotes(estimate).map((note) => createMutedRow(note));
  if (totals.requestCount === 0)
    return createSection(title, [createMutedRow("It needs a response with reported usage."), ...noteRows]);

  const createCostRow = (text: string, dollars: number, compactionCount: number): Row => ({
    text,
    cells: [
      dollars > 0 ? formatDollars(dollars) : "no price",
      formatCount(compactionCount, "compaction").padEnd(15),
    ],
  });
  return createSection(title, [
    createCostRow("Spent", totals.spentDollars, totals.compactionCount),
    ...buildSubAgentRows(estimate),
    createCostRow("No plugin (estimate)", totals.baselineDollars, totals.baselineCompactionCount),
    buildSavingRow(totals),
    ...noteRows,
  ]);
}

function buildSubAgentRows({ subAgentCount, totals }: CostEstimate): Row[] {
  const share = totals.spentDollars > 0 ? `${formatDollars(totals.subAgentDollars)} of it by` : "Counting";
  return subAgentCount > 0 ? [createMutedRow(`${share} ${formatCount(subAgentCount, "sub-agent")}`)] : [];
}

function buildSavingRow(totals: CostTotals): Row {
  const percent = Math.round(100 * (getRelativeCost(totals) - 1));
  return {
    text: `Est. cost ${formatSaving(totals)}`,
    tone: percent === 0 ? "text" : percent < 0 ? "good" : "warning",
  };
}
