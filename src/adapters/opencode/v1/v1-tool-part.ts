import { PLACEHOLDER, type FoldRestriction, type ToolRole } from "../../../domain/history/transcript.js";
import type { Undo } from "../../../domain/ports/host-request.js";
import { type CallData, COMMON_ROLES } from "../shared/host-call.js";
import type { MediaFilter } from "../shared/content-meter.js";
import { requireObject, requireString, toFiniteNumber, toObject } from "../shared/json-guards.js";
import { UnsupportedFormatError, type JsonObject } from "../shared/json-guards.js";

const ROLES = new Map<string, ToolRole>([...COMMON_ROLES, ["bash", "command"], ["task", "task"]]);

/** The value for `time.compacted`. The host only tests its truthiness, and a constant keeps requests deterministic. */
const FOLD_MARK = 1;
const INTERRUPTED = "[Tool execution was interrupted]";
const USER_REJECTION = /^(?:Error: )?The user rejected .* with the following feedback/;

export function parseCallData(part: JsonObject, acceptsMedia: MediaFilter): CallData {
  const state = requireObject(part.state);
  const tool = requireString(part.tool);
  const role = ROLES.get(tool) ?? "other";
  const metadata = toObject(state.metadata);
  const foldRestriction = getFoldRestriction(part, state);
  return {
    providerId: part.callID,
    tool,
    role,
    status: parseStatus(state),
    exitCode: role === "command" ? toFiniteNumber(metadata.exit) : undefined,
    foldRestriction,
    input: state.input,
    output: foldRestriction === "already-folded" ? PLACEHOLDER : getOutput(state),
    metadata,
    sentMimeTypes: listAttachedMimeTypes(state).filter(acceptsMedia),
  };
}

/** Replaces the result in `part` with `replacementText`, or without one sets the host's fold mark. */
export function foldResult(part: JsonObject, replacementText: string | undefined): Undo {
  if (replacementText !== undefined) return replaceResult(part, replacementText, []);
  const time = requireObject(requireObject(part.state).time);
  const hadKey = "compacted" in time;
  const previous = time.compacted;
  time.compacted = FOLD_MARK;
  return () => {
    if (hadKey) time.compacted = previous;
    else delete time.compacted;
  };
}

/** Appends `addition` to the current result in `part`, folded or not. */
export function appendToResult(part: JsonObject, addition: string): Undo {
  const state = requireObject(part.state);
  if (toObject(state.time).compacted) return replaceResult(part, PLACEHOLDER + addition, []);
  return replaceResult(part, getOutput(state) + addition, state.attachments);
}

function replaceResult(part: JsonObject, result: string, attachments: unknown): Undo {
  const state = requireObject(part.state);
  const { compacted: _, ...time } = toObject(state.time);
  // An interrupted call's partial output would be sent in place of its error.
  const metadata = { ...toObject(state.metadata), interrupted: false };
  part.state =
    state.status === "error"
      ? { ...state, error: result, metadata }
      : { ...state, output: result, time, ...(attachments !== undefined && { attachments }) };
  return () => void (part.state = state);
}

function parseStatus({ status }: JsonObject): CallData["status"] {
  if (status === "completed" || status === "error") return status;
  if (status === "pending" || status === "running") return "running";
  throw new UnsupportedFormatError(`Unsupported tool status ${JSON.stringify(status)}`);
}

function getFoldRestriction(part: JsonObject, state: JsonObject): FoldRestriction | undefined {
  if (toObject(part.metadata).providerExecuted) return "provider-executed";
  if (state.status !== "completed") return USER_REJECTION.test(String(state.error)) ? "refusal" : undefined;
  if (requireObject(state.time).compacted) return "already-folded";
  if (hasEntries(toObject(state.metadata).loaded)) return "loaded-instructions";
  return hasEntries(state.attachments) ? "attachments" : undefined;
}

function listAttachedMimeTypes({ status, attachments, time }: JsonObject): unknown[] {
  if (!hasEntries(attachments) || status !== "completed" || toObject(time).compacted) return [];
  return [attachments].flat().map((file) => toObject(file).mime);
}

/** A truthy non-array counts as non-empty, so that an unknown format keeps the output. */
function hasEntries(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

function getOutput(state: JsonObject): string {
  if (state.status === "completed") return requireString(state.output);
  if (state.status !== "error") return INTERRUPTED;
  const { interrupted, output } = toObject(state.metadata);
  return interrupted === true && typeof output === "string" ? output : requireString(state.error);
}
