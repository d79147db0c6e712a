export type Tone = "text" | "muted" | "good" | "warning";

/** One line of a view, independent of the host that renders it. */
export interface Row {
  readonly text: string;
  readonly tone?: Tone;
  readonly isHeading?: boolean;
  /** Columns to the right of `text`. A row with cells is truncated to one line; any other row wraps. */
  readonly cells?: readonly string[];
}

export const BLANK_ROW: Row = { text: " " };

export function createMutedRow(text: string): Row {
  return { text, tone: "muted" };
}

/** Returns `rows` under a heading, or nothing if `rows` is empty. */
export function createSection(title: string, rows: readonly Row[]): Row[] {
  return rows.length > 0 ? [{ text: title, isHeading: true }, ...rows] : [];
}
