import type { LogLevel } from "../../application/ports/reporter.js";
import type { Tone } from "./row.js";

/** Higher than the priority of the host's paging keys, which would close a dialog. */
export const DIALOG_KEY_PRIORITY = 100;

export interface Command {
  /** The name that the user types after the slash. */
  readonly name: string;
  readonly title: string;
  run(): void;
}

export interface SelectOption {
  readonly value: string;
  readonly title: string;
  readonly footer: string;
  readonly category: string;
}

/** The parts of OpenCode's TUI that DCP uses, independent of the OpenCode version. */
export interface TuiHost {
  getSessionId(): string | undefined;
  getColor(tone: Tone): unknown;
  showToast(level: LogLevel, message: string): void;
  addSidebar(render: (sessionId: () => string) => unknown): void;
  addCommands(commands: readonly Command[]): void;
  showDialog(render: () => unknown): void;
  /** Opens the host's searchable select dialog. */
  showSelect(title: string, options: readonly SelectOption[], onSelect: (value: string) => void): void;
  /** Call while a dialog renders. `keys` override the host's bindings until the dialog closes. */
  bindKeys(keys: Readonly<Record<string, () => void>>, onClose: (callback: () => void) => void): void;
  /** Sends `packet` to the server plugin that owns `sessionId`. Delivery is not confirmed. */
  sendPacket(packet: string, sessionId: string | undefined): Promise<unknown>;
  onPacket(receive: (packet: unknown) => void): void;
  /** Calls `callback` when the server may have restarted and lost its state. */
  onReconnect(callback: () => void): void;
}
