import isBefore from "semver/functions/lt.js";
import type { ModelInfo } from "../../../domain/ports/model-catalog.js";
import { toObject, type JsonObject } from "../shared/json-guards.js";

// Claude rejects thinking blocks whose prefix has changed, unless the request enables `drop_block`.

/** The thinking option key of each route that supports `drop_block`. Hosts before 1.19 strip `blockBinding`. */
const THINKING_OPTION_BY_ROUTE = new Map<unknown, string>([
  ["@ai-sdk/anthropic", "thinking"],
  ["@ai-sdk/google-vertex/anthropic", "thinking"],
  ["@ai-sdk/amazon-bedrock", "reasoningConfig"],
]);

/** Returns true if host `version` enables `drop_block` itself: only for a versioned model id, except Mythos 5.1. */
export function hostEnablesThinkingDrop(version: string, { route, names = [] }: ModelInfo): boolean {
  const hasVersionedId = /claude-(?!mythos-5[.-]1\b)(?:[a-z]+-)?\d/i.test(names[0] ?? "");
  return hasVersionedId && THINKING_OPTION_BY_ROUTE.has(route) && !isBefore(version, "1.19.0");
}

/** Enables `drop_block` in `options`, unless the user set `blockBinding` or thinking is off, where it is rejected. */
export function enableThinkingDrop(options: JsonObject, route: unknown): void {
  const key = THINKING_OPTION_BY_ROUTE.get(route);
  if (!key) return;
  const thinking = { type: "adaptive", ...toObject(options[key]) };
  if ("blockBinding" in thinking || !["adaptive", "enabled"].includes(thinking.type)) return;
  options[key] = { ...thinking, blockBinding: { prefixMismatchBehavior: "drop_block" } };
}
