import type { PluginInput } from "@opencode-ai/plugin";
import type { ModelRef } from "../../../domain/history/transcript.js";
import type { ModelCatalog, ModelInfo, PriceTier } from "../../../domain/ports/model-catalog.js";
import { parseModelLimits, parsePriceTier } from "../shared/model-catalog.js";
import { parseDurationMs } from "../shared/duration.js";
import { filterNonEmptyStrings, isObject, requireObjectArray } from "../shared/json-guards.js";
import { toNonEmptyString, toObject, type JsonObject } from "../shared/json-guards.js";

export class V1Catalog implements ModelCatalog {
  constructor(private readonly client: PluginInput["client"]) {}

  async getModelInfo({ providerId, modelId }: ModelRef): Promise<ModelInfo | undefined> {
    const { data } = await this.client.config.providers();
    const provider = requireObjectArray(toObject(data).providers).find(({ id }) => id === providerId);
    const entry = toObject(provider?.models)[modelId];
    return entry ? parseV1ModelInfo(toObject(entry)) : undefined;
  }
}

export function parseV1ModelInfo(entry: JsonObject): ModelInfo {
  const api = toObject(entry.api);
  const { input, interleaved } = toObject(entry.capabilities);
  return {
    limits: parseModelLimits(entry),
    names: filterNonEmptyStrings([api.id, entry.name]),
    family: toNonEmptyString(entry.family),
    hasReasoningField: Boolean(interleaved),
    route: toNonEmptyString(api.npm),
    prices: parsePrices(toObject(entry.cost)),
    inputs: isObject(input) ? Object.keys(input).filter((kind) => input[kind]) : undefined,
    cacheLifetimeMs: parseDurationMs(toObject(toObject(entry.options).cacheControl).ttl),
  };
}

function parsePrices(cost: JsonObject): PriceTier[] {
  const tiers = Array.isArray(cost.tiers) ? cost.tiers.map((tier) => parsePriceTier(tier)) : [];
  // The legacy field is also set when the real tier boundary is not 200k, so `tiers` takes precedence.
  if (tiers.length === 0 && cost.experimentalOver200K)
    tiers.push(parsePriceTier(cost.experimentalOver200K, 200_000));
  return [parsePriceTier(cost, 0), ...tiers];
}
