import { lockSync } from "proper-lockfile";
import { toObject } from "../opencode/shared/json-guards.js";

/** A lock is held for about a millisecond, so an older one was left by a process that has died. */
const STALE_LOCK_MS = 2_000;
/** Longer than `STALE_LOCK_MS` plus the second by which the library rounds a lock's time up. */
const LOCK_TIMEOUT_MS = 4_000;
const RETRY_DELAY_MS = 2;

/** Runs `action` under the inter-process lock on `file`, which need not exist. Throws after `LOCK_TIMEOUT_MS`. */
export function withFileLock(file: string, action: () => void): void {
  const release = acquireLock(file);
  try {
    action();
  } finally {
    release();
  }
}

function acquireLock(file: string): () => void {
  const deadlineMs = performance.now() + LOCK_TIMEOUT_MS;
  for (;;) {
    try {
      return lockSync(file, { realpath: false, stale: STALE_LOCK_MS });
    } catch (error) {
      if (toObject(error).code !== "ELOCKED" || performance.now() > deadlineMs) throw error;
      // The library's synchronous API has no retries.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_DELAY_MS);
    }
  }
}
