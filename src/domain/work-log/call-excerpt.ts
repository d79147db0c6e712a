import type { ToolCall, ToolRole } from "../history/transcript.js";
import type { TokenEstimator } from "../ports/token-estimator.js";
import { ELLIPSIS } from "./truncation.js";
import { excerptText } from "./text-excerpt.js";
import type { TextKind } from "./line-selectors.js";

const MAX_EXCERPT_TOKENS: Partial<Record<ToolRole, number>> = {
  command: 110,
  search: 70,
  read: 100,
  task: 400,
  todo: 0,
  prune: 0,
  recall: 0,
};
const DEFAULT_MAX_EXCERPT_TOKENS = 150;
/** The `line` level still shows a result up to `result` tokens, and the first `error` tokens of an error. */
const BRIEF_TOKENS = { result: 20, error: 32 };
const EMPTY = /^\s*(?:\(no output\)\s*)?$/;

/** Returns the token limit of the excerpt of `call`. */
export function getExcerptTokens(call: ToolCall): number {
  const { role, status } = call;
  if (call.foldRestriction === "already-folded" || (role === "read" && call.imageCount > 0)) return 0;
  const hasFailed = status === "error" || Boolean(call.exitCode);
  const maxTokens = (hasFailed ? undefined : MAX_EXCERPT_TOKENS[role]) ?? DEFAULT_MAX_EXCERPT_TOKENS;
  return Math.min(role === "change" && !hasFailed ? call.inputTokens : call.outputTokens, maxTokens);
}

/** Returns the token limit at the `line` level. It is 0 for a file's text, which can become stale. */
export function getBriefTokens(call: ToolCall): number {
  const { role, status, outputTokens } = call;
  if (status === "error") return Math.min(getExcerptTokens(call), BRIEF_TOKENS.error);
  const showsFile = role === "read" || role === "change";
  return showsFile || outputTokens > BRIEF_TOKENS.result ? 0 : getExcerptTokens(call);
}

export function hasEmptyResult(call: ToolCall): boolean {
  const isChange = call.role === "change" && call.status === "completed";
  return isChange ? call.getContent() === "" : EMPTY.test(call.output);
}

/** Returns an excerpt of the result of `call` as indented lines, in about `maxTokens`. */
export function excerptCall(
  call: ToolCall,
  directory: string,
  maxTokens: number,
  estimator: TokenEstimator,
): string[] {
  if (maxTokens <= 0 || hasEmptyResult(call)) return [];
  const kind = getTextKind(call);
  const text = call.getContent(directory);
  const shortensPaths = kind === "matches" && call.outputTokens > maxTokens;
  return excerptText(shortensPaths ? elideDirectory(text, directory) : text, kind, maxTokens, estimator);
}

function getTextKind(call: ToolCall): TextKind {
  const { role, status } = call;
  if (role === "command") return "command";
  if (status === "error") return "list";
  if (role === "change") return call.path && call.getFileEffects()[0]?.kind === "write" ? "document" : "diff";
  if (role === "read") return call.getLineRange() ? "document" : "list";
  return role === "search" ? "matches" : "list";
}

/** Replaces `directory` with an ellipsis at the start of each line of `paths`. */
function elideDirectory(paths: string, directory: string): string {
  if (directory.length < 2) return paths;
  const separator = directory.includes("\\") ? "\\" : "/";
  return `\n${paths}`.replaceAll(`\n${directory}${separator}`, `\n${ELLIPSIS}${separator}`).slice(1);
}
