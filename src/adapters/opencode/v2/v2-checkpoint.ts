import { requireArray, requireObject, toNonEmptyString, toObject } from "../shared/json-guards.js";
import type { JsonObject } from "../shared/json-guards.js";

const OPENING = "<recent-context>\n";
const CLOSING = "\n</recent-context>";
/** The part of a truncated quotation taken from its start, which holds the user's request. */
const HEAD_FRACTION = 1 / 3;
const OMISSION_NOTICE = "\n[DCP left out the steps in between, because they would not fit.]\n";

export function isCheckpoint(text: string): boolean {
  return text.startsWith("<conversation-checkpoint>");
}

/** Splits a checkpoint: the user message that holds a compaction summary and ends by quoting the latest turn. */
export function splitCheckpoint(text: string): Record<"before" | "quotation" | "after", string> | undefined {
  if (!isCheckpoint(text)) return undefined;
  const start = text.indexOf(OPENING) + OPENING.length;
  const end = text.lastIndexOf(CLOSING);
  if (start < OPENING.length || end < start) return undefined;
  return { before: text.slice(0, start), quotation: text.slice(start, end), after: text.slice(end) };
}

/** Returns a copy of `message` that keeps `keptFraction` of its quotation, from the start and the end. */
export function truncateQuotation(message: unknown, keptFraction: number): JsonObject {
  const content = requireArray(requireObject(message).content).map((part) => {
    const { text } = requireObject(part);
    const split = typeof text === "string" ? splitCheckpoint(text) : undefined;
    if (!split) return part;
    const { before, quotation, after } = split;
    const keptLength = quotation.length * keptFraction;
    const start = quotation.slice(0, keptLength * HEAD_FRACTION);
    const end = quotation.slice(quotation.length - keptLength * (1 - HEAD_FRACTION));
    // Slicing can leave a lone surrogate, which some providers reject.
    const truncated = (start + OMISSION_NOTICE + end).replaceAll(/\p{Surrogate}/gu, "");
    return { ...requireObject(part), text: before + truncated + after };
  });
  return { ...requireObject(message), content };
}

/** Formats a stored compaction as a request contains it, except for one fixed sentence of the host's. */
export function formatCheckpoint({ summary, metadata }: JsonObject): string {
  const quotation = toNonEmptyString(toObject(metadata).recent) ?? "";
  return `<conversation-checkpoint>\n${toNonEmptyString(summary) ?? ""}\n${OPENING}${quotation}${CLOSING}`;
}
