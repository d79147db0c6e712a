import { BYTES_PER_TOKEN } from "../../src/adapters/text/byte-token-estimator.js";

/** The host's placeholder. Not imported from src, so that the tests detect any difference. */
export const CLEARED_PLACEHOLDER = "[Old tool result content cleared]";

/** Returns code-like text of `tokens` estimated tokens. It starts with `label`, which makes it unique. */
export function createText(tokens, label = "") {
  const line = "export const total = items.reduce((sum, item) => sum + item.price, 0); // in cents\n";
  const length = Math.floor(tokens * BYTES_PER_TOKEN);
  return `// ${label}\n${line.repeat(Math.ceil(length / line.length))}`.slice(0, length);
}

export function createArray(count, createItem) {
  return Array.from({ length: count }, (_, index) => createItem(index));
}
