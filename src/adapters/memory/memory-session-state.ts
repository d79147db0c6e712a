import QuickLRU from "quick-lru";
import type { SessionState } from "../../domain/ports/session-state.js";

export const MAX_SESSIONS = 1_000;

interface Session {
  isPrunePending: boolean;
  readonly topics: Set<string>;
}

/** Evicts the least recently used sessions, which at worst loses a pending prune or repeats a toast. */
export class MemorySessionState implements SessionState {
  private readonly sessions = new QuickLRU<string, Session>({ maxSize: MAX_SESSIONS });

  setPrunePending(sessionId: string, isPending: boolean): void {
    if (isPending || this.sessions.has(sessionId))
      this.getOrCreateSession(sessionId).isPrunePending = isPending;
  }

  isPrunePending(sessionId: string): boolean {
    return this.sessions.get(sessionId)?.isPrunePending ?? false;
  }

  markFirstOccurrence(sessionId: string, topic: string): boolean {
    const { topics } = this.getOrCreateSession(sessionId);
    const isFirst = !topics.has(topic);
    topics.add(topic);
    return isFirst;
  }

  deleteSession(sessionId: string): void {
    this.sessions.delete(sessionId);
  }

  private getOrCreateSession(sessionId: string): Session {
    const session = this.sessions.get(sessionId) ?? { isPrunePending: false, topics: new Set() };
    this.sessions.set(sessionId, session);
    return session;
  }
}
