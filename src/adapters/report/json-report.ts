import { formatModelName, type ModelSetup } from "../../application/replay/model-setup.js";
import { sumPolicyTotals, getPolicyResult, type PolicyTotals } from "../../application/replay/replay.js";
import type { ReportData, NamedReplay } from "./report-data.js";

/**
 * Scripts depend on the keys, so each is listed here and no internal object is passed through.
 * `defaultSetup` is reported if no session was replayed.
 */
export function renderJsonReport(data: ReportData, defaultSetup: ModelSetup): string {
  const { replays, result, policies, user, failures } = data;
  const { policy, findings, recommended, recommendations } = result;
  const toPoliciesJson = (selected: readonly NamedReplay[]) =>
    Object.fromEntries(policies.map(({ id }) => [id, toTotalsJson(sumPolicyTotals(selected, id))]));
  const text = findings.map(({ sentence }) => sentence).join(" ");
  const verdict = { policy, text, file: recommended?.file ?? null, lines: recommended?.lines ?? [] };
  const firstConfigPolicy = user.extraPolicies?.find(({ id }) => id.startsWith("config:"));
  const report = {
    verdict: replays.length > 0 ? verdict : null,
    remedies: recommendations.map(({ policy, lines, effect, hasTradeOff }) => ({
      policy,
      lines,
      effect,
      isTrade: hasTradeOff,
    })),
    ...toSetupJson(replays[0]?.setups[0] ?? defaultSetup),
    conversations: replays.map((replay) => ({
      file: replay.file,
      title: replay.title,
      requests: getPolicyResult(replay, "none").totals.requests,
      target: getPolicyResult(replay, firstConfigPolicy?.id ?? "own").target,
      ...toModelJson(replay.setups[0]),
      otherModels: replay.setups.slice(1).map(toModelJson),
      warnings: replay.warnings,
      policies: toPoliciesJson([replay]),
    })),
    total: toPoliciesJson(replays),
    errors: failures.map(({ file, cause }) => ({ file, cause })),
  };
  // JSON.stringify leaves these control characters unescaped, and a terminal would interpret them.
  return JSON.stringify(report, undefined, 2).replaceAll(
    /[\u007F-\u009F\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function toModelJson(setup: ModelSetup): object {
  return {
    model: setup.modelInfo && setup.model ? formatModelName(setup.model) : null,
    ...toSetupJson(setup),
  };
}

function toSetupJson({ limits, prices, cache, guessed }: ModelSetup): object {
  return {
    window: limits.context,
    outputLimit: limits.output,
    prices: { cached: prices.cacheRead, fresh: prices.cacheWrite, output: prices.output },
    cache,
    guessed,
  };
}

function toTotalsJson(totals: PolicyTotals): object {
  return {
    peakPrompt: totals.peakPrompt,
    tokensSent: totals.tokensSent,
    cost: roundCost(totals.cost),
    costParts: {
      overhead: roundCost(totals.overheadCost),
      history: roundCost(totals.historyCost),
      newText: roundCost(totals.newTextCost),
      rounds: roundCost(totals.roundsCost),
      expiry: roundCost(totals.expiryCost),
      summaries: roundCost(totals.compactionCost),
    },
    relativeCost: Number(totals.relativeCost.toFixed(4)),
    dollars: totals.dollars === undefined ? null : Number(totals.dollars.toFixed(6)),
    cacheBreaks: totals.cacheBreaks,
    summaries: totals.compactionCount,
    foldedOutputs: totals.foldedOutputs,
    loggedSteps: totals.loggedSteps,
    edits: totals.edits,
    editsInSight: toRatio(totals.editsWithFileInContext, totals.edits),
    staleRequests: toRatio(totals.staleRequests, totals.requests),
    groundedSteps: toRatio(totals.groundedSteps, totals.referencingSteps),
    quotableEdits: toRatio(totals.quotableEdits, totals.quotingEdits),
  };
}

function roundCost(cost: number): number {
  return Number(cost.toPrecision(9));
}

function toRatio(part: number, whole: number): number | null {
  return whole > 0 ? Number((part / whole).toFixed(4)) : null;
}
