import { isCurrentCopy, type KnownFile } from "../history/file-state-index.js";
import type { ToolCall } from "../history/transcript.js";
import type { StepIndex } from "../indexing/step-index.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { DetailLevel, DetailLevels } from "../projection/log-segment.js";
import { listPrintedFiles } from "../retention/refetch-detector.js";
import { getStepTextTokens } from "./level-sizes.js";
import { ESSENTIAL_VALUE_PER_TOKEN } from "../retention/retention-policy.js";
import type { RankedItem } from "../retention/retention-ranker.js";
import { REPLY_EXCERPT_TOKENS } from "../retention/reuse-model.js";

/** Enough for the result of a side effect, such as a URL or a commit id. */
const SIDE_EFFECT_EXCERPT_TOKENS = 50;
/** The most valuable items, such as an unusual side effect, get this much even if there is no free space. */
const MIN_ESSENTIAL_TOKENS = 300;
/** On a small window, lines and excerpts may fill this much of the free space, so that whole results do not displace them. */
const SUMMARY_LIMIT = { share: 0.5, tokens: 20_000 };
const LARGE_CHANGE_TOKENS = 1_000;

/** The tokens that a layout may grant: in all, and to items below `ESSENTIAL_VALUE_PER_TOKEN`. */
export interface FreeSpace {
  readonly totalTokens: number;
  readonly ordinaryTokens: number;
}

/**
 * Assigns a level to each call in the tool steps from position `start` up to `end`.
 * Invariant: a copy of a file is shown only together with every later change to that file, so none is stale.
 */
export class LevelAssigner implements DetailLevels {
  readonly fullCalls = new Set<SizedCall>();
  fullTokens = 0;
  readonly excerptedCalls = new Map<SizedCall, number>();
  readonly expiries: { tokens: number; expiry: number }[] = [];
  /** The tokens kept of each reply and attached file that has a level. */
  readonly messageTokens = new Map<IndexedStep | SizedCall, number>();
  private readonly stepLevels = new Map<SizedStep, "excerpt" | "line">();

  constructor(
    private readonly steps: StepIndex,
    readonly start: number,
    readonly end: number,
  ) {}

  getLevel(call: SizedCall): DetailLevel {
    if (this.fullCalls.has(call)) return "full";
    if (this.excerptedCalls.has(call)) return "excerpt";
    return this.getStepLevel(call.step) === "count" ? "count" : "line";
  }

  getStepLevel(step: SizedStep): DetailLevel {
    return this.stepLevels.get(step) ?? "count";
  }

  getContentTokens(call: SizedCall, level = this.getLevel(call)): number {
    if (level === "full") return call.fullTokens;
    if (level === "excerpt") return this.excerptedCalls.get(call) ?? 0;
    return level === "line" ? call.briefTokens : 0;
  }

  /** Returns the steps above the `count` level, in order. */
  getListedSteps(): SizedStep[] {
    return [...this.stepLevels.keys()].sort((left, right) => left.position - right.position);
  }

  /** Returns the size of `step` in the log, if it is listed. */
  getListedTokens(step: SizedStep): number {
    let tokens = getStepTextTokens(step, this.getStepLevel(step));
    for (const call of step.calls) tokens += call.lineTokens + this.getContentTokens(call);
    return tokens;
  }

  coversStep({ position }: SizedStep): boolean {
    return position >= this.start && position < this.end;
  }

  showsFileText({ calls }: SizedStep): boolean {
    return calls.some((call) => call.copies.length > 0 && this.getContentTokens(call) > 0);
  }

  /** Returns true if a file of `call` has changed, and that change is hidden or a later copy has replaced this one. */
  isOutdated({ copies }: SizedCall): boolean {
    return copies.some(
      ({ nextChange, replacedAtStep }) =>
        nextChange && (replacedAtStep < Infinity || this.isHidden(this.findSizedCall(nextChange))),
    );
  }

  /** Shows `call` and all later changes to its files in full, whatever their value. */
  requireCall(call: SizedCall | undefined): void {
    if (call && this.isHidden(call))
      for (const each of [call, ...this.iterateHiddenChanges(call)]) this.showInFull(each);
  }

