import { isSameModel, type ModelRef } from "../history/transcript.js";
import type { Budget } from "./budget-resolver.js";
import { DENSE_SCALE, getMaxUnderestimate } from "./token-scale.js";
import type { EstimatedTokens, ReportedTokens } from "./token-scale.js";
import type { TokenCalibration } from "./usage-calibrator.js";

/** The fraction of the compaction model's input that a plan may fill. A size based on a report has less error. */
const SAFE_INPUT_RATIO = { reported: 0.95, estimated: 0.9 };
/** What the host adds: its instruction and, in a separate prompt, the previous compaction summary. */
const ADDED_TOKENS = { extension: 1_500, separatePrompt: 4_000 };
/** The factor by which the scale may be higher for another model, or in a separate prompt. */
const DENSITY_MARGIN = 1.2;

export interface CompactionBudget {
  /** Reported tokens per estimated token. */
  readonly scale: number;
  readonly maxHistoryTokens: ReportedTokens;
}

/**
 * Returns the scale and the history limit of a compaction by the model of `budget`. `calibration` is for
 * `sessionModel`. `extraImageTokens` is the most by which another model may count the user's images higher.
 */
export function computeCompactionBudget(
  calibration: TokenCalibration,
  sessionModel: ModelRef,
  budget: Budget,
  latestStepTokens: EstimatedTokens,
  extraImageTokens: ReportedTokens,
): CompactionBudget {
  const extendsRequest = budget.rules.compactionInput === "last-request";
  const isSessionModel = isSameModel(budget.model, sessionModel);
  const scale = isSessionModel
    ? getSessionModelScale(calibration, extendsRequest)
    : Math.max(DENSE_SCALE, calibration.scale * DENSITY_MARGIN);
  const isReported = extendsRequest && isSessionModel && calibration.isCurrentModel;
  const ratio = isReported ? SAFE_INPUT_RATIO.reported : SAFE_INPUT_RATIO.estimated;
  const addedTokens = extendsRequest ? ADDED_TOKENS.extension : ADDED_TOKENS.separatePrompt;
  const requestOverhead = isReported
    ? calibration.overheadTokens
    : (calibration.conservativeOverheadTokens * scale) / calibration.scale;
  const overheadTokens = extendsRequest ? requestOverhead + (isSessionModel ? 0 : extraImageTokens) : 0;
  const safeTokens = budget.inputTokens - addedTokens - getMaxUnderestimate(latestStepTokens, scale);
  const maxPromptTokens = Math.min(budget.inputTokens * ratio, safeTokens);
  return { scale, maxHistoryTokens: Math.max(0, Math.floor(maxPromptTokens - overheadTokens)) };
}

function getSessionModelScale(calibration: TokenCalibration, extendsRequest: boolean): number {
  if (extendsRequest) return calibration.conservativeScale;
  // A separate prompt is not retried, so text that this model has not counted is assumed to be dense.
  if (!calibration.isCurrentModel) return Math.max(DENSE_SCALE, calibration.conservativeScale);
  // The input lacks the last summary, so its rounds differ from those sent and some growth is underestimated.
  // Reasoning that was counted exactly is text here, and the retained parts may be denser than the rest.
  return Math.max(1, calibration.conservativeScale, calibration.scale * DENSITY_MARGIN);
}
