import { inject, injectable, type InjectionToken } from "tsyringe";
import type { ModelRef, Step } from "../history/transcript.js";
import type { HostRules } from "../ports/host-request.js";
import { ModelCatalog, type ModelInfo } from "../ports/model-catalog.js";
import { Settings } from "../settings/settings.js";
import { getModelTraits, type ModelTraits } from "./model-traits.js";
import { applyCacheWriteMultiplier, CachePrices, DEFAULT_PRICES, parseCatalogPrices } from "./prices.js";
import type { ReportedTokens } from "./token-scale.js";
import { UsageCalibrator, type TokenLimits } from "./usage-calibrator.js";

/** The maximum output tokens that the host requests from any model. */
export const OutputCap: InjectionToken<number> = Symbol("OutputCap");
export const DEFAULT_OUTPUT_CAP = 32_000;

/** The limits and prices of one model on one host. */
export interface Budget extends TokenLimits {
  readonly model: ModelRef;
  readonly traits: ModelTraits;
  readonly prices: CachePrices;
  readonly rules: HostRules;
  /** The history size that the settings aim for. The planner lowers it if the overhead is large. */
  readonly targetTokens: ReportedTokens;
  /** Why the limits are not from the current catalog, if they aren't. */
  readonly fallbackReason?: BudgetProblem | undefined;
}

export type BudgetProblem = "catalog-unavailable" | "unknown-model" | "unusable-limits";

/** The result of a catalog look-up. With a `problem`, `modelInfo` is the last known, or has no limits. */
export interface CatalogEntry {
  readonly model: ModelRef;
  readonly modelInfo: ModelInfo;
  readonly problem?: BudgetProblem | undefined;
}

const EMPTY_MODEL_INFO: ModelInfo = { limits: { context: 0, output: 0 } };

@injectable()
export class BudgetResolver {
  constructor(
    @inject(ModelCatalog) private readonly catalog: ModelCatalog,
    @inject(Settings) private readonly settings: Settings,
    @inject(OutputCap) private readonly outputCap: number,
  ) {}

  /** Resolves the budget of `model` from the catalog alone. */
  async resolveBudget(model: ModelRef, rules: HostRules): Promise<Budget | BudgetProblem> {
    return this.resolveForHistory(await this.lookUpModel(model), rules, []);
  }

  async lookUpModel(model: ModelRef): Promise<CatalogEntry> {
    const createFallback = (problem: BudgetProblem, listed?: ModelInfo) => {
      const modelInfo = this.catalog.getCachedModelInfo?.(model) ?? listed ?? EMPTY_MODEL_INFO;
      return { model, modelInfo, problem };
    };
    try {
      const modelInfo = await this.catalog.getModelInfo(model);
      if (modelInfo && modelInfo.limits.context > 0) return { model, modelInfo };
      return createFallback(modelInfo ? "unusable-limits" : "unknown-model", modelInfo);
    } catch {
      return createFallback("catalog-unavailable");
    }
  }

  /** If `steps` fit only when folded, returns a budget even if `entry` has a problem, or they would overflow. */
  resolveForHistory(entry: CatalogEntry, rules: HostRules, steps: readonly Step[]): Budget | BudgetProblem {
    const { model, modelInfo } = entry;
    const traits = getModelTraits(model, modelInfo, steps);
    const catalogLimits = this.computeTokenLimits(modelInfo, rules);
    const problem = catalogLimits ? entry.problem : (entry.problem ?? "unusable-limits");
    // The lean profile's first rounds come long before any limit, and may leave no evidence in reported usage.
    const trustedLimits = !problem || this.settings.profile === "lean" ? catalogLimits : undefined;
    const limits = trustedLimits ?? inferFallbackLimits(catalogLimits, entry, traits, steps);
    if (!limits) return problem ?? "unusable-limits";

    // An unlisted cache price must not make rounds appear free.
    const catalogPrices = parseCatalogPrices(modelInfo.prices, DEFAULT_PRICES.cacheRead);
    const prices = new CachePrices(applyCacheWriteMultiplier(traits, catalogPrices));
    // Without the epsilon, floating-point error rounds 168,000 × 0.7 down to 117,599.
    const ratioTokens = Math.floor(limits.inputTokens * this.settings["dtc.targetRatio"] + 1e-6);
    const targetTokens = Math.min(ratioTokens, this.settings["dtc.maxHistoryTokens"] ?? Infinity);
    return { ...limits, model, traits, prices, rules, targetTokens, fallbackReason: problem };
  }

  private computeTokenLimits(modelInfo: ModelInfo, rules: HostRules): TokenLimits | undefined {
    const { context, input, output } = modelInfo.limits;
    const inputLimit = input ?? context;
    if (![context, inputLimit, output].every((limit) => Number.isFinite(limit) && limit >= 0))
      return undefined;
    const outputTokens = Math.min(output || this.outputCap, this.outputCap);
    const inputTokens = Math.min(inputLimit, context - (rules.reservesOutput ? outputTokens : 0));
    if (inputTokens <= 0) return undefined;
    const hostThreshold = rules.getThresholdTokens(modelInfo.limits, outputTokens);
    return { modelInfo, inputTokens, thresholdTokens: Math.max(0, Math.min(inputTokens, hostThreshold)) };
  }
}

/** Returns limits only if `steps` show prior folding. `cachedLimits` give the same rounds, so weak evidence suffices. */
function inferFallbackLimits(
  cachedLimits: TokenLimits | undefined,
  { modelInfo, problem }: CatalogEntry,
  { bindsThinking }: ModelTraits,
  steps: readonly Step[],
): TokenLimits | undefined {
  const folding = UsageCalibrator.detectPriorFolding(steps);
  if (cachedLimits) {
    // A single request without a round's folds invalidates bound thinking.
    const hasBoundThinking = bindsThinking && steps.some(({ reasoning }) => reasoning);
    // The first request after a compaction may have been folded to fit, with no earlier report to show it.
    const mayHaveShrunk = folding.hasShrunk || steps.some(({ isCompaction }) => isCompaction);
    const exceedsThreshold = folding.historyTokens > cachedLimits.thresholdTokens;
    return mayHaveShrunk || hasBoundThinking || exceedsThreshold ? cachedLimits : undefined;
  }
  // An outage is transient, so a false positive costs one cache break. For a model without limits it is permanent.
  if (!(problem === "catalog-unavailable" ? folding.hasShrunk : folding.isFarBelowHistory)) return undefined;
  const limits = { context: folding.maxPromptTokens, output: 0 };
  return {
    modelInfo: { ...modelInfo, limits },
    inputTokens: limits.context,
    thresholdTokens: limits.context,
  };
}
