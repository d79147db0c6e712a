import { formatNumber, formatCount, sum } from "../numbers.js";
import type { RetentionCause } from "../ports/projection-report.js";
import { RETENTION_CAUSE_LABELS } from "../project/advice.js";
import { describeContextLoss } from "./context-loss.js";
import { formatCostChange, formatList } from "./formatting.js";
import {
  COST_TOLERANCE,
  sumPolicyTotals,
  getPolicyResult,
  getReplayName,
  type Replay,
  type PolicyResult,
  type PromptBreakdown,
} from "./replay.js";

/** A window is too small if a session with no plugin reaches both limits: little work fits between compactions. */
const SMALL_WINDOW = { compactionCount: 3, compactionsPerRequest: 1 / 15 };

/** A part below this fraction of the request is not listed separately. */
const MIN_PART_RATIO = 0.01;

export const COST_PART_LABELS = [
  {
    key: "overheadCost",
    name: "reading the overhead",
    description: "System text and tool definitions, in every request.",
  },
  { key: "historyCost", name: "reading history", description: "What an earlier request had already sent." },
  {
    key: "newTextCost",
    name: "writing new text",
    description: "Each token, the first time that it is sent.",
  },
  {
    key: "roundsCost",
    name: "rewriting after rounds",
    description: "What missed the cache after a change by DCP.",
  },
  {
    key: "expiryCost",
    name: "cache expiry",
    description: "What the cache had lost, as after a pause or a model switch.",
  },
  {
    key: "compactionCost",
    name: "compactions",
    description: "Writing each summary, and sending the new history uncached.",
  },
] as const;

