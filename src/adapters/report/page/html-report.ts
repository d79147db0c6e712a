import { formatNumber } from "../../../application/numbers.js";
import type { CandidatePolicy } from "../../../application/replay/candidate-policies.js";
import { findWorstSession } from "../../../application/replay/findings.js";
import type { Finding } from "../../../application/replay/policy-recommender.js";
import { getReplayName, type Replay } from "../../../application/replay/replay.js";
import type { Profile, SettingKey } from "../../../domain/settings/settings.js";
import { CAVEAT, type ReportData, describeSetups } from "../report-data.js";
import { COST_PARTS, METRICS } from "../metrics.js";
import { markup, type Markup } from "./markup.js";
import { renderPage } from "./page-frame.js";
import { renderSessionSection } from "./session-section.js";
import { getSessionAnchor, renderIndexTable, renderTotalsTable } from "./tables.js";

const PROFILE_DESCRIPTIONS: Record<Profile, Markup> = {
  standard: markup`When the window is getting full, DCP <dfn>folds</dfn> old tool outputs: it puts a short note in their place.`,
  lean: markup`DCP starts earlier, and replaces old steps with a <dfn>work log</dfn>, which says less of a call the older it is, but keeps the files in use.
A <dfn>step</dfn> is one answer of the model, with its tool calls and their outputs.`,
};

export function renderHtmlReport(data: ReportData, script: string): string {
  const { replays, result, failures } = data;
  const recommendedId = result.recommended?.policy ?? "own";
  const hasManySessions = replays.length > 1;
  const notes = [...result.findings, ...result.tradeOffs].map((finding) => renderFinding(finding, replays));
  const main = markup`<main class="${hasManySessions ? "multi-session" : "single-session"}">
<h1>What DCP would do for ${hasManySessions ? `these ${formatNumber(replays.length)} sessions` : "this session"}</h1>
<p class="text-secondary">OpenCode sends a session's whole history to the model with every <dfn>request</dfn>, and you pay for that as <dfn>input</dfn>.
When it fills the model's <dfn>window</dfn>, OpenCode replaces it with a summary. That is a <dfn>compaction</dfn>, and it loses the details.
DCP is a plugin that shortens what is sent, and a <dfn>profile</dfn> is one way of doing so. This page replays past work with and without it.</p>
<section class="advice"><h2>What should I use?</h2>${notes}</section>
<p class="text-secondary">${CAVEAT}</p>
${renderSettingsSection(data)}
${failures.length > 0 && markup`<h2>What was left out?</h2><ul>${failures.map(({ file, cause }) => markup`<li>${file}: ${cause}</li>`)}</ul>`}
<h2>How do they compare?</h2>
${renderTotalsTable(METRICS, data, recommendedId)}
<h2>Where does the cost go?</h2><p>Each figure is a share of the input cost with no plugin.</p>
${renderTotalsTable(COST_PARTS, data, recommendedId)}
${hasManySessions && renderIndexSection(data)}
${replays.map((replay, index) => renderSessionSection(replay, index, data))}
</main>`;
  return renderPage("opencode-dcp replay", main, script);
}

function renderFinding({ sentence, lines, policy }: Finding, replays: readonly Replay[]): Markup {
  const worst = policy === undefined ? undefined : findWorstSession(replays, policy);
  return markup`<p>${sentence}</p>${lines.length > 0 && markup`<pre>${lines.map((line) => markup`${line}\n`)}</pre>`}
${worst && markup`<p>Open the worst session: <a href="#${getSessionAnchor(replays.indexOf(worst))}">${getReplayName(worst)}</a></p>`}`;
}

function renderSettingsSection({ replays, columns, user }: ReportData): Markup {
  const { settings, sources, overrides } = user.loaded;
  const renderSetting = (text: string, source: string) =>
    markup`<div><code>${text}</code> <span class="text-secondary">from ${source}</span></div>`;
  const lines = [
    ...[...sources].map(([key, source]) =>
      renderSetting(`${key}: ${JSON.stringify(settings[key as SettingKey])}`, source),
    ),
    ...overrides.map((entry) =>
      renderSetting(`${entry.scope}: ${entry.pattern} ${JSON.stringify(entry.values)}`, entry.source),
    ),
  ];
  const own = lines.length > 0 ? lines : markup`<div>Every setting has its default.</div>`;
  const entries = columns.map(
    (policy) =>
      markup`<dt>${policy.label}</dt><dd>${describePolicy(policy)}${policy.id === "own" && own}</dd>`,
  );
  return markup`<h2>What was compared?</h2><dl>${entries}
<dt>The model</dt><dd>${describeSetups(replays).map((line) => markup`<div>${line}</div>`)}
<small>A <dfn>token</dfn> is about three or four characters. The provider keeps the last
request in a <dfn>cache</dfn>: a request's start costs the cached price as far as it is unchanged, and the rest costs the fresh price.</small></dd></dl>`;
}

function describePolicy({ id, profile, name }: CandidatePolicy): Markup {
  if (profile) return PROFILE_DESCRIPTIONS[profile];
  return id === "none" ? markup`OpenCode alone.` : markup`DCP with ${name}.`;
}

function renderIndexSection(data: ReportData): Markup {
  return markup`<section id="sessions"><h2>Which sessions gain?</h2>
<p>The input cost of each session against no plugin. Choose a heading to sort, or a session to see what happened in it.</p>
<label>Find a session, or a file, command or status in any session <input type="search"></label><p role="status" class="text-secondary"></p>
${renderIndexTable(data)}</section>`;
}
