import { extname } from "pathe";
import { toAbsolutePath } from "../history/file-path.js";
import type { FileCopy } from "../history/file-state-index.js";
import type { ToolCall } from "../history/transcript.js";
import type { StepIndex } from "../indexing/step-index.js";
import type { SizedCall } from "../projection/indexed-step.js";
import type { DetailLevels, LogSegment } from "../projection/log-segment.js";
import { listPrintedPathKeys } from "./printed-files.js";

const TOKENS = { warning: 35, path: 8 };
const NUMBERED_LINE = /^\s*\d+[:|]/m;

/** Maps each of `shownCalls` to a later call that may have changed its file unseen, unless a frozen segment warns of it. */
export function findStaleWarnings(
  shownCalls: ReadonlySet<SizedCall>,
  { fileStates, sizedCalls, latestStepNumber }: StepIndex,
  levels: DetailLevels,
  frozenSegments: readonly LogSegment[],
): Map<SizedCall, ToolCall> {
  const isRewritten = ({ call, file }: FileCopy) => {
    const [first] = file.currentCopies;
    const write = first?.kind === "write" && first.call.step > call.step && sizedCalls.get(first.call);
    return write && (write.step.position >= levels.end || shownCalls.has(write));
  };
  const isHidden = (change: ToolCall | undefined) => {
    const sizedCall = change && sizedCalls.get(change);
    const position = sizedCall?.step.position ?? -1;
    return sizedCall && position >= levels.start && position < levels.end && !levels.fullCalls.has(sizedCall);
  };
  const staleWarnings = new Map<SizedCall, ToolCall>();
  for (const sizedCall of shownCalls) {
    const { call, copies } = sizedCall;
    if (frozenSegments.some((segment) => segment.staleWarnings.has(sizedCall))) continue;
    const printedKeys = listPrintedPathKeys(sizedCall, fileStates);
    const printedFiles = printedKeys.flatMap((key) => fileStates.findFilesByKey(key));
    // A change is shown only with all later ones, so the next change to each file decides.
    const nextChanges = [
      ...copies.map(({ nextChange }) => nextChange),
      ...printedFiles.map(
        ({ changes }) => changes[changes.findLastIndex(({ step }) => step < call.step) + 1],
      ),
    ];
    const printedPaths = [
      ...printedKeys.map((key) => toAbsolutePath(key, sizedCall.step.directory)),
      ...printedFiles.map(({ path }) => path),
    ];
    const laterCall =
      nextChanges.find(isHidden) ?? fileStates.findUntrackedWrite(call, latestStepNumber, printedPaths);
    const isExempt = () => copies.length > 0 && (copies.every(isRewritten) || isDirectoryListing(sizedCall));
    if (laterCall && !isExempt()) staleWarnings.set(sizedCall, laterCall);
  }
  return staleWarnings;
}

/** Estimates the size of `warnings`. Those about calls before position `start` share a line for each later call. */
export function estimateWarningTokens(warnings: ReadonlyMap<SizedCall, ToolCall>, start: number): number {
  const earlier = [...warnings].filter(([{ step }]) => step.position < start);
  const warningCount = warnings.size - earlier.length + new Set(earlier.map(([, later]) => later)).size;
  return warningCount * TOKENS.warning + earlier.length * TOKENS.path;
}

/** Both hosts number the lines of a file, but not the entries of a directory. */
function isDirectoryListing({ call, copies, step }: SizedCall): boolean {
  const mayBeDirectory = copies.every(({ file: { path } }) => path === step.directory || !extname(path));
  return call.role === "read" && mayBeDirectory && !NUMBERED_LINE.test(call.output);
}
