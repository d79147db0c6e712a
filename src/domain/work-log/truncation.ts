// Every function returns well-formed UTF-16, since some providers reject a request with a lone surrogate.
import type { ToolCall } from "../history/transcript.js";
import type { TokenEstimator } from "../ports/token-estimator.js";

export const ELLIPSIS = "…";
/** Matches the `<` of the work log's opening or closing tag. */
export const LOG_TAG = /<(?=[\s/]{0,32}work-log)/gi;
/** Counts each character as a token, for limits that are lengths. */
export const CHARACTER_ESTIMATOR: TokenEstimator = { estimateTokens: (text) => text.length };
export const DEFAULT_MAX_CHARS = 240;
/** An upper bound, which avoids measuring all of a long text. */
export const MAX_CHARS_PER_TOKEN = 5;
/** A word above 24 characters is split at the limit, as is text in a script without spaces. */
const FIRST_WORD = /^[\p{L}\p{M}\p{N}_]{0,24}(?![\p{L}\p{M}\p{N}_])/u;
const LAST_WORD = /(?<![\p{L}\p{M}\p{N}_])[\p{L}\p{M}\p{N}_]{0,24}$/u;
const HEAD_FRACTION = 0.55;

/** Truncates `text` at a word boundary and appends an ellipsis. `limit` is in the units of `estimator`. */
export function truncateEnd(
  text: string,
  limit = DEFAULT_MAX_CHARS,
  estimator = CHARACTER_ESTIMATOR,
): string {
  const length = getFittingLength(text, limit, estimator);
  return (length === text.length ? text : sliceHead(text, length) + ELLIPSIS).toWellFormed();
}

/** Replaces the middle of `text` with an ellipsis. `limit` is in the units of `estimator`. */
export function truncateMiddle(
  text: string,
  limit = DEFAULT_MAX_CHARS,
  estimator = CHARACTER_ESTIMATOR,
): string {
  if (getFittingLength(text, limit, estimator) === text.length) return text.toWellFormed();
  const head = sliceHead(text, getFittingLength(text, limit * HEAD_FRACTION, estimator));
  const tailLimit = limit * (1 - HEAD_FRACTION);
  const sample = text.slice(head.length).slice(-Math.ceil(tailLimit * MAX_CHARS_PER_TOKEN) - 1);
  const tailLength = Math.floor(sample.length * Math.min(1, tailLimit / estimator.estimateTokens(sample)));
  const tail = sliceTail(text, tailLength);
  const spansLines = text.lastIndexOf("\n", text.length - tail.length - 1) >= head.length;
  return (head + (spansLines ? `${ELLIPSIS}\n${ELLIPSIS}` : ELLIPSIS) + tail).toWellFormed();
}

/** Returns both ends of a result that exceeds the context window, with a note, in about `maxTokens`. */
export function formatTruncatedResult(
  call: ToolCall,
  maxTokens: number,
  estimator: TokenEstimator,
  offersRecall: boolean,
): string {
  const hint = offersRecall ? `dcp_recall gives [${call.id}] back, by lines.` : "Ask for less at a time.";
  const note = `(Too long for your context, so DCP cut its middle at ${ELLIPSIS}. ${hint})`;
  return `${truncateMiddle(call.output, maxTokens - estimator.estimateTokens(note), estimator)}\n${note}`;
}

/** Makes `text` safe to print in a terminal: no escape sequence, line break or bidirectional control. */
export function replaceControlCharacters(text: string): string {
  return text.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Surrogate}]/gu, "\uFFFD");
}

/** Collapses whitespace and replaces control characters, for a label. */
export function toSingleLine(text: string): string {
  return replaceControlCharacters(text.replaceAll(/\s+/g, " "));
}

/** Replaces control characters other than tabs, and defuses the work log's own tag. */
export function sanitizeLogLine(line: string): string {
  if (!/[^\t -;=-~]/.test(line)) return line;
  return line.replaceAll(/(?!\t)[\p{Cc}\p{Zl}\p{Zp}\p{Surrogate}]/gu, "\uFFFD").replaceAll(LOG_TAG, ELLIPSIS);
}

function getFittingLength(text: string, limit: number, estimator: TokenEstimator): number {
  const head = text.slice(0, Math.max(0, limit) * MAX_CHARS_PER_TOKEN);
  const size = estimator.estimateTokens(head);
  return size <= Math.max(0, limit) ? head.length : Math.floor((head.length * limit) / size);
}

function sliceHead(text: string, length: number): string {
  const head = text.slice(0, length).replace(/\p{Surrogate}$/u, "");
  const splitsWord = FIRST_WORD.exec(text.slice(length, length + 1))?.[0] !== "";
  const partialWordLength = splitsWord ? (LAST_WORD.exec(head.slice(-26))?.[0].length ?? 0) : 0;
  return head.slice(0, head.length - partialWordLength) || head;
}

function sliceTail(text: string, length: number): string {
  const from = text.length - length;
  const tail = text.slice(from).replace(/^\p{Surrogate}/u, "");
  const splitsWord = FIRST_WORD.exec(text.slice(from - 1, from))?.[0] !== "";
  return (splitsWord && tail.replace(FIRST_WORD, "")) || tail;
}
