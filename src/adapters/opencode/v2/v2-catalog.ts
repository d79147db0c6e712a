import type { ModelRef } from "../../../domain/history/transcript.js";
import type { ModelCatalog, ModelInfo } from "../../../domain/ports/model-catalog.js";
import { parseModelLimits, parsePriceTier } from "../shared/model-catalog.js";
import { parseDurationMs } from "../shared/duration.js";
import { filterNonEmptyStrings, requireObjectArray, toNonEmptyString } from "../shared/json-guards.js";
import { toObject, type JsonObject } from "../shared/json-guards.js";
import type { V2Context } from "./v2-context.js";

export class V2Catalog implements ModelCatalog {
  constructor(private readonly context: V2Context) {}

  async getModelInfo(model: ModelRef): Promise<ModelInfo | undefined> {
    const entry = await this.findEntry(model);
    return entry && parseV2ModelInfo(entry);
  }

  /** Returns the raw catalog entry, which can contain API keys. */
  async findEntry({ providerId, modelId }: ModelRef): Promise<JsonObject | undefined> {
    const models = requireObjectArray(toObject(await this.context.model.list()).data);
    return models.find(({ id, providerID }) => id === modelId && providerID === providerId);
  }
}

export function parseV2ModelInfo(entry: JsonObject): ModelInfo {
  const { input } = toObject(entry.capabilities);
  const { reasoningField, requireReasoning } = toObject(entry.compatibility);
  return {
    limits: parseModelLimits(entry),
    names: filterNonEmptyStrings([entry.modelID, entry.name]),
    family: toNonEmptyString(entry.family),
    hasReasoningField: Boolean(reasoningField ?? requireReasoning),
    route: toNonEmptyString(entry.package),
    prices: Array.isArray(entry.cost) ? entry.cost.map((tier) => parsePriceTier(tier)) : undefined,
    inputs: Array.isArray(input) ? input.map(String) : undefined,
    cacheLifetimeMs: parseDurationMs(toObject(toObject(entry.settings).cache).ttl),
  };
}
