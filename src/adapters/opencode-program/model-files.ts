// Reads models from OpenCode's files as data, so that no project's plugins or config need to run.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { getNodeValue } from "jsonc-parser";
import type { ModelRef } from "../../domain/history/transcript.js";
import type { ModelCatalog, ModelInfo } from "../../domain/ports/model-catalog.js";
import { readHostConfig } from "../install/loaded-plugins.js";
import {
  filterNonEmptyStrings,
  toObject,
  toObjectArray,
  type JsonObject,
} from "../opencode/shared/json-guards.js";
import { parseV1ModelInfo } from "../opencode/v1/v1-catalog.js";
import { parseV2ModelInfo } from "../opencode/v2/v2-catalog.js";

/** Applies the limits and the models that the config of `directory` declares to OpenCode 1's `globalCatalog`. */
export function createProjectCatalog(directory: string, globalCatalog: ModelCatalog): ModelCatalog {
  const tables = readProviderTables(true, directory);
  return {
    async getModelInfo(model) {
      const entry = mergeEntries(tables, model);
      const info = await globalCatalog.getModelInfo(model);
      return info ? { ...info, limits: { ...info.limits, ...toObject(entry.limit) } } : toV1ModelInfo(entry);
    },
  };
}

/** Finds models in the config of `directory` and OpenCode 1's cached list. Asks `fallback` about any other. */
export function createFileCatalog(isV1: boolean, directory: string, fallback: ModelCatalog): ModelCatalog {
  const tables = [isV1 ? readCachedTable() : {}, ...readProviderTables(isV1, directory)];
  return {
    async getModelInfo(model) {
      const entry = mergeEntries(tables, model);
      const info = isV1 ? toV1ModelInfo(entry) : toV2ModelInfo(entry);
      // An entry without a route only overrides a model that the host has built in.
      return info?.route ? info : fallback.getModelInfo(model);
    },
  };
}

/** Returns each config file's providers by id, in ascending precedence. An invalid file has none. */
function readProviderTables(isV1: boolean, directory: string): JsonObject[] {
  return readHostConfig(isV1, directory)
    .documents.flatMap((document) => document.findValue(isV1 ? "provider" : "providers") ?? [])
    .map((node) => toObject(getNodeValue(node)));
}

function readCachedTable(): JsonObject {
  const { OPENCODE_MODELS_PATH, XDG_CACHE_HOME } = process.env;
  const cacheFile = join(XDG_CACHE_HOME || join(homedir(), ".cache"), "opencode", "models.json");
  try {
    return toObject(JSON.parse(readFileSync(OPENCODE_MODELS_PATH || cacheFile, "utf8")));
  } catch {
    // The host then uses the list that it has built in.
    return {};
  }
}

/** Merges the entries of `model`, over the fields that it inherits from its provider. */
function mergeEntries(tables: readonly JsonObject[], { providerId, modelId }: ModelRef): JsonObject {
  const providers = tables.map((table) => toObject(table[providerId]));
  const entries = providers.map(({ models }) => toObject(toObject(models)[modelId]));
  const merge = (objects: readonly unknown[]) =>
    Object.fromEntries(objects.map(toObject).flatMap(Object.entries));
  const { npm, package: route } = merge(providers);
  const limit = merge(entries.map((entry) => entry.limit));
  return { id: modelId, modelID: modelId, npm, package: route, ...merge(entries), limit };
}

function toV1ModelInfo(entry: JsonObject): ModelInfo | undefined {
  if (!toObject(entry.limit).context) return undefined;
  const { id, npm, provider, interleaved, modalities } = entry;
  const toTier = (tier: JsonObject) => ({
    ...tier,
    cache: { read: tier.cache_read, write: tier.cache_write },
  });
  const cost = toObject(entry.cost);
  const inputs = filterNonEmptyStrings([toObject(modalities).input ?? "text"].flat());
  return parseV1ModelInfo({
    ...entry,
    api: { id, npm, ...toObject(provider) },
    capabilities: { interleaved, input: Object.fromEntries(inputs.map((kind) => [kind, true])) },
    cost: {
      ...toTier(cost),
      tiers: toObjectArray(cost.tiers).map(toTier),
      experimentalOver200K: cost.context_over_200k && toTier(toObject(cost.context_over_200k)),
    },
  });
}

function toV2ModelInfo(entry: JsonObject): ModelInfo | undefined {
  return toObject(entry.limit).context
    ? parseV2ModelInfo({ ...entry, cost: [entry.cost ?? []].flat() })
    : undefined;
}
