// Finds the file text in results that are not tracked as copies, such as the output of `cat`, so that it gets warnings too.
import { getCallSubject } from "../history/call-subject.js";
import type { FileStateIndex } from "../history/file-state-index.js";
import { toPathKey, type PathKey } from "../history/path-key.js";
import type { SizedCall } from "../projection/indexed-step.js";

const FILE_NAME = /(?<![^\s"'/\\<>])[^\s"'/\\<>]{1,200}\.[a-z]\w*/gi;
const HAS_EXTENSION = /\.\w+$/;
const READING_TOOL = /read|view|open|get_?file/i;

/** Returns the keys of the files whose text the result of `sizedCall` may hold. */
export function listPrintedPathKeys(
  { call, step, analysis, copies }: SizedCall,
  fileStates: FileStateIndex,
): PathKey[] {
  const { role, tool, path, output, status, foldRestriction } = call;
  if (copies.length > 0 || foldRestriction) return [];
  if (role === "command") {
    const knownPaths = fileStates
      .findReferencedFiles(call, step.directory)
      .map((file) => file.path.toLowerCase());
    return analysis.read.filter(
      (key) => knownPaths.includes(key) || (analysis.source === "file" && HAS_EXTENSION.test(key)),
    );
  }
  if (status !== "completed") return [];
  // A read without a path is a file that a user message quotes by name.
  if (role === "read") return [toPathKey(getCallSubject(call), undefined)];
  if (role === "other") return path && READING_TOOL.test(tool) ? [toPathKey(path, step.directory)] : [];
  const names = role === "recall" ? new Set(output.toLowerCase().match(FILE_NAME)) : [];
  return [...names].filter((name) => fileStates.findFilesByKey(name).length > 0);
}
