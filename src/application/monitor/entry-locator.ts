import type { PlannedRequest } from "../../domain/planning/planner-session.js";
import type { IndexedStep } from "../../domain/projection/indexed-step.js";
import type { Plan } from "../../domain/projection/plan.js";
import type { CallDisposition, ItemDisposition } from "../ports/inventory.js";
import type { StoredEntry } from "../ports/session-repository.js";
import { getCallDispositions } from "../project/inventory.js";

/** A text is sent in part if this much of its start is. */
const MIN_SENT_PREFIX_LENGTH = 30;

export interface LocatedEntry {
  readonly indexedStep: IndexedStep;
  readonly disposition: ItemDisposition;
}

/** Says what one request does with the entries of stored history. */
export class EntryLocator {
  private readonly callsById = new Map<string, LocatedEntry>();
  private readonly stepsByText = new Map<string, IndexedStep>();
  private readonly logText: string;

  /** `plan` is absent if `request` is sent unchanged. */
  constructor(
    private readonly request: PlannedRequest,
    private readonly plan: Plan | undefined,
  ) {
    const dispositions = getCallDispositions(request);
    for (const indexedStep of request.index.indexedSteps) {
      for (const text of indexedStep.step.texts) this.stepsByText.set(text, indexedStep);
      for (const call of indexedStep.step.calls)
        this.callsById.set(call.id, { indexedStep, disposition: dispositions.get(call) as CallDisposition });
    }
    this.logText = plan?.logBlocks.map(({ text }) => text).join("\n") ?? "";
  }

  /** Returns those of `entries` that the request's history has. `entries` must be in stored order. */
  locateEntries(entries: readonly StoredEntry[]): Map<StoredEntry, LocatedEntry> {
    const located = new Map<StoredEntry, LocatedEntry>();
    // Steps hold no reasoning text, so it is located by the entry that follows it in its response.
    let next: LocatedEntry | undefined;
    for (const entry of entries.toReversed()) {
      next =
        entry.kind === "reasoning" ? next && this.locateReasoning(next.indexedStep) : this.locateEntry(entry);
      if (next) located.set(entry, next);
    }
    return located;
  }

  private locateReasoning(indexedStep: IndexedStep): LocatedEntry {
    const { projection } = this.request;
    const isRemoved = projection.isLogged(indexedStep) || projection.getReasoningTokens(indexedStep) === 0;
    return { indexedStep, disposition: isRemoved ? "removed" : "unchanged" };
  }

  private locateEntry({ id, call, text }: StoredEntry): LocatedEntry | undefined {
    if (call) return this.callsById.get(id);
    const indexedStep = this.stepsByText.get(text);
    if (!indexedStep) return undefined;
    const sentText = this.request.projection.isLogged(indexedStep)
      ? this.logText
      : (this.plan?.replies.find(({ stepIndex }) => stepIndex === indexedStep.index)?.text ?? text);
    if (sentText.includes(text.trim())) return { indexedStep, disposition: "unchanged" };
    const [prefix = ""] = text.trim().slice(0, MIN_SENT_PREFIX_LENGTH).split("\n");
    return { indexedStep, disposition: sentText.includes(prefix) ? "shortened" : "removed" };
  }
}
