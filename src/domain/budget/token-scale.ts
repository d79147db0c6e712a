import type { ToolCall } from "../history/transcript.js";

// A plain number is assignable to either unit, but the compiler rejects one unit where the other is expected.

/** Tokens as the `TokenEstimator` counts them. */
export type EstimatedTokens = number & { readonly unit?: "estimated" };
/** Tokens as the provider counts them, whether reported or predicted. */
export type ReportedTokens = number & { readonly unit?: "reported" };

/** A scale is reported tokens per estimated token. Text alone can't produce one outside this range. */
export const SCALE_RANGE = { min: 0.5, max: 2.5 };
/** Reminders, dates and instruction files can change a prompt by this much without a new step. */
export const NOISE_TOKENS = 1_500;
/** The maximum scale of a whole conversation: 2.2 bytes per token. */
export const DENSE_SCALE = 1.55;
/** The maximum scale of one output, reached by hashes and minified code. */
const DENSE_STEP_SCALE = 2;
/** Any step's scale may exceed that of the preceding text by this factor. */
const STEP_MARGIN = 1.15;
/** Approximates tokenizer boundaries, so hashes and columns of numbers produce many matches. */
const TOKEN_PATTERN = /[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|\d{1,3}|[^\w\s]{1,2}|\n/g;

/** Returns the most by which `tokens * scale` can underestimate an unreported step of scale `stepScale`. */
export function getMaxUnderestimate(
  tokens: EstimatedTokens,
  scale: number,
  stepScale = DENSE_STEP_SCALE,
): ReportedTokens {
  return tokens * Math.max(0, Math.min(DENSE_STEP_SCALE, Math.max(stepScale, scale * STEP_MARGIN)) - scale);
}

/** Estimates the scale of the outputs of `calls` from their text. Too slow to run on every step. */
export function estimateOutputScale(calls: readonly ToolCall[]): number {
  let [matchCount, estimatedTokens] = [0, 1];
  for (const { output, outputTokens } of calls) {
    matchCount += output.match(TOKEN_PATTERN)?.length ?? 0;
    estimatedTokens += outputTokens;
  }
  return Math.min(DENSE_STEP_SCALE, matchCount / estimatedTokens);
}
