import { inject, injectable } from "tsyringe";
import type { Budget, BudgetProblem } from "../../domain/budget/budget-resolver.js";
import { UsageCalibrator } from "../../domain/budget/usage-calibrator.js";
import { type Transcript, isSameModel, type ModelRef } from "../../domain/history/transcript.js";
import { renderPlan } from "../../domain/commit/render-plan.js";
import type { IndexedProjection } from "../../domain/indexing/history-index.js";
import type { PlannedRequest } from "../../domain/planning/planner-session.js";
import type { Plan } from "../../domain/projection/plan.js";
import { ProjectionCommitter } from "../../domain/commit/projection-committer.js";
import type { SessionControls } from "../../domain/history/session-controls.js";
import type { Step } from "../../domain/history/transcript.js";
import type { HostRequest, HostRequestFactory } from "../../domain/ports/host-request.js";
import { SessionState } from "../../domain/ports/session-state.js";
import { isFoldingEnabled } from "../../domain/settings/settings.js";
import { Engines, type Engine } from "../ports/engines.js";
import { ControlTracker } from "./control-tracker.js";
import { ProjectionExplainer } from "./projection-explainer.js";
import type { ProjectionReport, SkipReason } from "../ports/projection-report.js";
import { computeChanges, computeSessionMetrics } from "./report-metrics.js";
import { PlanningModeResolver } from "./planning-mode-resolver.js";

interface PreparedRequest {
  readonly sessionId: string;
  readonly planned: IndexedProjection;
  /** Absent for a compaction. */
  readonly plannedRequest?: PlannedRequest;
  /** The request's steps, if they change the stored controls. */
  readonly stepsToMark?: readonly Step[] | undefined;
}

export interface Preview {
  readonly report: ProjectionReport;
  readonly plannedRequest?: PlannedRequest | undefined;
  /** Absent if the request is sent unchanged. */
  readonly plan?: Plan;
}

@injectable()
export class RequestProjector {
  constructor(
    @inject(Engines) private readonly engines: Engines,
    @inject(PlanningModeResolver) private readonly modes: PlanningModeResolver,
    @inject(ProjectionCommitter) private readonly committer: ProjectionCommitter,
    @inject(SessionState) private readonly sessions: SessionState,
    @inject(ControlTracker) private readonly controls: ControlTracker,
    @inject(ProjectionExplainer) private readonly explainer: ProjectionExplainer,
  ) {}

  /** Shortens the request that `open` returns, and reports the result to the user. Never rejects. */
  async projectRequest(open: HostRequestFactory): Promise<ProjectionReport> {
    const report: ProjectionReport = {};
    try {
      const request = await open();
      const prepared = await this.prepareRequest(request, report, {}, request.sessionId);
      report.skipped =
        typeof prepared === "string" ? prepared : await this.commitRequest(prepared, request, report);
    } catch {
      report.skipped = "internal-error";
    }
    this.explainer.explainReport(report);
    return report;
  }

  /** Returns what `projectRequest` would do, without changing the request, storing state or notifying. Never rejects. */
  async previewRequest(open: HostRequestFactory, commands?: Partial<SessionControls>): Promise<Preview> {
    const report: ProjectionReport = {};
    try {
      const request = await open();
      const prepared = await this.prepareRequest(request, report, commands);
      if (typeof prepared === "string") return { report: { ...report, skipped: prepared } };
      const { plannedRequest, planned } = prepared;
      if (plannedRequest?.blocker)
        return { report: { ...report, skipped: plannedRequest.blocker }, plannedRequest };
      return { report, plannedRequest, plan: await renderRequestPlan(planned, request, report) };
    } catch {
      return { report: { ...report, skipped: "internal-error" } };
    }
  }

