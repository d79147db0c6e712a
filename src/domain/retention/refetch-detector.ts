import { isCurrentCopy, type FileStateIndex, type KnownFile } from "../history/file-state-index.js";
import { getCallSubject } from "../history/call-subject.js";
import type { SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { ContextPredicate } from "./retention-policy.js";

/** A smaller result costs less to fetch again than to retain. */
const MIN_REFETCH_TOKENS = 100;
const MAX_COMPARED_CALLS = 12;
const PROBE_CHARS = 120;
const FILE_NAME = /[^\s"'/\\:]+\.[a-z]\w*(?![^\s"'])/gi;
const RECALL_ID = /[a-z\d]{8}/g;

const recalledCalls = new WeakMap<SizedCall, readonly SizedCall[]>();

/** Detects calls that fetch text which an earlier call returned and which is no longer in context. */
export class RefetchDetector {
  private readonly callsBySubject = new Map<string, SizedCall[]>();
  /** Filled only when a recall needs it, since call ids are computed lazily. */
  private readonly callsById = new Map<string, SizedCall>();
  private idIndexedStepCount = 0;
  private readonly originals = new Set<SizedCall>();

  constructor(private readonly toolSteps: readonly SizedStep[]) {}

  /** Returns the earlier call that `sizedCall` refetches, if any. Must receive every call once, in order. */
  detectRefetch(sizedCall: SizedCall, wasInContext: ContextPredicate): SizedCall | undefined {
    const { call, fullTokens, isChange } = sizedCall;
    if (call.status !== "completed" || call.exitCode || fullTokens < MIN_REFETCH_TOKENS) return undefined;
    let original: SizedCall | undefined;
    if (call.role === "recall") original = this.resolveRecall(sizedCall).find((each) => !wasInContext(each));
    for (const subject of listSubjectKeys(sizedCall)) {
      const earlier = this.callsBySubject.getOrInsert(subject, []);
      if (!isChange && !earlier.every(wasInContext))
        original ??= findRemovedCopy(earlier, sizedCall, wasInContext);
      if (earlier.push(sizedCall) > MAX_COMPARED_CALLS) earlier.shift();
    }
    if (original) this.originals.add(original);
    return original;
  }

  /** Returns true if a later call has refetched `call` or replaced one of its file copies. */
  isSuperseded(call: SizedCall): boolean {
    return this.originals.has(call) || call.copies.some((copy) => !isCurrentCopy(copy));
  }

  private resolveRecall(recall: SizedCall): SizedCall[] {
    for (const { calls } of this.toolSteps.slice(this.idIndexedStepCount, recall.step.position))
      for (const sizedCall of calls) this.callsById.set(sizedCall.call.id, sizedCall);
    this.idIndexedStepCount = recall.step.position;
    const { id } = (recall.call.input ?? {}) as { readonly id?: unknown };
    const calls = (String(id).match(RECALL_ID) ?? []).flatMap((each) => this.callsById.get(each) ?? []);
    recalledCalls.set(recall, calls);
    return calls;
  }
}

/** Returns true if `sizedCall` succeeded and only fetches, so that repeating it returns the same text. */
export function isReadOnlyCall(sizedCall: SizedCall): boolean {
  const { role, status, exitCode } = sizedCall.call;
  if (status !== "completed" || exitCode) return false;
  if (role === "command") return sizedCall.analysis.sideEffects.length === 0;
  return role === "read" || role === "search" || role === "recall" || role === "other";
}

/** Returns the known files whose text a command or a recall shows. Such calls are not tracked as file copies. */
export function listPrintedFiles(sizedCall: SizedCall, fileStates: FileStateIndex): readonly KnownFile[] {
  const { call, step, fullTokens } = sizedCall;
  if (call.role === "recall")
    return (recalledCalls.get(sizedCall) ?? []).flatMap(({ copies }) => copies.map(({ file }) => file));
  const mayPrint = call.role === "command" && fullTokens >= MIN_REFETCH_TOKENS && isReadOnlyCall(sizedCall);
  return mayPrint ? fileStates.findReferencedFiles(call, step.directory) : [];
}

/** Returns the keys under which calls are compared: file names, or else the tool and its subject. */
function listSubjectKeys({ call, copies }: SizedCall): string[] {
  if (copies.length > 0) return copies.map(({ file }) => file.path.slice(file.path.lastIndexOf("/") + 1));
  if (call.role !== "command" && call.role !== "search" && call.role !== "other") return [];
  const subject = getCallSubject(call).slice(0, 300);
  return (call.role === "command" && subject.match(FILE_NAME)) || [`${call.tool} ${subject}`];
}

/** Returns the last of `earlier` that contains a sample from the middle of `sizedCall`, if none such was in context. */
function findRemovedCopy(
  earlier: readonly SizedCall[],
  sizedCall: SizedCall,
  wasInContext: ContextPredicate,
): SizedCall | undefined {
  const text = sizedCall.call.getContent();
  const lines = text.slice(text.length / 2, text.length / 2 + 4 * PROBE_CHARS).split("\n");
  const longest = lines.reduce((best, line) => (line.length > best.length ? line : best));
  const probe = longest
    .replace(/^\s*\d*[:|\t] ?/, "")
    .trim()
    .slice(0, PROBE_CHARS);
  const copies = earlier.filter(({ call, isChange }) =>
    (isChange ? call.getContent() : call.output).includes(probe),
  );
  // Rerunning a test suite does not mean that its previous output was missed.
  const isFetch =
    sizedCall.call.role !== "command" || isReadOnlyCall(sizedCall) || sizedCall.analysis.source === "server";
  return isFetch && !copies.some(wasInContext) ? copies.at(-1) : undefined;
}
