import wrapAnsi from "wrap-ansi";
import { formatSaving, listCostNotes } from "../../application/cost/cost-sentences.js";
import type { Stats, StatsGroup } from "../../application/cost/stats-collector.js";
import { formatCount, formatNumber } from "../../application/numbers.js";
import {
  getRelativeCost,
  MISS_CAUSES,
  type CostTotals,
  type MissCause,
} from "../../application/ports/cost-totals.js";
import { formatCostChange, formatDollars } from "../../application/replay/formatting.js";
import { replaceControlCharacters } from "../text/plain-text.js";
import { renderTextTable, wrapText } from "./text-report.js";

export interface StatsReport extends Stats {
  readonly since: number | undefined;
  readonly isSingleSession: boolean;
  readonly leanRelativeCost: number | undefined;
  readonly failures: { readonly session: string; readonly cause: string }[];
}

const MAX_TEXT_SESSION_COUNT = 5;
const NAME_WIDTH = 30;

const MISS_LABELS: Readonly<Record<MissCause, string>> = {
  round: "DCP's rounds",
  idle: "A pause",
  compaction: "A compaction",
  model: "A change of model",
  agent: "A change of agent",
  other: "The provider, or another cause",
};

/** The columns of every table of groups. `getValue` is also the sort key. */
export const STATS_COLUMNS: readonly {
  label: string;
  getValue: (totals: CostTotals) => number;
  format: (value: number) => string;
}[] = [
  { label: "Requests", getValue: (totals) => totals.requestCount, format: formatNumber },
  { label: "Spent", getValue: (totals) => totals.spentDollars, format: formatDollars },
  { label: "No plugin", getValue: (totals) => totals.baselineDollars, format: formatDollars },
  { label: "Change", getValue: getRelativeCost, format: formatCostChange },
];

/** Returns the report's opening sentences. */
export function summarizeStats(report: StatsReport): string[] {
  const { total, since, sessions, isSingleSession } = report;
  const period =
    since === undefined
      ? ""
      : ` since ${new Date(since).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" })}`;
  if (total.sessionCount === 0) return [`OpenCode has stored no request with reported usage here${period}.`];
  const [first] = sessions;
  const scope =
    isSingleSession && first ? `"${first.title || first.key}"` : formatCount(total.sessionCount, "session");
  return describeTotals(`${scope}${period}`, total.totals, report);
}

/** Returns sentences about the `totals` of `scope`. */
export function describeTotals(
  scope: string,
  totals: CostTotals,
  notes: Partial<StatsReport> = {},
): string[] {
  const { spentDollars, baselineDollars, subAgentDollars, compactionCount, baselineCompactionCount } = totals;
  const share = subAgentDollars > 0 ? `, ${formatDollars(subAgentDollars)} of it by sub-agents` : "";
  const spent = spentDollars > 0 ? `${formatDollars(spentDollars)} spent${share}` : "no prices recorded";
  const baseline = baselineDollars > 0 ? ` (${formatDollars(baselineDollars)})` : "";
  return [
    `${scope}: ${formatCount(totals.requestCount, "request")}, ${spent}.`,
    totals.changedRequestCount > 0
      ? `Estimated cost: ${formatSaving(totals)}${baseline}.`
      : "No request shows a change by DCP, so there is no saving.",
    `${formatCount(compactionCount, "compaction")}, against ${formatNumber(baselineCompactionCount)} with no plugin. ` +
      `${formatCount(totals.recallCount, "recall")} and ${formatCount(totals.repeatedReadCount, "repeated read")}.`,
    ...listCostNotes({ assumptions: [], ...notes, totals, isPartial: false }),
  ];
}

/** Returns a label and a cost for each cause of a cache miss that has cost anything, the highest first. */
export function listMissCosts(totals: CostTotals): [label: string, cost: string][] {
  const getDollars = (cause: MissCause) => totals[`${cause}MissDollars`];
  return MISS_CAUSES.filter((cause) => getDollars(cause) > 0)
    .sort((left, right) => getDollars(right) - getDollars(left))
    .map((cause) => [MISS_LABELS[cause], formatDollars(getDollars(cause))]);
}

export function renderStatsText(report: StatsReport): string {
  const { days, projects, models, total, isSingleSession } = report;
  const renderGroups = (heading: string, groups: readonly StatsGroup[]) =>
    renderTextTable(
      [heading, ...STATS_COLUMNS.map(({ label }) => label)],
      groups.map(({ key, totals }) => [
        wrapName(key),
        ...STATS_COLUMNS.map(({ getValue, format }) => format(getValue(totals))),
      ]),
    );
  const sessions = report.sessions
    .slice(0, MAX_TEXT_SESSION_COUNT)
    .map((session) => ({ ...session, key: `${session.key} ${session.title}` }));
  const tables = Object.entries({
    Day: days,
    Project: projects,
    Model: models,
    "Costliest sessions": sessions,
  })
    .filter(([, groups]) => groups.length > Number(isSingleSession))
    .map(([heading, groups]) => renderGroups(heading, groups));
  const missCosts = listMissCosts(total.totals);
  if (missCosts.length > 0) tables.push(renderTextTable(["Cache misses caused by", "Cost"], missCosts));
  return [summarizeStats(report).map(wrapText).join("\n"), ...tables].join("\n\n");
}

function wrapName(name: string): string {
  return wrapAnsi(replaceControlCharacters(name), NAME_WIDTH, { hard: true });
}

/** Maps the report to the documented fields of `stats --json`. */
export function renderStatsJson(report: StatsReport): string {
  const { since, total, days, projects, models, sessions, leanRelativeCost, assumptions, failures } = report;
  const toList = (keyName: string, groups: readonly StatsGroup[]) =>
    groups.map((group) => ({ [keyName]: group.key, ...toJsonFigures(group) }));
  const document = {
    since: since === undefined ? null : new Date(since).toISOString(),
    total: toJsonFigures(total),
    days: toList("day", days),
    projects: toList("project", projects),
    models: toList("model", models),
    sessions: sessions.map((session) => {
      const { key: id, title, projectDirectory: project } = session;
      return { id, title, project, ...toJsonFigures(session) };
    }),
    leanRelativeCost,
    guessed: assumptions,
    failures,
  };
  return JSON.stringify(document, undefined, 2);
}

function toJsonFigures({ totals, sessionCount }: StatsGroup) {
  const { requestCount, compactionCount, recallCount, repeatedReadCount } = totals;
  return {
    spent: totals.spentDollars,
    estimatedWithoutPlugin: totals.baselineDollars,
    relativeCost: getRelativeCost(totals),
    spentBySubAgents: totals.subAgentDollars,
    sessionCount,
    requestCount,
    compactionCount,
    compactionsAvoided: totals.baselineCompactionCount - compactionCount,
    recallCount,
    repeatedReadCount,
    cacheMissCost: Object.fromEntries(MISS_CAUSES.map((cause) => [cause, totals[`${cause}MissDollars`]])),
  };
}
