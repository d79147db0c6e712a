// The fitted probability that the model needs an old item: a product of factors for its kind, its size and its age.
import type { KnownFile } from "../history/file-state-index.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import { isReadOnlyCall } from "./refetch-detector.js";
import { REUSE_TABLE } from "./reuse-table.js";

export type ItemKind = keyof typeof REUSE_TABLE.reuseRates;
export type ItemLevel = "line" | "excerpt" | "full";

/** The table's rates are per `stepCount` steps, for a new item of `tokens`. */
export const RATE_BASIS = { stepCount: 1_000, tokens: 100 };
/** The size of the start of a reply, which is its excerpt. */
export const REPLY_EXCERPT_TOKENS = 100;
/** The most that the log shows of the model's text in a tool step. */
export const MAX_STEP_TEXT_TOKENS = 160;

/** The fit sees only text that the model repeats. A line or a verdict also informs it without that, hence these floors. */
const MIN_RATES: Readonly<Record<ItemLevel, number>> = { line: 3, excerpt: 2, full: 0 };

/** All that the probability depends on, for raising one item to `level`. */
export interface ReuseFeatures {
  readonly kind: ItemKind;
  readonly level: ItemLevel;
  /** What `level` adds to the level below it. */
  readonly tokens: number;
  /** The history index from which its age counts. */
  readonly stepIndex: number;
}

/** Returns the probability, per token of the item, that a step needs it at age 0. */
export function getInitialProbabilityPerToken({ kind, level, tokens }: ReuseFeatures): number {
  const rates: Partial<Record<ItemLevel, number>> = REUSE_TABLE.reuseRates[kind];
  const sizeFactor = (tokens / RATE_BASIS.tokens) ** REUSE_TABLE.sizeExponent;
  return tokens > 0
    ? ((Math.max(rates[level] ?? 0, MIN_RATES[level]) / RATE_BASIS.stepCount) * sizeFactor) / tokens
    : 0;
}

export function getCallFeatures(call: SizedCall, level: ItemLevel): ReuseFeatures {
  const { excerptTokens, fullTokens, step } = call;
  const tokens = level === "full" ? fullTokens - excerptTokens : excerptTokens;
  return { kind: getCallKind(call), level, tokens, stepIndex: step.indexedStep.index };
}

/** The item is the lines of all calls in `step`, with the model's text. */
export function getStepFeatures({ calls, indexedStep }: SizedStep): ReuseFeatures {
  let tokens = Math.min(indexedStep.step.textTokens, MAX_STEP_TEXT_TOKENS);
  for (const { lineTokens, briefTokens } of calls) tokens += lineTokens + briefTokens;
  return { kind: "step", level: "line", tokens, stepIndex: indexedStep.index };
}

export function getReplyFeatures(
  { step: { textTokens }, index }: IndexedStep,
  level: ItemLevel,
): ReuseFeatures {
  const excerptTokens = Math.min(textTokens, REPLY_EXCERPT_TOKENS);
  const tokens = level === "full" ? textTokens - excerptTokens : excerptTokens;
  return { kind: "reply", level, tokens, stepIndex: index };
}

/** The item is the whole state of `file`, which was last read or changed at history index `stepIndex`. */
export function getFileFeatures({ isChanged, tokens }: KnownFile, stepIndex: number): ReuseFeatures {
  return { kind: isChanged ? "changedFile" : "readFile", level: "full", tokens, stepIndex };
}

function getCallKind(sizedCall: SizedCall): ItemKind {
  const { call, copies, isChange } = sizedCall;
  if (isChange) return copies[0]?.kind === "write" ? "write" : "edit";
  if (call.status === "error" || call.exitCode) return "failure";
  if (call.role === "command") return isReadOnlyCall(sizedCall) ? "lookup" : "command";
  return call.role === "read" || call.role === "search" || call.role === "task" ? call.role : "other";
}
