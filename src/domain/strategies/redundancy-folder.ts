import { inject, injectable } from "tsyringe";
import { StepProtector } from "../protection/step-protector.js";
import type { ToolCall } from "../history/transcript.js";
import { REDUNDANT, type FoldCandidates, type FoldStrategy } from "./fold-strategy.js";
import { TextMap } from "./text-map.js";

/** Selects lookups that a later, still visible call repeats with the same input and the same output. */
@injectable()
export class RedundancyFolder implements FoldStrategy {
  readonly name = REDUNDANT;

  constructor(@inject(StepProtector) private readonly protector: StepProtector) {}

  selectCandidates({ visible }: FoldCandidates): readonly ToolCall[] {
    const byOutput = new TextMap<ToolCall>();
    const laterSignatures = new Map<ToolCall, Set<string | undefined>>();
    const repeated: ToolCall[] = [];
    for (const call of visible.toReversed()) {
      if (!isLookup(call)) continue;
      const newest = byOutput.getOrInsert(call.path ?? call.tool, call.output, call);
      if (newest === call) continue;

      // Inputs are serialised only once an output has occurred twice.
      const later = laterSignatures.get(newest) ?? new Set([this.getSignature(newest)]);
      const signature = this.getSignature(call);
      if (signature !== undefined && later.has(signature)) repeated.push(call);
      laterSignatures.set(newest, later.add(signature));
    }
    return repeated.toReversed();
  }

  /** Returns the tool and input of `call`, or `undefined` for a protected call, which never counts as a copy. */
  private getSignature(call: ToolCall): string | undefined {
    return this.protector.getKeepReason(call) ? undefined : `${call.tool} ${JSON.stringify(call.input)}`;
  }
}

function isLookup({ role }: ToolCall): boolean {
  return role === "read" || role === "search" || role === "recall";
}
