import type { TokenEstimator } from "../ports/token-estimator.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import type { Reply } from "../projection/plan.js";
import { MARKER_TOKENS, type ProjectionState } from "../projection/projection-state.js";
import { truncateEnd } from "./truncation.js";

const REMOVED_MARKER = "[Answered. DCP removed this old reply.]";
const TRUNCATED_MARKER = "\n[DCP cut the rest of this old reply.]";

/** Returns the new text of each old reply that is truncated or loses its reasoning. */
export function renderOldReplies(
  indexedSteps: readonly IndexedStep[],
  projection: ProjectionState,
  estimator: TokenEstimator,
): Reply[] {
  return indexedSteps.flatMap((indexedStep) => {
    const tokens = projection.getOldReplyTokens(indexedStep);
    const losesReasoning = indexedStep.step.reasoning && !projection.log?.repliesKeepReasoning;
    if (tokens === undefined || (tokens === indexedStep.step.textTokens && !losesReasoning)) return [];
    return { stepIndex: indexedStep.index, text: formatReply(indexedStep, tokens, estimator) };
  });
}

function formatReply({ step }: IndexedStep, tokens: number, estimator: TokenEstimator): string {
  const text = step.texts.join("\n\n");
  if (tokens >= step.textTokens) return text;
  if (tokens <= MARKER_TOKENS) return REMOVED_MARKER;
  return truncateEnd(text, tokens - MARKER_TOKENS, estimator) + TRUNCATED_MARKER;
}
