import { AliasDetector } from "./alias-detector.js";
import { analyzeCall } from "./call-analysis.js";
import type { CallAnalysis, CommandAnalyzer } from "./command-analyzer.js";
import { toAbsolutePath } from "./file-path.js";
import { FileRegistry, type FileCopy, type KnownFile } from "./file-registry.js";
import type { PathKey } from "./path-key.js";
import { UntrackedWriteIndex, type PossibleWrite } from "./untracked-write-index.js";
import type { Step, ToolCall } from "./transcript.js";

export type { FileCopy, KnownFile };

/** A page is compared with at most this many earlier copies, which keeps the cost linear in the page count. */
const MAX_COMPARED_CALLS = 100;
const TRUNCATED_LINE_MARKER = "... (line truncated to ";
const NONE: readonly never[] = [];

/** Tracks, step by step, which calls make up the current content of each file. */
export class FileStateIndex {
  private readonly files: FileRegistry;
  private readonly copies = new Map<ToolCall, FileCopy[]>();
  private readonly analyses = new Map<ToolCall, CallAnalysis>();
  private readonly aliasDetector = new AliasDetector();
  private readonly untrackedWrites = new UntrackedWriteIndex((call, directory) =>
    this.getAnalysis(call, directory),
  );
  private replaced: FileCopy[] = [];
  private lastStep = 0;

  constructor(
    readonly projectDirectory: string,
    isPinnedPath: (path: string) => boolean = () => false,
    private readonly commandAnalyzer?: CommandAnalyzer,
  ) {
    this.files = new FileRegistry(isPinnedPath);
  }

  /** Indexes `step`, and returns the copies that it has replaced. */
  addStep(step: Pick<Step, "calls" | "directory" | "changedFiles">): readonly FileCopy[] {
    const { calls, directory = this.projectDirectory, changedFiles } = step;
    if (this.replaced.length > 0) this.replaced = [];
    this.lastStep = calls[0]?.step ?? Math.floor(this.lastStep) + 0.5;
    const uncertainChanges: [ToolCall, string][] = [];
    // Parallel calls run in an unknown order, so a read counts as older than a change in the same step.
    for (const call of calls) if (call.role === "read") this.addCall(call, directory, uncertainChanges);
    for (const call of calls) if (call.role === "change") this.addCall(call, directory, uncertainChanges);
    const snapshot = changedFiles && this.reconcileSnapshot(changedFiles, calls, directory);
    this.untrackedWrites.addStep({ step: this.lastStep, calls, directory, snapshot, uncertainChanges });
    return this.replaced;
  }

  getCopies(call: ToolCall): readonly FileCopy[] {
    return ((call.role === "read" || call.role === "change") && this.copies.get(call)) || NONE;
  }

  getCurrentCopies(path: string): readonly FileCopy[] {
    return this.files.getFile(path)?.currentCopies ?? NONE;
  }

  findFilesByKey(pathKey: PathKey): readonly KnownFile[] {
    return this.files.findFilesByKey(pathKey);
  }

  /** Memoizes `analyzeCall`. `directory` is that of the step of `call`. */
  getAnalysis(call: ToolCall, directory = this.projectDirectory): CallAnalysis {
    return this.analyses.getOrInsertComputed(call, () => analyzeCall(call, directory, this.commandAnalyzer));
  }

  /** Returns the known files that `command` reads by name, as opposed to by glob or directory. */
  findReferencedFiles(command: ToolCall, directory?: string): readonly KnownFile[] {
    return this.getAnalysis(command, directory).read.flatMap(
      (key) => this.files.getFileIgnoringCase(key) ?? [],
    );
  }

  /** Returns the first call up to `maxStep` that may have changed a file of `call`, or one of `printedPaths`, without reporting it. */
  findUntrackedWrite(
    call: ToolCall,
    maxStep: number,
    printedPaths: readonly string[] = [],
  ): ToolCall | undefined {
    let first: PossibleWrite | undefined;
    const copiedPaths = this.getCopies(call).flatMap(({ file, kind }) =>
      kind === "delete" ? [] : file.path,
    );
    for (const path of [...copiedPaths, ...printedPaths]) {
      const found = this.untrackedWrites.findFirstWrite(call, path, maxStep);
      if (found && found.step < (first?.step ?? Infinity)) first = found;
    }
    return first?.call;
  }

  private addCall(call: ToolCall, directory: string, uncertainChanges: [ToolCall, string][]): void {
    const isOpaque = call.foldRestriction === "already-folded" || call.foldRestriction === "attachments";
    if (call.role === "read" && isOpaque) return;
    const copies: FileCopy[] = [];
    for (const { kind, file, movedTo, replacedText, isUncertain } of call.getFileEffects()) {
      const path = toAbsolutePath(file, directory);
      if (isUncertain) uncertainChanges.push([call, path]);
      if (call.status !== "completed") continue;
      if (kind === "edit" || kind === "write") this.linkAlias(this.files.getOrCreateFile(path), replacedText);
      copies.push(this.addCopy(call, movedTo ? "delete" : kind, path));
      if (movedTo) copies.push(this.addCopy(call, kind, toAbsolutePath(movedTo, directory)));
    }
    if (copies.length > 0) this.copies.set(call, copies);
  }

