import { appendFileSync, mkdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import type { LogFields, LogLevel, Reporter } from "../../../application/ports/reporter.js";
import type { TuiChannel } from "../../../application/ports/tui-channel.js";
import { replaceControlCharacters } from "../../text/plain-text.js";

const MAX_LOG_BYTES = 1024 * 1024;

/** OpenCode 2 gives server plugins no log or toasts, so this writes `dcp.log` and sends toasts to the TUI plugin. */
export class V2Reporter implements Reporter {
  constructor(
    private readonly logDirectory: string,
    private readonly channel: TuiChannel,
  ) {}

  log(level: LogLevel, message: string, details?: LogFields): void {
    const file = join(this.logDirectory, "dcp.log");
    const line = [new Date().toISOString(), level, message, ...(details ? [JSON.stringify(details)] : [])];
    try {
      mkdirSync(this.logDirectory, { recursive: true });
      if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES)
        renameSync(file, `${file}.old`);
      appendFileSync(file, `${replaceControlCharacters(line.join(" "))}\n`);
    } catch {
      // A logging failure cannot be reported.
    }
  }

  showToast(level: LogLevel, message: string): void {
    this.channel.sendEvent({ type: "toast", level, message });
  }
}
