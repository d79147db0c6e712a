import type { InjectionToken } from "tsyringe";
import type { FileStateIndex, KnownFile } from "../history/file-state-index.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";

/** The unit of retention: a file's current state, a call's result, or a reply. */
export type RetentionItem = KnownFile | SizedCall | IndexedStep;

/** Returns whether `call` was in the request that the current step answered. */
export type ContextPredicate = (call: SizedCall) => boolean;

export interface ItemValue {
  /** The expected cost of leaving the item out of a request, in tokens. It stays while this exceeds its size. */
  readonly value: number;
  /** The history's step count at which the value ends, or `Infinity`. */
  readonly expiry: number;
}

/** Values one kind of item whose loss is too rare or costly for the fitted table. An instance serves one history. */
export interface RetentionPolicy {
  /** What it is worth to show each item in full. Only `addToolStep` and `addMessage` may change it. */
  readonly values: ReadonlyMap<RetentionItem, ItemValue>;
  /** The calls that the latest step showed to be needed now. If one is out of context, a round restores it. */
  readonly urgentCalls?: readonly SizedCall[];
  /** Receives each step that has tool calls, in order. */
  addToolStep(step: SizedStep, wasInContext: ContextPredicate): void;
  /** Receives each step that has none: a user message, a reply or a compaction. */
  addMessage?(message: IndexedStep): void;
}

/** The history up to and including the step that a policy is receiving. */
export interface RetentionContext {
  readonly fileStates: FileStateIndex;
  readonly toolSteps: readonly SizedStep[];
}

/** Policies hold the state of one history, so the container binds classes and each history instantiates them. */
export type RetentionPolicyClass = new (context: RetentionContext) => RetentionPolicy;
export const RetentionPolicyClass: InjectionToken<RetentionPolicyClass> = Symbol("RetentionPolicyClass");

/** From this value per token, an item may use all the free space. */
export const ESSENTIAL_VALUE_PER_TOKEN = 5;

/** The most that the other items take together, so that a larger window does not get a larger log. */
export const MAX_ORDINARY_TOKENS = 36_000;

const MAX_RECENT_MEMBERS = 30;

/** Moves `member` to the end of `members`, and evicts the oldest member above `MAX_RECENT_MEMBERS`. */
export function addMostRecent<Member>(members: Set<Member>, member: Member): void {
  members.delete(member);
  members.add(member);
  if (members.size > MAX_RECENT_MEMBERS) members.delete(members.values().next().value as Member);
}

/** Gives the first of `items` all of `value`, with no expiry, and the nth `value / n ** exponent`. */
export function shareValue(
  items: readonly RetentionItem[],
  value: number,
  exponent = 1,
): Map<RetentionItem, ItemValue> {
  // If an item is listed twice, its first entry wins.
  const entries = items.map(
    (item, index) => [item, { value: value / (index + 1) ** exponent, expiry: Infinity }] as const,
  );
  return new Map(entries.reverse());
}

export function getItemTokens(item: RetentionItem): number {
  return "currentCopies" in item ? item.tokens : "call" in item ? item.fullTokens : item.step.textTokens;
}

/** Returns the files that `call` reads or changes, or `call` itself if there are none. */
export function getCallItems(call: SizedCall): RetentionItem[] {
  return call.copies.length > 0 ? call.copies.map(({ file }) => file) : [call];
}
