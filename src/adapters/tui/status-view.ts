import { formatNumber, formatCount } from "../../application/numbers.js";
import type { CostEstimate } from "../../application/ports/cost-totals.js";
import type { LatestRequest, SessionStatus } from "../../application/ports/tui-channel.js";
import { isOverheadKnown } from "../../application/ports/projection-report.js";
import { ADVICE, getAdvice, isRetainedOverTarget, type Advice } from "../../application/project/advice.js";
import { buildEstimateRows } from "./cost-view.js";
import { createMutedRow, type Row } from "./row.js";

/** A session's status, shared by the sidebar and `/dcp`. */
interface StatusSummary {
  /** At most four short lines. The sidebar mutes those that have no tone. */
  readonly rows: readonly Row[];
  /** Why nothing more is folded, if that is known. */
  readonly advice?: Advice | undefined;
  /** True if `advice` describes a problem that the user may want to fix. */
  readonly needsAttention?: boolean;
}

export function buildSidebarRows(error?: Advice, status?: SessionStatus, estimate?: CostEstimate): Row[] {
  const { rows, needsAttention } = summarizeStatus(error, status);
  const profile = status?.latest?.report.profile === "lean" ? " (lean)" : "";
  return [
    { text: `DCP context pruning${profile}`, isHeading: true },
    ...rows.map((row): Row => ({ tone: "muted", ...row })),
    ...(estimate && !error ? buildEstimateRows(estimate) : []),
    createMutedRow(needsAttention ? "/dcp says what to do" : "/dcp for details"),
  ];
}

/** Summarizes `status`. A connection `error` takes precedence over it. */
export function summarizeStatus(error?: Advice, status?: SessionStatus): StatusSummary {
  if (error) return { rows: [{ text: error.brief, tone: "warning" }], advice: error, needsAttention: true };
  if (!status) return { rows: [{ text: "Loading…" }] };
  const { latest, isPaused } = status;
  const commandRow = buildPendingCommandRow(status);
  if (!latest) return { rows: [{ text: "No request yet" }, ...(commandRow ? [commandRow] : [])] };

  const { report } = latest;
  const isResumed = report.metrics?.isPaused && !isPaused;
  const isStopped = report.skipped !== undefined || report.isOversized === true;
  const advice = isPaused && !isStopped ? ADVICE.paused : getAdvice(report);
  const needsAttention = isStopped || (!isPaused && isRetainedOverTarget(report));
  const nextRow = commandRow ?? (needsAttention ? undefined : buildNextRoundRow(latest));
  const foldCount = formatFoldCount(latest);
  const showsCause = foldCount ? !nextRow : !commandRow || report.skipped;
  const causeRow: Row = needsAttention ? { text: advice.brief, tone: "warning" } : { text: advice.brief };
  const foldRow = { text: foldCount ?? "Nothing folded" };
  const rows = [buildPromptSizeRow(latest), foldRow, showsCause && causeRow, nextRow].filter((row) => !!row);
  return { rows, advice: isResumed ? undefined : advice, needsAttention };
}

function buildPromptSizeRow({ report, reportedPromptTokens, isForecast }: LatestRequest): Row | undefined {
  if (reportedPromptTokens > 0) return { text: `${formatNumber(reportedPromptTokens)} tokens sent` };
  const { metrics, skipped } = report;
  if (!metrics) return undefined;
  const qualifier = isOverheadKnown(metrics) ? "About" : "Over";
  const tokens = formatNumber(skipped ? metrics.unfoldedPromptTokens : metrics.sentPromptTokens);
  return { text: `${qualifier} ${tokens} tokens ${isForecast ? "to send" : "sent"}` };
}

function formatFoldCount({ report, isForecast }: LatestRequest): string | undefined {
  const { skipped, changes, metrics } = report;
  if (skipped || !changes || !metrics || changes.loggedSteps + changes.foldedOutputs === 0) return undefined;
  const text =
    changes.loggedSteps > 0
      ? `${formatCount(changes.loggedSteps, "old step")} ${isForecast ? "to log" : "logged"}`
      : `${formatCount(changes.foldedOutputs, "old output")} ${isForecast ? "to fold" : "folded"}`;
  const showsRoundCount = !isForecast && metrics.usesRounds && metrics.rounds.every(({ wasSent }) => wasSent);
  return showsRoundCount ? `${text} in ${formatCount(metrics.rounds.length, "round")}` : text;
}

/** Describes what the user's commands will do at the next request. */
function buildPendingCommandRow({ isPruneRequested, isPaused, latest }: SessionStatus): Row | undefined {
  if (isPruneRequested) return { text: "Folds at the next request", tone: "text" };
  if (isPaused) return { text: ADVICE.paused.brief, tone: "warning" };
  return latest?.report.metrics?.isPaused ? { text: "Resumes at the next request", tone: "text" } : undefined;
}

function buildNextRoundRow({ report, reportedPromptTokens, isForecast }: LatestRequest): Row | undefined {
  if (!report.metrics?.nextRound) return undefined;
  const { nextRound, usesRounds, sentPromptTokens } = report.metrics;
  const noun = usesRounds ? "round" : "fold";
  if (nextRound.isNext) return { text: `A ${noun} is due after the next step` };
  // The forecast is corrected by the prediction error of the latest request.
  const errorTokens = reportedPromptTokens > 0 && !isForecast ? reportedPromptTokens - sentPromptTokens : 0;
  const tokens = formatNumber(Math.round((nextRound.prompt + errorTokens) / 1_000) * 1_000);
  const alternative = nextRound.followsPause ? "\nor after a pause, when it is free" : "";
  return { text: `Next ${noun} at about ${tokens} tokens${alternative}` };
}
