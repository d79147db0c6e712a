import type { InjectionToken } from "tsyringe";

/** Ends a command. Only its message is printed, without a stack trace. */
export class CommandError extends Error {}

/** The standard streams of the `opencode-dcp` command. */
export interface CommandConsole {
  printLine(line: string): void;
  printError(message: string): void;
  /** Shows `text` until the next output. Calls are throttled, so a fast operation shows nothing. */
  showProgress(text: string): void;
  clearProgress(): void;
  /** Asks a yes/no `question`. Resolves to true without asking if the command is not interactive. */
  confirm(question: string): Promise<boolean>;
}

export const CommandConsole: InjectionToken<CommandConsole> = Symbol("CommandConsole");
