import type { Budget } from "../../domain/budget/budget-resolver.js";
import type { Transcript, Step, ToolCall } from "../../domain/history/transcript.js";
import type { Planner } from "../../domain/planning/planner.js";
import { renderPlan } from "../../domain/commit/render-plan.js";
import type { TokenEstimator } from "../../domain/ports/token-estimator.js";
import { resolveCall, type Plan } from "../../domain/projection/plan.js";
import { fitSections, type Section } from "./summary-sections.js";

/** The summary's share of the tokens below the threshold. The rest is for new steps and the next compaction. */
const MAX_SUMMARY_RATIO = 0.6;

/**
 * Returns a compaction summary: the user's messages among `compactedSteps`, which an earlier compaction replaced,
 * and then what `leanPlanner` would send of `transcript` after a prune, without recall.
 */
export function buildHandOverSummary(
  { transcript, compactedSteps }: { transcript: Transcript; compactedSteps: readonly Step[] },
  budget: Budget,
  leanPlanner: Planner,
  estimator: TokenEstimator,
): string {
  const plannerState = leanPlanner.planRequest(transcript, { budget, estimatedOverheadTokens: 0 }, true);
  const { overheadTokens, conservativeScale } = plannerState.calibrator.calibration;
  const freeTokens = Math.max(budget.thresholdTokens - overheadTokens, budget.thresholdTokens / 4);
  const sections = [
    ...compactedSteps.filter(({ author }) => author === "user").map((step) => toMessageSection(step)),
    ...listPlannedSections(transcript.steps, renderPlan(plannerState, false)),
  ].filter(({ text }) => text !== "");
  return fitSections(sections, (freeTokens * MAX_SUMMARY_RATIO) / conservativeScale, estimator);
}

/** Lists the content of the request that `plan` makes of `steps`. */
function listPlannedSections(steps: readonly Step[], plan: Plan): Section[] {
  const removed = new Set(plan.removedSteps);
  const replies = new Map(plan.replies.map(({ stepIndex, text }) => [stepIndex, text]));
  const results = new Map(plan.folds.map((fold) => [resolveCall(steps, fold), fold.text ?? "(left out)"]));
  const logs = new Map(plan.logBlocks.map((block) => [resolveCall(steps, block), block.text]));
  const fileFolds = Map.groupBy(plan.attachedFileFolds, ({ stepIndex }) => stepIndex);
  const listCallSections = (call: ToolCall): Section[] => [
    { kind: "call", text: `${call.tool} ${JSON.stringify(call.input ?? {})}` },
    { kind: "result", text: (results.get(call) ?? call.output) || "(no output)" },
    { kind: "log", text: logs.get(call) ?? "" },
  ];

  return steps.flatMap((step, index): Section[] => {
    if (removed.has(index)) return [];
    const addedText = (fileFolds.get(index) ?? []).reduce(
      (text, fold) => text.replace(step.attachedFiles?.[fold.fileIndex]?.output ?? "", () => fold.text),
      step.addedText ?? "",
    );
    return [
      toMessageSection(step, replies.get(index)),
      { kind: "attachment", text: addedText },
      { kind: "attachment", text: step.imageCount > 0 ? `(Images left out: ${step.imageCount})` : "" },
      ...step.calls.flatMap(listCallSections),
    ];
  });
}

function toMessageSection({ author, isCompaction, texts }: Step, text = texts.join("\n")): Section {
  const authorKind = author === "user" ? "request" : "reply";
  return { kind: isCompaction ? "summary" : authorKind, text: text.trim() };
}
