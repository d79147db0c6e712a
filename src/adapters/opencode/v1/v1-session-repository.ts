import type { PluginInput } from "@opencode-ai/plugin";
import type * as port from "../../../application/ports/session-repository.js";
import { requireArray, requireObject, requireObjectArray, toObject } from "../shared/json-guards.js";
import type { JsonObject } from "../shared/json-guards.js";
import { getPromptTokens } from "../shared/message-metadata.js";
import { REQUEST_TIMEOUT_MS, runWithTimeout, SESSION_LOAD_TIMEOUT_MS } from "../shared/scheduling.js";
import * as stored from "../shared/stored-sessions.js";
import { toV1RecordedMessages } from "./v1-export.js";
import { findV1ForkSource } from "./v1-fork-source.js";
import { V1Request, type V1RequestContext } from "./v1-request.js";
import { V1Translator } from "./v1-translator.js";

export class V1SessionRepository implements port.SessionRepository {
  /** Ids of the sessions that were last seen with a pending `/undo`. */
  private readonly revertedSessionIds = new Set<string>();

  constructor(
    private readonly client: PluginInput["client"],
    private readonly host: V1RequestContext,
  ) {}

  async loadSession(id: string): Promise<port.SavedSession | undefined> {
    const session = await this.fetchSession(id);
    const { revertMessageId } = session;
    if (revertMessageId) this.revertedSessionIds.add(id);
    const revertIndex = revertMessageId ? findMessageIndex(session.messages, revertMessageId) : -1;
    const messages = revertIndex < 0 ? session.messages : session.messages.slice(0, revertIndex);
    if (messages.length === 0) return undefined;

    const createRequest = (endIndex?: number) =>
      new V1Request(selectMessagesInContext(messages.slice(0, endIndex)), this.host);
    const responseIndex = messages.findLastIndex(isResponse);
    const reportedPromptTokens = getPromptTokens(getInfo(messages[responseIndex]).tokens);
    const latestRequest = { open: () => createRequest(responseIndex), reportedPromptTokens };
    return {
      latestRequest: responseIndex > messages.findLastIndex(isCompaction) ? latestRequest : undefined,
      openNextRequest: () => createRequest(),
      rules: this.host.rules,
      loadRecordings: async () => {
        const childIds = await stored.listDescendantIds(id, (id) =>
          this.client.session.children({ path: { id } }),
        );
        const children = await Promise.all(childIds.map((childId) => this.fetchSession(childId)));
        return { subAgents: children.map((child) => this.toRecording(child)), ...this.toRecording(session) };
      },
    };
  }

  async readEntries(id: string): Promise<port.StoredEntryList> {
    const messages = await this.fetchMessages(id);
    // Compaction mode also includes the calls of failed responses.
    const translator = new V1Translator(stored.ZERO_METER, {}, true);
    const entries = messages.flatMap((message) => toStoredEntries(message, translator));
    return { entries, startsAtCompaction: false };
  }

  findForkSource(id: string): Promise<string | undefined> {
    return runWithTimeout(REQUEST_TIMEOUT_MS, () => findV1ForkSource(this.client, id));
  }

  /** Returns true if a `session.updated` event's `info` shows an undo or a redo, which have no events of their own. */
  trackRevert(info: { readonly id: string }): boolean {
    if (!stored.parseSessionInfo(info).revertMessageId) return this.revertedSessionIds.delete(info.id);
    this.revertedSessionIds.add(info.id);
    return true;
  }

  private async fetchMessages(id: string): Promise<readonly unknown[]> {
    const listMessages = () => this.client.session.messages({ path: { id } });
    return requireArray((await runWithTimeout(SESSION_LOAD_TIMEOUT_MS, listMessages)).data);
  }

  private async fetchSession(id: string): Promise<stored.FetchedSession> {
    const [messages, info] = await Promise.all([
      this.fetchMessages(id),
      runWithTimeout(SESSION_LOAD_TIMEOUT_MS, () => this.client.session.get({ path: { id } })),
    ]);
    return { id, messages: messages.map(requireObject), ...stored.parseSessionInfo(info.data) };
  }

  private toRecording({ messages, cost, createdAt }: stored.FetchedSession): port.RecordedSession {
    return {
      messages: toV1RecordedMessages(messages, this.host.meter),
      isPartial: false,
      hostCost: cost,
      createdAt,
    };
  }
}

/** Returns what a request contains: the latest compaction and its trigger, the tail that it kept, and later messages. */
export function selectMessagesInContext(messages: readonly JsonObject[]): JsonObject[] {
  const compactionIndex = messages.findLastIndex(isCompaction);
  const { parentID } = getInfo(messages[compactionIndex]);
  const triggerIndex = compactionIndex < 0 ? -1 : findMessageIndex(messages, parentID);
  if (triggerIndex < 0) return [...messages];

  const triggerParts = requireObjectArray(messages[triggerIndex]?.parts);
  const tailId = triggerParts.find(({ type }) => type === "compaction")?.tail_start_id;
  const tailIndex = tailId === undefined ? -1 : findMessageIndex(messages, tailId);
  const tail = tailIndex < 0 ? [] : messages.slice(tailIndex, triggerIndex);
  return messages.slice(triggerIndex, compactionIndex + 1).concat(tail, messages.slice(compactionIndex + 1));
}

function findMessageIndex(messages: readonly JsonObject[], id: unknown): number {
  return messages.findIndex((message) => getInfo(message).id === id);
}

function isCompaction(message: JsonObject): boolean {
  const { role, summary, finish, error } = getInfo(message);
  return role === "assistant" && summary === true && Boolean(finish) && !error;
}

/** Excludes a user's `!command`, which is stored as an assistant message with a tool part and no `step-start`. */
function isResponse(message: JsonObject): boolean {
  const { role, summary } = getInfo(message);
  const types = requireObjectArray(message.parts).map(({ type }) => type);
  return role === "assistant" && !summary && (types.includes("step-start") || !types.includes("tool"));
}

function getInfo(message: JsonObject | undefined): JsonObject {
  return toObject(message?.info);
}

function toStoredEntries(message: unknown, translator: V1Translator): readonly port.StoredEntry[] {
  const steps = translator.toSteps(message);
  if (steps[0]?.author !== "model") return stored.createMessageEntries(steps[0]?.texts ?? []);
  const callEntries = steps.flatMap(({ calls, firstCallIndex }) =>
    calls.map((call, callIndex) => {
      const { callID, state } = toObject(translator.resultParts[firstCallIndex + callIndex]);
      const { output, attachments } = requireObject(state);
      // The host's own pruning only marks an output, so the original is still stored.
      const text = call.status === "completed" && typeof output === "string" ? output : call.output;
      return stored.createCallEntry(call, text, attachments, [callID]);
    }),
  );
  return stored.createResponseEntries(toObject(message).parts, steps[0].createdAt, callEntries);
}
