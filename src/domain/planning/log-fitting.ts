// Fits a prompt that the provider would refuse, in any profile, by moving its oldest steps into the work log.
import type { EstimatedTokens } from "../budget/token-scale.js";
import type { HistoryIndex, IndexedProjection } from "../indexing/history-index.js";
import { findFirstChangedIndex } from "../projection/first-change.js";
import { NO_BOUNDS, type LogBounds, type ProjectionState } from "../projection/projection-state.js";
import { layOutSegment } from "../work-log/layout.js";

/** The largest share of the goal that the log may use. */
const LOG_SHARE = 0.15;
/** A repeated user message up to this size stays, since its marker would save little. */
const MAX_REPEATED_TOKENS = 300;

/** Shrinks `projection` towards `goalTokens`. Each method does only as much as is needed. */
export class LogFitter {
  constructor(
    private readonly index: HistoryIndex,
    private projection: ProjectionState,
    private readonly goalTokens: EstimatedTokens,
  ) {}

  /** Logs the steps before the latest response. Protected content stays. */
  logOlderSteps(): ProjectionState {
    this.raiseBounds(["steps", "replies"], findLatestResponseIndex(this.index));
    return this.projection;
  }

  /** Also gives up protected content and the latest step, since a refused compaction would lose those too. */
  fitCompactionInput(): ProjectionState {
    const { indexedSteps } = this.index;
    this.logOlderSteps();
    this.raiseBounds(["protection"], findLatestResponseIndex(this.index));
    this.raiseBounds(["steps", "replies", "protection"], indexedSteps.length);
    let projection = this.projection.tokens > this.goalTokens ? this.layOutLog([], 0, 0) : this.projection;
    // The compaction model can have a smaller window than the quotation was truncated for.
    for (const step of indexedSteps)
      projection = projection.truncateQuotation(step, projection.tokens - this.goalTokens);
    return projection;
  }

  /** Raises the bounds in `names` to the lowest step index that reaches the goal, or else to `maxIndex`. */
  private raiseBounds(names: readonly (keyof LogBounds)[], maxIndex: number): void {
    if (this.projection.tokens <= this.goalTokens) return;
    let best = this.layOutLog(names, maxIndex);
    for (let low = 0, high = maxIndex; low < high && best.tokens <= this.goalTokens;) {
      const middle = Math.floor((low + high) / 2);
      const candidate = this.layOutLog(names, middle);
      if (candidate.tokens <= this.goalTokens) [high, best] = [middle, candidate];
      else low = middle + 1;
    }
    this.projection = best;
  }

  private layOutLog(
    names: readonly (keyof LogBounds)[],
    bound: number,
    logShare = LOG_SHARE,
  ): ProjectionState {
    const bounds = { ...(this.projection.log?.bounds ?? NO_BOUNDS) };
    for (const name of names) bounds[name] = Math.max(bounds[name], bound);
    const ordinaryTokens = this.goalTokens * logShare;
    const getFreeSpace = () => ({ ordinaryTokens, totalTokens: ordinaryTokens });
    return layOutSegment(this.index, this.projection, { bounds, getFreeSpace }).projection;
  }
}

/** Returns `projection` with only the last copy of each long user message. A host can resend one after a refusal. */
export function omitRepeatedMessages({ index, projection }: IndexedProjection): ProjectionState {
  const messages = index.indexedSteps.filter(
    ({ step }) => step.author === "user" && step.textTokens > MAX_REPEATED_TOKENS,
  );
  const copiesByText = Map.groupBy(messages, ({ step }) => JSON.stringify(step.texts));
  const earlierCopies = [...copiesByText.values()].flatMap((copies) => copies.slice(0, -1));
  // The marker would also replace `addedText`, which can differ between the copies.
  return projection.shortenMessages(
    "repeatedMessages",
    earlierCopies.filter(({ step }) => !step.addedText),
  );
}

/** Returns `next` without the reasoning that follows its first difference from `projection`, which invalidates it. */
export function dropInvalidatedReasoning(
  { index: { indexedSteps }, projection }: IndexedProjection,
  next: ProjectionState,
): ProjectionState {
  const changed = indexedSteps[findFirstChangedIndex(projection, next, indexedSteps)];
  // A step's own reasoning precedes its outputs, so it stays valid unless the step is removed.
  return changed ? next.omitReasoning(indexedSteps, changed.index + (next.isLogged(changed) ? 0 : 1)) : next;
}

export function findLatestResponseIndex({ indexedSteps }: HistoryIndex): number {
  return indexedSteps.findLastIndex(({ step }) => step.author === "model");
}
