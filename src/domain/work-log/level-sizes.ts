import type { CallSizeEstimator } from "../indexing/sizing.js";
import type { SizedStep } from "../projection/indexed-step.js";
import type { DetailLevel } from "../projection/log-segment.js";
import { MAX_STEP_TEXT_TOKENS } from "../retention/reuse-model.js";
import { estimateCallLineTokens, formatAppendedText } from "./call-line.js";
import { getBriefTokens, getExcerptTokens } from "./call-excerpt.js";

const MAX_TEXT_TOKENS: Record<DetailLevel, number> = {
  full: MAX_STEP_TEXT_TOKENS,
  excerpt: MAX_STEP_TEXT_TOKENS,
  line: 60,
  count: 0,
};

export const estimateCallSizes: CallSizeEstimator = (call, directory, estimator) => ({
  lineTokens:
    estimateCallLineTokens(call, directory, estimator) +
    Math.ceil(estimator.estimateTokens(formatAppendedText(call, estimator).join())),
  briefTokens: getBriefTokens(call),
  excerptTokens: getExcerptTokens(call),
});

/** Returns how many tokens of the model's text in a step the log shows at `level`. */
export function getStepTextTokens({ indexedStep }: SizedStep, level: DetailLevel): number {
  return Math.min(indexedStep.step.textTokens, MAX_TEXT_TOKENS[level]);
}
