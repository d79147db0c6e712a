import type { LineRange } from "../../../domain/history/transcript.js";
import { toObject } from "./json-guards.js";

/** The formats of a read's output. OpenCode 1 wraps it in tags with the line range last; OpenCode 2 puts the range first. */
const V1 = {
  header: /^<path>.+\n<type>file<\/type>\n<content>\n?(\d+): /,
  footer: /^\n\((?:End of file - total (\d+) |(?:Output capped at .*?)?Showing lines \d+-(\d+))/,
  empty: /^<path>.+\n<type>file<\/type>\n<content>\s*\(End of file - total 0 lines/,
  opening: /^<path>.*<\/path>\n<type>\w+<\/type>\n<(\w+)>\n?/,
  instructions: "\n\n<system-reminder>\n",
  closing: /\n<\/(?:content|entries)>$/,
};
const V2 = {
  header: /^Read file .+, lines (\d+)-(\d+)\n/,
  footer: "\n[Output truncated",
  empty: /^Read file .+, 0 lines$/,
  unnumbered: /^Read (?:file .+, 0 lines|directory .+(?:\n.+)*)/,
  lastLine: /^\n[^\n]*(?:\n\[Output truncated.*)?/,
};
const NO_LINES: LineRange = { first: 1, last: 0, endsFile: true, truncated: false };

/** Returns the offset in `output` at which the read's own text ends. The host or a plugin appended the rest. */
export function findReadEnd(output: string): number {
  const tag = V1.opening.exec(output)?.[1];
  const lastLineNumber = V2.header.exec(output)?.[2];
  const ending = tag ? `\n</${tag}>` : lastLineNumber ? `\n${lastLineNumber}: ` : V1.instructions;
  const offset = output.indexOf(ending);
  if (offset < 0) return V2.unnumbered.exec(output)?.[0].length ?? output.length;
  if (tag) return offset + ending.length;
  return offset + ((lastLineNumber && V2.lastLine.exec(output.slice(offset))?.[0].length) || 0);
}

/** Returns a read's `output` without the host's header and tags. */
export function unwrapReadOutput(output: string): string {
  const start = V1.opening.exec(output)?.[0].length;
  if (!start) return output.slice(V2.header.exec(output)?.[0].length);
  return output.slice(start, output.length - (V1.closing.exec(output.slice(-12))?.[0].length ?? 0));
}

/** Returns the absolute path in a read's `output`, which only OpenCode 1 includes. */
export function parseReadPath(output: string): string | undefined {
  return /^<path>(.+)<\/path>\n<type>file</.exec(output)?.[1];
}

/** Returns the lines in a read's `output`. It is truncated if it stops before both the file's end and `input.limit`. */
export function parseReadRange(output: string, input: unknown): LineRange | undefined {
  const [first, last, endsFile] = parseLineBounds(output);
  if (!(first <= last)) return V1.empty.test(output) || V2.empty.test(output) ? NO_LINES : undefined;
  return { first, last, endsFile, truncated: !endsFile && toObject(input).limit !== last - first + 1 };
}

function parseLineBounds(output: string): [first: number, last: number, endsFile: boolean] {
  const [, v2First, v2Last] = V2.header.exec(output) ?? [];
  if (v2First)
    return [Number(v2First), Number(v2Last), !output.startsWith(V2.footer, output.lastIndexOf("\n"))];
  const header = V1.header.exec(output);
  const [, total, last] = (header && V1.footer.exec(output.slice(output.lastIndexOf("\n(")))) ?? [];
  return [Number(header?.[1]), Number(total ?? last), total !== undefined];
}
