import type { PluginInput } from "@opencode-ai/plugin";
import type { LogFields, LogLevel, Reporter } from "../../../application/ports/reporter.js";
import { runInBackground } from "../shared/scheduling.js";
import { createToast } from "../shared/tui-protocol.js";

export class V1Reporter implements Reporter {
  constructor(private readonly client: PluginInput["client"]) {}

  log(level: LogLevel, message: string, details: LogFields = {}): void {
    // The message has a prefix because OpenCode 1.19 drops `service`.
    const body = { service: "opencode-dcp", level, message: `DCP: ${message}`, extra: details };
    runInBackground(() => this.client.app.log({ body }));
  }

  showToast(level: LogLevel, message: string): void {
    runInBackground(() => this.client.tui.showToast({ body: createToast(level, message) }));
  }
}
