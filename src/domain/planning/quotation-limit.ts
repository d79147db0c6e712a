// OpenCode 2 quotes a whole turn beside its summary, from stored history, so an oversized turn would never fit.
import type { Budget } from "../budget/budget-resolver.js";
import type { EstimatedTokens } from "../budget/token-scale.js";
import { isSameModel, type Step } from "../history/transcript.js";

/** As shares of the threshold: the largest quotation that stays whole, and what is kept of a larger one. */
const QUOTATION_SHARE = { max: 0.4, kept: 0.15 };
/** A history below this share of the threshold is compacted automatically only after the provider has refused it. */
const EARLY_COMPACTION_SHARE = 0.5;
/** The host's own prompt leaves no space for work below this size, so a smaller report is not evidence of a window. */
const MIN_WINDOW_TOKENS = 12_000;

/** Returns the tokens to keep of the quotation in `step`. */
export function getKeptQuotationTokens(step: Step, { model, thresholdTokens }: Budget): EstimatedTokens {
  const { quotationTokens = 0, automaticCompaction: compaction } = step;
  if (quotationTokens > thresholdTokens * QUOTATION_SHARE.max)
    return Math.floor(thresholdTokens * QUOTATION_SHARE.kept);
  if (!compaction || !isSameModel(compaction.model, model)) return quotationTokens;
  if (compaction.promptTokens + quotationTokens >= thresholdTokens * EARLY_COMPACTION_SHARE)
    return quotationTokens;
  // The real window is smaller than the declared one, and a second refusal would end the turn. The compaction's prompt
  // is the only accepted size that stored history still holds.
  const acceptedTokens = Math.max(compaction.promptTokens, MIN_WINDOW_TOKENS);
  return Math.min(quotationTokens, Math.floor(acceptedTokens * QUOTATION_SHARE.max));
}
