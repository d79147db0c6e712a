import type { KnownFile } from "../history/file-state-index.js";
import { isReply, type IndexedStep, type SizedStep } from "../projection/indexed-step.js";
import { getItemTokens, shareValue, type RetentionPolicy } from "./retention-policy.js";
import { isDocument } from "./task-document-policy.js";

/** Matches a bullet, a heading, a table row, or a number near the start of a line. */
const LIST_ITEM = /^[ \t]*(?:[-*•+#|]|[^\n\d]{0,10}\d+[.):：）、]|.{1,3}、)/gm;
const MIN_LIST_ITEMS = 4;
const MAX_PLANS = 3;
/** The value of the latest plan, in tokens. */
const PLAN_VALUE = 30_000;

/** A reply, or a document that the model wrote. */
type Proposal = IndexedStep | KnownFile;

/**
 * Retains approved plans. A turn that changes no code and produces a list or a document is a proposal. A tool call in
 * a later turn counts as its approval, so the user's wording and language do not matter.
 */
export class ApprovedPlanRetentionPolicy implements RetentionPolicy {
  values: RetentionPolicy["values"] = new Map();
  private readonly plans = new Set<Proposal>();
  private proposals: Proposal[] = [];
  private answeredProposals: Proposal[] = [];
  private hasChangedCode = false;

  addMessage(message: IndexedStep): void {
    if (message.step.author === "user") {
      if (this.proposals.length > 0) this.answeredProposals = this.proposals;
      [this.proposals, this.hasChangedCode] = [[], false];
    } else if (!this.hasChangedCode && isReply(message.step)) this.proposals.push(message);
  }

  addToolStep({ calls }: SizedStep): void {
    for (const { copies, isChange } of calls) {
      for (const { file, kind } of isChange ? copies : []) {
        if (!isDocument(file.path)) [this.proposals, this.hasChangedCode] = [[], true];
        else if (kind === "write" && !this.hasChangedCode) this.proposals.push(file);
      }
    }
    // Carrying out a plan need not change a file, so any call approves it.
    for (const proposal of this.answeredProposals.splice(0)) if (isPlan(proposal)) this.approvePlan(proposal);
  }

  private approvePlan(plan: Proposal): void {
    this.plans.delete(plan);
    // Evict by size, so that short lists, such as answers to "what is left?", do not displace the main plan.
    const bySize = [...this.plans].sort((left, right) => getItemTokens(right) - getItemTokens(left));
    for (const evicted of bySize.slice(MAX_PLANS - 1)) this.plans.delete(evicted);
    this.plans.add(plan);
    this.values = shareValue([...this.plans].reverse(), PLAN_VALUE);
  }
}

function isPlan(proposal: Proposal): boolean {
  if ("currentCopies" in proposal) return true;
  return (proposal.step.texts.join("\n").match(LIST_ITEM)?.length ?? 0) >= MIN_LIST_ITEMS;
}
