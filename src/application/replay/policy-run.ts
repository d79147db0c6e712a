import type { Step } from "../../domain/history/transcript.js";
import { isFoldingEnabled } from "../../domain/settings/settings.js";
import { COMPACTION_TOKENS } from "../cost/baseline-session.js";
import { sum } from "../numbers.js";
import { getProviderTokens } from "./calibration.js";
import { DispositionTracker } from "./disposition-tracker.js";
import { createSyntheticStep, FidelityChecker, REREAD_INPUT_TOKENS } from "./fidelity-checker.js";
import { findModelSetup } from "./model-setup.js";
import type { ReferenceIndex } from "./reference-index.js";
import { isInherited, type RecordedMessage, type Recording } from "../ports/recording.js";
import { ZERO_TOTALS, type RequestRecord, type PolicyResult, type PromptBreakdown } from "./replay.js";
import { SimulatedProvider, type PromptUsage } from "./simulated-provider.js";
import { SimulatedSession, type SessionOptions } from "./simulated-session.js";

const NO_PROMPT_USAGE: PromptUsage = { prompt: 0, cacheRead: 0, cacheWrite: 0 };

/** Replays one recording under one policy, acting as the host. */
export class PolicyRun {
  private readonly requests: RequestRecord[] = [];
  private readonly dispositions = new DispositionTracker();
  private readonly provider: SimulatedProvider;
  private readonly fidelity: FidelityChecker;
  private readonly lastResponse: RecordedMessage | undefined;
  private readonly counts = { ...ZERO_TOTALS };
  /** The steps since the last compaction. Each model's session resumes at the first step that it lacks. */
  private history: Step[] = [];
  private readonly sessions = new Map<SessionOptions, SimulatedSession>();
  private session: SimulatedSession;
  private lastPromptTokens = 0;
  private hasSentLastRequest = false;
  private attributedCost = 0;
  private breakdown: PromptBreakdown | undefined;

  /** `models` has one entry for each model that responded, and includes `mainModel`. */
  constructor(
    private readonly recording: Recording,
    references: ReferenceIndex,
    private readonly mainModel: SessionOptions,
    private readonly models: readonly SessionOptions[],
  ) {
    this.provider = new SimulatedProvider(mainModel, mainModel.overheadTokens, mainModel.rewrittenResponses);
    this.fidelity = new FidelityChecker(this.counts, references, recording.directory ?? ".");
    this.lastResponse = recording.messages.findLast(({ isResponse }) => isResponse);
    this.session = this.getSession(mainModel);
  }

  /** A message that a fork inherited shapes the later prompts and the cache, but adds to no total. */
  replayMessage(message: RecordedMessage): void {
    this.playMessage(message);
    if (!isInherited(message, this.recording)) return;
    Object.assign(this.counts, ZERO_TOTALS);
    this.provider.resetTotals();
    this.attributedCost = 0;
  }

  private playMessage(message: RecordedMessage): void {
    if (message.compaction?.isManual) return this.compactHistory(true);
    if (!message.isResponse) return this.appendNewSteps(message.steps);
    const options = findModelSetup(message, this.models) ?? this.session.options;
    if (options !== this.session.options) {
      this.session = this.getSession(options);
      this.dispositions.recordRound(this.session, this.requests.length + 1);
    }

    const threshold = options.budget.thresholdTokens;
    const record = { threshold, prompt: 0, cost: 0, isRound: false, triggersCompaction: false };
    this.provider.advanceTo(message, options);
    let usage = this.sendRequest(record);
    const reread = this.fidelity.checkResponse(message, this.session);
    if (reread) {
      this.provider.chargeOutput(REREAD_INPUT_TOKENS, "newTextCost");
      this.appendNewSteps([reread], usage);
      usage = this.sendRequest(record);
    }
    this.requests.push(record);
    if (this.session.isFoldingOn && this.session.state.blocker) this.counts.blockedRequests++;

    this.hasSentLastRequest = message === this.lastResponse;
    const isBreakdownCandidate = record.prompt >= record.threshold || this.hasSentLastRequest;
    if (isBreakdownCandidate && record.prompt > (this.breakdown?.promptTokens ?? 0))
      this.breakdown = this.session.getPromptBreakdown(this.requests.length, record.prompt);
    this.appendNewSteps(message.steps, usage);
  }

