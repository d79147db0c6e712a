import { formatNumber, formatCount } from "../numbers.js";
import { formatList } from "./formatting.js";
import type { Totals } from "./replay.js";

/** The checks overcount, so a difference of one case, or of this fraction of all cases, is ignored. */
const CONTEXT_LOSS_TOLERANCE = 0.01;
const MAX_RECOMMENDED_PINS = 3;

/** One way in which a request can lack what the model needs. `unit` and `condition` together form its name. */
interface ContextLossMetric {
  readonly unit: string;
  readonly condition: string;
  readonly description: string;
  readonly countLosses: (totals: Totals) => number;
  readonly countCases: (totals: Totals) => number;
}

export const CONTEXT_LOSS_METRICS: readonly ContextLossMetric[] = [
  {
    unit: "request",
    condition: "showing an outdated file",
    description: "The model was shown a copy of a file, but not a later change to it.",
    countLosses: (totals) => totals.staleRequests,
    countCases: (totals) => totals.requests,
  },
  {
    unit: "step",
    condition: "using a name no longer in context",
    description: "An earlier name, such as parseField. A compaction summary is assumed to contain none.",
    countLosses: (totals) => totals.referencingSteps - totals.groundedSteps,
    countCases: (totals) => totals.referencingSteps,
  },
  {
    unit: "edit",
    condition: "quoting lines no longer in context",
    description: "An edit must repeat the lines that it replaces, and the request lacked one of them.",
    countLosses: (totals) => totals.quotingEdits - totals.quotableEdits,
    countCases: (totals) => totals.quotingEdits,
  },
  {
    unit: "edit",
    condition: "of a file no longer in context",
    description: "The model had seen the file, but would have had to read it again. That is in the cost.",
    countLosses: (totals) => totals.edits - totals.editsWithFileInContext,
    countCases: (totals) => totals.edits + totals.editsWithoutPriorRead,
  },
];

/** Returns true if `totals` exceeds both `other` and `baseline` in some metric, by more than the tolerance. */
export function hasMoreContextLoss(totals: Totals, other: Totals, baseline: Totals): boolean {
  return CONTEXT_LOSS_METRICS.some(({ countLosses, countCases }) => {
    const excessCount = countLosses(totals) - Math.max(countLosses(other), countLosses(baseline));
    return excessCount > Math.max(1, CONTEXT_LOSS_TOLERANCE * countCases(totals));
  });
}

/** Names each metric in which `totals` exceeds `baseline`, and the most frequent of `missedFiles`. */
export function describeContextLoss(
  totals: Totals,
  baseline: Totals,
  missedFiles: readonly string[],
): string {
  const losses = CONTEXT_LOSS_METRICS.flatMap(({ unit, condition, countLosses, countCases }) => {
    const [lossCount, baselineCount] = [countLosses(totals), countLosses(baseline)];
    if (lossCount <= baselineCount) return [];
    const caseCount = countCases(totals);
    const share = (lossCount / caseCount).toLocaleString("en-US", {
      style: "percent",
      maximumSignificantDigits: 2,
    });
    return `${formatNumber(lossCount)} of ${formatCount(caseCount, unit)} ${condition} (${share}; ${formatNumber(baselineCount)} with no plugin)`;
  });
  if (losses.length === 0) return "By the replay's checks, the model has what it needs at least as often.";
  return `The model sees ${hasMoreContextLoss(totals, baseline, baseline) ? "less" : "about as much"}: ${formatList(losses)}. ${recommendPins(missedFiles)}`;
}

function recommendPins(missedFiles: readonly string[]): string {
  const files = [...Map.groupBy(missedFiles, (file) => file)]
    .sort(([, left], [, right]) => right.length - left.length)
    .slice(0, MAX_RECOMMENDED_PINS)
    .map(([file, { length }]) => `${file} (${formatCount(length, "step")})`);
  if (files.length === 0) return "None of that came from a file, so there is no file to pin.";
  return `It most often missed ${formatList(files)}, which /dcp-pin keeps in context.`;
}
