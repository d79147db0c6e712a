import type { Usage, ModelRef } from "../../../domain/history/transcript.js";
import { isObject, toObject, toFiniteNumber, toNonEmptyString, type JsonObject } from "./json-guards.js";

const toTokenCount = (value: unknown) => Math.max(0, toFiniteNumber(value) ?? 0);

/** Parses either host's `tokens` object, whose `input` excludes cache reads and writes. */
export function parseUsage(reported: unknown): Usage | undefined {
  if (!isObject(reported)) return undefined;
  const cache = toObject(reported.cache);
  const cacheRead = toTokenCount(cache.read);
  const cacheWrite = toTokenCount(cache.write);
  return {
    prompt: toTokenCount(reported.input) + cacheRead + cacheWrite,
    cacheRead,
    cacheWrite,
    output: toTokenCount(reported.output),
    reasoning: toTokenCount(reported.reasoning),
  };
}

export function getPromptTokens(reported: unknown): number {
  return parseUsage(reported)?.prompt ?? 0;
}

export function hasCacheUsage(reported: unknown): boolean {
  const { read, write } = toObject(toObject(reported).cache);
  return toTokenCount(read) + toTokenCount(write) > 0;
}

export function getCreationTime(message: unknown): number | undefined {
  return toFiniteNumber(toObject(toObject(message).time).created);
}

/** Returns the fields of a `RecordedMessage` that both hosts store in the same form. */
export function parseRecordedMetadata(message: JsonObject) {
  const { cost, agent } = message;
  return { cost: toFiniteNumber(cost), agent: toNonEmptyString(agent), createdAt: getCreationTime(message) };
}

export function toModelRef(provider: unknown, model: unknown): ModelRef | undefined {
  const providerId = toNonEmptyString(provider);
  const modelId = toNonEmptyString(model);
  return providerId && modelId ? { providerId, modelId } : undefined;
}
