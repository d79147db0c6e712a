import { sum, countBlockTokens } from "./provider.js";

const ESTIMATED_BYTES_PER_TOKEN = 3.4;

/** Returns a plugin's token estimate for `text` before calibration by reported usage. */
export const estimateTextTokens = (text) => text.length / ESTIMATED_BYTES_PER_TOKEN;

export const estimateRequestTokens = ({ blocks }) =>
  sum(blocks.map(({ text, tokens }) => (tokens ? 0 : estimateTextTokens(text))));

/** Returns actual minus estimated tokens for the blocks after the last response, which no usage report covers yet. */
export function getUnderestimatedTokens({ blocks, model }) {
  const added = blocks.slice(blocks.findLastIndex(({ role }) => role === "assistant") + 1);
  return sum(added.map((block) => countBlockTokens(block, model) - estimateTextTokens(block.text)));
}
