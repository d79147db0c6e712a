import { sum, createTextBlock } from "./provider.js";
import { truncateText } from "./simulated-host.js";
import { estimateBlockTokens } from "./v2-prompt.js";

const TRUNCATION_CHARS = 2_000;

const truncateBlock = (block) => ({ ...block, text: truncateText(TRUNCATION_CHARS, block.text) });
const isResult = ({ kind }) => kind === "result";

/** Transformations of an exchange, from unmodified to omitted. */
const DETAIL_LEVELS = [
  (blocks) => blocks,
  (blocks) => blocks.map((block) => (isResult(block) ? truncateBlock(block) : block)),
  (blocks) =>
    blocks.map((block) => {
      if (isResult(block)) return { ...block, text: "[Tool result omitted]" };
      return block.kind === "call" ? truncateBlock(block) : block;
    }),
  (blocks) => blocks.filter(({ role }) => role === "user").map(truncateBlock),
  () => [],
];

const estimateTotalTokens = (blocks) => sum(blocks.map(estimateBlockTokens));

/**
 * Returns `blocks` as plain text within `maxTokens`, or undefined if they cannot fit. As in OpenCode 2's compaction, the
 * oldest exchanges lose detail first. An exchange is a user message and all responses to it.
 */
export function flattenBlocks(blocks, checkpoint, maxTokens) {
  const exchanges = [];
  for (const block of blocks) {
    if (block.tokens !== undefined || block.messageId === (checkpoint?.id ?? null)) continue;
    if (block.role === "user" || exchanges.length === 0) exchanges.push([]);
    exchanges.at(-1).push(block);
  }
  const variants = exchanges.map((exchange) => DETAIL_LEVELS.map((variant) => variant(exchange)));
  if (checkpoint?.recent)
    variants.unshift(
      DETAIL_LEVELS.map((_, level) => (level < 4 ? [createTextBlock("user", checkpoint.recent)] : [])),
    );
  if (variants.length === 0) return undefined;

  const summary = checkpoint ? [createTextBlock("user", checkpoint.text)] : [];
  const chosen = variants.map(([complete]) => complete);
  let size = estimateTotalTokens([...summary, ...chosen.flat()]);
  for (let level = 1; level < DETAIL_LEVELS.length; level++) {
    for (let index = 0; index < variants.length && size > maxTokens; index++) {
      const variant = variants[index][level];
      if (index === variants.length - 1 && variant.length === 0) continue;
      size += estimateTotalTokens(variant) - estimateTotalTokens(chosen[index]);
      chosen[index] = variant;
    }
  }
  return size > maxTokens ? undefined : [...summary, ...chosen.flat()];
}
