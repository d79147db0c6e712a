import type { Attachment, StoredEntry } from "../../../application/ports/session-repository.js";
import type { ToolCall } from "../../../domain/history/transcript.js";
import { createShortId } from "./call-id.js";
import { ContentMeter } from "./content-meter.js";
import { filterNonEmptyStrings, requireArray, requireObject, requireString } from "./json-guards.js";
import { toFiniteNumber, toNonEmptyString, toObject, toObjectArray, type JsonObject } from "./json-guards.js";
import { getCreationTime } from "./message-metadata.js";
import { SESSION_LOAD_TIMEOUT_MS, runWithTimeout } from "./scheduling.js";

/** For recall, which runs the translators for their call ids and needs no token counts. */
export const ZERO_METER = new ContentMeter({ estimateTokens: () => 0 });

/** Returns a response's text entries, then `calls`. Text before a running recall is omitted: it would match the query. */
export function createResponseEntries(
  parts: unknown,
  createdAt: number | undefined,
  calls: readonly StoredEntry[],
): readonly StoredEntry[] {
  if (calls.some(({ call }) => call?.role === "recall" && call.status === "running")) return calls;
  const textEntries = toObjectArray(parts).flatMap(({ type, text }, index): StoredEntry[] => {
    if ((type !== "text" && type !== "reasoning") || typeof text !== "string" || !text.trim()) return [];
    const id = createShortId([createdAt, index, text.slice(0, 64)]);
    return [{ id, otherIds: [], kind: type === "text" ? "reply" : type, text, attachments: [] }];
  });
  return [...textEntries, ...calls];
}

/** Recall never returns these entries, so they have no id. */
export function createMessageEntries(texts: readonly unknown[]): StoredEntry[] {
  return filterNonEmptyStrings(texts).map((text) => ({
    id: "",
    otherIds: [],
    kind: "message",
    text,
    attachments: [],
  }));
}

export function createCallEntry(call: ToolCall, text: string, files: unknown, ids: unknown[]): StoredEntry {
  const kind = call.status === "error" ? "error" : "output";
  const attachments = toObjectArray(files).flatMap(parseAttachment);
  return { id: call.id, otherIds: filterNonEmptyStrings(ids), kind, call, text, attachments };
}

/** OpenCode 1 uses the keys `url` and `filename`, and OpenCode 2 `uri` and `name`. */
function parseAttachment(part: JsonObject): Attachment | [] {
  const mime = toNonEmptyString(part.mime);
  const url = toNonEmptyString(part.url ?? part.uri);
  return mime && url ? { mime, url, name: toNonEmptyString(part.filename ?? part.name) } : [];
}

/** A stored session, with `messages` in its host's format. */
export interface FetchedSession {
  readonly id: string;
  readonly messages: readonly JsonObject[];
  readonly cost: number;
  readonly createdAt: number | undefined;
  /** The first message reverted by `/undo`. It and all later ones remain stored until the next prompt. */
  readonly revertMessageId: string | undefined;
}

export function parseSessionInfo(info: unknown): Omit<FetchedSession, "id" | "messages"> {
  const { cost, revert } = toObject(info);
  const revertMessageId = toNonEmptyString(toObject(revert).messageID);
  return { cost: toFiniteNumber(cost) ?? 0, createdAt: getCreationTime(info), revertMessageId };
}

/** Returns the ids of the sub-agent sessions of `sessionId` at any depth, breadth first. */
export async function listDescendantIds(
  sessionId: string,
  listChildren: (sessionId: string) => Promise<{ readonly data?: unknown }>,
): Promise<string[]> {
  const sessionIds = new Set([sessionId]);
  for (const parentId of sessionIds) {
    const { data } = await runWithTimeout(SESSION_LOAD_TIMEOUT_MS, () => listChildren(parentId));
    for (const child of requireArray(data)) sessionIds.add(requireString(requireObject(child).id));
  }
  return [...sessionIds].slice(1);
}
