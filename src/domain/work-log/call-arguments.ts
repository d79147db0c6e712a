import { CHARACTER_ESTIMATOR, truncateEnd, ELLIPSIS, DEFAULT_MAX_CHARS } from "./truncation.js";

const MAX_ARGUMENTS = 12;
const MAX_DEPTH = 3;
const MIN_VALUE_TOKENS = 6;
const NEEDS_QUOTES = /^$|[\s"=\p{Cc}]/u;

interface Argument {
  readonly name: string;
  readonly text: string;
}

/** Formats `input` as `name=value` pairs. Short values get tokens first, since ids and names identify a call best. */
export function formatArguments(
  input: unknown,
  maxTokens = DEFAULT_MAX_CHARS,
  estimator = CHARACTER_ESTIMATOR,
): string {
  const leaves = flattenArgument("", input, 0);
  const listed = leaves.toSorted((one, other) => one.text.length - other.text.length).slice(0, MAX_ARGUMENTS);
  const pairs = new Map<Argument, string>();
  let remainingTokens = maxTokens;
  for (const leaf of listed) {
    if (remainingTokens <= 0) break;
    const valueTokens = Math.max(MIN_VALUE_TOKENS, remainingTokens / (listed.length - pairs.size));
    const value = truncateEnd(leaf.text, valueTokens, estimator);
    const pair = `${leaf.name && `${truncateEnd(leaf.name, 40)}=`}${NEEDS_QUOTES.test(value) ? JSON.stringify(value) : value}`;
    pairs.set(leaf, pair);
    remainingTokens -= estimator.estimateTokens(pair);
  }
  const text = leaves.flatMap((leaf) => pairs.get(leaf) ?? []);
  return (pairs.size < leaves.length ? [...text, ELLIPSIS] : text).join(" ");
}

function flattenArgument(name: string, value: unknown, depth: number): Argument[] {
  if (value === undefined) return [];
  if (typeof value !== "object" || value === null) return [{ name, text: String(value as string | null) }];
  if (depth === MAX_DEPTH) return [{ name, text: ELLIPSIS }];
  const children = Object.entries(value);
  if (children.length === 0 && name) return [{ name, text: JSON.stringify(value) }];
  // Take one more element than can be listed, so that the caller adds the ellipsis.
  return children
    .slice(0, Array.isArray(value) ? MAX_ARGUMENTS + 1 : undefined)
    .flatMap(([key, child]) => flattenArgument(name ? `${name}.${key}` : key, child, depth + 1));
}
