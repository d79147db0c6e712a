import type { IndexedStep } from "./indexed-step.js";
import type { ProjectionState } from "./projection-state.js";

/** Returns the index of the first step that `before` and `after` send differently, or `Infinity`. */
export function findFirstChangedIndex(
  before: ProjectionState,
  after: ProjectionState,
  indexedSteps: readonly IndexedStep[],
): number {
  let firstIndex = Infinity;
  for (const candidate of iterateCandidates(before, after, indexedSteps))
    if (candidate.index < firstIndex && isStepChanged(before, after, candidate)) firstIndex = candidate.index;
  // A new layout changes the text of all its blocks.
  const changedSegments = new Set(before.log?.segments).symmetricDifference(new Set(after.log?.segments));
  for (const { firstLoggedStep, blocks } of changedSegments) {
    const attachmentIndex = blocks[0]?.attachmentStep.indexedStep.index ?? Infinity;
    firstIndex = Math.min(firstIndex, firstLoggedStep?.index ?? Infinity, attachmentIndex);
  }
  return firstIndex;
}

/** Yields the steps that can differ. Comparing all steps in every round would be quadratic. */
function* iterateCandidates(
  before: ProjectionState,
  after: ProjectionState,
  indexedSteps: readonly IndexedStep[],
): Iterable<IndexedStep> {
  yield* after.truncatedQuotations.keys();
  yield* after.omittedImages;
  yield* after.repeatedMessages;
  if (after.truncatedResults !== before.truncatedResults) yield* indexedSteps;
  if (after.folding !== before.folding) {
    for (const output of before.folding.exemptOutputs) yield output.indexedStep;
    for (const output of after.folding.exemptOutputs) yield output.indexedStep;
    yield* indexedSteps.slice(before.folding.until, after.folding.until);
  }
  if (after.log && after.log !== before.log) {
    yield* after.log.segments.at(-1)?.retainedSteps.keys() ?? [];
    for (const { shortenedFiles } of new Set(before.log?.segments).symmetricDifference(
      new Set(after.log.segments),
    ))
      for (const { attachedFile } of shortenedFiles.values()) yield attachedFile.step.indexedStep;
    yield* before.log?.replies.keys() ?? [];
    yield* indexedSteps.slice(before.log?.bounds.replies, after.log.bounds.replies);
  }
  const span = after.omittedReasoningSpans.at(-1);
  if (span && after.omittedReasoningSpans !== before.omittedReasoningSpans) {
    const extendedSpan = before.omittedReasoningSpans.find(({ from }) => from === span.from);
    yield* indexedSteps.slice(extendedSpan?.until ?? span.from, span.until);
  }
}

function isStepChanged(before: ProjectionState, after: ProjectionState, indexedStep: IndexedStep): boolean {
  if (before.isLogged(indexedStep) !== after.isLogged(indexedStep)) return true;
  if (after.isLogged(indexedStep)) return false;
  if (before.getBodyTokens(indexedStep) !== after.getBodyTokens(indexedStep)) return true;
  if (before.omitsReasoning(indexedStep) !== after.omitsReasoning(indexedStep)) return true;
  for (const call of indexedStep.step.calls)
    if (before.findFoldedOutput(indexedStep, call) !== after.findFoldedOutput(indexedStep, call)) return true;

  const [previous, next] = [before.findSegment(indexedStep), after.findSegment(indexedStep)];
  const retained = next?.retainedSteps.get(indexedStep);
  const previousResults = previous?.retainedSteps.get(indexedStep)?.results;
  return (retained?.step.calls ?? []).some(
    (call, callIndex) =>
      retained?.results[callIndex]?.level !== previousResults?.[callIndex]?.level ||
      next?.staleWarnings.get(call) !== previous?.staleWarnings.get(call),
  );
}
