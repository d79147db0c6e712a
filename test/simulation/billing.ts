import { toRecording } from "../../src/adapters/exports/export-parser.js";
import { listCostEntries } from "../../src/application/cost/cost-entries.js";
import { PRICES } from "../support/billed-sessions.js";
import { createPlugin, createToolsOnlyPlugin } from "./plugins.js";
import { sum } from "./provider.js";
import { generateSession } from "./session-generator.js";
import { createSimulatedHost } from "./simulate.js";
import * as v1 from "./v1-prompt.js";
import * as v2 from "./v2-prompt.js";

const [RATES] = PRICES;
const SUMMARY_TOKENS = 1_500;

/** Runs `session` with `plugin`. Returns its true cost, and the estimator's totals for its stored history. */
async function billSession(session, plugin) {
  const host = createSimulatedHost(session, plugin);
  const { requests, history, finished } = await host.run();
  const accepted = requests.filter(({ rejected }) => !rejected);
  const getOutputTokens = ({ reply }) =>
    reply ? reply.usage.output + reply.usage.reasoning : SUMMARY_TOKENS;
  const priceRequest = ({ tokens, cachedTokens, ...request }) =>
    cachedTokens * RATES.cacheRead +
    (tokens - cachedTokens) * RATES.input +
    getOutputTokens(request) * RATES.output;

  // The simulated OpenCode 2 stores no usage for a compaction, though the real one does.
  const compactions = accepted.filter(({ purpose }) => purpose === "compaction").values();
  const toV2Message = (entry) => {
    if (entry.role !== "checkpoint") return v2.toStoredMessage(entry);
    const { tokens, cachedTokens: read } = compactions.next().value;
    return {
      ...v2.toStoredMessage(entry),
      tokens: { input: tokens - read, output: SUMMARY_TOKENS, cache: { read } },
    };
  };
  const recording = toRecording(history.map(session.major === 1 ? v1.toStoredMessage : toV2Message));
  const record = {
    limits: session.model.limit,
    thresholdTokens: host.getThreshold(session.model),
    prices: [RATES],
  };
  const entries = listCostEntries(
    { ...recording, directory: "/", hostCost: 0 },
    { readRecord: () => record },
  );
  const sumEntries = (key) => sum(entries.map(({ totals }) => totals[key] ?? 0));
  const estimatedRatio = sumEntries("spentUnits") / sumEntries("baselineUnits");
  return { finished, cost: sum(accepted.map(priceRequest)), estimatedRatio };
}

/**
 * Runs the session for `seed` with and without DCP. Returns the real ratio of the two costs, and the ratio that the
 * estimator gives for each run. Returns undefined if a run fails.
 */
export async function compareEstimateWithBill(seed, settings) {
  const traits = { usage: "accurate", otherModel: undefined, compactionModel: undefined };
  const generated = generateSession(seed, traits);
  // Neither an undone turn nor a keep-alive request is in stored history.
  const turns = generated.turns.map((turn) => ({ ...turn, reverts: false, warmsCache: false }));
  const session = { ...generated, turns, compactionBytes: SUMMARY_TOKENS * generated.model.bytesPerToken };
  const withDcp = await billSession(session, createPlugin(settings));
  const without = await billSession(session, createToolsOnlyPlugin(createPlugin(settings)));
  if (!withDcp.finished || !without.finished) return undefined;
  return {
    realRatio: withDcp.cost / without.cost,
    estimatedRatio: withDcp.estimatedRatio,
    ratioWithoutDcp: without.estimatedRatio,
  };
}
