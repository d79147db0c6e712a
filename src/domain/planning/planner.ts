import { inject, injectable, injectAll } from "tsyringe";
import type { Budget } from "../budget/budget-resolver.js";
import type { ControlMark } from "../history/session-controls.js";
import type { Transcript } from "../history/transcript.js";
import { createRequestSizing } from "../indexing/sizing.js";
import { TokenEstimator } from "../ports/token-estimator.js";
import { StepProtector } from "../protection/step-protector.js";
import { RetentionPolicyClass } from "../retention/retention-policy.js";
import { Settings } from "../settings/settings.js";
import { ConsolidationStrategy } from "../strategies/consolidation-strategy.js";
import { estimateCallSizes } from "../work-log/level-sizes.js";
import { CompactionPlanner, type CompactionPlan } from "./compaction-planner.js";
import { PlannerCache } from "./planner-cache.js";
import { PlannerSession, type Blocker, type PlannedRequest } from "./planner-session.js";
import { PROFILE_RULES, RoundPolicy } from "./round-policy.js";

export { PlannerCache };

/** All that a plan depends on, beside history and settings. */
export interface PlanningConditions {
  readonly budget: Budget;
  /** The overhead to assume until the provider has reported a prompt size. */
  readonly estimatedOverheadTokens: number;
  readonly marks?: readonly ControlMark[] | undefined;
  /** The model can't call the recall tool, so it could not get back what an early round removes. */
  readonly lacksRecall?: boolean | undefined;
  /** The step count of the last request that may have a round. Later requests only extend that one. */
  readonly frozenStepCount?: number | undefined;
}

/** Creates a `PlannerSession` from the settings, and feeds it a whole transcript. */
@injectable()
export class Planner {
  constructor(
    @inject(Settings) private readonly settings: Settings,
    @inject(StepProtector) private readonly protector: StepProtector,
    @inject(TokenEstimator) private readonly estimator: TokenEstimator,
    @injectAll(ConsolidationStrategy) private readonly strategies: readonly ConsolidationStrategy[],
    @injectAll(RetentionPolicyClass) private readonly retentionPolicies: readonly RetentionPolicyClass[],
    @inject(PlannerCache) private readonly cache: PlannerCache,
    @inject(CompactionPlanner) private readonly compactionPlanner: CompactionPlanner,
  ) {}

  /** Plans an ordinary request. `isPruneRequested` says that the model has called `dcp_prune` since the last one. With
   * `sessionId`, planning resumes from that session's previous request where it can, with the same result. */
  planRequest(
    transcript: Transcript,
    conditions: PlanningConditions,
    isPruneRequested = false,
    sessionId?: string,
  ): PlannedRequest {
    const { steps } = transcript;
    // Another plugin's trailing message will be gone when this round is derived again, so it must not affect it.
    const storedCount = steps.findLastIndex(({ id, author }) => id !== undefined || author === "model") + 1;
    const skipsTail = storedCount > 0 && this.worksInRounds(transcript, conditions.budget);
    const stepCount = conditions.frozenStepCount ?? (skipsTail ? storedCount : steps.length);
    const rest = steps.slice(stepCount);
    // If its size is known, it is left out altogether: it changes no plan, and reported usage counts it as overhead.
    const tail = rest.some(({ id, author, uncounted }) => id ?? uncounted ?? author === "model") ? rest : [];
    const { model } = conditions.budget;
    if (sessionId === undefined || tail.length > 0)
      return this.createSession(transcript, conditions, stepCount).planRequest(tail, model, isPruneRequested);
    const inputs = JSON.stringify([this.settings, conditions, { ...transcript, steps: undefined }]);
    const session = this.cache.resumeSession(sessionId, inputs, steps.slice(0, stepCount), () =>
      this.createSession(transcript, conditions),
    );
    return session.planRequest([], model, isPruneRequested);
  }

  /** Plans a request that extends the last ordinary one: it has exactly that one's folds, and starts no round. */
  planExtension(transcript: Transcript, conditions: PlanningConditions): PlannedRequest {
    const { steps } = transcript;
    const responseIndex = steps.findLastIndex(({ author }) => author === "model");
    const stepCount = conditions.frozenStepCount ?? Math.max(0, responseIndex);
    const session = this.createSession(transcript, conditions, stepCount);
    return session.planRequest(steps.slice(stepCount), steps[stepCount]?.model);
  }

  /** Plans the input of the host's compaction. `receiver` is the compaction model's budget. */
  planCompaction(transcript: Transcript, conditions: PlanningConditions, receiver: Budget): CompactionPlan {
    return this.compactionPlanner.planCompaction(this.planExtension(transcript, conditions), receiver);
  }

  /** Returns a session that holds the first `stepCount` steps of `transcript`. */
  createSession(transcript: Transcript, conditions: PlanningConditions, stepCount = 0): PlannerSession {
    const { settings, protector, estimator, retentionPolicies } = this;
    const { budget, estimatedOverheadTokens, marks = [] } = conditions;
    const rules = { ...PROFILE_RULES[settings.profile] };
    // Only pressure then starts a round, and a higher price is a form of it.
    if (conditions.lacksRecall || budget.traits.flattensChangedHistory)
      rules.minEarlyRoundTokens = Math.max(rules.minEarlyRoundTokens, budget.prices.baseTierTokens);
    const strategy = this.strategies.findLast(({ profile }) => profile === settings.profile);
    if (!strategy)
      throw new Error(`No consolidation strategy is bound for the profile "${settings.profile}"`);
    const blockers = new Set<Blocker>(rules.countsMedia ? [] : ["unfamiliar-content", "media"]);
    if (settings["dtc.foldAroundMedia"]) blockers.delete("media");
    const session = new PlannerSession({
      budget,
      traits: budget.traits,
      policy: new RoundPolicy(rules, budget, this.worksInRounds(transcript, budget)),
      sizing: createRequestSizing(budget.traits, rules.countsMedia),
      lacksRecords: transcript.lacksRecords ?? false,
      estimatedOverheadTokens,
      marks,
      blockers,
      strategy,
      protector,
      estimator,
      estimateCallSizes,
      retentionPolicies,
    });
    for (const step of transcript.steps.slice(0, stepCount)) session.appendStep(step);
    return session;
  }

  private worksInRounds({ usesCache }: Transcript, { traits }: Budget): boolean {
    const batching = this.settings["dtc.batching"];
    if (!PROFILE_RULES[this.settings.profile].canFoldExactly || batching === "always") return true;
    return batching === "auto" && (usesCache || !traits.lacksCache || traits.discardsReasoning);
  }
}
