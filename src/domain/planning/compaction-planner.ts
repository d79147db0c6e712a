import { inject, injectable } from "tsyringe";
import type { Budget } from "../budget/budget-resolver.js";
import { computeCompactionBudget, type CompactionBudget } from "../budget/compaction-budget.js";
import { MAX_IMAGE_TOKENS } from "../budget/model-traits.js";
import { isSameModel } from "../history/transcript.js";
import { HistoryIndex, type IndexedProjection } from "../indexing/history-index.js";
import { createCompactionSizing } from "../indexing/sizing.js";
import { findFirstChangedIndex } from "../projection/first-change.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import { ProjectionState } from "../projection/projection-state.js";
import { BudgetFolder } from "../strategies/budget-folder.js";
import {
  dropInvalidatedReasoning,
  findLatestResponseIndex,
  LogFitter,
  omitRepeatedMessages,
} from "./log-fitting.js";
import type { PlannedRequest } from "./planner-session.js";

/** The largest share of a compaction's input that the user's images keep once that input has to be shortened. */
const MAX_IMAGE_SHARE = 0.25;

export interface CompactionPlan extends CompactionBudget, IndexedProjection {
  /** The index of the first step that fitting changed, or infinity. */
  readonly firstChangedIndex: number;
}

/** Fits the input of the host's compaction to its model. A folded session can be oversized, and a refused compaction ends it. */
@injectable()
export class CompactionPlanner {
  constructor(@inject(BudgetFolder) private readonly budgetFolder: BudgetFolder) {}

  /** `extension` is the whole history with the last request's folds, and `receiver` the compaction model's budget. */
  planCompaction(extension: PlannedRequest, receiver: Budget): CompactionPlan {
    const input = selectInput(extension, receiver);
    const { index, projection: original } = input;
    const { indexedSteps } = index;
    let projection = original;
    let budget = computeBudget(extension, input, receiver);
    if (projection.tokens * budget.scale > budget.maxHistoryTokens) {
      projection = omitRepeatedMessages(input).shortenMessages(
        "omittedImages",
        listExcessImageMessages(extension, receiver),
      );
      budget = computeBudget(extension, { index, projection }, receiver);
    }
    const goalTokens = budget.maxHistoryTokens / budget.scale;
    if (projection.tokens > goalTokens) {
      const folded = this.budgetFolder.foldToBudget({ index, projection }, goalTokens).projection;
      projection = new LogFitter(index, folded, goalTokens).fitCompactionInput();
    }
    if (receiver.traits.bindsThinking) projection = dropInvalidatedReasoning(input, projection);
    return {
      ...budget,
      index,
      projection,
      firstChangedIndex: findFirstChangedIndex(original, projection, indexedSteps),
    };
  }
}

/** Returns `extension` if the host's compaction extends the last request, and otherwise the host's separate, unfolded prompt. */
function selectInput(extension: PlannedRequest, { rules, traits }: Budget): IndexedProjection {
  if (rules.compactionInput === "last-request") return extension;
  const sizing = createCompactionSizing(rules.compactionInput.outputChars, extension.options.estimator);
  const index = new HistoryIndex({ ...extension.options, traits, sizing });
  for (const { step } of extension.index.indexedSteps) index.addStep(step);
  return { index, projection: new ProjectionState(index.originalTokens) };
}

function computeBudget(
  extension: PlannedRequest,
  { index, projection }: IndexedProjection,
  receiver: Budget,
): CompactionBudget {
  const { indexedSteps } = index;
  const latestTokens = projection.sumStepTokens(
    indexedSteps.slice(Math.max(0, findLatestResponseIndex(index))),
  );
  const omittedCount = countUserImages([...projection.omittedImages]);
  const sentCount = countUserImages(indexedSteps) - omittedCount;
  // The calibrated overhead includes `mediaTokens`, of which the omitted images have their share.
  const { mediaTokens } = extension;
  const sentMediaTokens = Math.max(
    sentCount * (MAX_IMAGE_TOKENS - index.options.sizing.imageTokens),
    mediaTokens * (1 - omittedCount / Math.max(1, index.uncountedCount)),
  );
  const { model } = extension.options.budget;
  return computeCompactionBudget(
    extension.calibrator.calibration,
    model,
    receiver,
    latestTokens,
    sentMediaTokens - mediaTokens,
  );
}

/** Returns the older user messages whose images exceed `MAX_IMAGE_SHARE` of the input of another model, `receiver`. */
function listExcessImageMessages({ index, options }: PlannedRequest, receiver: Budget): IndexedStep[] {
  // A separate prompt has no images, and the session's model has already accepted them.
  if (receiver.rules.compactionInput !== "last-request" || isSameModel(receiver.model, options.budget.model))
    return [];
  const messages = index.indexedSteps.filter(({ step }) => step.author === "user" && step.imageCount > 0);
  let freeTokens = receiver.inputTokens * MAX_IMAGE_SHARE;
  const lastExcessIndex = messages.findLastIndex(
    ({ step }) => (freeTokens -= step.imageCount * MAX_IMAGE_TOKENS) < 0,
  );
  return messages.slice(0, lastExcessIndex + 1);
}

function countUserImages(indexedSteps: readonly IndexedStep[]): number {
  return indexedSteps.reduce((total, { step }) => total + (step.author === "user" ? step.imageCount : 0), 0);
}
