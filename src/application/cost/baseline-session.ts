import type { Step, Usage } from "../../domain/history/transcript.js";
import type { HostRules } from "../../domain/ports/host-request.js";
import { sum } from "../numbers.js";
import type { PromptChange, PromptAnalysis } from "./prompt-analysis.js";

/** The assumed size of a compaction summary, and the most history that a host keeps beside it. */
export const COMPACTION_TOKENS = { summary: 1_500, tail: 15_000 };
/** A compaction that extends the last request keeps its tail as a quotation, with each output truncated to this. */
const QUOTED_OUTPUT_CHARS = 1_250;
/** The hosts size that history at 4 characters a token. This is their count for one estimated token. */
const HOST_SCALE = 0.9;

/** Follows the prompt that a recorded session would have had with no plugin, and returns its usage. */
export class BaselineSession {
  /** The size of the latest prompt, with no plugin and as recorded. */
  private promptTokens = 0;
  private recordedTokens = 0;
  private responseTokens = 0;
  /** The steps since the latest compaction with no plugin. */
  private history: Step[] = [];
  /** The compaction since the latest request. `shared` is one that the recording has too. */
  private pendingCompaction: "shared" | "estimated" | undefined;

  constructor(
    private readonly rules: HostRules,
    private readonly analysis: PromptAnalysis,
    private readonly summaryTokens = COMPACTION_TOKENS.summary,
  ) {}

  private get extraTokens(): number {
    return Math.round(this.promptTokens - this.recordedTokens);
  }

  appendSteps(steps: readonly Step[]): void {
    this.history.push(...steps);
  }

  /** Returns the usage of a `recorded` compaction with no plugin, or undefined if it would not have been due. */
  repeatCompaction(recorded: Usage, isManual: boolean, thresholdTokens: number): Usage | undefined {
    const { extraTokens, rules } = this;
    if (!isManual && extraTokens < 0) return undefined;
    const tail = this.takeTail(thresholdTokens);
    const headTokens = this.measureSeparatePrompt();
    [this.history, this.pendingCompaction] = [tail, "shared"];
    if (extraTokens === 0) return recorded;
    // A separate prompt has stored history, which differs only after a compaction that the recording lacks.
    if (rules.compactionInput !== "last-request")
      return extraTokens > 0 ? recorded : resizeUsage(recorded, Math.min(recorded.prompt, headTokens), 0);
    const cacheRead = recorded.cacheRead > this.analysis.overheadTokens ? extraTokens : 0;
    return resizeUsage(recorded, recorded.prompt + extraTokens, recorded.cacheRead + cacheRead);
  }

  /** Compacts if the host would before the request with `change`, and returns the compaction's usage. */
  compactIfDue(
    { growthTokens, removedTokens }: PromptChange,
    recorded: Usage,
    thresholdTokens: number,
  ): Usage | undefined {
    const { rules, promptTokens, analysis, summaryTokens } = this;
    const newTokens = rules.countsNewResults ? growthTokens : this.responseTokens;
    // The recording shows that the host didn't compact at the recorded size, whatever `thresholdTokens` is.
    const isLarger = this.extraTokens + Math.max(0, removedTokens) > 0;
    if (this.pendingCompaction || !isLarger || promptTokens + newTokens < thresholdTokens) return undefined;

    const isExtension = rules.compactionInput === "last-request";
    const tail = this.takeTail(thresholdTokens);
    const prompt = isExtension ? promptTokens + growthTokens : this.measureSeparatePrompt();
    const tailTokens = sum(tail, (step) =>
      this.measureStep(step, isExtension ? QUOTED_OUTPUT_CHARS : Infinity),
    );
    this.promptTokens = analysis.overheadTokens + summaryTokens + tailTokens - growthTokens;
    [this.history, this.pendingCompaction] = [tail, "estimated"];
    const usage = { ...recorded, output: summaryTokens, reasoning: 0 };
    return resizeUsage(usage, prompt, isExtension && analysis.usesCache ? promptTokens : 0);
  }

  /** Returns the usage with no plugin of the request that reported `recorded`, or `recorded` itself if it is equal. */
  repeatRequest(recorded: Usage, change: PromptChange): Usage {
    const isReset = this.pendingCompaction === "shared";
    const isUnchanged = isReset || (this.extraTokens === 0 && change.removedTokens === 0);
    const prompt = isUnchanged ? recorded.prompt : Math.max(0, this.promptTokens + change.growthTokens);
    const usage = isUnchanged ? recorded : resizeUsage(recorded, prompt, this.getCacheRead(recorded, change));
    [this.promptTokens, this.recordedTokens] = [prompt, recorded.prompt];
    [this.responseTokens, this.pendingCompaction] = [recorded.output + recorded.reasoning, undefined];
    return usage;
  }

  /** A miss that no round caused loses the same fraction of history as it did in the recording. */
  private getCacheRead({ cacheRead }: Usage, { missCause }: PromptChange): number {
    const { overheadTokens, usesCache } = this.analysis;
    if (!usesCache) return 0;
    if (this.pendingCompaction)
      return this.rules.compactionInput === "last-request" ? Math.min(cacheRead, overheadTokens) : 0;
    if (missCause === "round" || missCause === "compaction") return this.promptTokens;
    const hitFraction = (cacheRead - overheadTokens) / Math.max(1, this.recordedTokens - overheadTokens);
    return cacheRead + Math.min(1, Math.max(0, hitFraction)) * this.extraTokens;
  }

  /** Removes from `history` the steps that the host keeps beside a compaction summary, and returns them. */
  private takeTail(thresholdTokens: number): Step[] {
    const { history } = this;
    const isQuoted = this.rules.compactionInput === "last-request";
    const hostTokens = Math.min(COMPACTION_TOKENS.tail, isQuoted ? Infinity : thresholdTokens / 4);
    let remainingTokens = (hostTokens / HOST_SCALE) * this.analysis.scale;
    const outputChars = isQuoted ? QUOTED_OUTPUT_CHARS : Infinity;
    const start =
      history.findLastIndex((step) => (remainingTokens -= this.measureStep(step, outputChars)) < 0) + 1;
    if (!isQuoted) return history.splice(start);
    // A quotation starts at a user message other than the first.
    const userIndexes = [...history.keys()].filter((index) => index > 0 && history[index]?.author === "user");
    return history.splice(userIndexes.findLast((index) => index <= start) ?? userIndexes.at(-1) ?? Infinity);
  }

  /** Returns the size of `history` as the input of a compaction that has its own prompt. */
  private measureSeparatePrompt(): number {
    const { compactionInput } = this.rules;
    const outputChars = compactionInput === "last-request" ? Infinity : compactionInput.outputChars;
    return sum(this.history, (step) => this.measureStep(step, outputChars));
  }

  /** Returns the size of `step` with each of its outputs truncated to `outputChars`. */
  private measureStep(step: Step, outputChars: number): number {
    const truncatedTokens = sum(step.calls, ({ output, outputTokens }) =>
      output.length > outputChars ? outputTokens * (1 - outputChars / output.length) : 0,
    );
    return this.analysis.getStepTokens(step) - this.analysis.scale * truncatedTokens;
  }
}

/** Returns `usage` for another prompt size. The same fraction of the uncached input is billed as cache writes. */
function resizeUsage(usage: Usage, prompt: number, cachedTokens: number): Usage {
  const writeFraction = usage.cacheWrite / (usage.prompt - usage.cacheRead || 1);
  const cacheRead = Math.min(prompt, Math.max(0, cachedTokens));
  return { ...usage, prompt, cacheRead, cacheWrite: (prompt - cacheRead) * writeFraction };
}
