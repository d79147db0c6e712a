import { isSameModel, type ModelRef } from "../../domain/history/transcript.js";
import type { ModelCatalog, ModelInfo, ModelLimits } from "../../domain/ports/model-catalog.js";
import { CACHE_LIFETIME_MS, getModelTraits } from "../../domain/budget/model-traits.js";
import {
  parseCatalogPrices,
  DEFAULT_PRICES,
  applyCacheWriteMultiplier,
  toPriceTiers,
  type Prices,
} from "../../domain/budget/prices.js";
import { findMainModel, getResponseModel, type RecordedMessage, type Recording } from "../ports/recording.js";
import { areDifferentModels, calibrateRecording, type Calibration } from "./calibration.js";
import type { CacheModel, PricingModel } from "./simulated-provider.js";

export const GUESSED_LIMITS = { context: 200_000, output: 32_000 };
/** Guessed in place of `GUESSED_LIMITS.context` if a recorded prompt exceeds it. */
const LARGER_WINDOWS = [400_000, 1_000_000, 2_000_000];

/** The source of model information. A value given here overrides `catalog` for every model. */
export interface ReplayConditions {
  readonly catalog?: ModelCatalog | undefined;
  readonly window?: number | undefined;
  readonly outputLimit?: number | undefined;
  readonly prices?: Prices | undefined;
  readonly cache?: CacheModel | undefined;
}

/** A parameter of `ModelSetup` that has a default for when neither the catalog nor a flag gives it. */
export type SetupParameter = "window" | "output limit" | "prices" | "cache";

/** The limits and pricing of one recorded model, which are the same under every policy. */
export interface ModelSetup extends PricingModel {
  readonly model: ModelRef | undefined;
  /** The catalog's entry. If the lookup failed, `warning` says why. */
  readonly modelInfo: ModelInfo | undefined;
  readonly warning: string | undefined;
  readonly limits: ModelLimits;
  /** True if `prices` come from the catalog, in dollars per million tokens. */
  readonly isInDollars: boolean;
  readonly guessed: readonly SetupParameter[];
}

/** `plannerModel` and `plannerInfo` are the model reference and catalog entry that the planner is given. */
export type CalibratedSetup = ModelSetup & Calibration & { plannerModel: ModelRef; plannerInfo: ModelInfo };

/** Returns a setup for each model that responded, starting with the main model. */
export async function resolveModelSetups(recording: Recording, conditions: ReplayConditions) {
  const { catalog, prices } = conditions;
  const reported = recording.messages.filter(({ usage }) => usage?.prompt);
  const resolveSetup = async (model: ModelRef | undefined, index: number): Promise<CalibratedSetup> => {
    const responses = reported.filter((message) => !areDifferentModels(model, getResponseModel(message)));
    const setup = createModelSetup(conditions, model, await lookUpModel(model, catalog), responses);
    const { modelInfo, limits } = setup;
    // Without a catalog entry the model gets a neutral name, so that no traits are inferred from its real one.
    const plannerModel = (modelInfo && model) ?? { providerId: "replay", modelId: String(index) };
    const plannerInfo = { ...modelInfo, limits, ...(prices && { prices: toPriceTiers(prices) }) };
    const calibration = calibrateRecording(recording, getModelTraits(plannerModel, plannerInfo), model);
    return { ...setup, ...calibration, plannerModel, plannerInfo };
  };
  const setups: [CalibratedSetup, ...CalibratedSetup[]] = [await resolveSetup(findMainModel(recording), 0)];
  // A model that reported no usage, where others did, was selected by mistake or rejected the request.
  for (const message of reported.length > 0 ? reported : recording.messages) {
    const model = getResponseModel(message);
    if (model && !findModelSetup(message, setups)) setups.push(await resolveSetup(model, setups.length));
  }
  return setups;
}

/** Returns the entry of `setups` for the model that wrote `message`. */
export function findModelSetup<Setup extends ModelSetup>(message: RecordedMessage, setups: readonly Setup[]) {
  const used = getResponseModel(message);
  return setups.find(({ model }) => model && used && isSameModel(model, used));
}

