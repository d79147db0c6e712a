import { sum } from "../../src/application/numbers.js";
import { analyzePromptChanges } from "../../src/application/replay/calibration.js";
import { findMainModel } from "../../src/application/ports/recording.js";
import { NO_PLUGIN, sumPolicyTotals } from "../../src/application/replay/replay.js";
import { createReplayer } from "../../src/composition/replay.js";
import { DEFAULT_OUTPUT_CAP } from "../../src/domain/budget/budget-resolver.js";
import { getModelTraits } from "../../src/domain/budget/model-traits.js";
import { applyDefaults } from "../../src/domain/settings/settings.js";
import { loadRecordings } from "./recordings.js";
import { computeMedian } from "./statistics.js";

const WINDOWS = {
  "64k": { context: 64_000, output: 8_000 },
  "128k": { context: 128_000, output: 16_000 },
  "200k": { context: 200_000, output: 32_000 },
  "1M": { context: 1_000_000, output: 32_000 },
};

/** Each case is [profile, window, cache model, targets]. */
const CASES = [
  ["standard", "200k", "ideal", { cost: 1, worst: 1.1, compactions: 0 }],
  ["standard", "128k", "ideal", { cost: 1.08, compactions: 5 }],
  ["lean", "200k", "ideal", { cost: 0.72, worst: 1, compactions: 0 }],
  ["lean", "200k", "claude", { cost: 0.73 }],
  ["lean", "200k", "recorded", { cost: 0.76 }],
  ["lean", "128k", "ideal", { cost: 0.85, compactions: 0 }],
  ["lean", "64k", "ideal", { cost: 0.97, compactions: 3 }],
  ["lean", "1M", "ideal", { cost: 0.67 }],
];

const VARIANTS = { never: { "dtc.batching": "never" }, superseded: { "dtc.supersededReads": true } };
const REQUEST_COUNTS = [15, 30, 50, 75, 100, 150, 200];

const FIDELITY_METRICS = [
  ["stale requests", "staleRequests", "requests"],
  ["grounded steps", "groundedSteps", "referencingSteps"],
  ["quotable edits", "quotableEdits", "quotingEdits"],
];

export async function measureRecordings(directory) {
  const recordings = await loadRecordings(directory);
  const settingsByProfile = {
    standard: applyDefaults({}),
    lean: applyDefaults({ profile: "lean" }),
  };
  const rows = [];
  for (const [profile, window, cache, targets] of CASES) {
    const name = `${profile}, ${window}, ${cache} cache`;
    const replays = await replayAll(recordings, settingsByProfile[profile], window, cache);
    rows.push(...createCostRows(name, replays, targets));
    if (profile !== "lean") rows.push(...createVariantRows(name, replays));
  }
  return [...rows, ...createEstimateRows(recordings)];
}

/** Replays lean on each window, and then on the start of each conversation that is at least as long. */
export async function measureLeanSavings(directory) {
  const recordings = await loadRecordings(directory);
  const replayLean = (selected, window) =>
    replayAll(selected, applyDefaults({ profile: "lean" }), window, "ideal", {});
  const rows = [];
  for (const window of Object.keys(WINDOWS))
    rows.push(...createCostRows(window, await replayLean(recordings, window), {}));
  for (const requestCount of REQUEST_COUNTS) {
    const starts = recordings.flatMap((recording) => truncateRecording(recording, requestCount) ?? []);
    if (starts.length === 0) break;
    const value = getRelativeCost(await replayLean(starts, "200k"), "settings");
    rows.push({
      name: `200k: cost of the first ${requestCount} requests`,
      value,
      note: `(${starts.length} conversations)`,
    });
  }
  return rows;
}

/** Returns `recording` up to its response number `requestCount`, or `undefined` if it has fewer. */
function truncateRecording(recording, requestCount) {
  const { messages } = recording;
  const last = messages.filter(({ isResponse }) => isResponse)[requestCount - 1];
  return last && { ...recording, messages: messages.slice(0, messages.indexOf(last) + 1) };
}

