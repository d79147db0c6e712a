import { inject, injectable } from "tsyringe";
import { ProjectDirectory } from "../../domain/history/file-path.js";
import type { SessionControls } from "../../domain/history/session-controls.js";
import { sum } from "../numbers.js";
import { CostComparer } from "../ports/cost-comparer.js";
import type { CostEstimate } from "../ports/cost-totals.js";
import { isOverheadKnown, type ProjectionReport } from "../ports/projection-report.js";
import { Scheduler } from "../ports/scheduler.js";
import { SessionRepository, type SavedSession } from "../ports/session-repository.js";
import { TuiChannel, type LatestRequest } from "../ports/tui-channel.js";
import { getAdvice } from "../project/advice.js";
import { computeContextShares } from "../project/inventory.js";
import { RequestProjector, type Preview } from "../project/request-projector.js";
import { CallLister, listReplacements } from "./call-lister.js";
import { countRefetches } from "./refetch-counts.js";
import { PinChoiceLister } from "./pin-choice-lister.js";
import { SessionStatusStore } from "./session-status-store.js";

/** If reported prompt tokens are below this fraction of the prediction, a different request was sent. */
const MIN_REPORTED_RATIO = 0.7;

const UNREADABLE_REPORT: ProjectionReport = { skipped: "history-unavailable" };
const NOTHING_TO_FOLD_MESSAGE =
  "There is nothing to fold: what is left is recent, protected or too small. /dcp shows it.";

type SessionPreview = Preview & { readonly session?: SavedSession };

/** Derives what the TUI shows from stored history, since no request text is kept. No method rejects. */
@injectable()
export class SessionInspector {
  constructor(
    @inject(SessionStatusStore) private readonly statusStore: SessionStatusStore,
    @inject(SessionRepository) private readonly repository: SessionRepository,
    @inject(RequestProjector) private readonly projector: RequestProjector,
    @inject(CostComparer) private readonly comparer: CostComparer,
    @inject(PinChoiceLister) private readonly pinLister: PinChoiceLister,
    @inject(TuiChannel) private readonly channel: TuiChannel,
    @inject(Scheduler) private readonly scheduler: Scheduler,
    @inject(ProjectDirectory) private readonly directory: string,
  ) {}

  /** Plans the session's latest request again, publishes it as the session's status and returns it. */
  async restoreLatestRequest(sessionId: string): Promise<(SessionPreview & LatestRequest) | undefined> {
    const session = await this.repository.loadSession(sessionId).catch(() => "unreadable" as const);
    if (typeof session !== "object") {
      const unreadable = { report: UNREADABLE_REPORT, reportedPromptTokens: 0, isForecast: true };
      this.statusStore.publishStatus(sessionId, session && unreadable);
      return undefined;
    }
    const preview = await this.previewLatestRequest(sessionId, session);
    const { report } = preview;
    const reportedPromptTokens = session.latestRequest?.reportedPromptTokens ?? 0;
    const cached = this.statusStore.getLatestRequest(sessionId);
    const differsFromSent =
      cached && !cached.isForecast
        ? hasDifferentFolds(report, cached.report)
        : isContradictedByUsage(report, reportedPromptTokens);
    const request = { report, reportedPromptTokens, isForecast: !session.latestRequest || differsFromSent };
    this.statusStore.publishStatus(sessionId, request);
    return { ...preview, ...request, session };
  }

  async sendCostEstimate(sessionId: string): Promise<void> {
    const estimate = await this.repository
      .loadSession(sessionId)
      .then((session) => session && this.estimateCost(session, false))
      .catch(() => undefined);
    this.channel.sendEvent({ type: "estimate", sessionId, estimate });
  }

  /** Sends the inventory for `/dcp`, then the slower cost comparison. */
  async sendDetails(sessionId: string): Promise<void> {
    const { session, plannedRequest } = (await this.restoreLatestRequest(sessionId)) ?? {};
    if (session && plannedRequest) {
      const refetchCounts = await countRefetches(plannedRequest, this.directory, this.scheduler);
      const largestCalls = new CallLister(plannedRequest, this.directory).listLargest();
      const shares = computeContextShares(plannedRequest);
      await this.scheduler.yieldToEventLoop();
      // A pin takes effect at the next request, so only that request has all of them.
      const next = await this.projector.previewRequest(session.openNextRequest, {});
      await this.scheduler.yieldToEventLoop();
      const pinnedCalls = new CallLister(next.plannedRequest ?? plannedRequest, this.directory).listPinned();
      const inventory = { shares, largestCalls, pinnedCalls, refetchCounts };
      this.channel.sendEvent({ type: "details", sessionId, details: { inventory } });
    }
    const estimate = session && (await this.estimateCost(session, true).catch(() => undefined));
    const comparison = estimate ?? "unavailable";
    this.channel.sendEvent({ type: "estimate", sessionId, estimate });
    this.channel.sendEvent({ type: "details", sessionId, details: { comparison } });
  }

