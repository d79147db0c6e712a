import QuickLRU from "quick-lru";
import { inject, injectable } from "tsyringe";
import { ProjectDirectory } from "../../domain/history/file-path.js";
import {
  applyControl,
  markControls,
  NO_CONTROLS,
  reconcileControls,
  resolveCommand,
} from "../../domain/history/session-controls.js";
import type { Control, SessionControls } from "../../domain/history/session-controls.js";
import type { Step } from "../../domain/history/transcript.js";
import type { UserCommand } from "../../domain/history/typed-command.js";
import { Notifier } from "../notifier.js";
import { ControlStore } from "../ports/control-store.js";
import { SessionRepository } from "../ports/session-repository.js";
import { TuiChannel } from "../ports/tui-channel.js";

const MAX_SESSION_COUNT = 1_000;

const CONFIRMATIONS: Readonly<Record<Control["action"], string>> = {
  prune: "The next request will fold all that it can.",
  pin: "Pinned. It stays in context from the next request on.",
  unpin: "Unpinned. A later round may fold it.",
  pause: "No new rounds in this session, unless it would overflow. /dcp-pause resumes them.",
  resume: "Rounds are resumed in this session.",
};

/** Keeps each session's stored controls in step with the user's commands and with its history. No method rejects. */
@injectable()
export class ControlTracker {
  private readonly inheritances = new QuickLRU<string, Promise<void>>({ maxSize: MAX_SESSION_COUNT });

  constructor(
    @inject(ControlStore) private readonly store: ControlStore,
    @inject(SessionRepository) private readonly repository: SessionRepository,
    @inject(TuiChannel) private readonly channel: TuiChannel,
    @inject(Notifier) private readonly notifier: Notifier,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  /** On first use, a fork gets a copy of the controls of its source. */
  async loadControls(sessionId: string): Promise<SessionControls> {
    if (!this.inheritances.has(sessionId)) this.inheritances.set(sessionId, this.inheritControls(sessionId));
    await this.inheritances.get(sessionId);
    return this.store.read(sessionId);
  }

  /** Returns `stored` as it applies to a request of `steps`. Pending commands apply only with `takesCommands`. */
  resolveControls(stored: SessionControls, steps: readonly Step[], takesCommands: boolean): SessionControls {
    const controls = reconcileControls(stored, steps, this.directory);
    return takesCommands ? markControls(controls, steps) : controls;
  }

  /** Stores the controls with which a request of `steps` is sent, and confirms a command that its user has just typed. */
  saveControls(sessionId: string, steps: readonly Step[]): void {
    const stored = this.store.read(sessionId);
    const { marks } = this.resolveControls(stored, steps, false);
    const typed = marks.find(
      ({ isTyped, stepId }) => isTyped && stepId === steps.findLast(({ id }) => id)?.id,
    );
    if (typed) this.notifier.notify("info", CONFIRMATIONS[typed.action]);
    this.store.update(sessionId, (controls) => this.resolveControls(controls, steps, true));
  }

  runCommand(sessionId: string, command: UserCommand): void {
    const { action } = resolveCommand(this.store.read(sessionId), command);
    // Sent before the write, so that a toast about a failed write replaces this one.
    this.channel.sendEvent({ type: "toast", level: "info", message: CONFIRMATIONS[action] });
    this.store.update(sessionId, (controls) => applyControl(controls, resolveCommand(controls, command)));
  }

  private async inheritControls(sessionId: string): Promise<void> {
    if (this.store.read(sessionId) !== NO_CONTROLS) return;
    const sourceId = await this.repository.findForkSource(sessionId).catch(() => undefined);
    if (!sourceId) return;
    // Even empty controls are stored, so that the source's later commands never reach the fork.
    this.store.update(sessionId, (own) => (own === NO_CONTROLS ? this.store.read(sourceId) : own));
  }
}
