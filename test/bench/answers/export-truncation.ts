import { parseEmbeddedJson } from "../../../src/adapters/exports/embedded-json.js";
import { decodeText } from "../../../src/adapters/text/plain-text.js";
import { computeBaselineRequests, getReplyTokens } from "./usage.js";

const MAX_HOST_OUTPUT_TOKENS = 32_000;

/** Returns the token count at which OpenCode 1 starts a compaction. */
export const getCompactionThreshold = ({ context, output }) =>
  context - Math.min(output, MAX_HOST_OUTPUT_TOKENS);

/**
 * Truncates the export in `bytes` after the first response that reaches the compaction threshold of `limit` with no
 * plugin. Returns only `peak` if no response reaches it.
 */
export function truncateExport(bytes, limit) {
  const exported = [...parseEmbeddedJson(decodeText(bytes))].find((value) => Array.isArray(value?.messages));
  if (!exported) throw new Error("the file is not an OpenCode export");
  if (!exported.messages.every((message) => message?.info?.time && Array.isArray(message.parts)))
    throw new Error("only exports of OpenCode 1 can be measured");

  const { messages, shortenedAt } = removeCompactions(exported.messages);
  const { overhead, requests } = computeBaselineRequests(messages, shortenedAt);
  const totals = requests.map(({ index, prompt }) => prompt + getReplyTokens(messages[index].info));
  const last = totals.findIndex((total) => total >= getCompactionThreshold(limit));
  if (last < 0) return { peak: Math.max(...totals) };
  return {
    peak: totals[last],
    conversation: {
      directory: exported.info?.directory ?? "/",
      limit,
      overhead,
      requests: requests.slice(0, last + 1),
      messages: messages.slice(0, requests[last].index + 1),
    },
  };
}

/** Removes the compactions and prune marks from `recorded`. `shortenedAt` is the timestamp of the earliest one. */
function removeCompactions(recorded) {
  const messages = [];
  let shortenedAt = Infinity;
  let followsCompaction = false;
  for (const { info, parts } of recorded) {
    const isContinuation = followsCompaction && info.role === "user" && parts.every((part) => part.synthetic);
    followsCompaction = info.summary === true || parts.some(({ type }) => type === "compaction");
    if (followsCompaction) shortenedAt = Math.min(shortenedAt, info.time.created);
    if (followsCompaction || isContinuation) continue;
    for (const { state } of parts.filter((part) => part.state?.time?.compacted)) {
      shortenedAt = Math.min(shortenedAt, state.time.compacted);
      delete state.time.compacted;
    }
    messages.push({ info, parts });
  }
  return { messages, shortenedAt };
}