  /** Plans `request` and fills in `report`. Pending commands and `commands` apply; without `commands`, neither does.
   * A preview has no `cacheKey`, since it must not change the planner session that a request is using. */
  private async prepareRequest(
    request: HostRequest,
    report: ProjectionReport,
    commands: Partial<SessionControls> | undefined,
    cacheKey?: string,
  ): Promise<PreparedRequest | SkipReason> {
    const { sessionId, model, agent, purpose } = request;
    Object.assign(report, { sessionId, model, purpose });
    if (!sessionId || !model) return "no-identity";
    const engine = this.engines.getEngine(model, agent, sessionId);
    report.profile = engine.settings.profile;
    if (!isFoldingEnabled(engine.settings))
      report.disabledBy = engine.settings.enabled ? "dtc.enabled" : "enabled";

    const loaded = await loadTranscriptAndBudgets(engine, request, model);
    if (typeof loaded === "string") return report.disabledBy ? "disabled" : loaded;
    const { transcript, budget, receiver } = loaded;
    const { steps } = transcript;
    report.hasBoundThinking =
      budget.traits.bindsThinking && steps.some(({ reasoning }) => reasoning?.isEncrypted);
    const lacksRecall = report.profile === "lean" && !report.disabledBy && (await isRecallWithheld(request));
    const stored = { ...(await this.controls.loadControls(sessionId)), ...commands };
    const takesCommands = commands !== undefined && purpose === "request" && !report.disabledBy;
    const controls = this.controls.resolveControls(stored, steps, takesCommands);
    const conditions = {
      budget,
      estimatedOverheadTokens: request.overheadTokens,
      marks: controls.marks,
      lacksRecall,
    };
    const input = { sessionId, agent, steps, engine, conditions };

    if (purpose === "summary") {
      const mode = this.modes.resolveCompactionMode(input, transcript);
      if (!mode) return "disabled";
      const planned = mode.engine.planner.planCompaction(transcript, mode.conditions, receiver);
      report.limitsAssumedFor = receiver.fallbackReason;
      report.changes = computeChanges(planned, planned.scale, planned.maxHistoryTokens);
      return { sessionId, planned };
    }
    const isPrunePending = takesCommands && this.sessions.isPrunePending(sessionId);
    if (isPrunePending) report.purpose = "prune";
    const mode = this.modes.resolveRequestMode(input, ({ engine: { planner }, conditions }) =>
      purpose === "generate"
        ? planner.planExtension(transcript, conditions)
        : planner.planRequest(transcript, conditions, isPrunePending, cacheKey),
    );
    if (!mode) return "disabled";
    const { planned } = mode;
    report.limitsAssumedFor = receiver.fallbackReason;
    report.isOversized = mode.isOversized;
    report.changes = computeChanges(planned, planned.historyScale, planned.computeMetrics().targetTokens);
    report.metrics = computeSessionMetrics(planned);
    const stepsToMark =
      takesCommands && JSON.stringify(controls) !== JSON.stringify(stored) ? steps : undefined;
    return { sessionId, planned, plannedRequest: planned, stepsToMark };
  }

  private async commitRequest(
    { sessionId, planned, plannedRequest, stepsToMark }: PreparedRequest,
    request: HostRequest,
    report: ProjectionReport,
  ): Promise<SkipReason | undefined> {
    // Before any `await`, so that a command that arrives meanwhile waits for the next request.
    if (stepsToMark) this.controls.saveControls(sessionId, stepsToMark);
    if (plannedRequest?.blocker) return plannedRequest.blocker;
    const plan = await renderRequestPlan(planned, request, report);
    if (!this.committer.commit(plan, request)) return "commit-failed";
    if (request.purpose === "request") this.sessions.setPrunePending(sessionId, false);
    return undefined;
  }
}

/** Returns true if the session's agent has no recall tool. A compaction with its own prompt has no tools to tell by. */
async function isRecallWithheld(request: HostRequest): Promise<boolean> {
  const hasOwnPrompt = request.purpose === "summary" && request.rules.compactionInput !== "last-request";
  return !hasOwnPrompt && !(await request.offersRecall());
}

async function renderRequestPlan(
  planned: IndexedProjection,
  request: HostRequest,
  { disabledBy }: ProjectionReport,
): Promise<Plan> {
  const citesCallIds = planned.projection.log !== undefined || planned.projection.truncatedResults.size > 0;
  return renderPlan(planned, citesCallIds && !disabledBy && (await request.offersRecall()));
}

/** Returns the history, the session model's `budget`, and the `receiver` model's. If one is unknown, the other is used. */
async function loadTranscriptAndBudgets(
  { budgetResolver }: Engine,
  request: HostRequest,
  model: ModelRef,
): Promise<{ transcript: Transcript; budget: Budget; receiver: Budget } | BudgetProblem | "no-identity"> {
  const { compactionModel, rules } = request;
  const isOther = compactionModel !== undefined && !isSameModel(compactionModel, model);
  const [own, other] = await Promise.all([
    budgetResolver.lookUpModel(model),
    isOther ? budgetResolver.lookUpModel(compactionModel) : undefined,
  ]);
  const transcript = request.readTranscript((other ?? own).modelInfo);
  if (request.hasMixedSessionIds && !UsageCalibrator.detectPriorFolding(transcript.steps).hasShrunk)
    return "no-identity";

  const budget = budgetResolver.resolveForHistory(own, rules, transcript.steps);
  const otherBudget = other && budgetResolver.resolveForHistory(other, rules, transcript.steps);
  const receiver = typeof otherBudget === "object" ? otherBudget : budget;
  if (typeof receiver === "string") return receiver;
  return { transcript, budget: typeof budget === "string" ? receiver : budget, receiver };
}
