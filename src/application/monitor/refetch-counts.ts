import type { ToolCall } from "../../domain/history/transcript.js";
import { PlannerSession, type PlannedRequest } from "../../domain/planning/planner-session.js";
import type { IndexedStep } from "../../domain/projection/indexed-step.js";
import { isCallInContext } from "../../domain/work-log/visibility.js";
import { findRepeatedReads } from "../cost/repeated-reads.js";
import type { RefetchCounts } from "../ports/inventory.js";
import type { Scheduler } from "../ports/scheduler.js";

/** Counts recalls and rereads. It replans the history, since a reread depends on what its own request had in context. */
export async function countRefetches(
  { options, index }: PlannedRequest,
  directory: string,
  scheduler: Scheduler,
): Promise<RefetchCounts> {
  const counts = { recallCount: 0, rereadCount: 0 };
  const steps = index.indexedSteps.map(({ step }) => step);
  const repeatedReads = findRepeatedReads(steps, directory);
  const stepsByCall = new Map<ToolCall, IndexedStep>();
  const session = new PlannerSession(options);
  for (const step of steps) {
    await scheduler.yieldToEventLoop();
    counts.recallCount += step.calls.filter(({ role }) => role === "recall").length;
    for (const copies of step.calls.map((call) => repeatedReads.get(call)).filter((found) => !!found)) {
      const sent = session.planRequest([], step.model);
      const isInContext = (copy: ToolCall) =>
        isCallInContext(sent.index, sent.projection, stepsByCall.get(copy) as IndexedStep, copy);
      if (!copies.some(isInContext)) counts.rereadCount++;
    }
    session.appendStep(step);
    for (const call of step.calls)
      stepsByCall.set(call, session.current.index.indexedSteps.at(-1) as IndexedStep);
  }
  return counts;
}
