import { basename } from "node:path";
import QuickLRU from "quick-lru";
import type * as port from "../../../application/ports/session-repository.js";
import type { RequestPurpose } from "../../../domain/ports/host-request.js";
import { parseEmbeddedJson } from "../../exports/embedded-json.js";
import { runProgram } from "../../opencode-program/run-program.js";
import { decodeText } from "../../text/plain-text.js";
import { createCallId } from "../shared/call-id.js";
import { requireObjectArray, toNonEmptyString, toObject, type JsonObject } from "../shared/json-guards.js";
import { getPromptTokens } from "../shared/message-metadata.js";
import { REQUEST_TIMEOUT_MS, runWithTimeout, SESSION_LOAD_TIMEOUT_MS } from "../shared/scheduling.js";
import * as stored from "../shared/stored-sessions.js";
import type { V2Context } from "./v2-context.js";
import { toMessageRecord, toRequestMessage, toV2RecordedMessages } from "./v2-export.js";
import { V2Request, type V2Host } from "./v2-request.js";
import { joinTextParts } from "./v2-tool-part.js";
import { getV2Model, isCompaction, V2Translator } from "./v2-translator.js";

/** The page size for listing child sessions. Only the first page is read. */
const MAX_CHILD_SESSIONS = 1_000;

type Messages = readonly JsonObject[];

export class V2SessionRepository implements port.SessionRepository {
  /** Each session's last loaded records. The cache is small because a long session's take a few megabytes. */
  private readonly recordCache = new QuickLRU<string, Messages>({ maxSize: 16 });
  /** Exported messages by the id of the compaction after them: an export starts a process, and the sidebar polls. */
  private readonly exportCache = new QuickLRU<unknown, Promise<Messages | undefined>>({ maxSize: 8 });

  /** `listTools` returns DCP's own tools, since a request's text depends on whether it offers them. */
  constructor(
    private readonly context: V2Context,
    private readonly host: V2Host,
    private readonly listTools: () => readonly { readonly name: string }[],
    private readonly runExport: (sessionId: string) => Promise<Messages> = exportSession,
  ) {}

  /**
   * Returns the stored data that a request's messages lack: usage, times, exit codes and diffs. If the host fails,
   * returns the previous records, which still cover every step that the previous request was planned from.
   */
  async loadRecords(sessionId: string, purpose: RequestPurpose): Promise<Messages | undefined> {
    const records = await this.fetchMessages(sessionId, REQUEST_TIMEOUT_MS).then(
      (messages) => messages.map(toMessageRecord),
      () => this.recordCache.get(sessionId),
    );
    // A compaction invalidates the recorded usage.
    if (purpose === "summary") this.recordCache.delete(sessionId);
    else if (records) this.recordCache.set(sessionId, records);
    return records;
  }

  async loadSession(sessionID: string): Promise<port.SavedSession | undefined> {
    const session = await this.fetchSession(sessionID);
    const messages = await this.dropRevertedMessages(session);
    const last = messages.findLast((message) => message.type === "assistant" || isCompaction(message));
    if (!last || !getV2Model(last)) return undefined;

    const tools = Object.fromEntries(this.listTools().map(({ name }) => [name, {}]));
    const createRequest = (history: Messages) => {
      const sent = history.map(toRequestMessage).filter(({ content }) => content.length > 0);
      const event = { sessionID, model: last.model, agent: last.agent, tools, messages: sent };
      return new V2Request(event, "request", history, this.host);
    };
    const open = () => createRequest(messages.slice(0, messages.indexOf(last)));
    const reportedPromptTokens = getPromptTokens(last.tokens);
    return {
      latestRequest: isCompaction(last) ? undefined : { open, reportedPromptTokens },
      openNextRequest: () => createRequest(messages),
      rules: this.host.rules,
      loadRecordings: async () => {
        const childIds = await stored.listDescendantIds(sessionID, (parentID) =>
          this.context.session.list({ parentID, limit: MAX_CHILD_SESSIONS }),
        );
        // Sequential, since each may start an export process.
        const subAgents = await Array.fromAsync(childIds, async (id) =>
          this.toRecording(await this.fetchSession(id)),
        );
        return { subAgents, ...(await this.toRecording(session)) };
      },
    };
  }

  async readEntries(sessionId: string): Promise<port.StoredEntryList> {
    const latest = await this.fetchMessages(sessionId);
    const earlier = latest.some(isCompaction) ? await this.exportEarlierMessages(sessionId, latest) : [];
    let translator = new V2Translator(stored.ZERO_METER, []);
    const entries = [...(earlier ?? []), ...latest].flatMap((message) => {
      // Call ids must equal those in the requests of that time, whose history began at the compaction.
      if (isCompaction(message)) {
        translator = new V2Translator(stored.ZERO_METER, []);
        translator.followsCompaction = true;
      }
      if (message.type === "user") return stored.createMessageEntries([message.text]);
      return message.type === "assistant" ? toStoredEntries(message, translator) : [];
    });
    return { entries, startsAtCompaction: !earlier };
  }

