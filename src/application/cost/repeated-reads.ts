import { toAbsolutePath } from "../../domain/history/file-path.js";
import type { Step, ToolCall } from "../../domain/history/transcript.js";

/** The most copies of one file that a read is compared with, which keeps the search linear. */
const MAX_COPY_COUNT = 50;

/** Maps each read of lines that the model had seen, unchanged since, to the calls that showed them. */
export function findRepeatedReads(steps: readonly Step[], directory: string): Map<ToolCall, ToolCall[]> {
  const repeatedReads = new Map<ToolCall, ToolCall[]>();
  /** By absolute path, the calls that have shown the file since its last edit. */
  const copiesByPath = new Map<string, ToolCall[]>();
  for (const call of steps.flatMap(({ calls }) => calls)) {
    for (const { kind, file } of call.status === "completed" ? call.getFileEffects() : []) {
      const path = toAbsolutePath(file, directory);
      const copies = kind === "read" ? (copiesByPath.get(path) ?? []) : [];
      const earlier = copies.filter((copy) => copy.step < call.step && haveOverlappingLines(copy, call));
      if (earlier.length > 0) repeatedReads.set(call, earlier);
      copiesByPath.set(
        path,
        kind === "read" || kind === "write" ? [...copies, call].slice(-MAX_COPY_COUNT) : [],
      );
    }
  }
  return repeatedReads;
}

function haveOverlappingLines(earlier: ToolCall, later: ToolCall): boolean {
  const [left, right] = [earlier.getLineRange(), later.getLineRange()];
  return !left || !right || (left.first <= right.last && right.first <= left.last);
}