  /** Shows the state of `file` in full, whatever its value. */
  requireFile({ currentCopies }: KnownFile): void {
    for (const { call } of currentCopies.toReversed()) this.requireCall(this.findSizedCall(call));
  }

  /** Shows the later changes to the files of `call`, which is shown before this segment. */
  requireLaterChanges(call: SizedCall): void {
    for (const { nextChange } of call.copies) this.requireCall(this.findSizedCall(nextChange));
    for (const change of this.listChangesSincePrint(call)) this.requireCall(change);
  }

  /** Grants `rankedItems` in order, as far as `space` allows. Returns the items that did not fit. */
  grantLevels(rankedItems: readonly RankedItem[], space: FreeSpace): RankedItem[] {
    const refusedItems: RankedItem[] = [];
    const summaryTokens = Math.min(space.totalTokens * SUMMARY_LIMIT.share, SUMMARY_LIMIT.tokens);
    let usedTokens = 0;
    for (const ranked of rankedItems) {
      const { item, level, valuePerToken, expiry } = ranked;
      const maxTokens =
        valuePerToken < ESSENTIAL_VALUE_PER_TOKEN
          ? Math.max(space.ordinaryTokens, level === "full" ? 0 : summaryTokens)
          : Math.max(space.totalTokens, MIN_ESSENTIAL_TOKENS);
      const freeTokens = Math.max(0, maxTokens - usedTokens);
      const previousFullTokens = this.fullTokens;
      const tokens =
        "call" in item
          ? this.grantCall(item, ranked, freeTokens)
          : "calls" in item
            ? this.grantLines(item, freeTokens)
            : this.grantReply(item, level, freeTokens);
      if (tokens === undefined) refusedItems.push(ranked);
      usedTokens += tokens ?? 0;
      const listedTokens = (tokens ?? 0) - (this.fullTokens - previousFullTokens);
      if (listedTokens > 0 && !("index" in item)) this.expiries.push({ tokens: listedTokens, expiry });
    }
    return refusedItems;
  }

  // Each `grant` method returns the tokens that it has added, or `undefined` if they would exceed `freeTokens`.

  private grantLines(step: SizedStep, freeTokens: number): number | undefined {
    if (step.indexedStep.step.author === "user" || !this.coversStep(step)) return 0;
    const tokens =
      this.getLineTokens(step) + getStepTextTokens(step, "excerpt") - getStepTextTokens(step, "line");
    if (tokens > freeTokens) return undefined;
    this.stepLevels.set(step, "excerpt");
    return tokens;
  }

  private grantReply(reply: IndexedStep, level: DetailLevel, freeTokens: number): number | undefined {
    const keptTokens = Math.min(reply.step.textTokens, level === "full" ? Infinity : REPLY_EXCERPT_TOKENS);
    return this.grantMessage(reply, keptTokens, freeTokens);
  }

  private grantMessage(
    item: IndexedStep | SizedCall,
    keptTokens: number,
    freeTokens: number,
  ): number | undefined {
    const tokens = Math.max(0, keptTokens - (this.messageTokens.get(item) ?? 0));
    if (tokens > freeTokens) return undefined;
    if (tokens > 0) this.messageTokens.set(item, keptTokens);
    return tokens;
  }

