import { mayHoldUserAnswer } from "../protection/user-answers.js";
import type { SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { BlockLayout, StepRun } from "../projection/log-segment.js";
import type { LevelAssigner } from "./level-assigner.js";

/** Tool output must not be appended to the user's words, and a pending or provider-held result cannot be modified. */
const UNATTACHABLE_REASONS = new Set(["question", "refusal", "running", "provider-executed"]);

/** A run gets an attachment step of its own if that adds at most this share to its size. */
const MAX_ATTACHMENT_SHARE = 0.25;

/** The latest steps among which a log with no listed run looks for its attachment step, so that a rebuild's time stays level. */
const MAX_SEARCHED_STEPS = 200;

interface PlacedRun extends StepRun {
  readonly steps: SizedStep[];
  readonly attachmentStep?: SizedStep | undefined;
}

/** Returns the cost of retaining `step`, without its results. */
type CostFunction = (step: SizedStep) => number;

/**
 * Decides where the log's text goes. It cannot be a message of its own, so each block of it is appended to the last tool
 * result of a step that stays in the request: its attachment step. A run is a sequence of steps that the log lists, with
 * no retained step or message between them. Attaching each run near its own position keeps the request in order.
 *
 * Adds the attachment steps to `retainedSteps`, and may raise calls in `levels` to the full level.
 * If the segment removes any of `toolSteps`, the result has a block whatever it costs, so that the step is counted.
 */
export function assignLogBlocks(
  toolSteps: readonly SizedStep[],
  levels: LevelAssigner,
  retainedSteps: Set<SizedStep>,
  getCost: CostFunction,
): BlockLayout[] {
  for (;;) {
    const runs = placeRuns(splitIntoRuns(levels.getListedSteps(), retainedSteps), levels, getCost);
    if (retainedSteps.size < levels.end - levels.start && !runs.some((run) => run.attachmentStep)) {
      const getAddedCost = (step: SizedStep) =>
        retainedSteps.has(step) ? 0 : hasHiddenChange(step, levels) ? Infinity : getCost(step);
      const attachmentStep = findCheapest(listLoneCandidates(toolSteps, levels, retainedSteps), getAddedCost);
      const otherRuns = runs
        .splice(0)
        .map((run) => ({ ...run, steps: run.steps.filter((step) => step !== attachmentStep) }));
      runs.push(...otherRuns, { precedingStep: attachmentStep.indexedStep, attachmentStep, steps: [] });
    }
    const attachmentSteps = runs.flatMap(({ attachmentStep }) => attachmentStep ?? []);
    const fullCallCount = levels.fullCalls.size;
    // A retained change shows its text in its input, so it requires all later changes. That can list more steps.
    for (const { calls } of attachmentSteps)
      for (const call of calls) if (call.isChange) levels.requireCall(call);
    if (levels.fullCalls.size > fullCallCount) continue;
    for (const attachmentStep of attachmentSteps) retainedSteps.add(attachmentStep);
    return groupIntoBlocks(runs);
  }
}

/** Returns, in order, the steps that could hold the only block of a segment in which no run has an attachment step. */
function listLoneCandidates(
  toolSteps: readonly SizedStep[],
  { start, end }: LevelAssigner,
  retainedSteps: ReadonlySet<SizedStep>,
): SizedStep[] {
  const latestSteps = toolSteps.slice(Math.max(start, end - MAX_SEARCHED_STEPS), end);
  const nearSteps = [...new Set([...retainedSteps, ...latestSteps])].filter(canAttachLogBlock);
  if (nearSteps.length > 0) return nearSteps.sort((left, right) => left.position - right.position);
  const steps = toolSteps.slice(start, end);
  const attachableSteps = steps.filter(canAttachLogBlock);
  return attachableSteps.length > 0 ? attachableSteps : steps;
}

/** Splits `listedSteps` at retained steps and messages. A run that follows a retained step attaches to it if it can. */
function splitIntoRuns(
  listedSteps: readonly SizedStep[],
  retainedSteps: ReadonlySet<SizedStep>,
): PlacedRun[] {
  const sortedRetained = [...retainedSteps].sort((left, right) => left.position - right.position);
  const runs: PlacedRun[] = [];
  let next = 0;
  for (const step of listedSteps) {
    while ((sortedRetained[next]?.position ?? Infinity) <= step.position) next++;
    const previous = next > 0 ? sortedRetained[next - 1] : undefined;
    if (previous === step) continue;
    const retainedBefore = previous?.precedingMessage === step.precedingMessage ? previous : undefined;
    const precedingStep = retainedBefore?.indexedStep ?? step.precedingMessage;
    const run = runs.at(-1);
    if (run && run.precedingStep === precedingStep) run.steps.push(step);
    else {
      const attachmentStep = retainedBefore && canAttachLogBlock(retainedBefore) ? retainedBefore : undefined;
      runs.push({ precedingStep, steps: [step], attachmentStep });
    }
  }
  return runs;
}

/**
 * Gives a run that has no attachment step one, if that is cheap or the run cannot join a later block. Runs are visited
 * from the newest. The steps before the chosen one become a separate run with no attachment step.
 */
function placeRuns(runs: PlacedRun[], levels: LevelAssigner, getCost: CostFunction): PlacedRun[] {
  const placedRuns: PlacedRun[] = [];
  const getSafeCost = (step: SizedStep) => (hasHiddenChange(step, levels) ? Infinity : getCost(step));
  for (const run of runs.toReversed()) {
    const candidates = run.attachmentStep ? [] : listCandidates(run, levels, getCost);
    const runTokens = run.steps.reduce((total, step) => total + levels.getListedTokens(step), 0);
    let attachmentStep = candidates.find((step) => getSafeCost(step) <= runTokens * MAX_ATTACHMENT_SHARE);
    // File text must stay in order with that file's changes, and the last run has no later block to join.
    const needsBlock = () =>
      run.steps.some((step) => levels.showsFileText(step)) ||
      !placedRuns.some((later) => later.attachmentStep);
    if (!attachmentStep && candidates.length > 0 && needsBlock())
      attachmentStep = findCheapest(candidates, getSafeCost);
    if (!attachmentStep) {
      placedRuns.push(run);
      continue;
    }
    const { position, indexedStep } = attachmentStep;
    const laterSteps = run.steps.filter((step) => step.position > position);
    const earlierSteps = run.steps.filter((step) => step.position < position);
    placedRuns.push({ precedingStep: indexedStep, attachmentStep, steps: laterSteps });
    if (earlierSteps.length > 0) placedRuns.push({ precedingStep: run.precedingStep, steps: earlierSteps });
  }
  return placedRuns.reverse();
}

/**
 * Returns the steps that could be the attachment step of `run`, the preferred one first. They end with the first step that
 * shows a file's text, which would otherwise appear after later steps. A cheaper unlisted step before the run also counts.
 */
function listCandidates(run: PlacedRun, levels: LevelAssigner, getCost: CostFunction): SizedStep[] {
  const { precedingStep, steps } = run;
  const fileTextIndex = steps.findIndex((step) => levels.showsFileText(step));
  const candidates = steps
    .slice(0, fileTextIndex < 0 ? undefined : fileTextIndex + 1)
    .filter(canAttachLogBlock);
  const [first] = steps as [SizedStep];
  const earlier = first.cheapestEarlierStep;
  if (!earlier || !canAttachLogBlock(earlier)) return candidates;
  const isInRun =
    earlier.position >= levels.start && earlier.indexedStep.index > (precedingStep?.index ?? -1);
  const isBetter =
    first !== candidates[0] || hasHiddenChange(first, levels) || getCost(earlier) < getCost(first);
  return isInRun && isBetter ? [earlier, ...candidates] : candidates;
}

/** A run without an attachment step joins the next block, or the last block if none follows. */
function groupIntoBlocks(runs: readonly PlacedRun[]): BlockLayout[] {
  const blocks: { attachmentStep: SizedStep; runs: StepRun[] }[] = [];
  const pendingRuns: StepRun[] = [];
  for (const run of runs) {
    pendingRuns.push(run);
    if (run.attachmentStep) blocks.push({ attachmentStep: run.attachmentStep, runs: pendingRuns.splice(0) });
  }
  blocks.at(-1)?.runs.push(...pendingRuns);
  return blocks;
}

/** The last of equal costs wins, since a later change requires fewer others. */
function findCheapest(steps: readonly SizedStep[], getCost: CostFunction): SizedStep {
  return steps.reduce((best, step) => (getCost(best) < getCost(step) ? best : step));
}

/** Returns true if the step has a file change below the full level. Retaining the step would show that change's text again. */
function hasHiddenChange({ calls }: SizedStep, { fullCalls }: LevelAssigner): boolean {
  return calls.some((call) => call.isChange && !fullCalls.has(call));
}

export function canAttachLogBlock({ calls, indexedStep }: SizedStep): boolean {
  if (indexedStep.step.uncounted === "unfamiliar-content") return false;
  const { call, retentionReason = "" } = calls.at(-1) as SizedCall;
  return !UNATTACHABLE_REASONS.has(retentionReason) && !(call.role === "other" && mayHoldUserAnswer(call));
}