/** Describes the cost, compactions and context loss of the policy `id`, each relative to no plugin. */
export function describeEffect(replays: readonly Replay[], id: string, name: string): string {
  const [baseline, totals] = [sumPolicyTotals(replays, "none"), sumPolicyTotals(replays, id)];
  const change = formatCostChange(totals.relativeCost);
  const cost =
    Math.abs(totals.relativeCost - 1) > COST_TOLERANCE
      ? `${change} than with no plugin`
      : `about the same as with no plugin${change === formatCostChange(1) ? "" : ` (${change}, which is within the replay's error)`}`;
  const [before, after] = [baseline.compactionCount, totals.compactionCount];
  const compactions =
    before === after
      ? `with ${before === 0 ? "no compaction" : formatCount(before, "compaction")} either way`
      : `and OpenCode's compactions go from ${formatNumber(before)} to ${formatNumber(after)}`;
  const missedFiles = replays.flatMap((replay) => getPolicyResult(replay, id).missedFiles);
  const worst = findWorstSession(replays, id);
  return [
    `With ${name}, input costs ${cost}, ${compactions}.`,
    ...(worst ? [describeWorstSession(worst, id)] : []),
    describeContextLoss(totals, baseline, missedFiles),
  ].join(" ");
}

/** Returns the session with the highest cost under the policy `id` relative to no plugin, if there are several. */
export function findWorstSession(replays: readonly Replay[], id: string): Replay | undefined {
  const getRelativeCost = (replay: Replay) => sumPolicyTotals([replay], id).relativeCost;
  if (replays.length < 2) return undefined;
  return replays.reduce((worst, replay) =>
    getRelativeCost(replay) > getRelativeCost(worst) ? replay : worst,
  );
}

function describeWorstSession(replay: Replay, id: string): string {
  const run = getPolicyResult(replay, id);
  const [baseline, totals] = [sumPolicyTotals([replay], "none"), sumPolicyTotals([replay], id)];
  const opening = `The worst session, "${getReplayName(replay)}", costs ${formatCostChange(totals.relativeCost)}`;
  if (isInactive(run)) return `${opening}: ${explainInactivity(run)}.`;
  const changes = COST_PART_LABELS.map(({ key, name }) => ({
    name,
    percent: Math.round((100 * (totals[key] - baseline[key])) / (baseline.cost || 1)),
  }))
    .filter(({ percent }) => percent !== 0)
    .sort((left, right) => right.percent - left.percent)
    .map(({ name, percent }) => `${percent > 0 ? "+" : ""}${percent}% for ${name}`);
  const cause =
    totals.compactionCount < baseline.compactionCount && totals.historyCost > baseline.historyCost
      ? " DCP avoids a compaction there, so its history stays longer."
      : "";
  return `${opening}${changes.length > 0 ? `: ${formatList(changes)}` : ""}.${cause}`;
}

/** Explains why the user's settings change no request, or returns `undefined` if they change one. */
export function describeInactivity(replays: readonly Replay[]): string | undefined {
  const runs = replays.map((replay) => getPolicyResult(replay, "own"));
  const [largest] = runs.toSorted((left, right) => right.totals.peakPrompt - left.totals.peakPrompt);
  if (!largest || !runs.every(isInactive)) return undefined;
  const scope =
    runs.length > 1 ? `these ${formatNumber(runs.length)} sessions. In the largest,` : "this session:";
  return `Your settings shorten nothing in ${scope} ${explainInactivity(largest)}.`;
}

export function isInactive({ totals }: PolicyResult): boolean {
  return totals.cacheBreaks + totals.foldedOutputs + totals.loggedSteps === 0;
}

export function explainInactivity({ isFoldingOn, profile, target, breakdown }: PolicyResult): string {
  if (!isFoldingOn || !breakdown) return "DCP is off";
  const { promptTokens, overheadTokens, deferralReason } = breakdown;
  const history = `the history of ${formatNumber(promptTokens - overheadTokens)} tokens`;
  const overhead = ` (a request has ${formatNumber(overheadTokens)} more, of system text and tools)`;
  const largestParts = listPromptParts(breakdown)
    .slice(0, 2)
    .map(({ name }) => name);
  return {
    "under-target":
      profile === "lean"
        ? `${history} is too short for a work log to save anything`
        : `${history} never passed its target of ${formatNumber(target)}, the size from which DCP shortens it${overheadTokens > 0 ? overhead : ""}`,
    "too-little": `too little of ${history} is of a kind that may fold, and the request's largest part is ${largestParts.join(", followed by ")}`,
    "not-paid-back": "breaking the provider's cache would have cost more than it saved",
    blocked: "media or unfamiliar content has no known size, and the window was not full",
    paused: "rounds were paused",
  }[deferralReason];
}

/** Returns the parts of a request, largest first, and then the rest. They add up to `promptTokens`. */
export function listPromptParts({ promptTokens, overheadTokens, retained, foldableTokens }: PromptBreakdown) {
  const parts: { name: string; tokens: number; cause?: RetentionCause }[] = [
    ...retained.map((part) => ({ ...part, name: RETENTION_CAUSE_LABELS[part.cause] })),
    { name: "system text and tool definitions", tokens: overheadTokens },
    { name: "old work that a later round could shorten", tokens: foldableTokens },
  ]
    .filter(({ tokens }) => tokens >= promptTokens * MIN_PART_RATIO)
    .sort((left, right) => right.tokens - left.tokens);
  const otherTokens = promptTokens - sum(parts, ({ tokens }) => tokens);
  if (otherTokens > 0) parts.push({ name: "everything else", tokens: otherTokens });
  return parts;
}

/** Warns if the window is too small for the work, which matters more than any setting. */
export function describeSmallWindow(replays: readonly Replay[]): string | undefined {
  const affected = replays.filter(
    (replay) =>
      getPolicyResult(replay, "none").totals.compactionCount >=
      Math.max(SMALL_WINDOW.compactionCount, replay.requestCount * SMALL_WINDOW.compactionsPerRequest),
  );
  if (affected.length === 0) return undefined;
  const scope = replays.length > 1 ? ` in ${formatNumber(affected.length)} of the sessions` : "";
  const compactions = formatCount(sumPolicyTotals(affected, "none").compactionCount, "compaction");
  const requests = formatNumber(sum(affected, ({ requestCount }) => requestCount));
  return `The window is too small${scope}: OpenCode alone needs ${compactions} in ${requests} requests. Such work needs a model with a larger one.`;
}

export function describeGuessedWindow(replays: readonly Replay[]): string | undefined {
  const guessed = replays.flatMap(({ setups }) => setups.filter((setup) => setup.guessed.includes("window")));
  if (guessed.length === 0) return undefined;
  const windows = [...new Set(guessed.map(({ limits }) => limits.context))].sort(
    (left, right) => left - right,
  );
  return `The window of ${windows.map(formatNumber).join(" or ")} tokens is a guess. Give the model's own with --window.`;
}