/** `lookupResult` is the catalog's entry or the reason that it has none. `reported` are the responses with usage. */
export function createModelSetup(
  conditions: ReplayConditions,
  model?: ModelRef,
  lookupResult?: ModelInfo | string,
  reported: readonly RecordedMessage[] = [],
): ModelSetup {
  const { window, outputLimit, catalog } = conditions;
  const modelInfo = typeof lookupResult === "string" ? undefined : lookupResult;
  const limits = modelInfo?.limits ?? guessLimits(reported);
  const output = outputLimit ?? limits.output;
  const traits = model && modelInfo && getModelTraits(model, modelInfo);
  const inferredCache = inferCacheModel(reported);
  const cache = conditions.cache ?? (catalog ? inferredCache : "ideal");
  // If a provider reports no cache writes, the host bills all uncached input at the input price.
  const billsWrites = inferredCache !== "recorded" || cache === "claude";
  const listedPrices = conditions.prices
    ? undefined
    : parseCatalogPrices(modelInfo?.prices?.map((tier) => (billsWrites ? tier : { ...tier, cacheWrite: 0 })));
  const guessed: SetupParameter[] = [];
  if (!modelInfo && window === undefined) guessed.push("window");
  if (!modelInfo && outputLimit === undefined) guessed.push("output limit");
  if (!listedPrices && !conditions.prices) guessed.push("prices");
  if (cache !== "recorded" && !conditions.cache) guessed.push("cache");
  const prices = traits && billsWrites ? applyCacheWriteMultiplier(traits, listedPrices) : listedPrices;
  return {
    model,
    modelInfo,
    warning:
      typeof lookupResult === "string"
        ? `${lookupResult}, so its window and prices are guesses unless --window and --price-… give them.`
        : undefined,
    limits: window === undefined ? { ...limits, output } : { context: window, output },
    prices: conditions.prices ?? prices ?? DEFAULT_PRICES,
    isInDollars: listedPrices !== undefined,
    cache,
    cacheLifetimeMs: traits?.cacheEntryLifetimeMs ?? modelInfo?.cacheLifetimeMs ?? CACHE_LIFETIME_MS.claude,
    isRecordedCache: cache === "recorded" || (cache === "claude" && inferredCache === cache),
    usesCache: cache !== "recorded" || reported.some(({ usage }) => usage?.cacheRead),
    guessed,
  };
}

export function formatModelName({ providerId, modelId }: ModelRef): string {
  return `${providerId}/${modelId}`;
}

export function guessLimits(reported: readonly RecordedMessage[]): ModelLimits {
  const { context, output } = GUESSED_LIMITS;
  const peak = reported.reduce((max, { usage }) => Math.max(max, usage?.prompt ?? 0), 0);
  if (peak <= context) return GUESSED_LIMITS;
  return { context: LARGER_WINDOWS.find((window) => window - output > peak) ?? peak + output, output };
}

/** Returns the cache model closest to the real one. Only a cache of whole prompts reports writes. */
function inferCacheModel(reported: readonly RecordedMessage[]): CacheModel {
  if (reported.some(({ usage }) => usage?.cacheWrite)) return "claude";
  return reported.length > 0 ? "recorded" : "ideal";
}

/** Returns the catalog's entry for `model`, or the reason that it has no usable one. */
async function lookUpModel(model: ModelRef | undefined, catalog: ModelCatalog | undefined) {
  if (!catalog) return undefined;
  if (!model) return "It names no model";
  try {
    const modelInfo = await catalog.getModelInfo(model);
    if (!modelInfo) return `OpenCode doesn't list its model ${formatModelName(model)} here`;
    if (modelInfo.limits.context > 0) return modelInfo;
    return `OpenCode knows no window for its model ${formatModelName(model)}`;
  } catch (error) {
    return `The list of models failed to load (${error instanceof Error ? error.message : String(error)})`;
  }
}
