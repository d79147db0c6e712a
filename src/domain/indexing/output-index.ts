import type { Step, ToolCall } from "../history/transcript.js";
import type { PinIndex } from "../protection/pin-index.js";
import type { RecentZone } from "../protection/recent-zone.js";
import type { IndexedStep, FoldableOutput } from "../projection/indexed-step.js";
import { getResultTokens, type IndexOptions } from "./sizing.js";

/** Tracks which outputs are old enough to fold, and which of those are pinned. */
export class OutputIndex {
  readonly foldableOutputs = new Map<ToolCall, FoldableOutput>();
  readonly pinnedOutputs = new Set<FoldableOutput>();
  /** The index after the last step that has left the recent zone. */
  recentZoneStart = 0;
  /** The outputs that the latest step or pin made foldable, pinned or unpinned. */
  changedOutputs: FoldableOutput[] = [];
  private readonly recentZone: RecentZone<IndexedStep>;
  private readonly steps: Step[] = [];
  /** Created only once something is pinned, since tracking file state is slow. */
  private pins: PinIndex | undefined;

  constructor(private readonly options: IndexOptions) {
    this.recentZone = options.protector.createRecentZone();
    if (options.protector.protectsFiles) this.pins = options.protector.createPinIndex();
  }

  addStep(indexedStep: IndexedStep): void {
    const { protector, sizing } = this.options;
    const { step } = indexedStep;
    this.steps.push(step);
    this.changedOutputs = [];
    for (const call of this.pins?.addStep(step) ?? []) this.updatePinState(this.foldableOutputs.get(call));
    // An unfinished step never enters the recent zone, so it neither counts toward it nor becomes foldable.
    if (!step.isFinished || step.calls.length === 0) return;
    for (const agedStep of this.recentZone.addStep(indexedStep)) {
      this.recentZoneStart = agedStep.index + 1;
      for (const call of agedStep.step.calls) {
        if (protector.getKeepReason(call)) continue;
        const savedTokens = getResultTokens(sizing, call) - protector.placeholderTokens;
        const output = { call, indexedStep: agedStep, savedTokens };
        this.foldableOutputs.set(call, output);
        if (this.isPinned(call)) this.pinnedOutputs.add(output);
        else this.changedOutputs.push(output);
      }
    }
  }

  setPinIds(pinIds: ReadonlySet<string>): void {
    if (!this.pins) {
      this.pins = this.options.protector.createPinIndex();
      for (const step of this.steps) this.pins.addStep(step);
    }
    this.pins.setPinIds(pinIds);
    this.changedOutputs = [];
    for (const output of this.foldableOutputs.values()) this.updatePinState(output);
  }

  isPinned(call: ToolCall): boolean {
    return this.pins?.hasCall(call) === true;
  }

  private updatePinState(output: FoldableOutput | undefined): void {
    if (!output || this.pinnedOutputs.has(output) === this.isPinned(output.call)) return;
    if (!this.pinnedOutputs.delete(output)) this.pinnedOutputs.add(output);
    this.changedOutputs.push(output);
  }
}
