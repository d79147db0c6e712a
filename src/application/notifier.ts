import { inject, injectable } from "tsyringe";
import type { ConfigNotice } from "../domain/ports/config-layers.js";
import { ReleaseFeed } from "./ports/release-feed.js";
import { Reporter, type LogLevel } from "./ports/reporter.js";
import { LiveSettings, type SettingsChange } from "./settings/live-settings.js";

/** Each logged notice is a call to the host, and one config file can have thousands of invalid keys. */
const MAX_LOGGED_NOTICES = 50;
const MAX_TOASTED_NOTICES = 3;

const FOLDING_DISABLED_MESSAGE =
  "Folding is off. After you turn it on, restart OpenCode to give the model DCP's tools.";

/** Writes each notice to the log, and also toasts it unless the `notify` setting is false. */
@injectable()
export class Notifier {
  /** Toasts to repeat for a TUI that connects late, or `undefined` once they have been repeated. */
  private startupToasts: { readonly level: LogLevel; readonly message: string }[] | undefined = [];

  constructor(
    @inject(LiveSettings) private readonly liveSettings: LiveSettings,
    @inject(Reporter) private readonly reporter: Reporter,
    @inject(ReleaseFeed) private readonly releases: ReleaseFeed,
  ) {}

  notify(level: LogLevel, message: string): void {
    this.reporter.log(level, message);
    this.showToast(level, message);
  }

  /** Reports configuration problems, and starts the update check in the background. */
  announceStartup(): void {
    const { initial } = this.liveSettings;
    const { notices, settings } = initial;
    for (const line of formatNotices(notices, MAX_LOGGED_NOTICES)) this.reporter.log("warn", line);
    // All notices share one toast, since each toast replaces the previous one.
    const message = formatNotices(notices, MAX_TOASTED_NOTICES).join("\n");
    if (notices.length > 0) this.showStartupToast("warn", message);
    if (!initial.isFoldingOnForAnyModel()) this.reporter.log("info", FOLDING_DISABLED_MESSAGE);
    // A failed update check, such as when offline, is not worth a notice.
    if (settings.enabled && settings.autoUpdate) this.announceUpdate().catch(() => undefined);
  }

  announceSettingsChange({ applied, requiringRestart, notices }: SettingsChange): void {
    const lines = formatNotices(notices, MAX_TOASTED_NOTICES);
    if (requiringRestart.length > 0) lines.push(`Restart OpenCode to apply ${requiringRestart.join(", ")}.`);
    const level = lines.length > 0 ? "warn" : "info";
    if (applied.length > 0) lines.push(`New settings, with no restart needed: ${applied.join(", ")}.`);
    if (lines.length > 0) this.notify(level, lines.join("\n"));
  }

  /** Shows the startup toasts once more, because a TUI starts to listen only after plugins have loaded. */
  repeatStartupToasts(): void {
    const toasts = this.startupToasts ?? [];
    this.startupToasts = undefined;
    if (toasts[0]) this.showToast(toasts[0].level, toasts.map(({ message }) => message).join("\n"));
  }

  private async announceUpdate(): Promise<void> {
    const version = await this.releases.findNewerVersion();
    if (!version) return;
    const message = `opencode-dcp ${version} is available. Nothing was installed.`;
    this.reporter.log("info", message);
    this.showStartupToast("info", message);
  }

  private showStartupToast(level: LogLevel, message: string): void {
    this.startupToasts?.push({ level, message });
    this.showToast(level, message);
  }

  private showToast(level: LogLevel, message: string): void {
    if (this.liveSettings.latest.settings.notify) this.reporter.showToast(level, message);
  }
}

function formatNotices(notices: readonly ConfigNotice[], maxCount: number): string[] {
  const lines = notices.slice(0, maxCount).map(({ message }) => message);
  if (notices.length > maxCount)
    lines.push(`${notices.length - maxCount} more; \`opencode-dcp config\` lists them all.`);
  return lines;
}
