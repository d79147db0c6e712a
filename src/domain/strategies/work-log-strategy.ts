import { injectable, injectAll } from "tsyringe";
import type { ToolCall } from "../history/transcript.js";
import type { HistoryIndex, IndexedProjection } from "../indexing/history-index.js";
import type { IndexedStep } from "../projection/indexed-step.js";
import { NO_BOUNDS } from "../projection/projection-state.js";
import { readsInstructions, type KeepReason } from "../protection/step-protector.js";
import { MAX_ORDINARY_TOKENS } from "../retention/retention-policy.js";
import { layOutSegment, type LayoutOptions } from "../work-log/layout.js";
import { getCallLevel, isCallInContext, listCallsInContext } from "../work-log/visibility.js";
import type { ConsolidationStrategy, Proposal, RoundGoal } from "./consolidation-strategy.js";
import { FoldStrategy, REDUNDANT, SUPERSEDED } from "./fold-strategy.js";

/** The share of the free space for items that are not essential. The rest takes the steps before the next round. */
const ORDINARY_SHARE = 1 / 3;

/** Replaces old steps with a work log. */
@injectable()
export class WorkLogStrategy implements ConsolidationStrategy {
  readonly profile = "lean";
  readonly usesWorkLog = true;
  private readonly strategies: readonly FoldStrategy[];

  constructor(@injectAll(FoldStrategy) strategies: readonly FoldStrategy[]) {
    // A file's state already excludes every call that these two would select.
    this.strategies = strategies.filter(({ name }) => name !== REDUNDANT && name !== SUPERSEDED);
  }

  getNewlyFreeableTokens({ index: { steps }, projection }: IndexedProjection) {
    let normal = 0;
    for (const call of steps.newlyUnpinnedCalls) normal += call.inputTokens + call.outputTokens;
    for (const indexedStep of steps.newlyAgedSteps) {
      let tokens = projection.getStepTokens(indexedStep);
      for (const call of indexedStep.step.calls) {
        if (steps.sizedCalls.get(call)?.retentionReason || steps.pins.hasCall(call))
          tokens -= call.inputTokens + call.outputTokens;
      }
      normal += Math.max(0, tokens);
    }
    return { normal, underPressure: 0 };
  }

  getRemovableTokens(_index: HistoryIndex, step: IndexedStep) {
    return step.originalTokens;
  }

  proposeRound(current: IndexedProjection, goal: RoundGoal): Proposal {
    const { index, projection } = current;
    const { maxTokens, start } = goal;
    // Fitting an earlier request to the window may have logged recent steps too.
    const earlier = projection.log?.bounds ?? NO_BOUNDS;
    const steps = Math.max(earlier.steps, index.steps.recentZoneStart.steps);
    const replies = Math.max(earlier.replies, index.steps.recentZoneStart.replies);
    const onlyRestores = goal.tokens === Infinity;
    const options: LayoutOptions = {
      bounds: onlyRestores ? earlier : { ...earlier, steps, replies },
      start,
      getFreeSpace: (fixedTokens, frozenTokens) => {
        const totalTokens = Math.min(maxTokens, goal.quotaBaseTokens) - fixedTokens;
        return {
          totalTokens,
          ordinaryTokens: Math.min(
            totalTokens,
            (totalTokens + frozenTokens) * ORDINARY_SHARE,
            MAX_ORDINARY_TOKENS,
          ),
        };
      },
      strategyChoices: this.collectStrategyChoices(current),
      requiredCalls: onlyRestores ? listCallsInContext(index, projection) : [],
    };
    const { projection: next, fixedTokens } = layOutSegment(index, projection, options);
    // At best, a rebuild of the log frees all that this round has left alone.
    const normal = start > 0 || onlyRestores ? next.tokens : 0;
    const remaining = { normal, underPressure: Math.max(0, next.tokens - fixedTokens) };
    return { projection: next, freeableTokens: Math.max(0, projection.tokens - next.tokens), remaining };
  }

  needsRestore({ index, projection }: IndexedProjection) {
    return index.steps.policies.some(({ urgentCalls }) =>
      urgentCalls?.some(({ step, call }) => !isCallInContext(index, projection, step.indexedStep, call)),
    );
  }

  isPinned({ steps }: HistoryIndex, call: ToolCall) {
    return steps.pins.hasCall(call);
  }

  hidesPinnedContent({ index, projection }: IndexedProjection) {
    const { pins, sizedCalls, oldReplies } = index.steps;
    const isCallHidden = (call: ToolCall) => {
      const indexedStep = sizedCalls.get(call)?.step.indexedStep;
      return indexedStep && !isCallInContext(index, projection, indexedStep, call);
    };
    const isReplyHidden = (reply: IndexedStep) =>
      pins.hasReply(reply.step) && (projection.getOldReplyTokens(reply) ?? Infinity) < reply.step.textTokens;
    return pins.listCallsPinnedById().some(isCallHidden) || oldReplies.some(isReplyHidden);
  }

  getKeepReason(
    { index, projection }: IndexedProjection,
    step: IndexedStep,
    call: ToolCall,
  ): KeepReason | undefined {
    const reason = index.options.protector.getLogRetentionReason(call);
    if (reason) return reason;
    if (this.isPinned(index, call)) {
      if (call.foldRestriction === "loaded-instructions" || call.foldRestriction === "appended-text")
        return call.foldRestriction;
      return readsInstructions(call) ? "instructions" : "pinned";
    }
    if (step.index >= index.steps.recentZoneStart.steps) return "recent";
    const level = getCallLevel(index, projection, call);
    if (level !== "full") return level && "log-attachment";
    if (index.steps.sizedCalls.get(call)?.copies.length) return "working-set";
    return call.exitCode || call.status === "error" ? "recent-failure" : "likely-needed";
  }

  getStepKeepReason(current: IndexedProjection, indexedStep: IndexedStep) {
    const { author, isCompaction, calls } = indexedStep.step;
    if (author === "user" || isCompaction) return "messages";
    if (indexedStep.index >= current.index.steps.recentZoneStart[calls.length > 0 ? "steps" : "replies"])
      return "recent";
    return calls.map((call) => this.getKeepReason(current, indexedStep, call)).find(Boolean);
  }

  /** Returns the calls that the fold strategies select, with the strategy's name. They lose the full level. */
  private collectStrategyChoices({
    index,
    projection,
  }: IndexedProjection): Map<ToolCall, string> | undefined {
    if (this.strategies.length === 0) return undefined;
    const { pins, recentZoneStart } = index.steps;
    const sent = listCallsInContext(index, projection);
    const candidates = sent
      .filter(
        ({ step, retentionReason }) => step.indexedStep.index < recentZoneStart.steps && !retentionReason,
      )
      .flatMap(({ call }) => (pins.hasCall(call) ? [] : call));
    const visible = sent
      .map(({ call }) => call)
      .filter(({ step }) => step >= (candidates[0]?.step ?? Infinity));
    const choices = (candidates.length > 0 ? this.strategies : []).flatMap((strategy) =>
      strategy.selectCandidates({ candidates, visible }).map((call) => [call, strategy.name] as const),
    );
    return new Map(choices);
  }
}
