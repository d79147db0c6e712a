import type { Budget } from "./budget-resolver.js";
import { MAX_IMAGE_TOKENS } from "./model-traits.js";
import { getMaxUnderestimate, type EstimatedTokens } from "./token-scale.js";
import type { TokenCalibration } from "./usage-calibrator.js";

/** The headroom is the size of the largest step so far, clamped to these fractions of the threshold. */
const HEADROOM_RATIO = { min: 0.1, max: 0.25 };
/** More unsized parts than this accumulate only if the provider reports no usage. */
const MAX_UNREPORTED_IMAGES = 3;

/** Computes history limits that leave space for the next step. An unsized part counts as an image. */
export class Headroom {
  /** The largest step, including its results. */
  maxStepTokens: EstimatedTokens = 0;
  /** The latest step and the user messages after it, which no usage report includes. */
  unreportedTokens: EstimatedTokens = 0;
  private maxResponseTokens: EstimatedTokens = 0;

  constructor(private readonly budget: Budget) {}

  recordStep(tokens: EstimatedTokens, resultTokens: EstimatedTokens): void {
    this.unreportedTokens = tokens;
    this.maxStepTokens = Math.max(this.maxStepTokens, tokens);
    this.maxResponseTokens = Math.max(this.maxResponseTokens, tokens - resultTokens);
  }

  recordUserMessage(tokens: EstimatedTokens): void {
    this.unreportedTokens += tokens;
  }

  /** Returns the largest history with which the next step stays below the threshold. */
  getMaxHistoryTokens(
    { scale, overheadTokens }: TokenCalibration,
    unsizedPartCount: number,
  ): EstimatedTokens {
    const { rules, thresholdTokens } = this.budget;
    const maxTokens = rules.countsNewResults ? this.maxStepTokens : this.maxResponseTokens;
    const nextStepTokens = Math.min(maxTokens * scale, thresholdTokens * HEADROOM_RATIO.max);
    const headroomTokens =
      Math.max(thresholdTokens * HEADROOM_RATIO.min, nextStepTokens) + unsizedPartCount * MAX_IMAGE_TOKENS;
    return Math.max(0, thresholdTokens - headroomTokens - overheadTokens) / scale;
  }

  /** Returns the history that the provider is `likely` to accept, and that is `safe` if new text has `stepScale`. */
  getHistoryLimits(
    { scale, overheadTokens, shortfallTokens }: TokenCalibration,
    unsizedPartCount: number,
    stepScale?: number,
  ): { likely: EstimatedTokens; safe: EstimatedTokens } {
    const { context, input = context } = this.budget.modelInfo.limits;
    const availableTokens = input - overheadTokens + shortfallTokens;
    const imageTokens = Math.min(unsizedPartCount, MAX_UNREPORTED_IMAGES) * MAX_IMAGE_TOKENS;
    const marginTokens = getMaxUnderestimate(this.unreportedTokens, scale, stepScale) + imageTokens;
    return { likely: availableTokens / scale, safe: (availableTokens - marginTokens) / scale };
  }
}
