import pTimeout from "p-timeout";
import type { Scheduler } from "../../../application/ports/scheduler.js";

/** The timeout for a host call that blocks a model request. */
export const REQUEST_TIMEOUT_MS = 2_000;
/** The timeout for loading a whole session, which blocks only a recall or the TUI. */
export const SESSION_LOAD_TIMEOUT_MS = 10_000;

const TIME_SLICE_MS = 4;
/** Non-zero, since the host needs many event loop iterations to send one request. */
const YIELD_DELAY_MS = 8;

export function runWithTimeout<T>(milliseconds: number, operation: () => Promise<T>): Promise<T> {
  return pTimeout(Promise.try(operation), { milliseconds });
}

/** Starts `operation` without waiting for it, and ignores its errors. */
export function runInBackground(operation: () => unknown): void {
  Promise.try(operation).catch(() => undefined);
}

export class TimeSliceScheduler implements Scheduler {
  private lastYieldTimeMs = 0;

  async yieldToEventLoop(): Promise<void> {
    if (performance.now() - this.lastYieldTimeMs < TIME_SLICE_MS) return;
    await new Promise((resolve) => setTimeout(resolve, YIELD_DELAY_MS));
    this.lastYieldTimeMs = performance.now();
  }
}