  finish(): PolicyResult {
    const { provider, counts, requests, breakdown } = this;
    const { engine, budget } = this.mainModel;
    this.endSession();
    const calls = this.recording.messages.flatMap(({ steps }) => steps).flatMap((step) => step.calls);
    const dispositions = calls.map((call) => this.dispositions.getDisposition(call));
    const foldedOutputs = dispositions.filter(({ disposition }) => disposition.kind === "folded").length;
    const tokensSent = Math.round(provider.totals.tokensSent);
    return {
      isFoldingOn: isFoldingEnabled(engine.settings),
      profile: engine.settings.profile,
      target: budget.targetTokens,
      totals: { ...counts, ...provider.totals, tokensSent, foldedOutputs },
      requests,
      dispositions,
      breakdown,
      missedFiles: this.fidelity.missedFiles,
    };
  }

  /** Sends the next recorded request, or the reread before it, and updates `record`. */
  private sendRequest(record: RequestRecord): PromptUsage {
    if (this.lastPromptTokens >= record.threshold) this.compactHistory(false);
    const prompt = this.session.planPrompt();
    if (prompt.change) {
      this.counts.cacheBreaks++;
      this.dispositions.recordRound(this.session, this.requests.length + 1);
      record.isRound = this.session.state.options.policy.inRounds;
    }
    const usage = this.provider.sendPrompt(prompt);
    this.attributeCost(record);
    record.prompt = this.lastPromptTokens = usage.prompt;
    this.counts.peakPrompt = Math.max(this.counts.peakPrompt, usage.prompt);
    return usage;
  }

  /** Adds the cost charged since the previous call to `record`. */
  private attributeCost(record: RequestRecord): void {
    record.cost += this.provider.totals.cost - this.attributedCost;
    this.attributedCost = this.provider.totals.cost;
  }

  /** Replaces the history with a compaction summary and a tail of recent steps, at most a quarter of the threshold. */
  private compactHistory(isManual: boolean): void {
    const { session, provider, history } = this;
    const { budget, scale } = session.options;
    let tailTokens = Math.min(COMPACTION_TOKENS.tail, budget.thresholdTokens / 4);
    const tailStart = history.findLastIndex((step) => (tailTokens -= this.getStepTokens(step)) < 0) + 1;

    if (budget.rules.compactionInput === "last-request")
      provider.sendPrompt(session.planExtendedCompaction(history), "compactionCost");
    else provider.sendSeparatePrompt(session.getSeparateCompactionTokens(history.slice(0, tailStart)));
    provider.chargeOutput(COMPACTION_TOKENS.summary, "compactionCost");
    provider.truncateCache(this.mainModel.overheadTokens, "compactionCost");
    const previous = this.requests.at(-1);
    if (previous && isManual) this.attributeCost(previous);
    else if (previous) {
      previous.triggersCompaction = true;
      this.counts.compactionCount++;
    }

    // The results describe the last request, which a later compaction does not affect.
    if (this.hasSentLastRequest) return;
    this.endSession(this.requests.length + 1);
    this.lastPromptTokens = 0;
    this.history = [];
    this.sessions.clear();
    this.session = this.getSession(session.options);
    const summary = createSyntheticStep("user", Math.round(COMPACTION_TOKENS.summary / scale));
    this.appendSteps([summary, ...history.slice(tailStart)]);
  }

  private getSession(options: SessionOptions): SimulatedSession {
    const session = this.sessions.getOrInsertComputed(options, () => new SimulatedSession(options));
    session.appendMissingSteps(this.history);
    return session;
  }

  private endSession(compactedAt?: number): void {
    this.dispositions.closeSession(this.session, compactedAt);
    this.counts.loggedSteps += this.session.state.projection.countLoggedSteps();
  }

  private getStepTokens(step: Step): number {
    return getProviderTokens(step, this.session.options.scale, this.session.options.budget.traits);
  }

  private appendNewSteps(steps: readonly Step[], promptUsage?: PromptUsage): void {
    this.provider.addUnsentTokens(sum(steps, (step) => this.getStepTokens(step)));
    this.appendSteps(steps, promptUsage);
  }

  /** Replaces the recorded prompt usage with `promptUsage`, so that the planner calibrates as it would live. */
  private appendSteps(steps: readonly Step[], promptUsage?: PromptUsage): void {
    for (const [index, step] of steps.entries()) {
      const { output = 0, reasoning = 0 } = step.usage ?? {};
      const usage = { ...NO_PROMPT_USAGE, ...(index === 0 && promptUsage), output, reasoning };
      // A step in a compaction's tail keeps the model that wrote it.
      const replayed = {
        ...step,
        model: promptUsage ? this.session.options.budget.model : step.model,
        usage,
      };
      this.history.push(replayed);
      this.session.appendStep(replayed);
      this.dispositions.addCalls(step.calls);
    }
  }
}
