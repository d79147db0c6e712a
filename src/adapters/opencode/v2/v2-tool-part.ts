import { PLACEHOLDER, type FoldRestriction, type ToolRole } from "../../../domain/history/transcript.js";
import type { Undo } from "../../../domain/ports/host-request.js";
import { type CallData, COMMON_ROLES } from "../shared/host-call.js";
import type { MediaFilter } from "../shared/content-meter.js";
import { requireArray, requireObject, requireString, toFiniteNumber } from "../shared/json-guards.js";
import {
  toNonEmptyString,
  filterNonEmptyStrings,
  toObject,
  toObjectArray,
  UnsupportedFormatError,
  type JsonObject,
} from "../shared/json-guards.js";

const ROLES = new Map<string, ToolRole>([...COMMON_ROLES, ["shell", "command"], ["subagent", "task"]]);

/** The OpenCode 1 names, so that one `dcp.jsonc` serves both hosts. */
const ALIASES = new Map([
  ["shell", "bash"],
  ["subagent", "task"],
]);

/** The tool that runs scripts, through which MCP tools are called. */
const SCRIPT_TOOL = "execute";

const DEFAULT_REJECTION = /^(?:The user declined this tool call|Permission denied: \S+)\.?$/;

/** A `tool-call` part with its `tool-result` part, if it has one. */
export interface CallParts {
  readonly call: JsonObject;
  resultPart?: JsonObject;
  /** The call's state in stored history, if it matched unambiguously. */
  record?: JsonObject;
}

export function parseCallData(callParts: CallParts, acceptsMedia: MediaFilter): CallData {
  const { call, resultPart, record } = callParts;
  const result = resultPart && requireObject(resultPart.result);
  const tool = requireString(call.name);
  const role = ROLES.get(tool) ?? "other";
  const metadata = toObject(record?.metadata);
  // A script that failed is stored as completed, with `error` in its metadata.
  const hasFailed = result?.type === "error" || (tool === SCRIPT_TOOL && metadata.error === true);
  const output = result ? getOutput(result) : "";
  const mimeTypes = result?.type === "content" ? listMimeTypes(result.value) : [];
  return {
    providerId: call.id,
    tool,
    alias: ALIASES.get(tool),
    innerTools: tool === SCRIPT_TOOL ? getInnerTools(metadata) : undefined,
    role,
    status: !result ? "running" : hasFailed ? "error" : "completed",
    exitCode: role === "command" && record ? getExitCode(record, toObject(call.input)) : undefined,
    foldRestriction: getFoldRestriction(callParts, output, mimeTypes.length > 0),
    input: call.input,
    output,
    errorText: getErrorText(result),
    metadata,
    sentMimeTypes: mimeTypes.filter(acceptsMedia),
  };
}

/** Replaces the result in `resultPart` with `value`. OpenCode 2 has no fold mark, so the placeholder is written as text. */
export function foldResult(resultPart: JsonObject, value = PLACEHOLDER): Undo {
  return replaceResult(resultPart, (result) =>
    result.type === "error"
      ? { type: "error", value: { error: { ...getError(result), message: value }, content: [] } }
      : { type: "text", value },
  );
}

/** Appends `addition` to the current result. An error becomes text, since its JSON would escape every newline. */
export function appendToResult(resultPart: JsonObject, addition: string): Undo {
  return replaceResult(resultPart, (result) =>
    result.type === "content" && listMimeTypes(result.value).length > 0
      ? { type: "content", value: [...requireArray(result.value), { type: "text", text: addition }] }
      : { type: "text", value: getOutput(result) + addition },
  );
}

function replaceResult(resultPart: JsonObject, transformResult: (result: JsonObject) => JsonObject): Undo {
  const result = requireObject(resultPart.result);
  resultPart.result = transformResult(result);
  return () => void (resultPart.result = result);
}

function getFoldRestriction(
  { call, resultPart }: CallParts,
  output: string,
  hasAttachments: boolean,
): FoldRestriction | undefined {
  if (call.providerExecuted || resultPart?.providerExecuted) return "provider-executed";
  if (hasAttachments) return "attachments";
  if (output === PLACEHOLDER) return "already-folded";
  const result = toObject(resultPart?.result);
  return result.type === "error" && isUserRejection(getError(result)) ? "refusal" : undefined;
}

function getError(result: JsonObject | undefined): JsonObject {
  return toObject(toObject(result?.value).error);
}

/** Returns an error's message, followed by any output that came with it. */
function getErrorText(result: JsonObject | undefined): string | undefined {
  const message = toNonEmptyString(getError(result).message);
  const texts = toObjectArray(toObject(result?.value).content).map(({ text }) => text);
  return message && filterNonEmptyStrings([message, ...texts]).join("\n");
}

/** Returns true for a rejection with the user's feedback, which replaces the default `message`. */
function isUserRejection({ type, message }: JsonObject): boolean {
  return type === "permission.rejected" && !DEFAULT_REJECTION.test(String(message));
}

function getExitCode(record: JsonObject, input: JsonObject): number | undefined {
  const { exit, timeout, status } = toObject(record.metadata);
  const isInBackground = status === "running" || input.background;
  return record.status === "completed" && !timeout && !isInBackground ? toFiniteNumber(exit) : undefined;
}

function getInnerTools({ toolCalls }: JsonObject): string[] | undefined {
  if (!Array.isArray(toolCalls)) return undefined;
  return toolCalls.map((inner) => toNonEmptyString(toObject(inner).tool) ?? "unknown");
}

/** Joins the text parts in the `content` of a result or a stored call. */
export function joinTextParts(content: unknown): string {
  return requireArray(content)
    .map(requireObject)
    .filter(({ type }) => type === "text")
    .map((part) => requireString(part.text))
    .join("\n");
}

function getOutput({ type, value }: JsonObject): string {
  if (type === "text") return requireString(value);
  if (type === "content") return joinTextParts(value);
  if (type === "error" || type === "json") return JSON.stringify(value ?? null);
  throw new UnsupportedFormatError(`Unsupported result type ${JSON.stringify(type)}`);
}

function listMimeTypes(content: unknown): unknown[] {
  return requireArray(content).flatMap((part) => {
    const { type, mime } = requireObject(part);
    if (type === "text" || type === "file") return type === "file" ? [mime] : [];
    throw new UnsupportedFormatError(`Unsupported result content type ${JSON.stringify(type)}`);
  });
}
