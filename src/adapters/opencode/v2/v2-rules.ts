import type { HostRules } from "../../../domain/ports/host-request.js";
import type { V2HostConfig } from "../../config/v2-host-config.js";

/** Returns OpenCode 2's context window rules for `config`. */
export function createV2Rules(config: Partial<V2HostConfig> = {}): HostRules {
  const { auto = true, buffer, cacheWarmingMs } = config;
  const getReserveTokens = (windowTokens: number) => {
    const configuredTokens =
      buffer && ("tokens" in buffer ? buffer.tokens : Math.round(windowTokens * buffer.share));
    // The host ignores a buffer that fills the whole window.
    if (configuredTokens !== undefined && configuredTokens < windowTokens) return configuredTokens;
    return Math.max(Math.floor(windowTokens * 0.15), windowTokens >= 32_000 ? 16_000 : 0);
  };
  return {
    reservesOutput: false,
    countsNewResults: true,
    compactionInput: "last-request",
    cacheKeepAliveMs: cacheWarmingMs,
    getThresholdTokens: ({ context, input }) => {
      const windowTokens = Math.min(input || context, context);
      return auto ? windowTokens - getReserveTokens(windowTokens) : Infinity;
    },
  };
}
