import { LRUCache } from "lru-cache";
import type { Step } from "../history/transcript.js";
import { HistoryFingerprint } from "./history-fingerprint.js";
import type { PlannerSession } from "./planner-session.js";

const MAX_SESSION_COUNT = 32;
const MAX_CACHE_BYTES = 128 * 2 ** 20;

interface CacheEntry {
  /** All that the session's plans depend on, beside its steps. */
  readonly inputs: string;
  readonly session: PlannerSession;
  readonly fingerprint: HistoryFingerprint;
}

/** Keeps the planner sessions of recent host sessions in memory, so that a request plans only its new steps. */
export class PlannerCache {
  private readonly entries: LRUCache<string, CacheEntry>;

  constructor(maxBytes = MAX_CACHE_BYTES) {
    this.entries = new LRUCache({
      max: MAX_SESSION_COUNT,
      maxSize: maxBytes,
      sizeCalculation: ({ fingerprint }) => fingerprint.sizeBytes,
    });
  }

  /**
   * Returns a session that holds exactly `steps`. The cached one is extended if it has the same `inputs` and its steps
   * are a prefix of `steps`. On any difference, `createSession` supplies an empty one.
   */
  resumeSession(
    sessionId: string,
    inputs: string,
    steps: readonly Step[],
    createSession: () => PlannerSession,
  ): PlannerSession {
    const cached = this.entries.get(sessionId);
    // If appending a step throws, the half-updated session must not stay cached.
    this.entries.delete(sessionId);
    const isHit = cached?.inputs === inputs && cached.fingerprint.isPrefix(steps);
    const { session, fingerprint } = isHit
      ? cached
      : { session: createSession(), fingerprint: new HistoryFingerprint() };
    for (const step of steps.slice(fingerprint.stepCount)) {
      session.appendStep(step);
      fingerprint.addStep(step);
    }
    this.entries.set(sessionId, { inputs, session, fingerprint });
    return session;
  }

  deleteSession(sessionId: string): void {
    this.entries.delete(sessionId);
  }
}
