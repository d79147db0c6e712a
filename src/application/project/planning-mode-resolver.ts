import { inject, injectable } from "tsyringe";
import { NOISE_TOKENS } from "../../domain/budget/token-scale.js";
import { UsageCalibrator } from "../../domain/budget/usage-calibrator.js";
import type { Step, Transcript } from "../../domain/history/transcript.js";
import type { PlannedRequest } from "../../domain/planning/planner-session.js";
import type { PlanningConditions } from "../../domain/planning/planner.js";
import { isFoldingEnabled } from "../../domain/settings/settings.js";
import { Engines, type Engine } from "../ports/engines.js";

/** The engine and conditions with which a request of a session is planned. */
export interface PlanningMode {
  readonly sessionId: string;
  readonly agent: string | undefined;
  readonly steps: readonly Step[];
  readonly engine: Engine;
  readonly conditions: PlanningConditions;
}

interface ResolvedMode extends PlanningMode {
  readonly planned: PlannedRequest;
  /** The session would not fit under its settings. */
  readonly isOversized: boolean;
}

/**
 * Chooses between a session's settings and a frozen plan. A session is oversized if it would no longer fit after DCP
 * was disabled or lean was changed to standard. Its last prompt was small, so the host doesn't compact, and not every
 * refusal triggers a compaction. It therefore keeps its folds, gets no new round, and grows until the host compacts it.
 * Reported usage shows where its last round was, so a restart changes nothing.
 */
@injectable()
export class PlanningModeResolver {
  constructor(@inject(Engines) private readonly engines: Engines) {}

  /** Plans an ordinary request with `plan`. Returns `undefined` if the request must be sent as it would be without DCP. */
  resolveRequestMode(
    configured: PlanningMode,
    plan: (mode: PlanningMode) => PlannedRequest,
  ): ResolvedMode | undefined {
    const { steps, conditions, sessionId, agent, engine } = configured;
    const isEnabled = isFoldingEnabled(engine.settings);
    if (!isEnabled && !needsDcp(configured)) return undefined;
    const resolve = (mode: PlanningMode) => ({ ...mode, planned: plan(mode), isOversized: true });
    const needsLean = (mode: ResolvedMode) =>
      engine.settings.profile !== "lean" &&
      UsageCalibrator.exceedsWindowUnfolded(steps, conditions.budget, getFreedTokens(mode));
    const resolveProfile = (mode: ResolvedMode) =>
      needsLean(mode)
        ? resolve({
            ...mode,
            engine: this.engines.getEngine(conditions.budget.model, agent, sessionId, "lean"),
          })
        : mode;

    const current = resolve(configured);
    if (isEnabled && !needsLean(current)) return { ...current, isOversized: false };
    const frozenStepCount = UsageCalibrator.detectPriorFolding(steps).lastRoundIndex;
    const frozen = resolve({ ...configured, conditions: { ...conditions, frozenStepCount } });
    // An enabled profile is overridden only if reported usage proves that the last round removed more than it can.
    if (
      isEnabled &&
      !UsageCalibrator.wasLastPromptShorter(steps.slice(0, frozenStepCount + 1), getFreedTokens(frozen))
    )
      return { ...current, isOversized: false };
    const growing = resolveProfile(frozen);
    return mayGrow(growing.planned) ? growing : resolveProfile(current);
  }

  /** Returns the mode for the host's compaction, or `undefined` if its input must stay unchanged. */
  resolveCompactionMode(configured: PlanningMode, transcript: Transcript): PlanningMode | undefined {
    if (configured.conditions.budget.rules.compactionInput === "last-request")
      return this.resolveRequestMode(configured, ({ engine, conditions }) =>
        engine.planner.planExtension(transcript, conditions),
      );
    if (isFoldingEnabled(configured.engine.settings) || needsDcp(configured)) return configured;
    // A separate prompt lacks the latest steps, so its usage can't prove that it fits. It is changed only if it doesn't.
    const { hasShrunk, maxPromptTokens } = UsageCalibrator.detectPriorFolding(configured.steps);
    return hasShrunk || maxPromptTokens < NOISE_TOKENS ? configured : undefined;
  }
}

function getFreedTokens({ planned }: ResolvedMode): number {
  return planned.index.originalTokens - planned.projection.tokens;
}

/** Returns true if the provider is sure to accept `request`, and reports the usage by which the host will compact. */
function mayGrow(request: PlannedRequest): boolean {
  const { rules, modelInfo } = request.options.budget;
  const willCompact =
    request.calibrator.calibration.isCurrentModel && rules.getThresholdTokens(modelInfo.limits, 0) < Infinity;
  return willCompact && request.projection.tokens <= request.getWindowCapacity().safe;
}

/** Returns true if the session can't continue without DCP: it is oversized, or the provider has refused its reasoning. */
function needsDcp({ steps, conditions }: PlanningMode): boolean {
  const hasRefusal = steps.some(({ thinkingRefusedBy }) => thinkingRefusedBy);
  return hasRefusal || UsageCalibrator.exceedsWindowUnfolded(steps, conditions.budget);
}
