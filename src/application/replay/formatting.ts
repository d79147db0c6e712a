import { formatNumber } from "../numbers.js";

export function formatDollars(dollars: number): string {
  const digits = dollars > 0 && dollars < 0.1 ? 4 : 2;
  return `$${dollars.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

/** Formats a ratio of two costs, such as 0.8 as "20% less". */
export function formatCostChange(ratio: number): string {
  const percent = Math.round(100 * Math.abs(ratio - 1));
  return percent === 0 ? "the same" : `${formatNumber(percent)}% ${ratio < 1 ? "less" : "more"}`;
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function formatList(items: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(items);
}
