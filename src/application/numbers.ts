export function sum<Item>(items: Iterable<Item>, getValue: (item: Item) => number): number {
  let total = 0;
  for (const item of items) total += getValue(item);
  return total;
}

/** Formats `value` with comma separators, regardless of the locale. */
export function formatNumber(value: number): string {
  return value.toLocaleString("en-US");
}

export function formatCount(value: number, singular: string, plural = `${singular}s`): string {
  return `${formatNumber(value)} ${value === 1 ? singular : plural}`;
}
