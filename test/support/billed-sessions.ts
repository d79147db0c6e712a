import { createHistory, createReadCalls } from "./v1-messages.js";

export const [OVERHEAD_TOKENS, STEP_TOKENS, OUTPUT_TOKENS] = [8_000, 2_500, 100];
export const PRICES = [{ above: 0, input: 3, cacheRead: 0.3, cacheWrite: 3.75, output: 15 }];
export const MODEL_RECORD = {
  limits: { context: 1e6, output: 8_000 },
  thresholdTokens: 992_000,
  prices: PRICES,
};

export const removeInRounds = (requestIndex) => Math.max(0, Math.floor(requestIndex / 20)) * 45_000;

/**
 * Returns the messages of a session of `count` reads, as OpenCode 1 stores and bills them.
 * - `getRemovedTokens` returns the tokens that a plugin omitted from a request. When that value changes, only the
 *   overhead stays in the cache.
 * - `coldRequests` maps the index of each request that reads nothing from the cache to fields of its message's `info`,
 *   which later messages keep.
 */
export function createBilledMessages(
  count,
  { getRemovedTokens = (_index) => 0, reportsWrites = true, coldRequests = {}, startMs = 1_000 } = {},
) {
  const messages = createHistory(createReadCalls(count, STEP_TOKENS), { providerID: "p", modelID: "m" });
  messages[0].info.time = { created: startMs };
  let [previousTokens, nowMs, lastingInfo] = [OVERHEAD_TOKENS, startMs, {}];
  for (const [index, { info }] of messages.slice(1).entries()) {
    const { idleMs = 0, ...changedInfo } = coldRequests[index] ?? {};
    const prompt = OVERHEAD_TOKENS + index * STEP_TOKENS - getRemovedTokens(index);
    const warmTokens =
      getRemovedTokens(index) === getRemovedTokens(index - 1) ? previousTokens : OVERHEAD_TOKENS;
    const read = index in coldRequests ? 0 : warmTokens;
    const [input, write] = reportsWrites ? [0, prompt - read] : [prompt - read, 0];
    nowMs += 1_000 + idleMs;
    Object.assign(info, Object.assign(lastingInfo, changedInfo), {
      tokens: { input, output: OUTPUT_TOKENS, reasoning: 0, cache: { read, write } },
      cost: (input * 3 + read * 0.3 + write * 3.75 + OUTPUT_TOKENS * 15) / 1e6,
      time: { created: nowMs, completed: nowMs + 500 },
    });
    previousTokens = prompt;
  }
  return messages;
}

export const sumCosts = (messages) => messages.reduce((total, { info }) => total + (info.cost ?? 0), 0);
