import { formatNumber, formatCount } from "../../../application/numbers.js";
import {
  getPolicyResult,
  getReplayName,
  type ReplayedDisposition,
} from "../../../application/replay/replay.js";
import type { CandidatePolicy } from "../../../application/replay/candidate-policies.js";
import { type ReportData, type NamedReplay, describeSetups } from "../report-data.js";
import { COST_PARTS, METRICS } from "../metrics.js";
import type { ChartData } from "./prompt-chart.js";
import { markup, type Markup } from "./markup.js";
import { renderBreakdownSection } from "./breakdown-section.js";
import { createTextColumn, getSessionAnchor, renderTable, renderTotalsTable, type Cell } from "./tables.js";
import { getDispositionLabels } from "../../text/disposition-labels.js";
import { capitalize } from "../../../application/replay/formatting.js";

/** A longer subject scrolls within its cell, so the cell must be focusable. */
const LONG_SUBJECT_CHARS = 240;

export function renderSessionSection(replay: NamedReplay, index: number, data: ReportData): Markup {
  const { replays, columns } = data;
  const hasManySessions = replays.length > 1;
  const ownLabel = columns.find(({ id }) => id === "own")?.label ?? "";
  return markup`<section class="session" id="${getSessionAnchor(index)}" tabindex="-1">
${hasManySessions && markup`<p><a href="#to-${getSessionAnchor(index)}">Back to all sessions</a></p>`}
<h2><span class="searchable">${getReplayName(replay)}</span></h2>
<p class="text-secondary"><span class="searchable">${replay.file}</span>, ${formatCount(replay.requestCount, "request")}. ${hasManySessions && describeSetups([replay]).join(" ")}</p>
${replay.warnings.map((warning) => markup`<p><strong>Note:</strong> ${warning}</p>`)}
${hasManySessions && renderTotalsTable(METRICS, { replays: [replay], columns })}
${hasManySessions && markup`<h3>Where does its cost go?</h3>${renderTotalsTable(COST_PARTS, { replays: [replay], columns })}`}
${renderChartSection(replay, columns)}
${renderBreakdownSection(ownLabel, getPolicyResult(replay, "own"), replay.calls)}
${renderCallsSection(replay, columns)}
</section>`;
}

function renderChartSection(replay: NamedReplay, columns: readonly CandidatePolicy[]): Markup {
  const series = columns.map(({ id, label }) => {
    const { requests } = getPolicyResult(replay, id);
    const prompts = requests.map(({ prompt }) => prompt);
    const rounds = requests.flatMap(({ isRound }, index) => (isRound ? index : []));
    const compactions = requests.flatMap(({ triggersCompaction }, index) =>
      triggersCompaction ? index : [],
    );
    return { label, prompts, rounds, compactions };
  });
  const thresholds = getPolicyResult(replay, "none").requests.map(({ threshold }) => threshold);
  const data: ChartData = { thresholds, series };
  const altTexts = series.map(
    ({ label, prompts, rounds }) =>
      `${label} ends at ${formatNumber(prompts.at(-1) ?? 0)} tokens after ${formatCount(rounds.length, "round")}.`,
  );
  return markup`<h3>How large was each request?</h3>
<p>A triangle ▲ marks a <dfn>round</dfn>: DCP shortens many things at once, so that it seldom breaks the cache. A square ■ marks a request that reached the
<dfn>threshold</dfn> of ${[...new Set(thresholds)].map(formatNumber).join(" or ")} tokens, after which OpenCode compacts the history.</p>
<div class="chart"><canvas role="img" aria-label="${altTexts.join(" ")}" data-chart="${JSON.stringify(data)}"></canvas></div>`;
}

function renderCallsSection(replay: NamedReplay, columns: readonly CandidatePolicy[]): Markup {
  const heading = markup`<h3>What became of each call?</h3>`;
  if (replay.calls.length === 0) return markup`${heading}<p>The model called no tool.</p>`;
  const policies = columns.filter(({ id }) => id !== "none");
  const runs = policies.map(({ id }) => getPolicyResult(replay, id));
  const rows = replay.calls.map(({ request, tool, subject, tokens }, index): Cell[] => {
    const scrollAttributes =
      subject.length > LONG_SUBJECT_CHARS && markup` class="scroll-container" tabindex="0"`;
    return [
      [
        markup`<div${scrollAttributes}><b class="searchable">${tool}</b> <span class="searchable">${subject.replaceAll(/\s+/g, " ")}</span></div>`,
      ],
      [formatNumber(request), request],
      [formatNumber(tokens), tokens],
      ...runs.map(({ dispositions: { [index]: replayed }, isFoldingOn }): Cell => {
        const [status = "", reason] = replayed ? describeDisposition(replayed, isFoldingOn) : [];
        const sortKey = replayed?.changedAt ?? replayed?.compactedAt ?? replay.requestCount + 1;
        const [keyword, ...details] = status.split(" ");
        return [
          markup`<span class="searchable">${keyword}</span> ${details.join(" ")} <small>${reason}</small>`,
          sortKey,
        ];
      }),
    ];
  });
  const policyHeaders = policies.map(({ label }) => createTextColumn(label));
  return markup`${heading}
<p>All ${formatCount(rows.length, "tool call")}, each with the request at which the model made it, and the tokens of its input and output.
Choose a heading to sort; a status sorts by the request that first changed the call.</p>
<label>Find a tool, file, command or status <input type="search"></label><p role="status" class="text-secondary"></p>
${renderTable("calls stack", [createTextColumn("Call"), { label: "Request" }, { label: "Tokens" }, ...policyHeaders], rows)}`;
}

export function describeDisposition(
  { disposition, changedAt = 0, retainedAt, compactedAt }: ReplayedDisposition,
  isFoldingOn: boolean,
): [status: string, reason: string] {
  const isKept = disposition.kind === "kept";
  let reason = isKept && !isFoldingOn ? "DCP is off" : getDispositionLabels(disposition)[1];
  if (retainedAt)
    reason += `; the compaction at request ${formatNumber(retainedAt)} kept it as a recent step`;
  const compaction = compactedAt && `compaction at request ${formatNumber(compactedAt)}`;
  if (isKept)
    return compaction ? [`Lost to the ${compaction}`, `kept until then: ${reason}`] : ["Kept", reason];
  if (compaction) reason += `; later lost to the ${compaction}`;
  return [`${capitalize(disposition.kind)} at request ${formatNumber(changedAt)}`, reason];
}
