import { type Step, isSameModel, type ModelRef } from "../history/transcript.js";
import type { ModelInfo } from "../ports/model-catalog.js";
import { CLAUDE_AGENT_PROVIDER, identifyModel, type ModelIdentity } from "./model-identity.js";

/** Only Claude's cache expires on time. Other providers guarantee minutes, but may keep an entry for a day. */
export const CACHE_LIFETIME_MS = { claude: 5 * 60_000, others: 24 * 60 * 60_000 };
/** GPT-5.6 and later keep an entry for at least 30 minutes, or for 12 hours at a higher write price. */
const GPT_CACHE = { lifetimeMs: 30 * 60_000, longLifetimeMs: 12 * 60 * 60_000, longWriteMultiplier: 2.5 };
/** Both hosts scale images to at most 2,000 pixels a side, for which no provider documents a higher cost. */
export const MAX_IMAGE_TOKENS = 4_800;

/** The documented behaviour of a model's provider. */
export interface ModelTraits {
  /** Reasoning is lost once the prefix that it was generated with changes. */
  readonly discardsReasoning: boolean;
  /** The provider rejects a request that still contains such reasoning, where others drop it silently. */
  readonly bindsThinking: boolean;
  /** A turn that contains thinking must start with it. */
  readonly opensTurnsWithThinking: boolean;
  /** The provider expects each past response with its reasoning. */
  readonly needsReasoning: boolean;
  /** Which past reasoning counts as input: all, that since the last user message, or none. */
  readonly billedReasoning: "all" | "turn" | "none";
  /** Reported output tokens include reasoning. */
  readonly reasoningInOutput: boolean;
  readonly imageTokens: number;
  /** The catalog lists an input price and no cache price. A local server lists neither, and reuses its prefix. */
  readonly lacksCache: boolean;
  /** Whether the cache keeps what precedes a changed message. Undefined if that is not documented. */
  readonly keepsPrefix?: boolean;
  /** After any change, the host sends the later history as plain text. */
  readonly flattensChangedHistory: boolean;
  /** The idle time after which the cache has certainly expired, if known. */
  readonly cacheLifetimeMs?: number | undefined;
  /** An entry's guaranteed lifetime, if the cache stores whole requests and so loses everything on an early change. */
  readonly cacheEntryLifetimeMs?: number;
  /** How many steps back the provider searches for such an entry. Claude counts content blocks instead. */
  readonly lookBackSteps?: number;
  /** The minimum cost of a cache write, in input tokens. Catalogs list only the default lifetime's price. */
  readonly minCacheWriteMultiplier: number;
}

/** Returns the traits of `model`. `steps` can show a family that its alias hides. */
export function getModelTraits(model: ModelRef, info: ModelInfo, steps: readonly Step[] = []): ModelTraits {
  const { prices = [], cacheLifetimeMs, hasReasoningField = false } = info;
  const defaults: ModelTraits = {
    discardsReasoning: false,
    bindsThinking: false,
    opensTurnsWithThinking: false,
    needsReasoning: false,
    billedReasoning: "all",
    reasoningInOutput: false,
    imageTokens: MAX_IMAGE_TOKENS,
    lacksCache:
      prices.some(({ input }) => input > 0) && !prices.some((tier) => tier.cacheRead || tier.cacheWrite),
    flattensChangedHistory: model.providerId === CLAUDE_AGENT_PROVIDER,
    cacheLifetimeMs: CACHE_LIFETIME_MS.others,
    minCacheWriteMultiplier: 1,
  };
  // Only recent Claude models reject thinking.
  const wasRefused = steps.some(
    ({ thinkingRefusedBy }) => thinkingRefusedBy && isSameModel(thinkingRefusedBy, model),
  );
  const identity = wasRefused
    ? { family: "claude", version: Infinity, label: "" }
    : identifyModel(model, info);
  switch (identity.family) {
    case "claude":
      return { ...defaults, ...getClaudeTraits(identity, cacheLifetimeMs) };
    case "gpt":
      return { ...defaults, ...getGptTraits(identity, info) };
    case "gemini":
      return { ...defaults, keepsPrefix: false, imageTokens: 1_120 };
    case "grok":
      return { ...defaults, keepsPrefix: false, needsReasoning: true };
    case "deepseek":
      return { ...defaults, keepsPrefix: true, needsReasoning: true };
    case "kimi":
    case "glm":
      return { ...defaults, cacheLifetimeMs, needsReasoning: true };
    default:
      return { ...defaults, cacheLifetimeMs, needsReasoning: hasReasoningField };
  }
}

function getClaudeTraits(
  { version, label }: ModelIdentity,
  cacheLifetimeMs = CACHE_LIFETIME_MS.claude,
): Partial<ModelTraits> {
  const keepsThinkingFrom = label.includes("opus") ? 4.5 : label.includes("haiku") ? 5.5 : 4.6;
  return {
    discardsReasoning: version >= 5.1,
    bindsThinking: version >= 5.1,
    opensTurnsWithThinking: version < 5.1,
    billedReasoning: version >= keepsThinkingFrom ? "all" : "turn",
    reasoningInOutput: true,
    imageTokens: version >= 4.7 ? 4_784 : 1_568,
    keepsPrefix: true,
    cacheLifetimeMs,
    cacheEntryLifetimeMs: cacheLifetimeMs,
    minCacheWriteMultiplier: cacheLifetimeMs > CACHE_LIFETIME_MS.claude ? 2 : 1,
  };
}

function getGptTraits(
  { version }: ModelIdentity,
  { route = "", cacheLifetimeMs }: ModelInfo,
): Partial<ModelTraits> {
  const usesChatApi = /openai-compatible|chat/.test(route);
  if (version < 5.6) return { keepsPrefix: true, billedReasoning: usesChatApi ? "none" : "turn" };
  return {
    discardsReasoning: true,
    // The API can reject a call or a message that lacks its reasoning item.
    needsReasoning: true,
    billedReasoning: usesChatApi ? "none" : "all",
    keepsPrefix: true,
    cacheEntryLifetimeMs: Math.max(cacheLifetimeMs ?? 0, GPT_CACHE.lifetimeMs),
    lookBackSteps: 20,
    minCacheWriteMultiplier: cacheLifetimeMs === GPT_CACHE.longLifetimeMs ? GPT_CACHE.longWriteMultiplier : 1,
  };
}
