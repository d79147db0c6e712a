import type { InjectionToken } from "tsyringe";
import type { HostRules, HostRequestFactory } from "../../domain/ports/host-request.js";
import type { RecordedMessage } from "./recording.js";
import type { ToolCall } from "../../domain/history/transcript.js";

/** All billed messages of one session, including those reverted by a pending `/undo`. */
export interface RecordedSession {
  readonly messages: readonly RecordedMessage[];
  /** True if the messages before the latest compaction could not be loaded. */
  readonly isPartial: boolean;
  /** The cost that the host reports, excluding sub-agents, in dollars, or 0 if it has no prices. */
  readonly hostCost: number;
  /** When the session was created, if it is known. */
  readonly createdAt?: number | undefined;
}

/** A session as the host has stored it. Its requests exclude reverted messages. */
export interface SavedSession {
  /** The latest request, reconstructed. Undefined if there is no response since the start or the latest compaction. */
  readonly latestRequest:
    { readonly open: HostRequestFactory; readonly reportedPromptTokens: number } | undefined;
  /** Reconstructs the next request, without the user's new message. */
  readonly openNextRequest: HostRequestFactory;
  readonly rules: HostRules;
  /** Loads the session and all sub-agent sessions for a replay. It may mutate the messages, so open requests first. */
  loadRecordings(): Promise<RecordedSession & { readonly subAgents: readonly RecordedSession[] }>;
}

/** An image or other file that is attached to a result. */
export interface Attachment {
  readonly mime: string;
  readonly url: string;
  readonly name: string | undefined;
}

/** A call, a reply, a reasoning text or a user's message. */
export interface StoredEntry {
  /** For a call, the id that the work log prints. */
  readonly id: string;
  /** The provider's id, which may repeat, and the ids printed by requests that lacked stored history. */
  readonly otherIds: readonly string[];
  readonly kind: "output" | "error" | "reply" | "reasoning" | "message";
  readonly call?: ToolCall;
  /** The full text, even if the host has cleared it from requests. */
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

export interface StoredEntryList {
  /** Oldest first. */
  readonly entries: readonly StoredEntry[];
  /** True if the entries before the latest compaction could not be loaded. */
  readonly startsAtCompaction: boolean;
}

/** Read-only access to the host's stored sessions. Each method rejects if the host fails or times out. */
export interface SessionRepository {
  /** Returns undefined for a session that has no model yet. */
  loadSession(sessionId: string): Promise<SavedSession | undefined>;
  /** Returns every entry of the session, for recall and search. */
  readEntries(sessionId: string): Promise<StoredEntryList>;
  /** Returns the id of the session that `sessionId` was forked from, or undefined if it is no fork. */
  findForkSource(sessionId: string): Promise<string | undefined>;
}

export const SessionRepository: InjectionToken<SessionRepository> = Symbol("SessionRepository");
