import type { ToolCall } from "../history/transcript.js";
import type { HistoryIndex } from "../indexing/history-index.js";
import { isReply, type IndexedStep, type SizedCall, type SizedStep } from "../projection/indexed-step.js";
import type { DetailLevels, LogSegment, RetainedStep, ShortenedFile } from "../projection/log-segment.js";
import {
  MARKER_TOKENS,
  NO_BOUNDS,
  type LogBounds,
  type ProjectionState,
} from "../projection/projection-state.js";
import { shortenAttachedFile } from "./attached-files.js";
import { LevelAssigner, type FreeSpace } from "./level-assigner.js";
import { assignLogBlocks } from "./log-block-placement.js";
import { RetainedStepSelector } from "./retained-step-selector.js";
import { estimateWarningTokens, findStaleWarnings } from "./stale-warnings.js";
import { listCalls, listSentSteps, listVisibleCalls } from "./visibility.js";

/** For the log's one explanation, and for each block's tags and heading. */
const OVERHEAD_TOKENS = { explanation: 130, block: 36 };

export interface LayoutOptions {
  readonly bounds: LogBounds;
  /** The position of the first tool step that may change. It must not lie inside an existing segment. */
  readonly start?: number;
  /** Returns the space for ranked items, given the tokens that must stay and those of the frozen segments among them. */
  readonly getFreeSpace: (fixedTokens: number, frozenTokens: number) => FreeSpace;
  /** The calls that a strategy selected for folding, with its name. They lose the full level. */
  readonly strategyChoices?: ReadonlyMap<ToolCall, string> | undefined;
  /** Calls to show in full whatever their value. */
  readonly requiredCalls?: readonly SizedCall[];
}

/**
 * Lays out the old steps from `start` on as one new segment, and leaves everything before it byte-identical.
 * A `start` of 0 rebuilds the whole log, and only a rebuild shortens old replies.
 * `fixedTokens` is the size that the result would have with no ranked item.
 */
