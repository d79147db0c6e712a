import { getCommonPrefixLength } from "./provider.js";

/**
 * Returns the `faults` for which a provider would reject `requests`, and the number of thinking blocks `checked`.
 * Claude 5.1 and later accept a thinking block only after its original prefix and its original preceding thinking block.
 * Thinking is not part of a prefix, so the oldest blocks may be omitted.
 */
export function checkThinking(requests) {
  const originsByMessageId = new Map();
  const faults = [];
  let checked = 0;
  for (const [index, request] of requests.entries()) {
    const { rest, thoughts } = splitReasoningBlocks(request.blocks);
    for (const [thoughtIndex, { messageId, position }] of thoughts.entries()) {
      const origin = originsByMessageId.get(messageId);
      // The host itself invalidates the thinking that it retains across a compaction.
      if (origin.priorCompactionCount !== request.priorCompactionCount) continue;
      checked++;
      if (position !== origin.rest.length || getCommonPrefixLength(origin.rest, rest) < position) {
        faults.push(`request ${index}: ${messageId} has another prefix`);
      } else if (thoughtIndex > 0 && thoughts[thoughtIndex - 1].messageId !== origin.follows) {
        faults.push(`request ${index}: ${messageId} follows other thinking`);
      }
    }
    const { reply, priorCompactionCount } = request;
    if (reply)
      originsByMessageId.set(reply.id, { rest, follows: thoughts.at(-1)?.messageId, priorCompactionCount });
  }
  return { faults, checked };
}

function splitReasoningBlocks(blocks) {
  const rest = [];
  const thoughts = [];
  for (const block of blocks) {
    if (block.signature) thoughts.push({ messageId: block.signature.split("/")[0], position: rest.length });
    else rest.push(block);
  }
  return { rest, thoughts };
}
