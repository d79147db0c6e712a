import { formatTranscript } from "./transcript.js";

const DEFAULT_TOKENS_PER_BYTE = 0.25;

const getPromptTokens = ({ tokens }) =>
  (tokens?.input ?? 0) + (tokens?.cache?.read ?? 0) + (tokens?.cache?.write ?? 0);

export const getReplyTokens = ({ tokens }) => (tokens?.output ?? 0) + (tokens?.reasoning ?? 0);

/**
 * Returns each response's prompt size with no plugin. Before `shortenedAt`, when the recorded host first pruned or
 * compacted, it is the reported size. After that it is extrapolated from the text's length.
 */
export function computeBaselineRequests(messages, shortenedAt) {
  const requests = [];
  let bytes = 0;
  for (const [index, message] of messages.entries()) {
    const { info } = message;
    const reported = info.time.created < shortenedAt ? getPromptTokens(info) : 0;
    if (info.role === "assistant")
      requests.push({ index, bytes, reported, hasUsage: getPromptTokens(info) > 0 });
    bytes += Buffer.byteLength(formatTranscript([message]));
  }

  const known = requests.filter(({ reported }) => reported > 0);
  if (known.length === 0) throw new Error("no response in the export reports token usage");
  const [first, last] = [known[0], known.at(-1)];
  const measured = (last.reported - first.reported) / (last.bytes - first.bytes);
  const tokensPerByte = measured > 0 ? measured : DEFAULT_TOKENS_PER_BYTE;
  return {
    overhead: Math.max(0, Math.round(first.reported - first.bytes * tokensPerByte)),
    requests: requests
      .filter(({ hasUsage }) => hasUsage)
      .map(({ index, bytes: size, reported }) => ({
        index,
        bytes: size,
        prompt: reported || Math.round(last.reported + (size - last.bytes) * tokensPerByte),
      })),
  };
}

/** Simulates the usage that the recorded provider would report for a policy's consecutive requests. */
export class UsageMeter {
  #previous;

  constructor(overhead) {
    this.overhead = overhead;
  }

  /** Returns the usage for `text`. `baseline` is the same request with no plugin, and `info` its response. */
  simulateUsage(text, baseline, info) {
    const { overhead } = this;
    const previous = this.#previous;
    const isExtension = previous !== undefined && text.startsWith(previous.text);
    const share = Buffer.byteLength(text) / (baseline.bytes || 1);
    const size = isExtension
      ? previous.prompt + baseline.prompt - previous.baseline.prompt
      : overhead + (baseline.prompt - overhead) * share;
    const prompt = Math.round(Math.max(size, overhead, 1));
    this.#previous = { text, prompt, baseline };

    const { cache, output = 0, reasoning = 0 } = info.tokens;
    const uncachedTokens = getPromptTokens(info) - (cache?.read ?? 0);
    const read = Math.max(0, Math.min(prompt - uncachedTokens, isExtension ? previous.prompt : overhead));
    const write = cache?.write > 0 ? prompt - read : 0;
    const total = prompt + output + reasoning;
    return { total, input: prompt - read - write, output, reasoning, cache: { read, write } };
  }
}
