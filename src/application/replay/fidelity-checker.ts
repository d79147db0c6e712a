import { toAbsolutePath, toRelativePath } from "../../domain/history/file-path.js";
import { FileStateIndex } from "../../domain/history/file-state-index.js";
import type { Step, ToolCall } from "../../domain/history/transcript.js";
import type { ReferenceIndex } from "./reference-index.js";
import type { RecordedMessage } from "../ports/recording.js";
import type { Totals } from "./replay.js";
import type { SimulatedSession } from "./simulated-session.js";
import { sum } from "../numbers.js";

/** The tokens that the model writes to request one file. */
export const REREAD_INPUT_TOKENS = 50;

/** Counts how often the requests of a run contain what the recorded responses went on to use. */
export class FidelityChecker {
  readonly missedFiles: string[] = [];
  private readonly fileStates: FileStateIndex;
  /** Cached until `sentSteps` is replaced: neither a new step nor a folded output hides a change to a file. */
  private staleness: { sentSteps: object; isStale: boolean } | undefined;

  constructor(
    private readonly counts: Record<keyof Totals, number>,
    private readonly references: ReferenceIndex,
    private readonly directory: string,
  ) {
    this.fileStates = new FileStateIndex(directory);
  }

  /**
   * Checks `response` against the current request of `session`. If it edits files that are out of context, returns
   * the step in which the model would first have read them again.
   */
  checkResponse(response: RecordedMessage, session: SimulatedSession): Step | undefined {
    const { counts, references } = this;
    const { names, quotes, sourceFiles } = references.getReferences(response);
    const findMissing = (items: readonly string[]) => session.findMissingReferences(items, references);
    const missingNames = names.length > 0 ? findMissing(names) : [];
    const missingQuotes = quotes.map(findMissing);
    counts.requests++;
    if (this.isStale(session)) counts.staleRequests++;
    if (names.length > 0) counts.referencingSteps++;
    if (names.length > 0 && missingNames.length === 0) counts.groundedSteps++;
    counts.quotingEdits += quotes.length;
    counts.quotableEdits += missingQuotes.filter(({ length }) => length === 0).length;

    const missingFiles = this.findFilesOutOfContext(response.steps, session);
    const sources = [missingNames, ...missingQuotes].flat().flatMap((item) => sourceFiles.get(item) ?? []);
    const paths = [...sources, ...missingFiles.keys()].map((file) => toRelativePath(file, this.directory));
    this.missedFiles.push(...new Set(paths));
    const reread = missingFiles.size > 0 ? createRereadStep(missingFiles, response.steps) : undefined;
    for (const step of reread ? [reread, ...response.steps] : response.steps) this.fileStates.addStep(step);
    return reread;
  }

  /** Returns true if the request has a copy of a file without a later change to that file. */
  private isStale(session: SimulatedSession): boolean {
    const { sentSteps } = session;
    if (this.staleness?.sentSteps === sentSteps) return this.staleness.isStale;
    const copies = session.listCallsInContext().flatMap((call) => this.fileStates.getCopies(call));
    const isStale = copies.some(({ nextChange }) => nextChange && !session.isInContext(nextChange));
    this.staleness = { sentSteps, isStale };
    return isStale;
  }

  /** Counts the edits in `steps`, and maps each edited file that is out of context to its latest read or write. */
  private findFilesOutOfContext(steps: readonly Step[], session: SimulatedSession): Map<string, ToolCall> {
    const missingFiles = new Map<string, ToolCall>();
    for (const { calls, directory = this.directory } of steps) {
      const effects = calls.flatMap((call) => (call.status === "completed" ? call.getFileEffects() : []));
      for (const { file } of effects.filter(({ kind }) => kind === "edit")) {
        const copies = this.fileStates.getCurrentCopies(toAbsolutePath(file, directory));
        const source = copies.findLast(({ kind }) => kind !== "edit");
        this.counts[source ? "edits" : "editsWithoutPriorRead"]++;
        if (source && session.isInContext(source.call)) this.counts.editsWithFileInContext++;
        else if (source) missingFiles.set(source.file.path, source.call);
      }
    }
    return missingFiles;
  }
}

/** Creates a step that the recording does not have, of which only the size is known. */
export function createSyntheticStep(author: Step["author"], tokens: number): Step {
  return { author, tokens, texts: [], textTokens: 0, imageCount: 0, calls: [], isFinished: true };
}

/** Creates the step before `response` that reads each file of `sources` again. */
function createRereadStep(sources: ReadonlyMap<string, ToolCall>, response: readonly Step[]): Step {
  const step = (response.flatMap(({ calls }) => calls)[0]?.step ?? 0) - 0.5;
  const calls = [...sources].map(([file, source]) => createRereadCall(file, source, step));
  const tokens = sum(calls, (call) => call.inputTokens + call.outputTokens);
  return { ...createSyntheticStep("model", tokens), calls, createdAt: response[0]?.createdAt };
}

/** Creates a read of `file` whose output is the content that `source` read or wrote. */
function createRereadCall(file: string, source: ToolCall, step: number): ToolCall {
  const wasRead = source.role === "read";
  return {
    id: "reread",
    tool: "read",
    role: "read",
    step,
    status: "completed",
    input: { filePath: file },
    inputTokens: REREAD_INPUT_TOKENS,
    path: file,
    output: wasRead ? source.output : source.getContent(),
    outputTokens: wasRead ? source.outputTokens : source.inputTokens,
    imageCount: 0,
    getFileEffects: () => [{ kind: "read", file }],
    getContent: () => source.getContent(),
    getLineRange: () => source.getLineRange(),
  };
}
