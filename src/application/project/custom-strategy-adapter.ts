import type { Reporter } from "../ports/reporter.js";
import type { FoldStrategy, FoldCandidates } from "../../domain/strategies/fold-strategy.js";
import type { ToolCall } from "../../domain/history/transcript.js";
import type { Strategy, ToolOutput } from "../extensions.js";

/** Runs a user's `strategy` on frozen copies, so that it can neither mutate the request nor stop other strategies. */
export class CustomStrategyAdapter implements FoldStrategy {
  readonly name: string;
  private hasFailed = false;

  constructor(
    private readonly strategy: Strategy,
    private readonly reporter: Reporter,
  ) {
    this.name = `added: ${strategy.name}`;
  }

  selectCandidates({ visible, candidates }: FoldCandidates): readonly ToolCall[] {
    const copies = new Map(visible.map((call) => [call, toToolOutput(call)]));
    const originals = new Map(copies.entries().map(([call, copy]) => [copy, call]));
    try {
      const selected = this.strategy.choose({
        candidates: candidates.flatMap((call) => copies.get(call) ?? []),
        visible: [...copies.values()],
      });
      // An async strategy throws at `flatMap`, and its rejection must not go unhandled in the host.
      if (selected instanceof Promise) selected.catch(() => undefined);
      return selected.flatMap((copy) => originals.get(copy) ?? []);
    } catch {
      const message = `the added strategy "${this.strategy.name}" failed and was skipped`;
      if (!this.hasFailed) this.reporter.log("warn", message, { strategy: this.strategy.name });
      this.hasFailed = true;
      return [];
    }
  }
}

function toToolOutput(call: ToolCall): ToolOutput {
  return Object.freeze({
    tool: call.tool,
    step: call.step,
    output: call.output,
    tokens: call.outputTokens,
    get input(): unknown {
      return structuredClone(call.input);
    },
  });
}
