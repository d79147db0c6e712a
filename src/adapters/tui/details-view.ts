import { formatNumber, formatCount, sum } from "../../application/numbers.js";
import type { SessionDetails, SessionStatus } from "../../application/ports/tui-channel.js";
import type { Advice } from "../../application/project/advice.js";
import type { ContextShare, ListedCall, RefetchCounts } from "../../application/ports/inventory.js";
import type { RoundMetrics } from "../../application/ports/projection-report.js";
import type { Trigger } from "../../domain/planning/planner-session.js";
import { buildComparisonRows } from "./cost-view.js";
import { formatDisposition } from "../text/disposition-labels.js";
import { BLANK_ROW, createSection, type Row } from "./row.js";
import { summarizeStatus } from "./status-view.js";

const MAX_SHARE_ROWS = 8;
const MAX_ROUND_ROWS = 20;
const BAR_WIDTH = 16;

const TRIGGER_LABELS: Readonly<Record<Trigger, string>> = {
  "over-target": "history passed its target",
  "last-chance": "OpenCode was about to compact",
  "paid-back": "it had paid for itself",
  "cold-cache": "the cache was cold anyway",
  pinned: "you pinned something",
  needed: "the model refetched something",
  refused: "the provider refused earlier thinking",
  asked: "you or the model asked",
};

const HELP_ROW: Row = {
  text:
    "DCP shortens only what is sent; stored history is unchanged. A fold replaces an old output with a " +
    "placeholder, and a round folds many at once. The lean profile also turns old steps into a short work " +
    "log. A cost estimate can't measure the quality of answers.\n" +
    "/dcp-log shows what was sent instead. /dcp-pin keeps a file in context.\n" +
    "/dcp-prune requests a round. /dcp-pause pauses new ones.",
  tone: "muted",
};

/** Returns the rows of the `/dcp` dialog. */
export function buildDetailRows(
  connectionError: Advice | undefined,
  status: SessionStatus | undefined,
  { inventory, comparison }: SessionDetails,
): Row[] {
  const { rows, advice, needsAttention } = summarizeStatus(connectionError, status);
  // The full sentence replaces the brief advice.
  const statusRows = rows.filter(({ text }) => text !== advice?.brief);
  if (advice) statusRows.push({ text: advice.sentence, tone: needsAttention ? "warning" : "muted" });
  if (connectionError || !status?.latest) return [...statusRows, BLANK_ROW, HELP_ROW];

  const { metrics } = status.latest.report;
  const { pinnedCalls = [], largestCalls = [], shares = [], refetchCounts } = inventory ?? {};
  const pinnedTokens = sum(pinnedCalls, ({ tokens }) => tokens);
  const sections = [
    statusRows,
    buildComparisonRows(comparison),
    buildCallSection(`Pinned: about ${formatNumber(pinnedTokens)} tokens`, pinnedCalls),
    refetchCounts && metrics?.rounds.length ? buildRefetchSection(refetchCounts) : [],
    buildShareSection(shares),
    buildCallSection("Largest calls", largestCalls),
    metrics?.usesRounds && !status.latest.isForecast ? buildRoundSection(metrics.rounds) : [],
  ];
  return [...sections.flatMap((section) => (section.length > 0 ? [...section, BLANK_ROW] : [])), HELP_ROW];
}

/** Returns the rows of the `/dcp-log` dialog. */
export function buildLogRows({ replacements, isForecast }: SessionDetails): Row[] {
  if (!replacements) return [{ text: "Loading…", tone: "muted" }];
  if (replacements.length === 0) return [{ text: "There is nothing to show. /dcp says why." }];
  const request = isForecast ? "The next request should have" : "The latest request had";
  return createSection(
    `${request} this in place of old steps:`,
    replacements.flatMap(({ location, text }) => [{ text: location, tone: "muted", cells: [] }, { text }]),
  );
}

function buildRefetchSection({ recallCount, rereadCount }: RefetchCounts): Row[] {
  return createSection("What the model refetched", [
    { text: "Recalled with dcp_recall", cells: [formatCount(recallCount, "time")] },
    { text: "Read again what a round had removed", cells: [formatCount(rereadCount, "time")] },
  ]);
}

function buildShareSection(shares: readonly ContextShare[]): Row[] {
  const totalTokens = sum(shares, ({ tokens }) => tokens);
  const rest = { label: "All else", tokens: sum(shares.slice(MAX_SHARE_ROWS), ({ tokens }) => tokens) };
  const shownShares = [...shares.slice(0, MAX_SHARE_ROWS), ...(rest.tokens > 0 ? [rest] : [])];
  const rows = shownShares.map(({ label, tokens }) => {
    const percentage = `${Math.round((100 * tokens) / totalTokens)}%`.padStart(4);
    const bar = "■".repeat(Math.round((BAR_WIDTH * tokens) / totalTokens)).padEnd(BAR_WIDTH);
    return { text: label, cells: [formatNumber(tokens), percentage, bar] };
  });
  return createSection("What the request is made of, in estimated tokens", rows);
}

function buildCallSection(title: string, calls: readonly ListedCall[]): Row[] {
  const width = Math.max(...calls.map(({ disposition }) => formatDisposition(disposition).length));
  const rows = calls.map(({ name, tokens, disposition }): Row => ({
    text: name,
    tone: disposition.kind === "kept" ? "text" : "muted",
    cells: [formatNumber(tokens), formatDisposition(disposition).padEnd(width)],
  }));
  return createSection(title, rows);
}

function buildRoundSection(rounds: readonly RoundMetrics[]): Row[] {
  const sentRounds = rounds.filter(({ wasSent }) => wasSent);
  const rows: Row[] = sentRounds.slice(-MAX_ROUND_ROWS).map(({ stepIndex, trigger, freedTokens }) => ({
    text: `Step ${formatNumber(stepIndex)}: ${TRIGGER_LABELS[trigger]}`,
    cells: [`about ${formatNumber(Math.abs(freedTokens))} tokens ${freedTokens < 0 ? "added" : "freed"}`],
  }));
  if (sentRounds.length < rounds.length)
    rows.unshift({ text: "Older steps were folded at once when the model or the settings changed." });
  const title = sentRounds.length > MAX_ROUND_ROWS ? `The latest ${MAX_ROUND_ROWS} rounds` : "Rounds";
  return createSection(title, rows);
}