function replayAll(recordings, settings, window, cache, variants = VARIANTS) {
  const createPolicy = (id, changes = {}) => ({ id, getSettings: () => ({ ...settings, ...changes }) });
  const policies = [
    NO_PLUGIN,
    createPolicy("settings"),
    ...Object.entries(variants).map(([id, changes]) => createPolicy(id, changes)),
  ];
  const { context, output } = WINDOWS[window];
  const options = { policies, window: context, outputLimit: output, cache };
  return Promise.all(
    recordings.map((recording) => createReplayer(DEFAULT_OUTPUT_CAP).replay(recording, options)),
  );
}

const getRelativeCost = (replays, policyId) => sumPolicyTotals(replays, policyId).relativeCost;
const getEditsInContextShare = ({ edits, editsWithFileInContext }) => editsWithFileInContext / edits;

function createCostRows(name, replays, targets) {
  const [baseline, actual] = [sumPolicyTotals(replays, "none"), sumPolicyTotals(replays, "settings")];
  const worst = Math.max(...replays.map((replay) => getRelativeCost([replay], "settings")));
  return [
    {
      name: `${name}: cost against no plugin`,
      value: getRelativeCost(replays, "settings"),
      note: `(${actual.cacheBreaks} breaks)`,
      max: targets.cost,
    },
    { name: `${name}: worst conversation`, value: worst, max: targets.worst },
    {
      name: `${name}: compactions`,
      value: actual.compactionCount,
      note: `(${baseline.compactionCount} without)`,
      max: targets.compactions,
    },
    {
      name: `${name}: edits with the file in context`,
      value: getEditsInContextShare(actual),
      note: `(${getEditsInContextShare(baseline).toFixed(3)} without, of ${baseline.edits})`,
    },
    ...FIDELITY_METRICS.map(([measure, numerator, denominator]) => ({
      name: `${name}: ${measure}`,
      value: actual[numerator] / actual[denominator],
      note: `(${(baseline[numerator] / baseline[denominator]).toFixed(3)} without, of ${baseline[denominator]})`,
    })),
  ];
}

function createVariantRows(name, replays) {
  const [actual, never] = [sumPolicyTotals(replays, "settings"), sumPolicyTotals(replays, "never")];
  return [
    { name: `${name}: cost with batching "never"`, value: getRelativeCost(replays, "never") },
    {
      name: `${name}: breaks against "never"`,
      value: actual.cacheBreaks / (never.cacheBreaks || 1),
      note: `(${actual.cacheBreaks} of ${never.cacheBreaks})`,
      max: 0.2,
    },
    {
      name: `${name}: edits with the file in context, supersededReads`,
      value: getEditsInContextShare(sumPolicyTotals(replays, "superseded")),
    },
  ];
}

function createEstimateRows(recordings) {
  const growths = recordings
    .map(
      (recording) =>
        analyzePromptChanges(recording, getModelTraits(findMainModel(recording), { limits: WINDOWS["200k"] }))
          .growth,
    )
    .filter((growth) => growth.length > 0);
  const conversationRatios = growths.map(
    (growth) =>
      sum(growth, ({ estimatedTokens }) => estimatedTokens) /
      sum(growth, ({ reportedTokens }) => reportedTokens),
  );
  const requestRatios = growths
    .flat()
    .map(({ estimatedTokens, reportedTokens }) => estimatedTokens / reportedTokens);
  const getMedianError = (ratios) => computeMedian(ratios.map((ratio) => Math.abs(ratio - 1)));
  const range = `(${Math.min(...conversationRatios).toFixed(2)} to ${Math.max(...conversationRatios).toFixed(2)})`;
  return [
    {
      name: "Estimate ÷ reported growth, median conversation",
      value: computeMedian(conversationRatios),
      note: range,
      min: 0.95,
      max: 1.1,
    },
    { name: "Its median error", value: getMedianError(conversationRatios), max: 0.1 },
    { name: "Median error for a single request", value: getMedianError(requestRatios) },
  ];
}