  private addCopy(call: ToolCall, kind: FileCopy["kind"], path: string): FileCopy {
    const file = this.files.getOrCreateFile(path);
    const lines = kind === "read" ? call.getLineRange() : undefined;
    const copy = { call, file, kind, lines, replacedAtStep: kind === "delete" ? call.step : Infinity };
    const { unchangedCopies } = file.changeLog;
    if (kind === "read") this.aliasDetector.addRead(copy);
    // A patch can change a file twice, and is not its own next change.
    else
      for (const earlier of unchangedCopies.splice(0)) if (earlier.call !== call) earlier.nextChange = call;
    unchangedCopies.push(copy);
    file.isChanged ||= kind !== "read";
    if (kind !== "read") file.changes.push(call);
    if (kind !== "edit" && file.currentCopies.length > 0) this.replaceCoveredCopies(file, copy);
    if (kind === "delete") return copy;
    file.currentCopies.push(copy);
    file.tokens += getCopyTokens(copy);
    return copy;
  }

  private replaceCoveredCopies(file: KnownFile, later: FileCopy): void {
    const { currentCopies } = file;
    const { kind, lines, call } = later;
    // If a read truncates lines, only the earlier changes still contain them.
    const hasLongLines = kind === "read" && file.isChanged && call.output.includes(TRUNCATED_LINE_MARKER);
    const coversFile = !hasLongLines && (lines ? lines.first <= 1 && lines.endsFile : kind !== "read");
    const compared = currentCopies.splice(coversFile ? 0 : -MAX_COMPARED_CALLS);
    let hasLostBase = false;
    for (const copy of compared) {
      const isParallel = copy.call.step === call.step && kind !== "delete";
      // An edit stays current only while a copy that it changed does.
      const isOrphanedEdit = hasLostBase && !currentCopies.length && copy.kind === "edit" && !hasLongLines;
      if (isParallel || !(coversFile || isOrphanedEdit || coversCopy(later, copy))) currentCopies.push(copy);
      else {
        this.removeCopy(file, copy, call);
        hasLostBase = true;
      }
    }
  }

  private removeCopy(file: KnownFile, copy: FileCopy, { step }: ToolCall): void {
    this.replaced.push(copy);
    copy.replacedAtStep = step;
    file.tokens -= getCopyTokens(copy);
  }

  /** Compares a snapshot's `changedFiles` with the changes in `calls`, and records those that it missed. */
  private reconcileSnapshot(changedFiles: readonly string[], calls: readonly ToolCall[], directory: string) {
    const paths = changedFiles.map((path) => this.files.resolveSnapshotPath(path, directory));
    const changeLogs = paths.map((path) => this.files.getFileIgnoringCase(path)?.changeLog);
    const changes = calls.flatMap((call) => (call.role === "change" ? this.getCopies(call) : NONE));
    // OpenCode 1 lists a moved file only under its new name.
    for (const { call, file, kind } of changes)
      if (kind !== "delete" && !changeLogs.includes(file.changeLog))
        this.untrackedWrites.recordSnapshotMiss(file.path, call.step);
    const tracked = new Set<unknown>(changes.map(({ file }) => file.changeLog));
    return paths.map((path, index) => ({ path, isTracked: tracked.has(changeLogs[index]) }));
  }

  /** Links `file` to an alias. Only before its first change, and only in pairs, since many files can be identical. */
  private linkAlias(file: KnownFile, replacedText: string | undefined): void {
    if (file.isChanged || file.changeLog.isShared) return;
    const other = this.aliasDetector.findAlias(file, replacedText);
    if (!other || other === file || other.changeLog.isShared) return;
    other.changeLog.unchangedCopies.push(...file.changeLog.unchangedCopies);
    other.changeLog.isShared = true;
    file.changeLog = other.changeLog;
  }
}

export function isCurrentCopy({ replacedAtStep }: FileCopy): boolean {
  return replacedAtStep === Infinity;
}

function getCopyTokens({ call, kind }: FileCopy): number {
  return kind === "read" ? call.outputTokens : (call.changeTokens ?? call.inputTokens);
}

function coversCopy({ lines: page, call }: FileCopy, earlier: FileCopy): boolean {
  if (earlier.kind !== "read") return false;
  const { lines } = earlier;
  if (!page || !lines) return !page && !lines && getPageKey(call) === getPageKey(earlier.call);
  // A page that the host truncated may lack more than its last lines.
  if (page.truncated && !lines.truncated) return false;
  return page.first <= lines.first && (page.endsFile || page.last >= lines.last);
}

/** Identifies the requested page of a read whose result has no line range. */
function getPageKey({ input }: ToolCall): string {
  const { offset, limit } = (input ?? {}) as { readonly offset?: unknown; readonly limit?: unknown };
  return JSON.stringify([offset || 1, limit]);
}
