import type { Step } from "../history/transcript.js";
import type { IndexedProjection } from "../indexing/history-index.js";
import type { Plan } from "../projection/plan.js";
import { formatTruncatedResult } from "../work-log/truncation.js";
import { SegmentRenderer } from "../work-log/segment-renderer.js";
import { renderOldReplies } from "../work-log/old-replies.js";

const REPEATED_MESSAGE_MARKER = "[DCP: this message is repeated in full below.]";

/** Returns the edits that make a request show `projection`. Rounds only count tokens, so all text is written here. */
export function renderPlan({ index, projection }: IndexedProjection, offersRecall: boolean): Plan {
  const renderers = createRenderers({ index, projection }, offersRecall);
  const folds = renderers.flatMap((renderer) => renderer.renderFolds());
  const removedSteps: number[] = [];
  const omittedReasoning: number[] = [];
  for (const indexedStep of index.indexedSteps) {
    if (projection.isLogged(indexedStep)) {
      removedSteps.push(indexedStep.index);
      continue;
    }
    // A provider that expects all reasoning back drops the invalidated part itself.
    if (projection.omitsReasoning(indexedStep) && !index.options.traits.needsReasoning)
      omittedReasoning.push(indexedStep.index);
    for (const [callIndex, call] of indexedStep.step.calls.entries()) {
      const ref = { stepIndex: indexedStep.index, callIndex };
      const keptTokens = projection.findFoldedOutput(indexedStep, call)
        ? 0
        : projection.getTruncatedResultTokens(indexedStep, call);
      if (keptTokens === 0) folds.push(ref);
      else if (keptTokens)
        folds.push({
          ...ref,
          text: formatTruncatedResult(call, keptTokens, index.options.estimator, offersRecall),
        });
    }
  }
  const quotationTruncations = [...projection.truncatedQuotations].map(
    ([{ index: stepIndex, step }, keptTokens]) => ({
      stepIndex,
      keptFraction: keptTokens / (step.quotationTokens ?? keptTokens),
    }),
  );
  const logBlocks = renderers.flatMap((renderer) => renderer.renderBlocks());
  const replies = projection.log
    ? renderOldReplies(index.indexedSteps, projection, index.options.estimator)
    : [];
  const repeatedMessages = [...projection.repeatedMessages].map((message) => ({
    stepIndex: message.index,
    text: REPEATED_MESSAGE_MARKER,
  }));
  const attachedFileFolds = renderers.flatMap((renderer) => renderer.renderAttachedFiles());
  return {
    folds,
    logBlocks,
    removedSteps,
    replies: [...replies, ...repeatedMessages],
    attachedFileFolds,
    omittedReasoning,
    omittedImages: [...projection.omittedImages].map((message) => message.index),
    quotationTruncations,
  };
}

/** Yields each text that DCP writes for `projection`. Of the log's steps, it renders those that `includesStep` accepts. */
export function* iterateGeneratedTexts(
  { index, projection }: IndexedProjection,
  includesStep: (step: Step) => boolean,
): Iterable<string> {
  if (!projection.log) return;
  for (const renderer of createRenderers({ index, projection }, true).reverse())
    yield* renderer.renderMatching(includesStep);
  for (const { text } of renderOldReplies(index.indexedSteps, projection, index.options.estimator))
    yield text;
}

function createRenderers({ index, projection }: IndexedProjection, offersRecall: boolean): SegmentRenderer[] {
  const segments = projection.log?.segments ?? [];
  const sent = segments.filter(({ blocks }) => blocks.length > 0);
  const overQuota = sent.find(({ isQuotaExceeded }) => isQuotaExceeded);
  return segments.map(
    (segment) =>
      new SegmentRenderer(index, segment, {
        offersRecall,
        isFirst: segment === sent[0],
        reportsQuotaExceeded: segment === overQuota,
      }),
  );
}
