import type { ModelTool } from "../../../application/model-tools.js";
import { DEFAULT_PAGE_LIMIT, type PageLimit } from "../../../application/recall/text-pages.js";
import { toObject, toFiniteNumber, toNonEmptyString } from "./json-guards.js";

/** Runs `tool` with the model's `args`, for the session that either host's `context` names. */
export function runTool(tool: ModelTool, args: unknown, context: unknown, limit: PageLimit) {
  return tool.run(toNonEmptyString(toObject(context).sessionID) ?? "", toObject(args), limit);
}

/** Parses the `tool_output` section of either host's config. */
export function parsePageLimit(toolOutput: unknown): PageLimit {
  const { max_bytes, max_lines } = toObject(toolOutput);
  return {
    bytes: toFiniteNumber(max_bytes) ?? DEFAULT_PAGE_LIMIT.bytes,
    lines: toFiniteNumber(max_lines) ?? DEFAULT_PAGE_LIMIT.lines,
  };
}
