import type { ModelLimits, PriceTier, ModelCatalog, ModelInfo } from "../../../domain/ports/model-catalog.js";
import { toObject, toFiniteNumber, type JsonObject } from "./json-guards.js";
import type { ModelRef } from "../../../domain/history/transcript.js";
import { REQUEST_TIMEOUT_MS, runWithTimeout } from "./scheduling.js";

// A catalog entry can hold API keys, so only specific fields are copied from it.

export function parseModelLimits(entry: JsonObject): ModelLimits {
  const { context, input, output } = toObject(entry.limit);
  return {
    context: toFiniteNumber(context) ?? NaN,
    input: input === undefined || input === null ? undefined : (toFiniteNumber(input) ?? NaN),
    output: toFiniteNumber(output) ?? NaN,
  };
}

export function parsePriceTier(cost: unknown, above?: number): PriceTier {
  const { input, output, cache, tier } = toObject(cost);
  return {
    above: above ?? toFiniteNumber(toObject(tier).size) ?? 0,
    input: toFiniteNumber(input) ?? 0,
    cacheRead: toFiniteNumber(toObject(cache).read) ?? 0,
    cacheWrite: toFiniteNumber(toObject(cache).write) ?? 0,
    output: toFiniteNumber(output) ?? 0,
  };
}

const toModelKey = ({ providerId, modelId }: ModelRef) => `${providerId}/${modelId}`;

/** Adds a timeout to `catalog`, and caches each model's info, even from a response that arrives after the timeout. */
export class TimeoutModelCatalog implements ModelCatalog {
  private readonly cachedInfo = new Map<string, ModelInfo>();

  constructor(private readonly catalog: ModelCatalog) {}

  getModelInfo(model: ModelRef): Promise<ModelInfo | undefined> {
    return runWithTimeout(REQUEST_TIMEOUT_MS, async () => {
      const info = await this.catalog.getModelInfo(model);
      if (info && info.limits.context > 0) this.cachedInfo.set(toModelKey(model), info);
      return info;
    });
  }

  getCachedModelInfo(model: ModelRef): ModelInfo | undefined {
    return this.cachedInfo.get(toModelKey(model));
  }
}
