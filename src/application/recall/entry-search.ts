import { getCallSubject } from "../../domain/history/call-subject.js";
import { hasSummary } from "../../domain/history/checkpoint.js";
import type { ToolCall } from "../../domain/history/transcript.js";
import { formatArguments } from "../../domain/work-log/call-arguments.js";
import { truncateEnd, truncateMiddle, sanitizeLogLine } from "../../domain/work-log/truncation.js";
import type { StoredEntry } from "../ports/session-repository.js";
import { getEntryText } from "./entry-page.js";
import type { TextQuery } from "./text-query.js";

const MAX_LISTED_MATCHES = 6;
/** Shared by all the excerpts of one list. */
const MAX_EXCERPT_CHARACTERS = 1_800;
/** The lines to show, relative to a matching line, highest priority first. */
const CONTEXT_LINE_OFFSETS = [0, 1, -1, 2];
/** The lines of a result to show if its input matches, highest priority first. Negative indexes count from the end. */
const BOUNDARY_LINE_INDEXES = [-1, 0, -2, 1, -3, 2];
/** How much of a long line to show before the match. */
const LEADING_CONTEXT_CHARACTERS = 60;
const MAX_OTHER_LINE_NUMBERS = 8;

/** Lower is better. */
export const MATCH_RANKS = { wholeFile: 0, subject: 1, mention: 2, none: 3 };

/** Returns the entries that match `query`, sorted by rank and then newest first. */
export function findMatches(entries: readonly StoredEntry[], query: TextQuery): StoredEntry[] {
  return entries
    .filter(({ call }) => call?.status !== "running" && call?.role !== "recall")
    .filter(({ call }) => call?.role !== "prune" || hasSummary(call.input))
    .map((entry) => ({ entry, rank: rankEntry(entry, query) }))
    .filter(({ rank }) => rank !== MATCH_RANKS.none)
    .toReversed()
    .toSorted((left, right) => left.rank - right.rank)
    .map(({ entry }) => entry);
}

export function rankEntry({ call, text }: StoredEntry, query: TextQuery): number {
  const effects = call?.getFileEffects().filter(({ file }) => query.matches(file)) ?? [];
  if (effects.some(({ kind }) => kind === "read" || kind === "write")) return MATCH_RANKS.wholeFile;
  if (effects.length > 0 || (call && query.matches(getCallSubject(call)))) return MATCH_RANKS.subject;
  const isMentioned = query.matches([...listInputValues(call?.input), text].join("\0"));
  return isMentioned ? MATCH_RANKS.mention : MATCH_RANKS.none;
}

/** Formats one page of `matches`, starting at `offset`, with excerpts if there is a `query`. */
export function formatMatchList(
  matches: readonly StoredEntry[],
  offset: number,
  query: TextQuery | undefined,
  isOutdated: (entry: StoredEntry) => boolean,
): string {
  if (offset >= matches.length) return `Offset ${offset} is past the end: ${matches.length} found.`;
  const end = offset + MAX_LISTED_MATCHES;
  const lines = matches.slice(offset, end).flatMap((entry, _index, listed) => {
    const { id, kind, call } = entry;
    const title = call ? formatCallTitle(call) : `your ${kind}`;
    const failureSuffix = kind === "error" ? " (failed)" : call?.exitCode ? ` (exit ${call.exitCode})` : "";
    return [
      `- id: ${id} | ${title}${failureSuffix}${isOutdated(entry) ? " (the file changed later)" : ""}`,
      ...(query ? formatExcerpt(entry, query, MAX_EXCERPT_CHARACTERS / listed.length) : []),
    ];
  });
  if (end < matches.length) lines.push(`${matches.length - end} more: ask again with offset=${end}.`);
  const header = `${matches.length} found, best first. To read on, give an id, and lines if you like.`;
  return [header, ...lines].join("\n");
}

function formatCallTitle(call: ToolCall): string {
  const subject = call.role === "other" ? formatArguments(call.input) : truncateMiddle(getCallSubject(call));
  return sanitizeLogLine(`${call.tool} ${subject.replaceAll(/\r?\n/g, "⏎")}`);
}

/** Returns the best matching lines with their context. If the input matches, it adds both ends of the result. */
function formatExcerpt(entry: StoredEntry, query: TextQuery, maxCharacters: number): string[] {
  const { text, firstLineNumber, resultLineIndex } = getEntryText(entry);
  const lines = text.trimEnd().split("\n");
  const matchIndexes = lines
    .map((line, index) => ({ index, score: query.countMatchedCharacters(line) }))
    .filter(({ score }) => score > 0)
    .toSorted((left, right) => right.score - left.score)
    .map(({ index }) => index);
  const context = matchIndexes.flatMap((index) => CONTEXT_LINE_OFFSETS.map((offset) => index + offset));
  const resultIndexes = [...lines.keys()].filter((index) => index >= resultLineIndex && lines[index]?.trim());
  // If the text starts with the input, its last line is the result's closing tag.
  if (resultLineIndex > 0) resultIndexes.pop();
  const isInInput = matchIndexes.length === 0 || query.matches(listInputValues(entry.call?.input).join("\0"));
  const boundaries = isInInput ? BOUNDARY_LINE_INDEXES.flatMap((index) => resultIndexes.at(index) ?? []) : [];

  const shown = new Map<number, string>();
  let remainingCharacters = maxCharacters;
  for (const index of new Set([
    ...context.slice(0, 1),
    ...boundaries.slice(0, 2),
    ...context,
    ...boundaries,
  ])) {
    const line = lines[index]?.trimEnd();
    if (!line) continue;
    const formatted = formatExcerptLine(line, firstLineNumber + index, query);
    remainingCharacters -= formatted.length;
    if (remainingCharacters < 0 && shown.size > 0) break;
    shown.set(index, formatted);
  }
  const excerpt = [...shown].toSorted(([left], [right]) => left - right).map(([, formatted]) => formatted);
  const omitted = matchIndexes.filter((index) => !shown.has(index) && firstLineNumber + index > 0);
  if (omitted.length === 0) return excerpt;
  const lineNumbers = omitted.slice(0, MAX_OTHER_LINE_NUMBERS).map((index) => firstLineNumber + index);
  const ellipsis = omitted.length > MAX_OTHER_LINE_NUMBERS ? ", …" : "";
  return [...excerpt, `  (also in lines ${lineNumbers.join(", ")}${ellipsis})`];
}

/** Truncates `line` around its match. A `lineNumber` below 1 belongs to the input, and is not shown. */
export function formatExcerptLine(line: string, lineNumber: number, query: TextQuery): string {
  const label = lineNumber < 1 ? "" : `${lineNumber}: `;
  const isLong = truncateEnd(line) !== line;
  const start = isLong ? Math.max(0, query.findMatchColumn(line) - LEADING_CONTEXT_CHARACTERS) : 0;
  const rest = line.slice(start || (line.startsWith(label) ? label.length : 0));
  const truncated = query.countMatchedCharacters(line) > 0 ? truncateEnd(rest) : truncateMiddle(rest);
  return `  ${label}${start > 0 ? "…" : ""}${truncated}`;
}

/** Returns the strings and numbers in `input`, without the escapes that JSON adds to paths and quotes. */
export function listInputValues(input: unknown): string[] {
  if (typeof input === "string" || typeof input === "number") return [String(input)];
  return typeof input === "object" && input !== null ? Object.values(input).flatMap(listInputValues) : [];
}
