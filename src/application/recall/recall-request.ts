/** The unvalidated arguments of `dcp_recall`. Not every host checks them against the schema. */
export interface RecallArguments {
  readonly id?: unknown;
  readonly query?: unknown;
  readonly lines?: unknown;
  readonly offset?: unknown;
}

/** Has `ids`, a `query` or both. */
export interface RecallRequest {
  readonly ids: readonly string[];
  readonly query: string | undefined;
  readonly lines: { readonly first: number; readonly last: number } | undefined;
  readonly offset: number | undefined;
}

/** Bounds the search, whose worst case is the query's length times the history's. */
const MAX_QUERY_LENGTH = 500;
/** All requested entries share one page. */
export const MAX_IDS = 20;

export function parseRecallRequest(args: RecallArguments): RecallRequest | { readonly error: string } {
  const ids = parseIds([args.id].flat().map(toTrimmedString).join());
  const query = toTrimmedString(args.query);
  const rawOffset = args.offset ?? "";
  const offset = isScalar(rawOffset) ? Number(rawOffset) : Number.NaN;

  if (!Number.isSafeInteger(offset) || offset < 0)
    return { error: "offset must be a whole number, 0 or more." };
  if (ids.length === 0 && query === undefined) return { error: "Give an id, or a query: text to find." };
  if (ids.length > MAX_IDS) return { error: `Ask for ${MAX_IDS} ids at most.` };
  const range = toTrimmedString(args.lines);
  const [, first, dash, last] = /^(\d+)(\D+)?(\d+)?$/.exec(range?.slice(0, 40) ?? "") ?? [];
  const bounds = { first: Number(first), last: Number(last ?? (dash ? Infinity : first)) };
  if (range && !(bounds.first <= bounds.last)) return { error: "lines must be a range, such as 20-40." };
  if (query && query.length > MAX_QUERY_LENGTH) {
    const error = `query may have ${MAX_QUERY_LENGTH} characters at most. A short, distinctive piece is enough.`;
    return { error };
  }
  // Some models fill in every argument, so a `lines` of 0 is ignored, and so is an `offset` of 0 without an id.
  const lines = bounds.last > 0 ? bounds : undefined;
  const isExplicitOffset = offset > 0 || (rawOffset !== "" && ids.length > 0);
  return { ids, query, lines, offset: isExplicitOffset ? offset : undefined };
}

/** Returns the distinct ids in `text`. Ignores brackets and quotes, which come from the work log or a JSON list. */
export function parseIds(text: string): string[] {
  return [...new Set(text.match(/[^\s,"[\]]+/g))];
}

function toTrimmedString(value: unknown): string | undefined {
  return (isScalar(value) && String(value).trim()) || undefined;
}

function isScalar(value: unknown): value is string | number {
  return typeof value === "string" || typeof value === "number";
}
