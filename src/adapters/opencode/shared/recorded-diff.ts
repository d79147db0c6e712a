import { toObject, toNonEmptyString, type JsonObject } from "./json-guards.js";

/** The lines that a call requested to replace, and their replacement. The first and last may be partial lines. */
export interface RequestedEdit {
  readonly before: readonly string[];
  readonly after: readonly string[];
  readonly replacesAll?: boolean;
}

const UNKNOWN_INDENTATION_NOTE = " (indentation that all these lines share may be left out)";

/** Returns the unified diff that the host recorded for each file of a call, in order. */
export function getRecordedDiffs({ filediff, files, diff }: JsonObject): (string | undefined)[] {
  if (Array.isArray(files)) return files.map((file) => toNonEmptyString(toObject(file).patch));
  const patch = toNonEmptyString(toObject(filediff).patch ?? diff);
  return patch ? [patch] : [];
}

/** Returns the rows of `diff`, or undefined if they match `requested`. */
export function findDivergentHunks(diff: string, requested: RequestedEdit): string[] | undefined {
  const start = diff.indexOf("\n@@ ");
  const stored = (start < 0 ? "" : diff.slice(start)).split(/\r?\n/).filter((row) => /^[ +@-]/.test(row));
  const indentation = inferIndentation(stored, requested);
  const rows = stored.map((row) =>
    row[0] === "@" || row.length === 1 ? row : row[0] + (indentation ?? "") + row.slice(1),
  );
  if (matchesRequestedEdit(rows, requested)) return undefined;
  if (rows.length === 0) return ["@@ nothing changed"];
  const note = indentation === undefined ? UNKNOWN_INDENTATION_NOTE : "";
  return rows.map((row) => row.replace(/^@@ -\S+ \+(\d+).*/, `@@ line $1${note}`));
}

/** Infers the common indentation, which most recorded diffs strip, from the rows that also occur in the request. */
function inferIndentation(rows: readonly string[], { before, after }: RequestedEdit): string | undefined {
  const [old, added] = [indexByTrimmedText(before), indexByTrimmedText(after)];
  const indentations = new Set<string | undefined>();
  for (const row of rows) {
    const text = row.slice(1);
    const line = row[0] === "@" ? undefined : (row[0] === "+" ? added : old).get(text.trim());
    if (line) indentations.add(line.endsWith(text) ? line.slice(0, -text.length) : undefined);
  }
  return indentations.size === 1 ? [...indentations][0] : undefined;
}

/** Maps trimmed text to its line. Omits duplicates, and an unindented first line, which may be partial. */
function indexByTrimmedText(lines: readonly string[]): Map<string, string | undefined> {
  const linesByText = new Map<string, string | undefined>([["", undefined]]);
  for (const line of lines.slice(/^\s/.test(lines[0] ?? "") ? 0 : 1))
    linesByText.set(line.trim(), linesByText.has(line.trim()) ? undefined : line);
  return linesByText;
}

/** Returns true if `rows` change only lines of `edit`, and change the file's length by as much as it does. */
function matchesRequestedEdit(rows: readonly string[], edit: RequestedEdit): boolean {
  const selectLines = (sign: string) => rows.filter((row) => row[0] === sign).map((row) => row.slice(1));
  const [removed, added] = [selectLines("-"), selectLines("+")];
  const growth = countCharacters(added) - countCharacters(removed);
  const requestedGrowth = countCharacters(edit.after) - countCharacters(edit.before);
  const hasSameGrowth = growth === requestedGrowth || (edit.replacesAll && growth % requestedGrowth === 0);
  if (rows.length === 0 || !hasSameGrowth) return false;
  return areAllRequested(removed, edit.before) && areAllRequested(added, edit.after);
}

/** Returns true if each of `lines` is in `requested`, or contains its first or last line, which may be partial. */
function areAllRequested(lines: readonly string[], requested: readonly string[]): boolean {
  const [lineSet, ends] = [new Set(requested), [...requested.slice(0, 1), ...requested.slice(-1)]];
  return lines.every((line) => lineSet.has(line) || ends.some((end) => line.includes(end)));
}

const countCharacters = (lines: readonly string[]) => lines.reduce((sum, { length }) => sum + length + 1, 0);