export function layOutSegment(
  index: HistoryIndex,
  projection: ProjectionState,
  { bounds, start = 0, getFreeSpace, strategyChoices, requiredCalls = [] }: LayoutOptions,
): { projection: ProjectionState; fixedTokens: number } {
  const { steps, indexedSteps } = index;
  const { toolSteps } = steps;
  const { log, folding } = projection;
  const isRebuild = start === 0;
  const from = isRebuild ? 0 : (toolSteps[start]?.indexedStep.index ?? bounds.steps);
  const end = Math.max(start, toolSteps.findLastIndex((step) => step.indexedStep.index < bounds.steps) + 1);

  // Subtract everything that the new segment replaces.
  const frozenSegments = log?.segments.filter(({ levels }) => levels.start < start) ?? [];
  const replacedSegments = log?.segments.slice(frozenSegments.length) ?? [];
  const sentSteps = listSentSteps(toolSteps, replacedSegments, start, end);
  const previousReplyBound = (log?.bounds ?? NO_BOUNDS).replies;
  const newlyOldSteps = isRebuild ? indexedSteps.slice(previousReplyBound, bounds.replies) : [];
  const isPinnedReply = ({ step }: IndexedStep) => bounds.protection === 0 && steps.pins.hasReply(step);
  const oldReplies = (isRebuild ? indexedSteps.slice(0, previousReplyBound) : []).filter(
    (reply) => log?.replies.has(reply) || (isReply(reply.step) && isPinnedReply(reply)),
  );
  for (const indexedStep of newlyOldSteps) if (isReply(indexedStep.step)) oldReplies.push(indexedStep);
  let tokens = projection.tokens - sumSegmentTokens(replacedSegments) - projection.sumStepTokens(oldReplies);
  for (const { shortenedFiles } of replacedSegments)
    for (const { savedTokens } of shortenedFiles.values()) tokens += savedTokens;
  for (const { indexedStep } of sentSteps) tokens -= projection.getStepTokens(indexedStep);

  // Add what must stay. A change's input is excluded from the cost, since `levels` counts it.
  const getCost = (step: SizedStep) =>
    step.baseTokens +
    (selector.omitsReasoning(step) ? 0 : projection.getReasoningTokens(step.indexedStep)) -
    step.changeTokens;
  const levels = new LevelAssigner(steps, start, end);
  const selector = new RetainedStepSelector(index, bounds, levels);
  const retained = selector.selectRequiredSteps(sentSteps);
  const shownEarlier = listCalls(toolSteps, frozenSegments, listShownCalls, start);
  let fixedTokens = tokens + OVERHEAD_TOKENS.explanation + OVERHEAD_TOKENS.block;
  for (const step of retained) fixedTokens += getCost(step) + selector.requireLaterChanges(step);
  if (bounds.protection === 0) for (const file of steps.pins.files) levels.requireFile(file);
  for (const call of shownEarlier) levels.requireLaterChanges(call);
  for (const call of requiredCalls) levels.requireCall(call);
  fixedTokens += levels.fullTokens;

  const attachedFiles = steps.attachedFiles.filter(
    ({ step: { indexedStep } }) => indexedStep.index >= from && indexedStep.index < bounds.steps,
  );
  const isPinned = ({ call }: SizedCall) => bounds.protection === 0 && steps.pins.hasCall(call);
  for (const file of attachedFiles) if (!isPinned(file)) fixedTokens -= file.fullTokens;

  for (const reply of oldReplies.filter(isPinnedReply)) {
    levels.messageTokens.set(reply, reply.step.textTokens);
    fixedTokens += reply.step.textTokens;
  }

  // Grant the rest by value.
  const frozenTokens = sumSegmentTokens(frozenSegments);
  const rankedItems = steps.rankItems(from, oldReplies).filter(({ item, level }) => {
    if (!("call" in item)) return true;
    const { index } = item.step.indexedStep;
    return index >= from && index < bounds.steps && !(level === "full" && strategyChoices?.has(item.call));
  });
  const refusedItems = levels.grantLevels(rankedItems, getFreeSpace(fixedTokens, frozenTokens));
  const isQuotaExceeded = refusedItems.some(
    ({ item, level }) => level === "full" && "call" in item && steps.ranker.isRefetched(item),
  );
  // A deletion has no text for the log to show, so its step is retained.
  for (const { step, copies } of levels.fullCalls) {
    if (retained.has(step) || !copies.some(({ kind }) => kind === "delete")) continue;
    retained.add(step);
    selector.requireLaterChanges(step);
  }
  const placedBlocks = assignLogBlocks(toolSteps, levels, retained, getCost);

  // An attached file goes if it is outdated. Before `from` it cannot change, so it gets a warning instead.
  const shortenedFiles = new Map<ToolCall, ShortenedFile>();
  for (const file of attachedFiles) {
    const isOutdated = levels.isOutdated(file);
    const keptTokens = isOutdated ? 0 : (levels.messageTokens.get(file) ?? 0);
    const shortened = shortenAttachedFile(file, keptTokens, index.options.estimator);
    if (!isOutdated && (isPinned(file) || shortened.savedTokens <= 0)) continue;
    shortenedFiles.set(file.call, shortened);
    tokens -= shortened.savedTokens;
  }
  const shownFiles = steps.attachedFiles.filter(({ call, step: { indexedStep } }) => {
    const shortened =
      indexedStep.index < from ? projection.findSegment(indexedStep)?.shortenedFiles : shortenedFiles;
    return indexedStep.index < bounds.steps && !shortened?.has(call);
  });

  // Assemble the segment.
  let firstLoggedPosition = start;
  while (retained.has(toolSteps[firstLoggedPosition] as SizedStep)) firstLoggedPosition++;
  const firstLoggedStep =
    retained.size < end - start ? toolSteps[firstLoggedPosition]?.indexedStep : undefined;
  const blocks = firstLoggedStep ? placedBlocks : [];
  const retainedSteps = new Map<IndexedStep, RetainedStep>();
  for (const step of retained)
    retainedSteps.set(step.indexedStep, selector.truncateResults(step, strategyChoices));
  const shownCalls = new Set([
    ...(blocks.length > 0
      ? [...shownEarlier, ...frozenSegments.flatMap(listVisibleCalls), ...shownFiles]
      : []),
    ...listVisibleCalls({ levels, blocks, retainedSteps }),
  ]);
  const staleWarnings = findStaleWarnings(shownCalls, steps, levels, frozenSegments);
  let logTokens = blocks.length * OVERHEAD_TOKENS.block + estimateWarningTokens(staleWarnings, start);
  if (frozenTokens === 0) logTokens += OVERHEAD_TOKENS.explanation;
  for (const { runs } of blocks)
    for (const run of runs) for (const step of run.steps) logTokens += levels.getListedTokens(step);
  const segment: LogSegment = {
    from,
    until: bounds.steps,
    levels,
    retainedSteps,
    blocks,
    shortenedFiles,
    staleWarnings,
    tokens: blocks.length > 0 ? logTokens : 0,
    firstLoggedStep,
    isQuotaExceeded,
    createdAtStepCount: indexedSteps.length,
  };

  const next = projection.copyWith({
    folding: { ...folding, from: Math.max(folding.from, Math.min(folding.until, bounds.steps)) },
    log: {
      bounds: isRebuild ? bounds : { ...bounds, replies: previousReplyBound },
      segments: [...frozenSegments, segment],
      replies: log && !isRebuild ? log.replies : getReplyTokens(oldReplies, levels),
      repliesKeepReasoning: index.options.traits.needsReasoning,
    },
  });
  tokens += segment.tokens + next.sumStepTokens([...retainedSteps.keys(), ...oldReplies]);
  return { projection: next.copyWith({ tokens }), fixedTokens };
}

function listShownCalls({ fullCalls, excerptedCalls }: DetailLevels): SizedCall[] {
  return [...fullCalls, ...excerptedCalls.keys()];
}

/** Returns the tokens kept of each of `replies`, omitting those that become a marker. */
function getReplyTokens(
  replies: readonly IndexedStep[],
  { messageTokens }: LevelAssigner,
): Map<IndexedStep, number> {
  const entries = replies.map((reply) => [reply, messageTokens.get(reply) ?? 0] as const);
  return new Map(entries.filter(([, tokens]) => tokens > MARKER_TOKENS));
}

function sumSegmentTokens(segments: readonly LogSegment[]): number {
  return segments.reduce((total, { tokens }) => total + tokens, 0);
}
