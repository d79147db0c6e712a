import { inject, injectable, type InjectionToken } from "tsyringe";
import { ProjectDirectory } from "../../domain/history/file-path.js";
import { ModelRecordStore } from "../ports/model-record-store.js";
import { ControlStore } from "../ports/control-store.js";
import { TuiChannel, type LatestRequest } from "../ports/tui-channel.js";
import { isOverheadKnown, type ProjectionReport } from "../ports/projection-report.js";

/** `isStale` marks a request whose history has changed since. */
type CachedRequest = LatestRequest & { readonly isStale?: true };

/** Keyed by session id. It may evict any entry, since each can be restored from stored history. */
export const LatestRequestCache: InjectionToken<Map<string, CachedRequest>> = Symbol("LatestRequestCache");

/** Caches each session's latest report and reported usage, and publishes changes to the TUI. */
@injectable()
export class SessionStatusStore {
  constructor(
    @inject(LatestRequestCache) private readonly cache: Map<string, CachedRequest>,
    @inject(ControlStore) private readonly controls: ControlStore,
    @inject(TuiChannel) private readonly channel: TuiChannel,
    @inject(ModelRecordStore) private readonly modelRecords: ModelRecordStore,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  recordReport(report: ProjectionReport): void {
    const { sessionId, purpose } = report;
    if (!sessionId || purpose === "generate") return;
    // The next usage belongs to the compaction request, and the history is replaced after it.
    if (purpose === "summary") return this.invalidateStatus(sessionId);
    this.cache.set(sessionId, { report, reportedPromptTokens: 0, isForecast: false });
    this.publishStatus(sessionId);
  }

  recordUsage(sessionId: string, reportedPromptTokens: number): void {
    const report = this.getLatestRequest(sessionId)?.report;
    if (!report) return;
    this.cache.set(sessionId, { report, reportedPromptTokens, isForecast: false });
    this.publishStatus(sessionId);
  }

  getLatestRequest(sessionId: string): LatestRequest | undefined {
    const cached = this.cache.get(sessionId);
    return cached?.isStale ? undefined : cached;
  }

  /** Returns the overhead of the latest request, if it was known. A change of history doesn't affect it. */
  getOverheadTokens(sessionId: string): number | undefined {
    const metrics = this.cache.get(sessionId)?.report.metrics;
    return metrics && isOverheadKnown(metrics) ? metrics.overheadTokens : undefined;
  }

  /**
   * Sends the session's status to the TUI. `restored` is used only if no request is cached, since a cached one is
   * newer. It is cached in turn, unless it lacks metrics, which may be due to a transient error.
   */
  publishStatus(sessionId: string, restored?: LatestRequest): void {
    const latest = this.getLatestRequest(sessionId) ?? restored;
    if (latest?.report.metrics) this.cache.set(sessionId, latest);
    if (latest) this.recordModel(latest.report);
    if (!this.channel.isListening) return;
    const { paused: isPaused, pruneAsked: isPruneRequested } = this.controls.read(sessionId);
    this.channel.sendEvent({ type: "status", sessionId, status: { latest, isPaused, isPruneRequested } });
  }

  invalidateStatus(sessionId: string): void {
    const cached = this.cache.get(sessionId);
    if (cached) this.cache.set(sessionId, { ...cached, isStale: true });
  }

  deleteStatus(sessionId: string): void {
    this.cache.delete(sessionId);
  }

  /** Saves what the cost estimate needs of the model, unless its limits are assumed. */
  private recordModel({ model, metrics, limitsAssumedFor }: ProjectionReport): void {
    if (!model || !metrics || limitsAssumedFor) return;
    const { modelInfo, thresholdTokens } = metrics;
    this.modelRecords.writeRecord(model, this.directory, { ...modelInfo, thresholdTokens });
  }
}
