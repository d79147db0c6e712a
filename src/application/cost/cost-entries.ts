import { DEFAULT_PRICES, getRates, parseCatalogPrices, type Prices } from "../../domain/budget/prices.js";
import type { Usage } from "../../domain/history/transcript.js";
import { sum } from "../numbers.js";
import type { BilledSession } from "../ports/cost-comparer.js";
import type { CostTotals } from "../ports/cost-totals.js";
import type { ModelRecord, ModelRecordStore } from "../ports/model-record-store.js";
import { getResponseModel, isInherited, type RecordedMessage } from "../ports/recording.js";
import { formatModelName, guessLimits } from "../replay/model-setup.js";
import { BaselineSession } from "./baseline-session.js";
import { PromptAnalysis, type PromptChange } from "./prompt-analysis.js";
import { findRepeatedReads } from "./repeated-reads.js";

const NO_USAGE: Usage = { prompt: 0, cacheRead: 0, cacheWrite: 0, output: 0, reasoning: 0 };

/** The cost of one response or compaction. */
export interface CostEntry {
  readonly createdAt: number | undefined;
  readonly modelName: string;
  readonly totals: Partial<CostTotals>;
  readonly assumptions: readonly string[];
}

interface ModelPricing {
  readonly name: string;
  readonly prices: Prices;
  readonly thresholdTokens: number;
  readonly assumptions: readonly string[];
}

/**
 * Prices each message of `session` as recorded and with no plugin, in one pass that plans nothing. The two are equal
 * until reported usage shows a round. The messages that a fork inherited have no entry.
 */
export function listCostEntries(session: BilledSession, records: ModelRecordStore): CostEntry[] {
  const { messages, rules } = session;
  const analysis = new PromptAnalysis(messages);
  const summaryTokens = messages.find(({ compaction }) => compaction?.usage?.output)?.compaction?.usage
    ?.output;
  const baseline = new BaselineSession(rules, analysis, summaryTokens);
  const repeatedReads = findRepeatedReads(
    messages.flatMap(({ steps }) => steps),
    session.directory,
  );
  const pricingByName = new Map<string, ModelPricing>();
  let pricing = createPricing(session, "unknown", undefined);
  const entries: CostEntry[] = [];

  for (const message of messages) {
    const model = getResponseModel(message);
    const createModelPricing = (name: string) =>
      createPricing(session, name, model && records.readRecord(model, session.directory));
    if (model) pricing = pricingByName.getOrInsertComputed(formatModelName(model), createModelPricing);
    const totals = priceMessage(message, analysis.changes.get(message), baseline, pricing);
    baseline.appendSteps(message.steps);
    if (!totals || isInherited(message, session)) continue;
    const calls = message.steps.flatMap((step) => step.calls);
    totals.recallCount = calls.filter(({ role }) => role === "recall").length;
    totals.repeatedReadCount = calls.filter((call) => repeatedReads.has(call)).length;
    const assumptions = totals.changedRequestCount ? pricing.assumptions : [];
    entries.push({ createdAt: message.createdAt, modelName: pricing.name, totals, assumptions });
  }

  // The host's total can include titles and undone turns, which no message shows.
  const otherDollars = session.hostCost - sum(messages, ({ cost = 0 }) => cost);
  const last = entries.at(-1);
  if (last && otherDollars > 1e-9)
    entries.push({ ...last, totals: { spentDollars: otherDollars, baselineDollars: otherDollars } });
  if (session.isSubAgent) for (const { totals } of entries) totals.subAgentDollars = totals.spentDollars ?? 0;
  return entries;
}

/** Returns undefined for a message that was not billed, such as the user's or a response that is still running. */
function priceMessage(
  { usage: responseUsage, compaction, cost = 0 }: RecordedMessage,
  change: PromptChange | undefined,
  baseline: BaselineSession,
  { prices, thresholdTokens }: ModelPricing,
): Partial<CostTotals> | undefined {
  const usage = responseUsage ?? compaction?.usage ?? NO_USAGE;
  if (!change && !compaction) return cost > 0 ? { spentDollars: cost, baselineDollars: cost } : undefined;
  const baselineCompaction = change
    ? baseline.compactIfDue(change, usage, thresholdTokens)
    : baseline.repeatCompaction(usage, compaction?.isManual ?? false, thresholdTokens);
  const baselineRequest = change && baseline.repeatRequest(usage, change);
  const spentUnits = priceUsage(usage, prices);
  const baselineUnits = priceUsage(baselineRequest, prices) + priceUsage(baselineCompaction, prices);
  // The recorded cost sets the unit, so the prices of that time apply even if they have changed since.
  const toDollars = (units: number) => (spentUnits > 0 ? cost * (units / spentUnits) : 0);
  const rates = getRates(prices, usage.prompt);
  const missPrice = (usage.cacheWrite > 0 ? rates.cacheWrite : rates.input) - rates.cacheRead;
  return {
    spentDollars: cost,
    baselineDollars: spentUnits > 0 ? toDollars(baselineUnits) : cost,
    spentUnits,
    baselineUnits,
    compactionCount: Number(compaction?.isManual === false),
    baselineCompactionCount: Number(baselineCompaction !== undefined && !compaction?.isManual),
    ...(change && {
      requestCount: 1,
      changedRequestCount: Number(baselineRequest !== usage),
      outputUnits: (usage.output + usage.reasoning) * rates.output,
      [`${change.missCause}MissDollars`]: toDollars(change.missedTokens * missPrice),
    }),
  };
}

/** Prices `usage` as the host does. */
function priceUsage(usage: Usage | undefined, prices: Prices): number {
  const { prompt, cacheRead, cacheWrite, output, reasoning } = usage ?? NO_USAGE;
  const rates = getRates(prices, prompt);
  const cacheCost = cacheRead * rates.cacheRead + cacheWrite * rates.cacheWrite;
  return cacheCost + (prompt - cacheRead - cacheWrite) * rates.input + (output + reasoning) * rates.output;
}

function createPricing(
  { messages, rules }: BilledSession,
  name: string,
  record: ModelRecord | undefined,
): ModelPricing {
  const prices = parseCatalogPrices(record?.prices);
  const limits = guessLimits(messages);
  return {
    name,
    prices: prices ?? DEFAULT_PRICES,
    thresholdTokens: record?.thresholdTokens ?? rules.getThresholdTokens(limits, limits.output),
    assumptions: [!record && `the window of ${name}`, !prices && `the prices of ${name}`].filter(
      (item) => item !== false,
    ),
  };
}
