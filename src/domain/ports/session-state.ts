import type { InjectionToken } from "tsyringe";

/** In-memory state between requests. It has a bounded size, no clock and no conversation text. */
export interface SessionState {
  setPrunePending(sessionId: string, isPending: boolean): void;
  isPrunePending(sessionId: string): boolean;
  /** Returns true only on the first call for `topic` in a session. */
  markFirstOccurrence(sessionId: string, topic: string): boolean;
  deleteSession(sessionId: string): void;
}

export const SessionState: InjectionToken<SessionState> = Symbol("SessionState");
