import type { HostRules } from "../../../domain/ports/host-request.js";
import { toObject, toFiniteNumber } from "../shared/json-guards.js";

const MAX_DEFAULT_RESERVE_TOKENS = 20_000;

/** Returns OpenCode 1's context window rules for the `compaction` section of its config. */
export function createV1Rules(compaction?: unknown): HostRules {
  const { auto, reserved } = toObject(compaction);
  const reserveTokens = toFiniteNumber(reserved);
  return {
    reservesOutput: true,
    countsNewResults: false,
    compactionInput: { outputChars: 2_000 },
    getThresholdTokens: ({ context, input }, outputTokens) => {
      if (auto === false) return Infinity;
      // Without an input limit the host ignores the user's reserve.
      return input
        ? input - (reserveTokens ?? Math.min(MAX_DEFAULT_RESERVE_TOKENS, outputTokens))
        : context - outputTokens;
    },
  };
}
