import type { CallAnalysis, CommandAnalyzer } from "./command-analyzer.js";
import { toAbsolutePath } from "./file-path.js";
import { extractExternalPathKeys } from "./path-key.js";
import type { ToolCall } from "./transcript.js";

/** The hosts' own read-only tools that have no role, and their sub-agents that may not edit. */
const READ_ONLY_TOOLS = new Set([
  "webfetch",
  "websearch",
  "codesearch",
  "lsp",
  "list",
  "todoread",
  "invalid",
]);
const NON_EDITING_AGENTS = new Set(["explore", "plan", "scout"]);

const NO_SIDE_EFFECTS: CallAnalysis = {
  sideEffects: [],
  source: undefined,
  read: [],
  written: [],
  mentioned: [],
  mayWriteAnyFile: false,
};

/**
 * Returns what `call` may have done in `directory`, beyond the file effects that it reports. An unknown tool may have
 * done anything, and so may a command if there is no `analyzer`.
 */
export function analyzeCall(call: ToolCall, directory: string, analyzer?: CommandAnalyzer): CallAnalysis {
  const { role, tool, innerTools = [], input, foldRestriction } = call;
  const isUntracked = role === "command" || role === "task" || role === "other";
  if (!isUntracked || READ_ONLY_TOOLS.has(tool) || foldRestriction === "refusal") return NO_SIDE_EFFECTS;
  const { command, workdir, subagent_type, agent } = (input ?? {}) as Readonly<Record<string, unknown>>;
  if (analyzer && role === "command" && typeof command === "string") {
    const startDirectory = typeof workdir === "string" ? toAbsolutePath(workdir, directory) : directory;
    return analyzer.analyzeCommand(command, startDirectory);
  }
  const values = listStrings(input);
  const mayWrite = role !== "task" || !NON_EDITING_AGENTS.has(String(subagent_type ?? agent));
  return {
    ...NO_SIDE_EFFECTS,
    sideEffects: [{ signature: [tool, ...innerTools, ...values], scope: "unknown" }],
    mentioned: mayWrite ? values.flatMap(extractExternalPathKeys) : [],
    mayWriteAnyFile: mayWrite,
  };
}

function listStrings(input: unknown): string[] {
  const values = [input];
  for (const value of values)
    if (typeof value === "object") for (const item of Object.values(value ?? {})) values.push(item);
  return values.filter((value) => typeof value === "string");
}
