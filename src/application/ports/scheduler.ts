import type { InjectionToken } from "tsyringe";

/** Keeps long computations from blocking the host's requests, which run on the same thread. */
export interface Scheduler {
  /** Await between units of work. It yields only when the current time slice is used up. */
  yieldToEventLoop(): Promise<void>;
}

export const Scheduler: InjectionToken<Scheduler> = Symbol("Scheduler");
