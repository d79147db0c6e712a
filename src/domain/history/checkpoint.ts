// A checkpoint is a completed `dcp_prune` call. Its arguments are in history, so nothing is stored for it.
import { getFilePinId } from "./pin-ids.js";
import type { Step, ToolCall } from "./transcript.js";

const MAX_KEEP_COUNT = 100;

export function isCheckpoint({ role, status }: ToolCall): boolean {
  return role === "prune" && status === "completed";
}

export function hasSummary(input: unknown): boolean {
  const { summary } = (input ?? {}) as { readonly summary?: unknown };
  return typeof summary === "string" && summary.trim() !== "";
}

/** Returns the paths and ids in the `keep` of a checkpoint's `input`, or undefined if it has none. */
export function parseKeep(input: unknown): string[] | undefined {
  const { keep } = (input ?? {}) as { readonly keep?: unknown };
  if (typeof keep !== "string" && !Array.isArray(keep)) return undefined;
  // A model may send a list, or copy an id with the work log's brackets.
  const entries = String(keep)
    .split(/[,\n]/)
    .map((entry) => entry.trim().replace(/^\[(\w+)\]$/, "$1"));
  return [...new Set(entries.filter(Boolean))].slice(0, MAX_KEEP_COUNT);
}

/** Returns the `keep` with which `step` replaces the earlier one, if it has any. */
export function findKeep({ calls }: Step): string[] | undefined {
  return parseKeep(calls.findLast(isCheckpoint)?.input);
}

/** Returns both readings of an `entry` of `keep`: as a call's id, and as a path relative to `directory`. */
export function listKeepPinIds(entry: string, directory: string): string[] {
  return [entry, getFilePinId(entry, directory)];
}
