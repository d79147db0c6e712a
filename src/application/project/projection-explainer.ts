import { inject, injectable } from "tsyringe";
import { SessionState } from "../../domain/ports/session-state.js";
import { SessionStatusStore } from "../monitor/session-status-store.js";
import { Notifier } from "../notifier.js";
import { formatCount } from "../numbers.js";
import type { ProjectionReport, SkipReason } from "../ports/projection-report.js";
import { Reporter, type LogFields } from "../ports/reporter.js";
import { LiveSettings } from "../settings/live-settings.js";
import { getAdvice, isRetainedOverTarget } from "./advice.js";

/** Each topic is toasted at most once in a session. */
type ToastTopic = "limits" | "media" | "oversized" | "quota-exceeded" | "first-fold" | "over-target";

/** Skip reasons that indicate an error, and so are logged even without `debug`. */
const ERROR_SKIP_REASONS: ReadonlySet<SkipReason> = new Set([
  "catalog-unavailable",
  "unknown-model",
  "history-unavailable",
  "unfamiliar-content",
  "commit-failed",
  "internal-error",
]);

const QUOTA_EXCEEDED_MESSAGE =
  "The model keeps fetching more than fits in its context at once. Give it a part of the task at a time, " +
  "or choose a model with a larger window.";

/** Logs and toasts a request's report. It uses counts and fixed text, never conversation or error text. */
@injectable()
export class ProjectionExplainer {
  constructor(
    @inject(LiveSettings) private readonly liveSettings: LiveSettings,
    @inject(Reporter) private readonly reporter: Reporter,
    @inject(Notifier) private readonly notifier: Notifier,
    @inject(SessionState) private readonly sessions: SessionState,
    @inject(SessionStatusStore) private readonly statusStore: SessionStatusStore,
  ) {}

  explainReport(report: ProjectionReport): void {
    const { sessionId = "", skipped, limitsAssumedFor } = report;
    const isFirst = (topic: string) => this.sessions.markFirstOccurrence(sessionId, topic);
    this.statusStore.recordReport(report);
    if (this.liveSettings.latest.settings.debug) {
      this.reporter.log("info", "statistics", toLogFields(report));
    } else if (skipped && ERROR_SKIP_REASONS.has(skipped) && isFirst(skipped)) {
      this.reporter.log("warn", "request sent unchanged", { sessionID: sessionId, reason: skipped });
    } else if (limitsAssumedFor && isFirst("limits-assumed")) {
      this.reporter.log("warn", "limits assumed", { sessionID: sessionId, reason: limitsAssumedFor });
    }

    // One toast for each request at most, since a toast replaces the previous one.
    const topic = listToastTopics(report).find(isFirst);
    if (topic === "first-fold") this.notifier.notify("info", this.formatFirstFoldMessage(report));
    else if (topic === "quota-exceeded") this.notifier.notify("warn", QUOTA_EXCEEDED_MESSAGE);
    else if (topic) this.notifier.notify("warn", getAdvice(report).sentence);
  }

  private formatFirstFoldMessage({ changes }: ProjectionReport): string {
    const { settings } = this.liveSettings.initial;
    const canRecall = settings["tool.enabled"] && settings["tool.recall"];
    const action = changes?.loggedSteps
      ? `Turned ${formatCount(changes.loggedSteps, "old step")} into a work log`
      : `Folded ${formatCount(changes?.foldedOutputs ?? 0, "old tool output")}`;
    const recallHint = canRecall ? ", and the model can get them back with dcp_recall" : "";
    return `${action} in what is sent. Stored history is unchanged${recallHint}.`;
  }
}

/** Returns the topics that apply to `report`, highest priority first. */
function listToastTopics(report: ProjectionReport): ToastTopic[] {
  const { skipped, changes, metrics, purpose } = report;
  if (purpose !== "request" && purpose !== "prune") return [];
  if (skipped === "unusable-limits") return ["limits"];
  if (!changes || !metrics) return [];
  const needsFolding = changes.historyTokensBefore > changes.targetTokens || purpose === "prune";
  if (skipped) return skipped === "media" && needsFolding ? ["media"] : [];
  if (report.isOversized) return ["oversized"];

  const topics: ToastTopic[] = [];
  if (metrics.isQuotaExceeded) topics.push("quota-exceeded");
  if (changes.foldedOutputs + changes.loggedSteps > 0) topics.push("first-fold");
  if (isRetainedOverTarget(report) && !metrics.isPaused) topics.push("over-target");
  return topics;
}

function toLogFields(report: ProjectionReport): LogFields {
  const { sessionId, purpose, profile, changes, metrics, skipped, limitsAssumedFor } = report;
  const applied = skipped ? undefined : changes;
  return {
    sessionID: sessionId,
    purpose,
    profile,
    foldedTools: applied?.foldedOutputs ?? 0,
    redundantTools: applied?.redundantOutputs ?? 0,
    loggedSteps: applied?.loggedSteps ?? 0,
    rounds: metrics?.rounds.length,
    estimatedBefore: changes?.historyTokensBefore,
    estimatedAfter: applied?.historyTokensAfter ?? changes?.historyTokensBefore,
    predictedPrompt: applied ? metrics?.sentPromptTokens : metrics?.unfoldedPromptTokens,
    target: changes?.targetTokens,
    threshold: metrics?.thresholdTokens,
    waiting: metrics?.deferralReason,
    reason: skipped,
    limitsAssumedFor,
  };
}
