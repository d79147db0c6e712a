import { formatNumber } from "../../../application/numbers.js";
import {
  COST_TOLERANCE,
  getReplayName,
  sumPolicyTotals,
  type PolicyTotals,
} from "../../../application/replay/replay.js";
import { type ReportData } from "../report-data.js";
import { formatCost, formatCompactionCount, type Metric } from "../metrics.js";
import { markup, type Content, type Markup } from "./markup.js";

interface Column {
  readonly label: string;
  readonly className?: "text" | "recommended" | undefined;
}

/** A `sortKey` in the first row makes the table sortable. */
export type Cell = readonly [content: Content, sortKey?: number | undefined];

export function createTextColumn(label: string): Column {
  return { label, className: "text" };
}

/** The first cell of a row is its header. Every other cell carries its column's label, for narrow screens. */
export function renderTable(className: string, columns: readonly Column[], rows: Cell[][]): Markup {
  const isSortable = rows[0]?.some(([, sortKey]) => sortKey !== undefined);
  const headers = columns.map(
    ({ label, className }) =>
      markup`<th scope="col" class="${className}">${isSortable ? markup`<button>${label}</button>` : label}${className === "recommended" && markup`<small>Advised</small>`}</th>`,
  );
  const renderCell = ([content, sortKey]: Cell, index: number) =>
    index === 0
      ? markup`<th scope="row">${content}</th>`
      : markup`<td class="${columns[index]?.className}" data-label="${columns[index]?.label}" data-sort-key="${sortKey}">${content}</td>`;
  return markup`<table class="${className}"><thead><tr>${headers}</tr></thead><tbody>${rows.map((row) => markup`<tr>${row.map(renderCell)}</tr>\n`)}</tbody></table>`;
}

/** Renders a column for each policy. With `recommendedId`, it highlights that column and describes each metric. */
export function renderTotalsTable(
  metrics: readonly Metric[],
  { replays, columns }: Pick<ReportData, "replays" | "columns">,
  recommendedId?: string,
): Markup {
  const policyTotals = columns.map(({ id }) => sumPolicyTotals(replays, id));
  const headers = columns.map(({ id, label }): Column =>
    id === recommendedId ? { label, className: "recommended" } : { label },
  );
  const rows = metrics.map(([name, format, description]): Cell[] => [
    [markup`${name}${recommendedId && markup`<small>${description}</small>`}`],
    ...policyTotals.map((totals): Cell => [format === formatCost ? renderCost(totals) : format(totals)]),
  ]);
  return renderTable("totals stack", [createTextColumn("Metric"), ...headers], rows);
}

/** Renders a row for each session, with a link to its section. */
export function renderIndexTable({ replays, columns }: ReportData): Markup {
  const rows = replays.map((replay, index): Cell[] => {
    const link = markup`<a id="to-${getSessionAnchor(index)}" href="#${getSessionAnchor(index)}" class="searchable">${getReplayName(replay)}</a>`;
    const costs = columns.map(({ id }): Cell => {
      const totals = sumPolicyTotals([replay], id);
      const content = markup`${renderCost(totals)}<small>${formatCompactionCount(totals)}</small>`;
      return [content, id === "none" ? totals.cost : totals.relativeCost];
    });
    return [
      [
        markup`${link}${replay.title && markup`<small class="searchable">${replay.file}</small>`}<small class="matches"></small>`,
      ],
      [formatNumber(replay.requestCount), replay.requestCount],
      ...costs,
    ];
  });
  return renderTable("index stack", [createTextColumn("Session"), { label: "Requests" }, ...columns], rows);
}

export function getSessionAnchor(index: number): string {
  return `session-${index + 1}`;
}

function renderCost(totals: PolicyTotals): Markup {
  const change = totals.relativeCost - 1;
  const className = Math.abs(change) > COST_TOLERANCE && (change < 0 ? "cost-decrease" : "cost-increase");
  return markup`<span class="${className}">${formatCost(totals)}</span>`;
}
