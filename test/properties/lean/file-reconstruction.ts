// Reconstructs file contents from the text of a request alone, as a model would have to.
import { FILE_NAME, findLineName, listHiddenWrites } from "./project-generator.js";

const LOG_OPENING_TAG = "<work-log>\n";
export const WARNING = /\[\w+\] (?:may have changed|deleted) /;
const LATER_WARNING = /^\(.* files shown before it: (.*)\)$/gm;
const listLineNames = (lines) => lines.flatMap((line) => findLineName(line) ?? []);
const findFileName = (text) => text.match(FILE_NAME)?.[0];
const listSignedLineNames = (sign, lines) =>
  listLineNames(lines.filter((line) => line.trimStart().startsWith(sign)));

/** Splits `result` into its `own` text and the `logged` calls of its attached work log. */
export function splitResult(result) {
  const start = result.indexOf(LOG_OPENING_TAG);
  if (start < 0) return { own: result, logged: [] };
  const logged = [];
  let body = [];
  for (const line of result.slice(start).split("\n")) {
    const [, id, tool, subject] = /^\[(\w+)\] (\S+) ?(.*)/.exec(line) ?? [];
    if (id) logged.push({ id, tool, subject, body: (body = []), failed: subject.includes("(failed") });
    else if (line.startsWith("you: ")) body = [];
    else body.push(line);
  }
  return { own: result.slice(0, start), logged };
}

/** Returns, for each file, the runs of consecutive lines that `messages` imply it contains. */
export function reconstructFiles(messages) {
  const files = new FileModel();
  for (const { tool, input, result, failed } of messages.flatMap(({ calls }) => calls)) {
    const { own, logged } = splitResult(result);
    const file = findFileName(input.filePath ?? input.path ?? "");
    const lines = (input.content ?? input.patchText ?? own).split("\n");
    // An unmodified call conveys as much as it would without a plugin.
    if (input.unshown) for (const changed of listHiddenWrites(input)) files.runs.delete(changed);
    else if (!failed && tool === "edit")
      files.applyEdit(
        file,
        listLineNames(input.oldString.split("\n")),
        listLineNames(input.newString.split("\n")),
      );
    else if (!failed) files.applyCall(tool, file, lines);
    if (WARNING.test(own)) files.invalidateFiles(`${file} ${input.patchText}`);
    for (const entry of logged.filter((each) => !each.failed)) {
      files.applyCall(entry.tool, findFileName(entry.subject), entry.body);
      if (WARNING.test(entry.subject)) files.invalidateFiles(entry.subject);
    }
    for (const [, copied] of result.matchAll(LATER_WARNING)) files.invalidateFiles(copied);
  }
  return files.runs;
}

/** Returns a description of each run in `reconstructed` that differs from the actual `files`. */
export function findMismatches(reconstructed, files) {
  return [...reconstructed].flatMap(([file, runs]) => {
    const actualNames = listLineNames(files.get(file) ?? []);
    return runs.flatMap((run) => {
      const start = actualNames.indexOf(run[0]);
      const mismatch = run.find((name, index) => start < 0 || actualNames[start + index] !== name);
      return mismatch ? [`${file} is shown with ${mismatch} where it is not`] : [];
    });
  });
}

class FileModel {
  runs = new Map();

  applyCall(tool, file, lines) {
    if (tool === "read") this.#applyRead(file, lines);
    else if (tool === "write" && listLineNames(lines).length > 0) this.runs.set(file, [listLineNames(lines)]);
    else if (tool === "edit") this.#applyHunk(file, lines);
    else if (tool.endsWith("patch")) this.#applyPatch(lines);
  }

  invalidateFiles(subject) {
    for (const file of subject.match(FILE_NAME) ?? []) this.runs.delete(file);
  }

  /** Replaces the lines `before` with `after` in each run of `file` that contains any of them. */
  applyEdit(file, before, after) {
    const editRun = (run) => {
      const index = run.findIndex((name) => before.includes(name));
      return index < 0 ? run : run.filter((name) => !before.includes(name)).toSpliced(index, 0, ...after);
    };
    this.runs.set(file, this.#getRuns(file).map(editRun));
  }

  #applyRead(file, lines) {
    const runs = [];
    let next;
    for (const line of lines.filter(findLineName)) {
      const number = Number.parseInt(line);
      if (number !== next) runs.push([]);
      runs.at(-1).push(findLineName(line));
      next = number + 1;
    }
    this.runs.set(file, [...this.#getRuns(file), ...runs]);
  }

  #applyHunk(file, lines) {
    const listNamesWithoutSign = (sign) =>
      listLineNames(lines.filter((line) => !line.trimStart().startsWith(sign)));
    this.applyEdit(file, listNamesWithoutSign("+"), listNamesWithoutSign("-"));
  }

  #applyPatch(lines) {
    for (const section of lines
      .join("\n")
      .split(/^ *\*\*\* (?=\w+ File: )/m)
      .slice(1)) {
      const [head, ...body] = section.split("\n");
      const file = findFileName(head);
      if (head.startsWith("Add")) this.runs.set(file, [listSignedLineNames("+", body)]);
      else if (head.startsWith("Delete")) this.runs.delete(file);
      else this.#applyHunk(file, body);
      if (!body[0]?.includes("*** Move to: ")) continue;
      this.runs.set(findFileName(body[0]), this.#getRuns(file)).delete(file);
    }
  }

  #getRuns(file) {
    return this.runs.get(file) ?? [];
  }
}
