import type { ModelTraits } from "../../domain/budget/model-traits.js";
import { NOISE_TOKENS, SCALE_RANGE } from "../../domain/budget/token-scale.js";
import { type Step, isSameModel, type ModelRef } from "../../domain/history/transcript.js";
import { createRequestSizing } from "../../domain/indexing/sizing.js";
import { sum } from "../numbers.js";
import { getResponseModel, type RecordedMessage, type Recording } from "../ports/recording.js";

/** Approximate billed size of a screenshot. The planner's own estimates are upper bounds. */
export const IMAGE_TOKENS = 1_400;

/** How far message framing and rounding can reduce a prompt's growth. A fold removes more. */
const SHRINK_TOLERANCE_TOKENS = 200;
/** A prompt that read this fraction of the previous one from the cache extended it. */
const MIN_EXTENSION_HIT_RATIO = 0.9;
const MIN_MEDIAN_FRACTION = 0.8;

interface PromptGrowth {
  readonly model: ModelRef | undefined;
  readonly reportedTokens: number;
  readonly estimatedTokens: number;
}

/** Converts the planner's estimates to the sizes that the recording's provider would report. */
export interface Calibration {
  /** Provider tokens per estimated token. */
  readonly scale: number;
  /** The system prompt and tool definitions, which an export does not contain. */
  readonly overheadTokens: number;
  /** Responses whose prompt changed by more than its new text explains, as after a round or an undone fold. */
  readonly rewrittenResponses: ReadonlySet<RecordedMessage>;
}

/** Compares each recorded prompt with the previous one. `growth` lists the changes that text alone caused. */
export function analyzePromptChanges({ messages }: Pick<Recording, "messages">, traits: ModelTraits) {
  const growth: PromptGrowth[] = [];
  const rewrittenResponses = new Set<RecordedMessage>();
  let previous: RecordedMessage | undefined;
  let addedSteps: Step[] = [];
  let isFolded = false;
  let turnReasoningTokens = 0;
  for (const message of messages) {
    if (message.compaction) [previous, isFolded] = [undefined, false];
    const { prompt = 0, cacheRead = 0 } = message.usage ?? {};
    if (prompt > 0 && previous?.usage) {
      const model = getResponseModel(message);
      const reportedTokens = prompt - previous.usage.prompt;
      const estimatedTokens = sum(addedSteps, (step) => estimateStepTokens(step, traits));
      const isText = !addedSteps.some(({ uncounted }) => uncounted);
      const minTokens = sum(addedSteps, ({ tokens }) => tokens) * SCALE_RANGE.min - SHRINK_TOLERANCE_TOKENS;
      const maxTokens = isText ? estimatedTokens * SCALE_RANGE.max + NOISE_TOKENS : Infinity;
      // Some providers drop a turn's reasoning at the next user message.
      const startsTurn = addedSteps.some(({ author }) => author === "user");
      const droppedTokens = startsTurn ? turnReasoningTokens : 0;
      turnReasoningTokens -= droppedTokens;
      const isResized = reportedTokens < minTokens - droppedTokens || reportedTokens > maxTokens;
      // After the first fold, a prompt can change at the same size: by a small round, a pin or an undone round.
      const mayBeRewritten: boolean = isFolded && cacheRead < previous.usage.prompt * MIN_EXTENSION_HIT_RATIO;
      const isComparable =
        isText && !mayBeRewritten && !areDifferentModels(model, getResponseModel(previous));
      if (isResized || (mayBeRewritten && startsTurn && cacheRead > 0)) rewrittenResponses.add(message);
      else if (isComparable && reportedTokens >= minTokens)
        growth.push({ model, reportedTokens, estimatedTokens });
      isFolded ||= isResized;
    }
    if (prompt > 0) [previous, addedSteps] = [message, []];
    turnReasoningTokens += message.usage?.reasoning ?? 0;
    addedSteps.push(...message.steps);
  }
  return { growth, rewrittenResponses };
}

/** Calibrates on the usage of `model`, or on that of all models if it reported none. Tokenizers differ by model. */
export function calibrateRecording(
  recording: Pick<Recording, "messages">,
  traits: ModelTraits,
  model?: ModelRef,
): Calibration {
  const { growth: allGrowth, rewrittenResponses } = analyzePromptChanges(recording, traits);
  const modelGrowth = allGrowth.filter((entry) => !areDifferentModels(entry.model, model));
  const samples = modelGrowth.length > 0 ? modelGrowth : allGrowth;
  const usesCache = recording.messages.some(({ usage }) => usage?.cacheRead);
  const growth = usesCache ? samples : dropLowOutliers(samples);
  const estimated = sum(growth, (entry) => entry.estimatedTokens);
  const measuredScale = estimated > 0 ? sum(growth, (entry) => entry.reportedTokens) / estimated : 1;
  const scale = Math.min(Math.max(measuredScale, SCALE_RANGE.min), SCALE_RANGE.max);

  const firstIndex = recording.messages.findIndex(({ usage }) => usage?.prompt);
  const firstPromptTokens = recording.messages[firstIndex]?.usage?.prompt ?? 0;
  const initialSteps = recording.messages.slice(0, firstIndex).flatMap(({ steps }) => steps);
  const initialTokens = sum(initialSteps, (step) => getProviderTokens(step, scale, traits));
  return { scale, rewrittenResponses, overheadTokens: Math.max(0, firstPromptTokens - initialTokens) };
}

/** With no cache reads to show that a prompt extended the previous one, a small fold looks like low growth. */
function dropLowOutliers(growth: readonly PromptGrowth[]): PromptGrowth[] {
  const getScale = (entry: PromptGrowth) => entry.reportedTokens / (entry.estimatedTokens || 1);
  const medianScale = growth.map(getScale).sort((left, right) => left - right)[growth.length >> 1] ?? 0;
  return growth.filter((entry) => getScale(entry) >= MIN_MEDIAN_FRACTION * medianScale);
}

/** Returns the size of an unmodified `step` in provider tokens. */
export function getProviderTokens(step: Step, scale: number, traits: ModelTraits): number {
  return estimateStepTokens(step, traits) * scale + step.imageCount * IMAGE_TOKENS;
}

/** Returns false if either model is unknown. */
export function areDifferentModels(left: ModelRef | undefined, right: ModelRef | undefined): boolean {
  return left !== undefined && right !== undefined && !isSameModel(left, right);
}

/** Returns the planner's estimate, including the hidden reasoning that the provider reported. */
function estimateStepTokens(step: Step, traits: ModelTraits): number {
  return step.tokens + createRequestSizing(traits, false).getReasoningTokens(step);
}