  async sendReplacements(sessionId: string): Promise<void> {
    const { plan, plannedRequest, isForecast = true } = (await this.restoreLatestRequest(sessionId)) ?? {};
    const steps = plannedRequest?.index.indexedSteps.map(({ step }) => step) ?? [];
    const replacements = plan ? listReplacements(plan, steps, this.directory) : [];
    this.channel.sendEvent({ type: "details", sessionId, details: { replacements, isForecast } });
  }

  async sendPinChoices(sessionId: string, pinnedIds: readonly string[]): Promise<void> {
    const { report, plannedRequest } = await this.previewNext(sessionId, {});
    if (report.skipped && !plannedRequest)
      return this.channel.sendEvent({ type: "toast", level: "info", message: getAdvice(report).sentence });
    const choices = plannedRequest
      ? await this.pinLister.listChoices(sessionId, plannedRequest, pinnedIds)
      : [];
    this.channel.sendEvent({ type: "choices", sessionId, choices });
  }

  /** Returns why a prune would change nothing, or `undefined` if it would or history is unavailable. */
  async explainNoOpPrune(sessionId: string): Promise<string | undefined> {
    const { report, session } = await this.previewNext(sessionId, { pruneAsked: true });
    if (report.skipped === "history-unavailable") return undefined;
    if (report.skipped ?? report.isOversized) return getAdvice(report).sentence;
    const sent = session?.latestRequest && (await this.projector.previewRequest(session.latestRequest.open));
    return hasDifferentFolds(report, sent?.report ?? {}) ? undefined : NOTHING_TO_FOLD_MESSAGE;
  }

  private async estimateCost(session: SavedSession, includesLean: boolean): Promise<CostEstimate> {
    const { subAgents, ...main } = await session.loadRecordings();
    const host = { rules: session.rules, directory: this.directory };
    const sessions = [main, ...subAgents].map((recorded) => ({
      ...recorded,
      ...host,
      isSubAgent: recorded !== main,
    }));
    return this.comparer.estimateCost(sessions, includesLean);
  }

  /**
   * The overhead is not stored. If the request has no usage that gives its size, an earlier request's does. Finding
   * that in stored history is the last resort, since on OpenCode 2 it takes an export, which lasts seconds.
   */
  private async previewLatestRequest(sessionId: string, session: SavedSession): Promise<Preview> {
    const open = session.latestRequest?.open ?? session.openNextRequest;
    const preview = await this.projector.previewRequest(open);
    if (!preview.report.metrics || isOverheadKnown(preview.report.metrics)) return preview;
    const overheadTokens =
      this.statusStore.getOverheadTokens(sessionId) ??
      (await this.estimateInitialOverhead(sessionId).catch(() => 0));
    return this.projector.previewRequest(async () => Object.assign(await open(), { overheadTokens }));
  }

  /** Loads its own copy of the session, because `loadRecordings` may mutate it. */
  private async estimateInitialOverhead(sessionId: string): Promise<number> {
    const session = await this.repository.loadSession(sessionId);
    const { messages = [] } = (await session?.loadRecordings()) ?? {};
    const usageIndex = messages.findIndex(({ usage }) => usage?.prompt);
    const history = messages.slice(0, Math.max(0, usageIndex)).flatMap(({ steps }) => steps);
    return Math.max(0, (messages[usageIndex]?.usage?.prompt ?? 0) - sum(history, ({ tokens }) => tokens));
  }

  private async previewNext(sessionId: string, controls: Partial<SessionControls>): Promise<SessionPreview> {
    const session = await this.repository.loadSession(sessionId).catch(() => "unreadable" as const);
    if (typeof session !== "object") return { report: session ? UNREADABLE_REPORT : {} };
    return { ...(await this.projector.previewRequest(session.openNextRequest, controls)), session };
  }
}

function hasDifferentFolds({ changes }: ProjectionReport, other: ProjectionReport): boolean {
  const keys = ["foldedOutputs", "loggedSteps"] as const;
  return keys.some((key) => (changes?.[key] ?? 0) !== (other.changes?.[key] ?? 0));
}

/** Returns true if `reportedTokens` shows that the real request was made with other settings, or without DCP. */
function isContradictedByUsage({ metrics }: ProjectionReport, reportedTokens: number): boolean {
  if (!metrics || reportedTokens === 0) return false;
  const { sentPromptTokens, unfoldedPromptTokens, rounds } = metrics;
  const wasSentUnfolded = rounds.length > 0 && reportedTokens > (sentPromptTokens + unfoldedPromptTokens) / 2;
  return wasSentUnfolded || reportedTokens < sentPromptTokens * MIN_REPORTED_RATIO;
}
