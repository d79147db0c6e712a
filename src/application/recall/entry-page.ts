import type { ToolCall } from "../../domain/history/transcript.js";
import { truncateEnd } from "../../domain/work-log/truncation.js";
import type { Attachment, StoredEntry } from "../ports/session-repository.js";
import { MAX_IDS, type RecallRequest } from "./recall-request.js";
import { getPageRange, type PageLimit } from "./text-pages.js";

export interface ToolResult {
  readonly text: string;
  readonly attachments?: readonly Attachment[];
}

/**
 * Returns the text to page: the result, preceded by the input if the call changes a file or is too long for the
 * header. `firstLineNumber` numbers the text's first line, and `resultLineIndex` is where the result starts.
 */
export function getEntryText({ call, text: result }: StoredEntry) {
  const hasInput = call && (call.role === "change" || truncateEnd(formatCall(call)) !== formatCall(call));
  const input = hasInput ? `${formatInput(call.input)}<result>\n` : "";
  const text = (hasInput ? `${input}${result}\n</result>` : result).toWellFormed();
  // Lines are numbered as in the file that was read or written, and otherwise as in the result.
  const readLineMatch = call?.role === "read" ? /^(\d+): /m.exec(text) : null;
  const contentOffset = /(?<=^<input name="content">\n)/m.exec(input)?.index ?? 0;
  const start = readLineMatch?.index ?? (call?.role === "change" ? contentOffset : input.length);
  const getLineIndex = (offset: number) => text.slice(0, offset).split("\n").length - 1;
  const firstLineNumber = Number(readLineMatch?.[1] ?? 1) - getLineIndex(start);
  return { text, firstLineNumber, resultLineIndex: getLineIndex(input.length) };
}

/** Returns a header, a blank line and one page of `entry`. It has no footer, so that pages can be concatenated. */
export function formatEntryPage(
  entry: StoredEntry,
  { lines, offset = 0 }: RecallRequest,
  laterChangeIds: readonly string[],
  limit: PageLimit,
): ToolResult {
  const { id, kind, call, attachments } = entry;
  const { text, firstLineNumber } = getEntryText(entry);
  const textLines = text.split(/(?<=\n)/);
  const getLineOffset = (line: number) =>
    textLines.slice(0, Math.max(0, line - firstLineNumber)).join("").length;
  const [from, to] = lines ? [getLineOffset(lines.first), getLineOffset(lines.last + 1)] : [0, text.length];
  if (lines && from === to)
    return { text: `Those lines are not in ${id}, which has ${textLines.length}. Ask for it without lines.` };
  if (offset && offset >= to) return { text: `Offset ${offset} is past the end: ${id} ends at ${to}.` };
  const { start, end } = getPageRange(text.slice(0, to), Math.max(from, offset), limit);

  const header = [`Stored ${kind}${call ? ` of ${truncateEnd(formatCall(call))}` : ""} (id: ${id})`];
  if (call?.exitCode) header.push(`It exited with ${call.exitCode}.`);
  if (laterChangeIds.length > 0) {
    const hint =
      laterChangeIds.length > MAX_IDS ? "" : `, or recall the changes: id=${laterChangeIds.join()}`;
    header.push(`A later call changed the file. Read it again${hint}`);
  } else if (call?.role === "read") header.push("The file may have changed since this read.");
  else if (call?.getFileEffects().some(({ kind }) => kind === "write"))
    header.push("The file may have changed since this write.");

  // Old versions of OpenCode 1 silently drop a plugin's attachments.
  if (attachments.length > 0)
    header.push(`Attachments on the first page: ${attachments.length}. If none shows, run the call again.`);
  if (end - start < to - from) {
    const next = end < to ? `For the next page, call again with this id and offset=${end}.` : "Last page.";
    header.push(`Characters ${start} to ${end} of ${text.length}. ${next}`);
  } else if (lines) header.push("Only the lines that you asked for.");
  const page = `${header.join("\n")}\n\n${text.slice(start, end)}`;
  return { text: page, attachments: start === 0 ? attachments : [] };
}

function formatCall({ tool, input }: ToolCall): string {
  return `${tool} ${JSON.stringify(input ?? {})}`;
}

/** Formats each field of `input`. Strings get no JSON escapes, so that the model can quote them in an edit. */
function formatInput(input: unknown): string {
  const fields = typeof input === "object" && input !== null ? Object.entries(input) : [["value", input]];
  const formatField = ([name, value]: unknown[]) =>
    `<input name=${JSON.stringify(name)}>\n${typeof value === "string" ? value : JSON.stringify(value)}\n</input>\n`;
  return fields.map(formatField).join("");
}
