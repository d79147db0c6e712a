import stripAnsi from "strip-ansi";
import type { TokenEstimator } from "../ports/token-estimator.js";
import { LINE_NUMBER, LINE_SELECTORS, type TextKind } from "./line-selectors.js";
import { ELLIPSIS, MAX_CHARS_PER_TOKEN, sanitizeLogLine, truncateEnd, truncateMiddle } from "./truncation.js";

const INDENT = "    ";
/** For a line's indent and line break, a gap marker, and the count of omitted lines. */
const OVERHEAD_TOKENS = { line: 1.5, gap: 2, count: 6 };
/** No line is truncated below this, so a smaller remainder of the limit stays unused. */
const MIN_LINE_TOKENS = 16;
const OVERWRITTEN_LINE = /(?<![^\n])[^\r\n]*\r(?!\r*\n)[^\n]*/g;
/** Matches the host's note after the numbered lines of a read. The call's line states the same range. */
const RANGE_NOTE = /^[([](?:End of file|Showing lines|Output (?:capped|truncated))/;
const REPEATED_LINE = /^(.+\r?\n)\1{2,}/gm;

/** Returns all lines of `original` if they fit `maxTokens`, or else the most informative. Every cut is marked. */
export function excerptText(
  original: string,
  kind: TextKind,
  maxTokens: number,
  estimator: TokenEstimator,
): string[] {
  // In a file, escape sequences and repeated lines are content.
  const isFile = kind === "document" || kind === "diff";
  const text = isFile ? original : cleanTerminalOutput(original);
  const allLines = text.split(isFile ? /\r?\n/ : /\r?\n|\r/);
  const isNumbered = kind === "document" && LINE_NUMBER.test(allLines[0] ?? "");
  const end =
    allLines.findLastIndex((line) => isNonBlank(line) && !(isNumbered && RANGE_NOTE.test(line))) + 1;
  const lines = allLines.slice(allLines.findIndex(isNonBlank), end);
  const mayFit = lines.length <= maxTokens && text.length <= maxTokens * MAX_CHARS_PER_TOKEN;
  if (mayFit && estimator.estimateTokens(text) <= maxTokens + 1) return lines.map(formatIndentedLine);

  const isCommand = kind === "command";
  // A JSON result is often one line, with its status last.
  const truncate = isCommand || (kind === "list" && /^[{[]/.test(text)) ? truncateMiddle : truncateEnd;
  const selected = new Map<number, string>();
  const seenLines = new Set<string>();
  let remainingTokens = maxTokens - OVERHEAD_TOKENS.count;
  for (const { indexes, fraction = 1, maxLineTokens } of LINE_SELECTORS[kind](lines)) {
    const reservedTokens = remainingTokens * (1 - fraction);
    for (const index of indexes) {
      const fullLine = lines[index] ?? "";
      if (selected.has(index) || (isCommand && seenLines.has(fullLine))) continue;
      const isFirst = selected.size === 0;
      const isAdjacent = isNumbered || isFirst || selected.has(index - 1) || selected.has(index + 1);
      const overheadTokens = OVERHEAD_TOKENS.line + (isAdjacent ? 0 : OVERHEAD_TOKENS.gap);
      // A few long lines may use the whole limit. A command's later lines are dropped rather than cut to the remainder.
      const availableTokens = isCommand && !isFirst ? Infinity : remainingTokens - overheadTokens;
      const lineTokens = Math.min(availableTokens, Math.max(maxLineTokens, remainingTokens / lines.length));
      const line = truncate(fullLine, Math.max(lineTokens, MIN_LINE_TOKENS), estimator);
      const costTokens = estimator.estimateTokens(line) + overheadTokens;
      if (remainingTokens - costTokens < reservedTokens - 1 && !isFirst) break;
      remainingTokens -= costTokens;
      selected.set(index, line);
      seenLines.add(fullLine);
    }
    if (remainingTokens < OVERHEAD_TOKENS.count) break;
  }
  return insertGapMarkers(selected, lines, isNumbered).map(formatIndentedLine);
}

/** Returns `selected` in order, with gap markers and a count of omitted lines. Numbered lines need no markers. */
function insertGapMarkers(selected: Map<number, string>, lines: string[], isNumbered: boolean): string[] {
  const output: string[] = [];
  let [next, hasGap] = [0, false];
  for (const [index, line] of [...selected].sort(([left], [right]) => left - right)) {
    const isGap = lines.slice(next, index).some(isNonBlank);
    if (isGap && !isNumbered) output.push(ELLIPSIS);
    hasGap ||= isGap;
    output.push(line);
    next = index + 1;
  }
  const omittedCount = lines.length - selected.size;
  if (omittedCount === 0) return output;
  const endsWithGap = lines.slice(next).some(isNonBlank);
  const noun = `${endsWithGap || hasGap ? "" : "blank "}${omittedCount === 1 ? "line" : "lines"}`;
  return [...output, `${endsWithGap ? `${ELLIPSIS} ` : ""}(${omittedCount} ${noun} left out)`];
}

/** Strips escape sequences from `text`, and replaces overwritten progress and repeated lines with counts. */
export function cleanTerminalOutput(text: string): string {
  const plain = stripAnsi(text);
  const collapsed = plain.includes("\r") ? plain.replaceAll(OVERWRITTEN_LINE, collapseProgress) : plain;
  return collapsed.replaceAll(REPEATED_LINE, (run, line: string) =>
    pickShorter(run, `${line}(the line above ${run.length / line.length - 1} more times)\n`),
  );
}

/** Drops a state of `line` only if the next has the same letters, since real messages get overwritten too. */
function collapseProgress(line: string): string {
  const states = line.split("\r").filter(isNonBlank);
  const letters = states.map((state) => state.replaceAll(/\P{L}+/gu, ""));
  const kept = states.filter((_state, index) => letters[index] !== letters[index + 1]);
  if (kept.length === states.length) return line;
  return pickShorter(line, [`(${states.length - kept.length} overwritten lines)`, ...kept].join("\n"));
}

function pickShorter(original: string, replacement: string): string {
  return replacement.length < original.length ? replacement : original;
}

function isNonBlank(line: string): boolean {
  return line.trim() !== "";
}

function formatIndentedLine(line: string): string {
  return INDENT + sanitizeLogLine(line);
}
