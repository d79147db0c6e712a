import type { CallAnalysis } from "./command-analyzer.js";
import { toPathKey, listMatchingPathKeys, type PathKey } from "./path-key.js";
import type { ToolCall, ToolRole } from "./transcript.js";

const ANY_FILE: PathKey = "";
const ONE_FILE = /\/[^/*]*\.\w+$/;
const UNTRACKED_ROLES = new Set<ToolRole>(["command", "task", "other"]);

export interface PossibleWrite {
  readonly step: number;
  readonly call: ToolCall;
}

/** The evidence in one step of writes that no call reports as a file effect. */
interface StepWriteRecord {
  readonly step: number;
  readonly calls: readonly ToolCall[];
  readonly directory: string;
  /** The changed files, if the host took a snapshot. `isTracked` means that a call reports the change. */
  readonly snapshot: readonly { readonly path: string; readonly isTracked: boolean }[] | undefined;
  /** The changes that may have failed part-way or have an unknown format, with their paths. */
  readonly uncertainChanges: readonly (readonly [ToolCall, string])[];
}

/**
 * Indexes the calls that may have changed a file without reporting it. The host's snapshot takes precedence where
 * there is one, but it omits files that git ignores or that are outside the project.
 */
export class UntrackedWriteIndex {
  /** Commands are parsed at the first query, which the standard profile never makes. */
  private readonly pendingRecords: StepWriteRecord[] = [];
  private readonly activeWrites = new Map<PathKey, PossibleWrite[]>();
  /** The writes that a snapshot contradicts. They still apply to files that snapshots don't cover. */
  private readonly dismissedWrites = new Map<PathKey, PossibleWrite[]>();
  private readonly watchedDirectories = new Set<PathKey>();
  /** By file, the first step whose snapshot listed it, and the first whose snapshot missed a tracked change. */
  private readonly firstListedStep = new Map<PathKey, number>();
  private readonly firstMissedStep = new Map<PathKey, number>();
  private readonly pathKeys = new Map<string, readonly PathKey[]>();
  /** It may have left a process running. */
  private lastWritingCall: ToolCall | undefined;

  constructor(private readonly getAnalysis: (call: ToolCall, directory: string) => CallAnalysis) {}

  addStep(record: StepWriteRecord): void {
    const { calls, snapshot, uncertainChanges } = record;
    const hasUntrackedCall = calls.some(({ role }) => UNTRACKED_ROLES.has(role));
    if (hasUntrackedCall || snapshot?.length || uncertainChanges.length > 0) this.pendingRecords.push(record);
  }

  /** Records that a call changed `path` in `step`, and that the step's snapshot doesn't list it. */
  recordSnapshotMiss(path: string, step: number): void {
    recordFirstStep(this.firstMissedStep, path, step);
  }

  /**
   * Returns the first possible write to `path` from the step of `source` to `maxStep`, whatever comes later. A write
   * to that very file takes precedence over those to a set of files, which are less likely to have changed it.
   */
  findFirstWrite(source: ToolCall, path: string, maxStep: number): PossibleWrite | undefined {
    for (const record of this.pendingRecords.splice(0)) this.indexStep(record);
    if (this.activeWrites.size + this.dismissedWrites.size === 0) return undefined;
    const pathKeys = this.pathKeys.getOrInsertComputed(path, listMatchingPathKeys);
    const wasMissed = (key: PathKey) => isRecordedBy(this.firstMissedStep, key, maxStep);
    // In a directory that git ignores, snapshots are taken but stay empty.
    const areSnapshotsEmpty = wasMissed(ANY_FILE) && !isRecordedBy(this.firstListedStep, ANY_FILE, maxStep);
    const isWatched =
      !areSnapshotsEmpty && !wasMissed(path) && pathKeys.some((key) => this.watchedDirectories.has(key));
    const indexes = isWatched ? [this.activeWrites] : [this.activeWrites, this.dismissedWrites];
    const findEarliest = (keys: readonly PathKey[]) =>
      indexes
        .flatMap((index) => keys.flatMap((key) => findFirstSince(index.get(key), source) ?? []))
        .filter(({ step }) => step <= maxStep)
        .sort((left, right) => left.step - right.step)[0];
    return findEarliest([path.toLowerCase()]) ?? findEarliest(pathKeys);
  }

  private indexStep({ step, calls, directory, snapshot, uncertainChanges }: StepWriteRecord): void {
    const callsByTarget = new Map<PathKey, ToolCall>();
    const recordWrite = (pathKey: PathKey, call: ToolCall, overridesSnapshot: boolean) => {
      const lists = overridesSnapshot || !snapshot ? this.activeWrites : this.dismissedWrites;
      const writes = lists.getOrInsert(pathKey, []);
      if (writes.at(-1)?.call !== call || writes.at(-1)?.step !== step) writes.push({ step, call });
      if (snapshot?.length) callsByTarget.set(pathKey, call);
    };
    if (snapshot) this.watchedDirectories.add(toPathKey(directory, "/"));
    for (const [call, path] of uncertainChanges)
      recordWrite(path.toLowerCase(), call, call.status === "completed");
    for (const call of calls) {
      const { sideEffects, written, mentioned, mayWriteAnyFile } = this.getAnalysis(call, directory);
      if (sideEffects.length > 0) this.lastWritingCall = call;
      if (mayWriteAnyFile)
        for (const key of [toPathKey(directory, "/"), ...mentioned]) recordWrite(key, call, false);
      // Git may ignore a file that no snapshot has listed yet.
      for (const key of written)
        recordWrite(key, call, ONE_FILE.test(key) && !isRecordedBy(this.firstListedStep, key, step));
    }
    const active = this.lastWritingCall?.step === step ? this.lastWritingCall : undefined;
    const likelyWriter =
      active ?? calls.find(({ role }) => role === "change") ?? this.lastWritingCall ?? calls[0];
    for (const { path, isTracked } of snapshot ?? []) {
      recordFirstStep(this.firstListedStep, path, step);
      const pathKeys = callsByTarget.size > 0 ? listMatchingPathKeys(path) : [];
      const targetKey = pathKeys.find((pathKey) => callsByTarget.has(pathKey));
      const call = targetKey ? callsByTarget.get(targetKey) : isTracked ? undefined : likelyWriter;
      if (call) recordWrite(path.toLowerCase(), call, true);
    }
  }
}

function recordFirstStep(steps: Map<PathKey, number>, path: string, step: number): void {
  for (const pathKey of [path.toLowerCase(), ANY_FILE]) if (!steps.has(pathKey)) steps.set(pathKey, step);
}

function isRecordedBy(steps: ReadonlyMap<PathKey, number>, path: string, maxStep: number): boolean {
  return (steps.get(path.toLowerCase()) ?? NaN) <= maxStep;
}

/** Binary search for the first write at or after the step of `source`, other than `source` itself. */
function findFirstSince(writes: readonly PossibleWrite[] | undefined, source: ToolCall) {
  if (!writes) return undefined;
  let [low, high] = [0, writes.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((writes[middle] as PossibleWrite).step < source.step) low = middle + 1;
    else high = middle;
  }
  return writes[low]?.call === source ? writes[low + 1] : writes[low];
}
