import type { StatsGroup } from "../../../application/cost/stats-collector.js";
import type { CostTotals } from "../../../application/ports/cost-totals.js";
import {
  describeTotals,
  listMissCosts,
  STATS_COLUMNS,
  summarizeStats,
  type StatsReport,
} from "../stats-report.js";
import { markup, type Content, type Markup } from "./markup.js";
import { renderPage } from "./page-frame.js";
import { createTextColumn, getSessionAnchor, renderTable, type Cell } from "./tables.js";

/** The number of costliest sessions that get a section of their own. */
const EXPLAINED_SESSION_COUNT = 20;

type Session = StatsReport["sessions"][number];

export function renderStatsPage(report: StatsReport, script: string): string {
  const { total, days, projects, models, sessions, failures } = report;
  const maxDollars = days.reduce(
    (max, { totals }) => Math.max(max, totals.spentDollars, totals.baselineDollars),
    0,
  );
  const renderBar = (dollars: number, className: string) =>
    markup`<div class="${className}" style="width: ${((100 * dollars) / maxDollars).toFixed(1)}%"></div>`;
  const renderDay = ({ key, totals }: StatsGroup) =>
    markup`${key}${maxDollars > 0 && [renderBar(totals.spentDollars, "bar"), renderBar(totals.baselineDollars, "bar baseline")]}`;
  const tables = markup`<h2>What did each day cost?</h2>
${maxDollars > 0 && markup`<p>The upper bar is what was spent, and the lower one is the estimate with no plugin.</p>`}
${renderGroups("Day", days, renderDay)}
<h2>Which projects and models?</h2>${renderGroups("Project", projects)}${renderGroups("Model", models)}
${renderMissTable(total.totals, markup`<h2>What did cache misses cost?</h2>`)}
<h2>Which sessions?</h2><p>Sub-agents count with their parent. The costliest sessions link to their details.</p>
${renderGroups("Session", sessions, renderSessionName)}
${sessions.slice(0, EXPLAINED_SESSION_COUNT).map(renderSessionSection)}`;
  const main = markup`<main class="multi-session"><h1>What OpenCode spent, and what DCP saved</h1>
<section class="advice">${renderParagraphs(summarizeStats(report))}</section>
<p class="text-secondary">What was spent is what OpenCode recorded. The cost with no plugin is an estimate, which assumes that the model would have taken the same steps.</p>
${failures.length > 0 && markup`<h2>What was left out?</h2><ul>${failures.map(({ session, cause }) => markup`<li>${session}: ${cause}</li>`)}</ul>`}
${sessions.length > 0 && tables}</main>`;
  return renderPage("opencode-dcp stats", main, script);
}

function renderGroups<Group extends StatsGroup>(
  heading: string,
  groups: readonly Group[],
  renderName = (group: Group, _index: number): Content => group.key,
): Markup {
  const rows = groups.map((group, index): Cell[] => [
    [renderName(group, index)],
    ...STATS_COLUMNS.map(({ getValue, format }): Cell => [
      format(getValue(group.totals)),
      getValue(group.totals),
    ]),
  ]);
  return renderTable("index stack", [createTextColumn(heading), ...STATS_COLUMNS], rows);
}

function renderSessionName({ key, title, projectDirectory }: Session, index: number): Markup {
  const anchor = getSessionAnchor(index);
  const name =
    index < EXPLAINED_SESSION_COUNT
      ? markup`<a id="to-${anchor}" href="#${anchor}">${title || key}</a>`
      : title || key;
  return markup`${name}<small>${projectDirectory}</small>`;
}

function renderSessionSection({ key, title, totals }: Session, index: number): Markup {
  return markup`<section class="session" id="${getSessionAnchor(index)}" tabindex="-1">
<p><a href="#to-${getSessionAnchor(index)}">Back to all sessions</a></p>
<h2>${title || key}</h2>${renderParagraphs(describeTotals("This session", totals))}
${renderMissTable(totals, markup`<h3>What did its cache misses cost?</h3>`)}
<p>To see each of its calls, run <code>opencode-dcp replay ${key} --html report.html</code></p></section>`;
}

function renderMissTable(totals: CostTotals, heading: Markup): Content {
  const rows = listMissCosts(totals).map((cells) => cells.map((text): Cell => [text]));
  return (
    rows.length > 0 && [heading, renderTable("misses", [createTextColumn("Cause"), { label: "Cost" }], rows)]
  );
}

function renderParagraphs(sentences: readonly string[]): Markup[] {
  return sentences.map((sentence) => markup`<p>${sentence}</p>`);
}
