import { getCallSubject } from "../history/call-subject.js";
import { toRelativePath } from "../history/file-path.js";
import type { FileEffect, ToolCall } from "../history/transcript.js";
import type { TokenEstimator } from "../ports/token-estimator.js";
import { formatArguments } from "./call-arguments.js";
import { truncateEnd, truncateMiddle, toSingleLine, sanitizeLogLine } from "./truncation.js";
import { hasEmptyResult } from "./call-excerpt.js";

const MAX_TOKENS = { subject: 60, files: 120, directory: 40, description: 16, appendedText: 40 };
/** For the id, the tool name and the status. */
const LINE_OVERHEAD_TOKENS = 11;
const VERBS = { read: "read", write: "add", edit: "update", delete: "delete" } as const;

/** A call's main argument exactly as typed, followed by qualifiers. */
type Subject = readonly [argument: string, ...details: string[]];

/**
 * Formats the id, tool, subject and status of `call`, followed by `note`. A multi-line script follows with shell
 * prompts. `isHidden` says that no excerpt will follow.
 */
export function formatCallLine(
  call: ToolCall,
  directory: string,
  estimator: TokenEstimator,
  { isHidden = false, note = "" } = {},
): string {
  const [argument, ...details] = formatSubject(call, directory, estimator);
  const lines = argument.split(/\r?\n/);
  const script = lines.length > 1 ? lines.map((line, index) => `  ${index === 0 ? "$" : ">"} ${line}`) : [];
  const parts = [`[${call.id}]`, call.tool, lines.length > 1 ? "" : argument, ...details];
  const firstLine = parts.filter(Boolean).join(" ") + formatCallStatus(call, isHidden) + note;
  return [firstLine, ...script].map(sanitizeLogLine).join("\n");
}

/** Returns the line that shows the start of the appended text of `call`, if it has any. */
export function formatAppendedText({ appendedText }: ToolCall, estimator: TokenEstimator): string[] {
  if (!appendedText) return [];
  const text = truncateEnd(appendedText.trim(), MAX_TOKENS.appendedText, estimator);
  return [`    (The result also says: ${sanitizeLogLine(toSingleLine(text))})`];
}

/** Estimates the size of `formatCallLine` without building the text. */
export function estimateCallLineTokens(call: ToolCall, directory: string, estimator: TokenEstimator): number {
  const { role, path } = call;
  const estimatePathTokens = (file: string) =>
    estimator.estimateTokens(file.startsWith(directory) ? file.slice(directory.length) : file);
  if (path && (role === "read" || role === "change"))
    return LINE_OVERHEAD_TOKENS + Math.ceil(estimatePathTokens(path));
  if (role === "other") return LINE_OVERHEAD_TOKENS + Math.min(call.inputTokens, MAX_TOKENS.subject);
  if (role === "change") {
    const tokens = call.getFileEffects().reduce((total, { file }) => total + estimatePathTokens(file) + 2, 0);
    return LINE_OVERHEAD_TOKENS + Math.ceil(Math.min(tokens, MAX_TOKENS.files));
  }
  const tokens = estimator.estimateTokens(getCallSubject(call).slice(0, 300));
  const subjectTokens = tokens > MAX_TOKENS.subject ? MAX_TOKENS.subject + MAX_TOKENS.description : tokens;
  return LINE_OVERHEAD_TOKENS + Math.ceil(subjectTokens + (path ? estimatePathTokens(path) : 0));
}

/** Returns the parenthesised status of `call`, or "". It distinguishes an empty result from a hidden one. */
export function formatCallStatus(call: ToolCall, isHidden = false): string {
  const { role, status, exitCode, imageCount } = call;
  const lines = call.getLineRange();
  const isChange = role === "change" && status === "completed";
  const labels: string[] = [];
  if (status === "error") labels.push("failed");
  else if (exitCode) labels.push(`exit ${exitCode}`);
  else if (role === "command" && exitCode === undefined) labels.push("no exit status");

  if (imageCount > 0) labels.push(isHidden ? "image hidden" : "image");
  else if (lines && lines.last < lines.first) labels.push("empty");
  else if (lines) labels.push(`lines ${lines.first}-${lines.last}${isHidden ? " hidden" : ""}`);
  else if (hasEmptyResult(call)) labels.push(isChange ? "empty" : "no output");
  else if (isHidden) labels.push(isChange ? "text hidden" : "output hidden");
  return labels.length > 0 ? ` (${labels.join(", ")})` : "";
}

/** Makes only known path fields relative to `directory`. Rewriting any other field could change its meaning. */
function formatSubject(call: ToolCall, directory: string, estimator: TokenEstimator): Subject {
  const { role, path, input, innerTools } = call;
  const fields = (input ?? {}) as Readonly<Record<string, unknown>>;
  const truncate = (text: string, maxTokens = MAX_TOKENS.subject) =>
    truncateMiddle(text, maxTokens, estimator);
  const formatLocation = (location: unknown) => {
    const relativePath = typeof location === "string" ? toRelativePath(location, directory) : ".";
    return relativePath === "." ? "" : `in ${truncate(relativePath, MAX_TOKENS.directory)}`;
  };
  const formatScript = (script: string, description: unknown, location = ""): Subject => {
    const text = truncate(script.trim());
    if (text === script.trim() || typeof description !== "string") return [text, location];
    return [text, location, `(${toSingleLine(truncateEnd(description, MAX_TOKENS.description, estimator))})`];
  };

  if (role === "read" || role === "change") {
    const effects = path ? [] : call.getFileEffects().map((effect) => formatFileEffect(effect, directory));
    const files = path ? toRelativePath(path, directory) : effects.join(", ");
    if (files) return ["", truncate(files, MAX_TOKENS.files)];
  }
  const { command, workdir, description, pattern, include, code } = fields;
  if (role === "command" && typeof command === "string") {
    const location = formatLocation(workdir);
    return formatScript(command, description, location && `(${location})`);
  }
  if (role === "search" && typeof pattern === "string") {
    const filter = typeof include === "string" ? `(only ${truncate(include.trim())})` : "";
    return [truncate(pattern), formatLocation(path), filter];
  }
  if (typeof code === "string" && Object.keys(fields).length === 1)
    return formatScript(code, innerTools?.length ? getCallSubject(call) : undefined);
  if (role === "todo" || role === "prune" || role === "skill" || role === "task")
    return [truncate(getCallSubject(call).trim())];
  return ["", formatArguments(input, MAX_TOKENS.subject, estimator) || "with no arguments"];
}

function formatFileEffect({ kind, file, movedTo }: FileEffect, directory: string): string {
  const path = toRelativePath(file, directory);
  return movedTo ? `move ${path} to ${toRelativePath(movedTo, directory)}` : `${VERBS[kind]} ${path}`;
}
