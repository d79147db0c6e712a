import type { ModelTraits } from "../budget/model-traits.js";
import type { Step, ToolCall } from "../history/transcript.js";
import type { TokenEstimator } from "../ports/token-estimator.js";
import type { StepProtector } from "../protection/step-protector.js";
import type { SizedCall } from "../projection/indexed-step.js";
import type { RetentionPolicyClass } from "../retention/retention-policy.js";

export interface IndexOptions {
  readonly sizing: Sizing;
  readonly protector: StepProtector;
  readonly estimator: TokenEstimator;
  readonly traits: ModelTraits;
  readonly retentionPolicies: readonly RetentionPolicyClass[];
  readonly estimateCallSizes: CallSizeEstimator;
}

/** Estimates the tokens that `call` takes in the work log at each level below `full`. */
export type CallSizeEstimator = (
  call: ToolCall,
  directory: string,
  estimator: TokenEstimator,
) => Pick<SizedCall, "lineTokens" | "briefTokens" | "excerptTokens">;

/** The estimated token cost of each part of a step in one kind of request. */
export interface Sizing {
  readonly imageTokens: number;
  /** True if reasoning is billed only until the next user message. */
  readonly dropsPastReasoning: boolean;
  getOutputTokens(call: ToolCall): number;
  getReasoningTokens(step: Step): number;
}

export function createRequestSizing(traits: ModelTraits, countsMedia: boolean): Sizing {
  return {
    imageTokens: countsMedia ? traits.imageTokens : 0,
    dropsPastReasoning: traits.billedReasoning === "turn",
    getOutputTokens: (call) => call.outputTokens,
    getReasoningTokens: ({ reasoning, usage, tokens, calls }) => {
      if (!reasoning || traits.billedReasoning === "none") return 0;
      if (!reasoning.isEncrypted || !usage) return reasoning.tokens;
      const visibleTokens = calls.reduce((rest, { outputTokens }) => rest - outputTokens, tokens);
      const reportedTokens = usage.reasoning || (traits.reasoningInOutput ? usage.output - visibleTokens : 0);
      return Math.max(reasoning.tokens, reportedTokens);
    },
  };
}

/** Sizes a compaction with its own prompt: plain text, no media, and outputs truncated to `maxOutputChars`. */
export function createCompactionSizing(maxOutputChars: number, estimator: TokenEstimator): Sizing {
  return {
    imageTokens: 0,
    dropsPastReasoning: false,
    getOutputTokens: ({ status, output, outputTokens }) =>
      status === "completed" && output.length > maxOutputChars
        ? Math.ceil(estimator.estimateTokens(output.slice(0, maxOutputChars)))
        : outputTokens,
    getReasoningTokens: ({ reasoning }) => reasoning?.tokens ?? 0,
  };
}

/** Returns the tokens that the output and images of `call` add to a request while not folded. */
export function getResultTokens(sizing: Sizing, call: ToolCall): number {
  return sizing.getOutputTokens(call) + call.imageCount * sizing.imageTokens;
}
