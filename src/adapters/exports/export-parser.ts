import type { RecordedMessage, Recording } from "../../application/ports/recording.js";
import { ContentMeter } from "../opencode/shared/content-meter.js";
import { isObject, toObject, toNonEmptyString, type JsonObject } from "../opencode/shared/json-guards.js";
import { getCreationTime } from "../opencode/shared/message-metadata.js";
import { toV1RecordedMessages } from "../opencode/v1/v1-export.js";
import { createV1Rules } from "../opencode/v1/v1-rules.js";
import { toV2RecordedMessages } from "../opencode/v2/v2-export.js";
import { createV2Rules } from "../opencode/v2/v2-rules.js";
import { ByteTokenEstimator } from "../text/byte-token-estimator.js";
import { decodeText } from "../text/plain-text.js";
import { parseEmbeddedJson } from "./embedded-json.js";
import { assertJsonFitsInHeap, assertMessagesFitInHeap } from "./heap-guard.js";

const METER = new ContentMeter(new ByteTokenEstimator());

/** The session has no model response. */
export class EmptySessionError extends Error {}

/** Parses the output of `opencode export` or `opencode session export`. Throws a one-line message. */
export function parseExport(bytes: Uint8Array): Recording {
  assertJsonFitsInHeap(bytes);
  const text = decodeText(bytes);
  if (text.trim() === "") throw new Error("it is empty");
  let firstValue: unknown;
  let exportValue: unknown;
  for (const parsed of parseEmbeddedJson(text)) {
    // The HTTP API and the SDK wrap a response in `data`.
    const value = findMessages(parsed) ? parsed : (toObject(parsed).data ?? parsed);
    firstValue ??= value;
    const [message] = findMessages(value) ?? [];
    if (!isV1Message(message) && !isV2Message(message)) continue;
    if (exportValue) throw new Error("it holds more than one export; save each in a file of its own");
    exportValue = value;
  }
  if (!firstValue) throw new Error("not an OpenCode export: it holds no JSON object");
  assertMessagesFitInHeap(findMessages(exportValue) ?? []);
  return toRecording(exportValue ?? firstValue);
}

/** Converts a parsed export or an array of stored messages. Clears the host's fold markers in `parsed`. */
export function toRecording(parsed: unknown): Recording {
  const messages = findMessages(parsed);
  if (!messages) throw new Error("not an OpenCode export: it has no list of messages");
  if (messages.length === 0) throw new EmptySessionError("nothing to replay: it holds no messages");

  const isV1 = isV1Message(messages[0]);
  const invalidIndex = messages.findIndex((message) => !(isV1 ? isV1Message(message) : isV2Message(message)));
  if (invalidIndex >= 0)
    throw new Error(`not an OpenCode export: entry ${invalidIndex + 1} is not an OpenCode message`);

  const info = toObject(toObject(parsed).info);
  const entries = messages.map(toObject);
  const recorded = isV1 ? toV1RecordedMessages(entries, METER) : toV2RecordedMessages(entries, METER);
  if (!recorded.some(({ isResponse }) => isResponse))
    throw new EmptySessionError("nothing to replay: it holds no model response");
  const title = toNonEmptyString(info.title) ?? "";
  return {
    title,
    warnings: listWarnings(title, recorded),
    directory: findSessionDirectory(info, entries),
    rules: isV1 ? createV1Rules() : createV2Rules(),
    messages: recorded,
    createdAt: getCreationTime(info),
  };
}

function listWarnings(title: string, messages: readonly RecordedMessage[]): string[] {
  if (title.startsWith("[redacted:session-title"))
    return ["It was exported with --sanitize, which removes the text, so these figures mean little."];
  if (messages.some(({ usage }) => usage?.prompt)) return [];
  return ["It reports no token usage, so sizes are rough and leave out system text and tools."];
}

function findMessages(value: unknown): unknown[] | undefined {
  const messages: unknown = Array.isArray(value) ? value : toObject(value).messages;
  return Array.isArray(messages) ? messages : undefined;
}

function isV1Message(message: unknown): boolean {
  return isObject(message) && Array.isArray(message.parts) && typeof toObject(message.info).role === "string";
}

function isV2Message(message: unknown): boolean {
  return isObject(message) && typeof message.type === "string" && "id" in message;
}

function findSessionDirectory(info: JsonObject, messages: readonly JsonObject[]): string | undefined {
  const paths = messages.map((message) => toObject(message.info).path).find(isObject);
  return toNonEmptyString(info.directory ?? toObject(info.location).directory ?? paths?.cwd);
}
