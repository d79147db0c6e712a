import { basename } from "node:path";
import Table from "cli-table3";
import wrapAnsi from "wrap-ansi";
import { formatCount } from "../../application/numbers.js";
import { getReplayName, sumPolicyTotals } from "../../application/replay/replay.js";
import { replaceControlCharacters } from "../text/plain-text.js";
import { CAVEAT, type ReportData, describeSetups } from "./report-data.js";
import { COST_PARTS, formatCost, METRICS, formatCompactionCount, type Metric } from "./metrics.js";

const LINE_WIDTH = 80;
const NAME_WIDTH = 32;
const METRIC_WIDTH = 22;
const HEADING_WIDTH = 13;
const HTML_HINT = "Add --html report.html for a page that explains all this and lists every call.";

/** `htmlPath` is the destination of the HTML report, if the user asked for one. */
export function renderTextReport(data: ReportData, htmlPath: string | undefined): string {
  const { replays, columns, result } = data;
  const policyTotals = columns.map(({ id }) => sumPolicyTotals(replays, id));
  const headings = columns.map(({ label }) => wrapAnsi(replaceControlCharacters(label), HEADING_WIDTH));
  const [first] = replays;
  const title =
    first && replays.length === 1 ? getReplayName(first) : `All ${formatCount(replays.length, "session")}`;
  const renderMetrics = (metrics: readonly Metric[]) =>
    renderTextTable(
      ["", ...headings],
      metrics.map(([name, format]) => [wrapAnsi(name, METRIC_WIDTH), ...policyTotals.map(format)]),
    );
  const paragraphs = [
    ...[...result.findings, ...result.tradeOffs].flatMap(({ sentence, lines }) => [
      [wrapText(sentence)],
      lines.map((line) => `    ${replaceControlCharacters(line)}`),
    ]),
    [wrapText(title), renderMetrics(METRICS)],
    ["Where the input cost goes, as a share of that with no plugin", renderMetrics(COST_PARTS)],
    replays.length > 1 ? ["Input cost of each session", renderSessionTable(data, headings)] : [],
    replays.flatMap(({ file, warnings }) => warnings.map((warning) => wrapText(`${file}: ${warning}`))),
    [...describeSetups(replays), CAVEAT].map(wrapText),
    htmlPath === undefined ? [HTML_HINT] : [],
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

function renderSessionTable({ replays, columns }: ReportData, headings: string[]): string {
  const rows = replays.map((replay) => {
    const costs = columns
      .map(({ id }) => sumPolicyTotals([replay], id))
      .map((totals) => `${formatCost(totals)}\n${formatCompactionCount(totals)}`.trim());
    const names = [...new Set([replay.title, basename(replay.file)])]
      .filter(Boolean)
      .map((name) => wrapAnsi(replaceControlCharacters(name), NAME_WIDTH, { hard: true }));
    return [names.join("\n"), ...costs];
  });
  return renderTextTable(["Session", ...headings], rows);
}

/** Never breaks a word, so that a path can be copied. */
export function wrapText(text: string): string {
  return wrapAnsi(replaceControlCharacters(text), LINE_WIDTH);
}

/** `align` applies to every column but the first, which is left-aligned. */
export function renderTextTable(head: string[], rows: string[][], align: "left" | "right" = "right"): string {
  const colAligns = head.map((_, index) => (index === 0 ? "left" : align));
  const table = new Table({ head, colAligns, style: { head: [], border: [], compact: true } });
  table.push(...rows);
  return table.toString();
}
