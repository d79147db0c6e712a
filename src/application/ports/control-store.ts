import type { InjectionToken } from "tsyringe";
import type { SessionControls } from "../../domain/history/session-controls.js";

/** Stores the user's prune, pause and pin commands for each session. Its methods never throw. */
export interface ControlStore {
  read(sessionId: string): SessionControls;
  /** Stores the result of `change`, which may be called twice. No other process changes the controls in between. */
  update(sessionId: string, change: (controls: SessionControls) => SessionControls): void;
  delete(sessionId: string): void;
}

export const ControlStore: InjectionToken<ControlStore> = Symbol("ControlStore");
