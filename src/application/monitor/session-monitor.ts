import { inject, injectable } from "tsyringe";
import { PlannerCache } from "../../domain/planning/planner.js";
import { SessionState } from "../../domain/ports/session-state.js";
import { Notifier } from "../notifier.js";
import { ControlStore } from "../ports/control-store.js";
import { TuiChannel, type TuiRequest } from "../ports/tui-channel.js";
import { ControlTracker } from "../project/control-tracker.js";
import { LiveSettings } from "../settings/live-settings.js";
import { SessionInspector } from "./session-inspector.js";
import { SessionSearcher } from "./session-searcher.js";
import { SessionStatusStore } from "./session-status-store.js";

/** Handles the TUI plugin's requests and the host's session events. No method throws or rejects. */
@injectable()
export class SessionMonitor {
  constructor(
    @inject(SessionStatusStore) private readonly statusStore: SessionStatusStore,
    @inject(SessionInspector) private readonly inspector: SessionInspector,
    @inject(SessionSearcher) private readonly searcher: SessionSearcher,
    @inject(ControlStore) private readonly controls: ControlStore,
    @inject(ControlTracker) private readonly tracker: ControlTracker,
    @inject(SessionState) private readonly sessions: SessionState,
    @inject(PlannerCache) private readonly plannerCache: PlannerCache,
    @inject(TuiChannel) private readonly channel: TuiChannel,
    @inject(Notifier) private readonly notifier: Notifier,
    @inject(LiveSettings) private readonly settings: LiveSettings,
  ) {}

  async handleRequest(request: TuiRequest): Promise<void> {
    this.notifier.repeatStartupToasts();
    if (request.type === "hello") return;
    const { type, sessionId } = request;
    const { pins } = await this.tracker.loadControls(sessionId);
    if (type === "estimate") return this.inspector.sendCostEstimate(sessionId);
    if (type === "log") return this.inspector.sendReplacements(sessionId);
    if (type === "choices") return this.inspector.sendPinChoices(sessionId, pins);
    if (request.type === "search") {
      const { text } = request;
      const result = await this.searcher
        .searchSession(sessionId, text, pins)
        .catch(() => "unavailable" as const);
      return this.channel.sendEvent({ type: "matches", sessionId, text, result });
    }
    if (type === "inspect") {
      this.reloadSettings();
      return this.inspector.sendDetails(sessionId);
    }
    const noOpReason = type === "prune" && (await this.inspector.explainNoOpPrune(sessionId));
    if (noOpReason) return this.channel.sendEvent({ type: "toast", level: "info", message: noOpReason });
    if (request.type === "pin") this.tracker.runCommand(sessionId, request);
    else if (type === "prune" || type === "pause") this.tracker.runCommand(sessionId, { type });
    if (this.statusStore.getLatestRequest(sessionId)) this.statusStore.publishStatus(sessionId);
    else await this.inspector.restoreLatestRequest(sessionId);
  }

  /** Call when the user sends a message. */
  beginTurn(sessionId: string): void {
    this.reloadSettings();
    this.settings.beginTurn(sessionId);
  }

  recordUsage(sessionId: string, reportedPromptTokens: number): void {
    this.statusStore.recordUsage(sessionId, reportedPromptTokens);
  }

  /** Call after a compaction, an undo or a redo. */
  async handleHistoryChange(sessionId: string): Promise<void> {
    this.statusStore.invalidateStatus(sessionId);
    if (this.channel.isListening) await this.inspector.restoreLatestRequest(sessionId);
  }

  deleteSession(sessionId: string): void {
    this.statusStore.deleteStatus(sessionId);
    this.sessions.deleteSession(sessionId);
    this.plannerCache.deleteSession(sessionId);
    this.controls.delete(sessionId);
  }

  private reloadSettings(): void {
    const change = this.settings.reload();
    if (change) this.notifier.announceSettingsChange(change);
  }
}
