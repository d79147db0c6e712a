import { createInterface } from "node:readline/promises";
import { getSystemErrorMap } from "node:util";
import { CommandError, type CommandConsole } from "../../application/ports/command-console.js";
import { toObject, toFiniteNumber } from "../opencode/shared/json-guards.js";
import { getErrorMessage, replaceControlCharacters } from "../text/plain-text.js";

/** A terminal rewrites the progress line in place, so it can be updated more often than a log. */
const PROGRESS_INTERVAL_MS = { terminal: 250, log: 2_000 };

/** The command line is invalid. */
export class UsageError extends CommandError {}

/** Returns the text of the errno, such as "no such file or directory". Node's own message repeats the path. */
export function describeSystemError(error: unknown): string {
  const [, description] = getSystemErrorMap().get(toFiniteNumber(toObject(error).errno) ?? 0) ?? [];
  return description ?? getErrorMessage(error);
}

/** Writes to the process's standard streams, with control characters replaced. */
export class StdioConsole implements CommandConsole {
  private lastProgressAtMs: number | undefined;
  private isProgressVisible = false;

  printLine(line: string): void {
    this.clearProgress();
    console.log(replaceControlCharacters(line));
  }

  printError(message: string): void {
    this.clearProgress();
    console.error(`opencode-dcp: ${replaceControlCharacters(message)}`);
  }

  showProgress(text: string): void {
    const { isTTY, columns } = process.stderr;
    this.lastProgressAtMs ??= Date.now();
    if (Date.now() - this.lastProgressAtMs < PROGRESS_INTERVAL_MS[isTTY ? "terminal" : "log"]) return;
    this.lastProgressAtMs = Date.now();
    this.clearProgress();
    const line = replaceControlCharacters(text);
    process.stderr.write(isTTY ? line.slice(0, columns - 1) : `${line}\n`);
    this.isProgressVisible = isTTY;
  }

  clearProgress(): void {
    if (!this.isProgressVisible) return;
    process.stderr.cursorTo(0);
    process.stderr.clearLine(1);
    this.isProgressVisible = false;
  }

  async confirm(question: string): Promise<boolean> {
    if (!process.stdin.isTTY || !process.stdout.isTTY) return true;
    const readline = createInterface(process.stdin, process.stdout);
    const answer = await readline.question(`${question} [y/N] `).catch(() => "");
    readline.close();
    return /^y/i.test(answer);
  }
}