  async findForkSource(sessionID: string): Promise<string | undefined> {
    const info = await runWithTimeout(REQUEST_TIMEOUT_MS, () => this.context.session.get({ sessionID }));
    return toNonEmptyString(toObject(toObject(info).fork).sessionID);
  }

  /** Returns the messages from the latest compaction on. The plugin API offers nothing older. */
  private async fetchMessages(sessionID: string, timeoutMs = SESSION_LOAD_TIMEOUT_MS): Promise<Messages> {
    return requireObjectArray(
      await runWithTimeout(timeoutMs, () => this.context.session.context({ sessionID })),
    );
  }

  private async fetchSession(sessionID: string): Promise<stored.FetchedSession> {
    const [messages, info] = await Promise.all([
      this.fetchMessages(sessionID),
      runWithTimeout(SESSION_LOAD_TIMEOUT_MS, () => this.context.session.get({ sessionID })),
    ]);
    return { id: sessionID, messages, ...stored.parseSessionInfo(info) };
  }

  /** An undo can revert the latest compaction, and then the result starts at the previous one. */
  private async dropRevertedMessages(session: stored.FetchedSession): Promise<Messages> {
    const { messages, revertMessageId } = session;
    if (!revertMessageId) return messages;
    const isRevertStart = ({ id }: JsonObject) => id === revertMessageId;
    const all = messages.some(isRevertStart)
      ? messages
      : requireObjectArray(await this.loadEarlierMessages(session));
    const remaining = all.slice(0, Math.max(0, all.findIndex(isRevertStart)));
    return remaining.slice(Math.max(0, remaining.findLastIndex(isCompaction)));
  }

  private async toRecording(session: stored.FetchedSession): Promise<port.RecordedSession> {
    const earlier = await this.loadEarlierMessages(session);
    const messages = toV2RecordedMessages([...(earlier ?? []), ...session.messages], this.host.meter);
    return { messages, isPartial: !earlier, hostCost: session.cost, createdAt: session.createdAt };
  }

  /** Returns the cached `exportEarlierMessages`, or an empty array if the session was never compacted. */
  private async loadEarlierMessages({ id, messages }: stored.FetchedSession): Promise<Messages | undefined> {
    const compaction = messages.findLast(isCompaction);
    if (!compaction) return [];
    if (!this.exportCache.has(compaction.id))
      this.exportCache.set(compaction.id, this.exportEarlierMessages(id, messages));
    return this.exportCache.get(compaction.id);
  }

  /** Returns the exported messages that precede `latest`, or undefined if the export fails. */
  private async exportEarlierMessages(id: string, latest: Messages): Promise<Messages | undefined> {
    const all = await runWithTimeout(SESSION_LOAD_TIMEOUT_MS, () => this.runExport(id)).catch(
      () => undefined,
    );
    const latestIds = new Set(latest.map((message) => message.id));
    const endIndex = all?.findIndex((message) => latestIds.has(message.id));
    return all?.slice(0, endIndex === -1 ? undefined : endIndex);
  }
}

/** Runs the host's `session export`, which returns all finished messages, including those before a compaction. */
export async function exportSession(sessionId: string, program = process.execPath): Promise<JsonObject[]> {
  if (!/^opencode2?(?:\.exe)?$/.test(basename(program)))
    throw new Error(`Cannot export the session: ${basename(program)} only embeds OpenCode`);
  const stdout = await runProgram(program, ["session", "export", "--standalone", sessionId]);
  const documents = [...parseEmbeddedJson(decodeText(stdout))].map(toObject);
  return requireObjectArray(documents.find(({ messages }) => messages)?.messages);
}

function toStoredEntries(message: JsonObject, translator: V2Translator): readonly port.StoredEntry[] {
  const toolParts = requireObjectArray(message.content).filter(({ type }) => type === "tool");
  const { calls, createdAt } = translator.toStep([toRequestMessage(message)], message);
  const callEntries = calls.map((call, callIndex) => {
    const { id, state } = toObject(toolParts[callIndex]);
    const { content = [], error } = toObject(state);
    // `call.output` has an error as JSON, with any files inlined, so the plain text is preferred.
    const text = [toNonEmptyString(toObject(error).message), joinTextParts(content)]
      .filter(Boolean)
      .join("\n");
    // A request without stored history used time 0 in the id.
    const printedIds = [createdAt, 0].map((time) => createCallId(id, { createdAt: time, callIndex }));
    return stored.createCallEntry(call, text || call.output, content, [id, ...printedIds]);
  });
  return stored.createResponseEntries(message.content, createdAt, callEntries);
}
