/** The size above which a host truncates a tool's result. */
export interface PageLimit {
  readonly bytes: number;
  readonly lines: number;
}

export const DEFAULT_PAGE_LIMIT: PageLimit = { bytes: 51_200, lines: 2_000 };

/** Reserved for a page's header. The call in it is truncated, but may need three bytes for each character. */
const HEADER_RESERVE: PageLimit = { bytes: 1_500, lines: 10 };
/** Guarantees that paging advances under any limit. */
const MIN_PAGE: PageLimit = { bytes: 200, lines: 1 };

/** Returns the range of the longest page of `text` that starts at `offset` and fits `limit` with its header. */
export function getPageRange(text: string, offset: number, limit: PageLimit): { start: number; end: number } {
  const splitsSurrogatePair = (text.codePointAt(offset - 1) ?? 0) > 0xffff;
  const start = splitsSurrogatePair ? offset - 1 : offset;
  const rest = text.slice(start);
  const maxBytes = Math.min(Math.max(MIN_PAGE.bytes, limit.bytes - HEADER_RESERVE.bytes), rest.length * 3);
  const maxLines = Math.max(MIN_PAGE.lines, limit.lines - HEADER_RESERVE.lines);
  // `encodeInto` stops before a character that doesn't fit. Each character needs at least one byte.
  const { read } = new TextEncoder().encodeInto(rest.slice(0, maxBytes + 1), new Uint8Array(maxBytes));
  const lines = rest.slice(0, read).split("\n", maxLines + 1);
  const length = lines.length > maxLines ? lines.slice(0, maxLines).join("\n").length + 1 : read;
  return { start, end: start + length };
}
