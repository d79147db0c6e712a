import type { ToolCall } from "../history/transcript.js";
import type { HistoryIndex } from "../indexing/history-index.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { DetailLevel, DetailLevels, LogSegment } from "../projection/log-segment.js";
import type { ProjectionState } from "../projection/projection-state.js";

/** Returns the level of `call`, or `undefined` if no segment covers it. */
export function getCallLevel(
  index: HistoryIndex,
  projection: ProjectionState,
  call: ToolCall,
): DetailLevel | undefined {
  const sizedCall = projection.log && index.steps.sizedCalls.get(call);
  return sizedCall && projection.findSegment(sizedCall.step.indexedStep)?.levels.getLevel(sizedCall);
}

/** Returns true if the request has the whole content of `call`, as a call or in the log. */
export function isCallInContext(
  index: HistoryIndex,
  projection: ProjectionState,
  indexedStep: IndexedStep,
  call: ToolCall,
): boolean {
  return projection.isUnmodified(indexedStep, call) || getCallLevel(index, projection, call) === "full";
}

/** Returns the calls that are at the `full` level or outside all segments, in order. */
export function listCallsInContext({ steps }: HistoryIndex, { log }: ProjectionState): SizedCall[] {
  const calls = listCalls(steps.toolSteps, log?.segments ?? [], ({ fullCalls }) => fullCalls);
  return calls.sort((left, right) => left.step.position - right.step.position);
}

/** Returns the calls that `selectCalls` picks from each segment, and all others before position `end`. */
export function listCalls(
  toolSteps: readonly SizedStep[],
  segments: readonly LogSegment[],
  selectCalls: (levels: DetailLevels) => Iterable<SizedCall>,
  end = toolSteps.length,
): SizedCall[] {
  let next = 0;
  const listUntil = (position: number) => toolSteps.slice(next, position).flatMap(({ calls }) => calls);
  const calls = segments.flatMap(({ levels }) => {
    const callsBefore = listUntil(levels.start);
    next = levels.end;
    return [...callsBefore, ...selectCalls(levels)];
  });
  return calls.concat(listUntil(end));
}

/** Returns the tool steps from `start` up to `end` that are sent as steps, without visiting the logged ones. */
export function listSentSteps(
  toolSteps: readonly SizedStep[],
  segments: readonly LogSegment[],
  start = 0,
  end = toolSteps.length,
): SizedStep[] {
  let next = start;
  const sent = segments.flatMap(({ levels, retainedSteps }) => {
    const between = toolSteps.slice(next, levels.start);
    next = levels.end;
    return between.concat([...retainedSteps.values()].map(({ step }) => step));
  });
  return sent.concat(toolSteps.slice(next, end));
}

/** Returns the calls of a segment of whose content anything is sent, at any level. */
export function listVisibleCalls({
  levels,
  blocks,
  retainedSteps,
}: Pick<LogSegment, "levels" | "blocks" | "retainedSteps">): SizedCall[] {
  const hasContent = (call: SizedCall) => levels.getContentTokens(call) > 0;
  const listedCalls = blocks.flatMap(({ runs }) =>
    runs.flatMap(({ steps }) => steps.flatMap(({ calls }) => calls)),
  );
  const retainedCalls = [...retainedSteps.values()].flatMap(({ step, results }) =>
    step.calls.filter((call, callIndex) => hasContent(call) || !results[callIndex]?.level),
  );
  return [...listedCalls.filter(hasContent), ...retainedCalls];
}
