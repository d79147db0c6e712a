// Converts OpenCode 2's stored message format, which its exports also use.
import { Buffer } from "node:buffer";
import type { RecordedMessage } from "../../../application/ports/recording.js";
import { TEXT_MIME_TYPES, type ContentMeter } from "../shared/content-meter.js";
import { toNonEmptyString, toObject, toObjectArray, type JsonObject } from "../shared/json-guards.js";
import { parseRecordedMetadata, parseUsage } from "../shared/message-metadata.js";
import { findReasoningRejection } from "../shared/step-builder.js";
import { formatCheckpoint } from "./v2-checkpoint.js";
import { isCompaction, V2Translator } from "./v2-translator.js";

export function toV2RecordedMessages(
  messages: readonly JsonObject[],
  meter: ContentMeter,
): RecordedMessage[] {
  const translator = new V2Translator(meter, []);
  return messages.flatMap((stored): RecordedMessage | [] => {
    const usage = parseUsage(stored.tokens);
    const metadata = parseRecordedMetadata(stored);
    const isManual = stored.reason === "manual";
    if (isCompaction(stored))
      return { isResponse: false, steps: [], compaction: { isManual, usage }, ...metadata };
    const isResponse = stored.type === "assistant";
    const { role, content } = toRequestMessage(stored);
    if (!isResponse && content.length === 0) return [];
    const steps = [translator.toStep([{ role, content }], stored)];
    return { isResponse, usage: isResponse ? usage : undefined, ...metadata, steps };
  });
}

/** Converts a stored message to request format. The `content` is empty if the host sends nothing for it. */
export function toRequestMessage(stored: JsonObject): { id: unknown; role: string; content: JsonObject[] } {
  const isResponse = stored.type === "assistant";
  const content = isResponse ? toObjectArray(stored.content).flatMap(toResponseParts) : toPromptParts(stored);
  return { id: stored.id, role: isResponse ? "assistant" : "user", content };
}

function toResponseParts(part: JsonObject): JsonObject[] {
  if (part.type !== "tool") return [{ ...part, providerMetadata: part.native }];
  const { status, input, content, error } = toObject(part.state);
  const identity = { id: part.id, name: part.name, providerExecuted: part.executed };
  const call = { ...identity, type: "tool-call", input };
  if (status !== "completed" && status !== "error") return [call];
  const result =
    status === "error" ? { type: "error", value: { error, content } } : { type: "content", value: content };
  return [call, { ...identity, type: "tool-result", result }];
}

function toPromptParts(stored: JsonObject): JsonObject[] {
  if (isCompaction(stored)) return [{ type: "text", text: formatCheckpoint(stored) }];
  if (stored.type === "compaction") return [];
  // Only responses are known to have parts. An unknown part type makes the replay warn about this message.
  if (Array.isArray(stored.content)) return [{ type: "unsupported" }];
  const skills = toObjectArray(stored.skills).map(({ text }) => text);
  const texts = [stored.text, stored.command, toObject(stored.output).output, ...skills];
  const files = toObjectArray(stored.files).map(({ mime, data, source, name }) =>
    TEXT_MIME_TYPES.has(mime)
      ? {
          type: "text",
          text: Buffer.from(toNonEmptyString(data) ?? "", "base64").toString(),
          metadata: { attachment: { source, name } },
        }
      : { type: "media", media: { mediaType: mime } },
  );
  return [...texts.filter(toNonEmptyString).map((text) => ({ type: "text", text })), ...files];
}

/** Copies the fields that `V2Translator` reads. A record outlives its request, so its only text is the host's diffs. */
export function toMessageRecord(stored: JsonObject): JsonObject {
  const { id, type, status, reason, time, model, tokens, snapshot, error, content } = stored;
  const calls = toObjectArray(content)
    .filter((part) => part.type === "tool")
    .map(toCallRecord);
  return {
    id,
    type,
    status,
    reason,
    time,
    model,
    tokens,
    snapshot,
    error: findReasoningRejection(error),
    content: calls,
  };
}

function toCallRecord({ type, id, name, state }: JsonObject): JsonObject {
  const { exit, timeout, status, error, toolCalls, files } = toObject(toObject(state).metadata);
  const metadata: JsonObject = { exit, timeout, status, error: error === true };
  if (Array.isArray(toolCalls)) metadata.toolCalls = toObjectArray(toolCalls).map(({ tool }) => ({ tool }));
  metadata.files = toObjectArray(files).map((file) =>
    file.status === "deleted" ? {} : { patch: file.patch },
  );
  return { type, id, name, state: { status: toObject(state).status, metadata } };
}