  private grantCall(
    call: SizedCall,
    { level, valuePerToken }: RankedItem,
    freeTokens: number,
  ): number | undefined {
    const isAttached = call.step.indexedStep.step.author === "user";
    if (!(isAttached || this.isHidden(call)) || !this.canShow(call, level)) return 0;
    const excerptTokens = Math.min(
      call.fullTokens,
      call.excerptTokens,
      level === "line" ? SIDE_EFFECT_EXCERPT_TOKENS : Infinity,
    );
    const keptTokens = level === "full" ? call.fullTokens : excerptTokens;
    const ownTokens = isAttached ? keptTokens : Math.max(0, keptTokens - this.getContentTokens(call));

    // The later changes come with it, so its value must also pay for those that would not stay by their own.
    const changes: SizedCall[] = [];
    let [tokens, surplusValue] = [
      isAttached ? 0 : this.getLineTokens(call.step),
      (valuePerToken - 1) * keptTokens,
    ];
    for (const change of this.iterateHiddenChanges(call)) {
      const changeLevel = change.fullTokens > change.excerptTokens ? "full" : "excerpt";
      surplusValue -=
        change.fullTokens *
        Math.max(0, 1 - this.steps.ranker.evaluateCall(change, changeLevel).valuePerToken);
      tokens += change.fullTokens + this.getLineTokens(change.step) - this.getContentTokens(change);
      if (surplusValue < 0) return 0;
      if (tokens > freeTokens) return undefined;
      changes.push(change);
    }
    const addedTokens = isAttached ? this.grantMessage(call, keptTokens, freeTokens - tokens) : ownTokens;
    if (addedTokens === undefined || tokens + addedTokens > freeTokens) return undefined;
    for (const change of changes) this.showInFull(change);
    if (isAttached) return tokens + addedTokens;
    // An excerpt that holds a whole change counts as that change.
    if (level === "full" || (call.copies.length > 0 && keptTokens === call.fullTokens)) this.showInFull(call);
    else {
      this.stepLevels.getOrInsert(call.step, "line");
      this.excerptedCalls.set(call, Math.max(keptTokens, this.excerptedCalls.get(call) ?? 0));
    }
    return tokens + addedTokens;
  }

  /** Returns false if `call` stays as a call anyway, or would be stale or too costly at `level`. */
  private canShow(call: SizedCall, level: DetailLevel): boolean {
    const { copies, step, retentionReason } = call;
    if (retentionReason) return false;
    if (level === "full") return this.listChangesSincePrint(call).length === 0;
    // Its block could attach only to this step, which would then be retained with all of its input.
    if (copies.length > 0 && step.changeTokens > LARGE_CHANGE_TOKENS && !step.cheapestEarlierStep)
      return false;
    return copies.every(isCurrentCopy);
  }

  private showInFull(call: SizedCall): void {
    this.fullCalls.add(call);
    this.excerptedCalls.delete(call);
    this.stepLevels.getOrInsert(call.step, "line");
    this.fullTokens += call.fullTokens;
  }

  /** Yields the hidden changes that follow `call` in its files, and in the other files of those changes. */
  private *iterateHiddenChanges(call: SizedCall): Iterable<SizedCall> {
    const calls = new Set([call]);
    for (const each of calls) {
      if (each !== call) yield each;
      for (const { nextChange } of each.copies) {
        const change = this.findSizedCall(nextChange);
        if (change && this.isHidden(change)) calls.add(change);
      }
    }
  }

  /** Returns what it adds to list `step` at the `line` level. */
  private getLineTokens(step: SizedStep): number {
    if (this.stepLevels.has(step)) return 0;
    return step.calls.reduce(
      (total, call) => total + call.lineTokens + call.briefTokens,
      getStepTextTokens(step, "line"),
    );
  }

  /** For a command or a recall that printed files, returns the later current copies of those that have changed. */
  private listChangesSincePrint(sizedCall: SizedCall): SizedCall[] {
    return listPrintedFiles(sizedCall, this.steps.fileStates).flatMap(({ isChanged, currentCopies }) => {
      if (!isChanged) return [];
      const start = currentCopies.findLastIndex(({ call }) => call.step < sizedCall.call.step) + 1;
      return currentCopies.slice(start).flatMap(({ call }) => this.findSizedCall(call) ?? []);
    });
  }

  /** Returns true if `call` is in this segment and not shown in full. Later calls are sent unmodified. */
  private isHidden(call: SizedCall | undefined): boolean {
    return call !== undefined && !this.fullCalls.has(call) && this.coversStep(call.step);
  }

  private findSizedCall(call: ToolCall | undefined): SizedCall | undefined {
    return call && this.steps.sizedCalls.get(call);
  }
}
