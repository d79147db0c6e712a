import type { ToolCall } from "../../domain/history/transcript.js";
import { getResultTokens } from "../../domain/indexing/sizing.js";
import type { PlannedRequest } from "../../domain/planning/planner-session.js";
import type { IndexedStep } from "../../domain/projection/indexed-step.js";
import { OLDEST } from "../../domain/strategies/fold-strategy.js";
import { getCallLevel, isCallInContext } from "../../domain/work-log/visibility.js";
import { sum } from "../numbers.js";
import type { CallDisposition, ContextShare } from "../ports/inventory.js";
import type { RetentionCause } from "../ports/projection-report.js";

/** A part of the history that a request sends. `cause` is the reason why no round would free it, if there is one. */
interface ContextPart {
  readonly label: string;
  readonly cause: RetentionCause | undefined;
  readonly tokens: number;
}

/** Returns what the prompt of `request` is made of, largest share first. */
export function computeContextShares(request: PlannedRequest): ContextShare[] {
  const { scale, overheadTokens } = request.calibrator.calibration;
  const shares = Object.entries({
    "System text and tool definitions": Math.round(overheadTokens - request.mediaTokens),
    "Images and other media": Math.round(request.mediaTokens),
    ...sumTokensByKey(listContextParts(request), "label", scale),
  });
  return shares
    .flatMap(([label, tokens]) => (tokens > 0 ? { label, tokens } : []))
    .toSorted((left, right) => right.tokens - left.tokens);
}

/** Returns the tokens that a round would leave in `request`, by cause. */
export function computeRetainedTokens(request: PlannedRequest): Partial<Record<RetentionCause, number>> {
  const mediaSteps = request.index.indexedSteps.filter(({ step }) => step.uncounted);
  const mediaParts = mediaSteps.map(({ step }): ContextPart => ({
    label: "",
    cause: step.author === "user" ? "messages" : "attachments",
    tokens: request.mediaTokens / request.historyScale / mediaSteps.length,
  }));
  return sumTokensByKey([...listContextParts(request), ...mediaParts], "cause", request.historyScale);
}

/** Returns whether `request` keeps, folds or logs each call, in the order of history. */
export function getCallDispositions(request: PlannedRequest): Map<ToolCall, CallDisposition> {
  const { index, projection } = request;
  const { strategy } = request.options;
  const folds = projection.collectFolds();
  const defaultReason = request.blocker ? "blocked" : "not-needed";
  const getDisposition = (step: IndexedStep, call: ToolCall): CallDisposition => {
    if (strategy.isPinned(index, call) && isCallInContext(index, projection, step, call))
      return { kind: "kept", reason: "pinned" };
    const level = getCallLevel(index, projection, call) ?? "count";
    // In a retained step, the log or DCP's own text may still quote a folded result.
    const isQuoted = folds.has(call) && (level === "full" || (level === "excerpt" && call.role !== "change"));
    if (projection.isLogged(step) || isQuoted)
      return {
        kind: "logged",
        level,
        ...(level === "full" && { reason: strategy.getKeepReason(request, step, call) }),
      };
    if (folds.has(call)) return { kind: "folded", strategy: folds.get(call) ?? OLDEST };
    return { kind: "kept", reason: strategy.getKeepReason(request, step, call) ?? defaultReason };
  };
  return new Map(
    index.indexedSteps.flatMap((each) => each.step.calls.map((call) => [call, getDisposition(each, call)])),
  );
}

function listContextParts(request: PlannedRequest): ContextPart[] {
  const { index, projection } = request;
  const { strategy, sizing } = request.options;
  const parts: ContextPart[] = [{ label: "Work log", cause: "work-log", tokens: projection.getLogTokens() }];
  for (const indexedStep of index.indexedSteps) {
    if (projection.isLogged(indexedStep)) continue;
    const { author, calls } = indexedStep.step;
    // If rounds remove whole steps, every part of a step is retained for the step's reason.
    const stepCause = strategy.getStepKeepReason?.(request, indexedStep);
    const addPart = (label: string, cause: RetentionCause | undefined, tokens: number) =>
      parts.push({ label, cause: strategy.getStepKeepReason ? stepCause : cause, tokens });
    const wholeCalls = calls.filter((call) => projection.isUnmodified(indexedStep, call));
    for (const call of wholeCalls)
      addPart(
        `Output of ${call.tool}`,
        strategy.getKeepReason(request, indexedStep, call),
        getResultTokens(sizing, call),
      );
    const inputTokens = sum(calls, (call) => call.inputTokens);
    const resultTokens = sum(wholeCalls, (call) => getResultTokens(sizing, call));
    const textTokens = projection.getBodyTokens(indexedStep) - inputTokens - resultTokens;
    addPart("Tool inputs", "inputs", inputTokens);
    addPart("Reasoning", "reasoning", projection.getReasoningTokens(indexedStep));
    addPart(author === "user" ? "User messages" : "Model text", "messages", textTokens);
  }
  return parts;
}

function sumTokensByKey(parts: ContextPart[], key: "label" | "cause", scale: number): Record<string, number> {
  const totals = new Map<string, number>();
  for (const { [key]: name, tokens } of parts)
    if (name && tokens > 0) totals.set(name, (totals.get(name) ?? 0) + tokens);
  return Object.fromEntries([...totals].map(([name, tokens]) => [name, Math.round(tokens * scale)]));
}
