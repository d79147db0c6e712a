// Generates seeded sessions that modify a fake project. Every line is unique, so it identifies its origin.
import { createPatch } from "diff";
import { SeededRandom } from "../../simulation/random.js";
import { createArray } from "../../support/text.js";

export const OUTPUT_MARK = "printed by a tool";
export const FILE_NAME = /(?:src|lib)\/f\d+\.ts|\b(?:AGENTS|TASK)\.md/g;
export const findLineName = (text) => /\bline_\d+\b/.exec(text)?.[0];

const ACTIONS = {
  readFile: 20,
  readPage: 16,
  editFile: 22,
  writeFile: 7,
  applyPatch: 12,
  runCommand: 14,
  failCall: 7,
  callProtectedTool: 3,
};
/** Weights of the actions that modify a file in a way that their input does not show. */
const HIDDEN_WRITE_ACTIONS = {
  runSed: 2,
  popStash: 0.5,
  removeFile: 1,
  runSubagent: 1,
  editWithPluginTool: 1,
  editByHash: 1,
  editLoosely: 2,
  applyFailingPatch: 1,
};
const prefixLines = (sign, lines) => lines.map((line) => sign + line);

/** Records `files` in the input of `call`, in base64 so that the plugin cannot parse them as paths. */
const markHiddenWrites = (files, call) => ({
  ...call,
  input: { unshown: files.map((file) => btoa(file)), ...call.input },
});
export const listHiddenWrites = ({ unshown = [] }) => unshown.map((file) => atob(file));

/**
 * Returns the host-neutral messages for `seed`. Each has `files`, the project state after it.
 * With `hidesChanges`, some calls make the hidden writes that `listHiddenWrites` returns. With `isRecorded`, the host
 * records diffs and each step's changed files. `suffix` is appended to some lines, outputs, paths and replies.
 */
export function generateMessages(
  seed,
  { steps = 80, suffix = "", hidesChanges = false, isRecorded = false } = {},
) {
  const random = new SeededRandom(seed);
  const project = new FakeProject(random, suffix, isRecorded);
  const messages = [];
  const addMessage = (role, text, calls = []) => {
    const [before, files] = [messages.at(-1)?.files ?? project.files, new Map(project.files)];
    const changed = [...new Set([...before.keys(), ...files.keys()])].filter(
      (file) => before.get(file) !== files.get(file),
    );
    messages.push({
      id: `msg_${messages.length}`,
      role,
      text,
      calls,
      files,
      changed: isRecorded ? changed : undefined,
    });
  };

  addMessage("user", "Do what TASK.md says.");
  addMessage("assistant", undefined, [project.readFile("TASK.md")]);
  while (messages.length < steps) {
    const calls =
      hidesChanges && random.nextBoolean(0.12)
        ? [project[random.pickWeighted(HIDDEN_WRITE_ACTIONS)]()]
        : createArray(random.pickOne(1, 1, 1, 2, 3), () => project[random.pickWeighted(ACTIONS)]());
    addMessage(
      "assistant",
      random.nextBoolean(0.4) ? `Remark ${messages.length}.${suffix}` : undefined,
      calls,
    );
    if (!random.nextBoolean(0.08)) continue;
    // Without this reply, the turn counts as interrupted.
    if (random.nextBoolean(0.85))
      addMessage(
        "assistant",
        `Reply ${messages.length}.${suffix} ${"More. ".repeat(random.nextLogUniform(1, 900))}`,
      );
    addMessage(
      "user",
      `Request ${messages.length}: ${random.pickOne("go on", `look at ${project.pickFile()}`)}.`,
    );
  }
  return messages;
}

class FakeProject {
  files = new Map();
  #serial = 0;

  constructor(random, suffix, isRecorded) {
    Object.assign(this, { random, suffix, isRecorded });
    for (const file of ["TASK.md", "AGENTS.md"]) this.files.set(file, this.#createLines(20));
    for (let count = 0; count < 7; count++)
      this.files.set(this.#pickUnusedName(), this.#createLines(random.nextLogUniform(4, 400)));
  }

  /** Returns a random file, biased toward the previous one. */
  pickFile() {
    if (!this.files.has(this.current) || this.random.nextBoolean(0.6))
      this.current = this.random.pickOne(...this.files.keys());
    return this.current;
  }

  readFile(file = this.pickFile()) {
    const lines = this.files.get(file);
    return this.#createCall("read", {}, { file, first: 1, lines, total: lines.length });
  }

  readPage() {
    const file = this.pickFile();
    const all = this.files.get(file);
    const [offset, limit] = [this.random.nextInteger(1, all.length), this.random.nextLogUniform(3, 150)];
    const lines = all.slice(offset - 1, offset - 1 + limit);
    return this.#createCall("read", { offset, limit }, { file, first: offset, lines, total: all.length });
  }

  writeFile() {
    const file = this.random.nextBoolean(0.5) ? this.pickFile() : this.#pickUnusedName();
    this.files.set(file, this.#createLines(this.random.nextLogUniform(2, 250)));
    const content = `${this.files.get(file).join("\n")}\n`;
    return this.#createCall("write", { content }, { file, output: "Wrote file successfully." });
  }

  editFile() {
    const file = this.pickFile();
    const { anchor, removed, added, diff } = this.#changeLines(file);
    const [oldString, newString] = [removed, added].map((lines) => [anchor, ...lines].join("\n"));
    return this.#createCall(
      "edit",
      { oldString, newString },
      { file, diff, output: "Edit applied successfully." },
    );
  }

  /** Simulates the host's fuzzy match, which deletes a line that the input lacks. Only the diff records it. */
  editLoosely() {
    const call = this.editFile();
    const lines = call.input.oldString.split("\n");
    if (!this.isRecorded || lines.length < 2) return call;
    return markHiddenWrites([call.file], {
      ...call,
      input: { ...call.input, oldString: lines.toSpliced(1, 1).join("\n") },
    });
  }

  editByHash() {
    const file = this.pickFile();
    const { diff } = this.#changeLines(file);
    return markHiddenWrites(
      [file],
      this.#createCall("edit", { edits: [{ at: "4#f1" }] }, { file, diff, output: "Edited." }),
    );
  }

  editWithPluginTool() {
    return { ...this.editByHash(), kind: "hashline_edit" };
  }

  runSed() {
    return this.#writeHidden("command", (file) => ({ command: `sed -i -f script.sed ${file}` }));
  }

  popStash() {
    return this.#writeHidden("command", () => ({ command: "git stash pop" }));
  }

  runSubagent() {
    return this.#writeHidden("task", () => ({ description: "Tidy up", subagent_type: "general" }));
  }

  removeFile() {
    if (this.files.size <= 5) return this.runSed();
    const call = this.#writeHidden("command", (file) => ({ command: `rm ${file}` }));
    this.files.delete(this.current);
    return call;
  }

  /** Returns a patch that fails after writing its first file. */
  applyFailingPatch() {
    const patchText = (file) =>
      `*** Begin Patch\n*** Update File: ${file}\n@@\n*** Add File: a/b\n*** End Patch`;
    const call = this.#writeHidden("patch", (file) => ({ patchText: patchText(file) }));
    return { ...call, failed: true, output: "Failed to write a/b: EEXIST" };
  }

  #writeHidden(kind, createInput) {
    const file = this.pickFile();
    this.#changeLines(file);
    return markHiddenWrites([file], this.#createCall(kind, createInput(file), { exit: 0, output: "Done." }));
  }

  applyPatch() {
    const touched = new Set();
    const sections = createArray(this.random.nextInteger(1, 3), () =>
      this.#createPatchSection(touched),
    ).flat();
    const patchText = ["*** Begin Patch", ...sections, "*** End Patch"].join("\n");
    return this.#createCall("patch", { patchText }, { output: "Success. Updated the following files:" });
  }

  runCommand() {
    const exit = this.random.pickOne(0, 0, 1);
    const output = createArray(this.random.nextLogUniform(1, 300), (index) =>
      index % 50 === 1 ? `Error ${OUTPUT_MARK}${this.suffix}` : `Check ${index} passed, ${OUTPUT_MARK}`,
    ).join("\n");
    return this.#createCall(
      "command",
      { command: `pytest -k case${this.#serial}${this.suffix}` },
      { exit, output },
    );
  }

  /** Returns a failed call with a valid input, and modifies no file. */
  failCall() {
    const before = new Map(this.files);
    const call = this[this.random.pickOne("readFile", "editFile", "writeFile", "applyPatch")]();
    this.files = before;
    const file = call.file && call.file + this.suffix;
    return { ...call, file, failed: true, output: `Its verification failed, ${OUTPUT_MARK}.${this.suffix}` };
  }

  /** Returns a call that protects its whole step, including any sibling read or edit. */
  callProtectedTool() {
    return this.#createCall(
      this.random.pickOne("question", "skill"),
      { name: "style" },
      { output: `Use tabs, ${OUTPUT_MARK}.` },
    );
  }

  #createPatchSection(touched) {
    const kind = this.random.pickWeighted({
      update: 6,
      add: 2,
      move: 1.5,
      delete: this.files.size > 5 ? 1.5 : 0,
    });
    const file = kind === "add" ? this.#pickUnusedName() : this.pickFile();
    const target = kind === "move" ? this.#pickUnusedName() : file;
    if (touched.has(file) || touched.has(target)) return [];
    touched.add(file).add(target);
    if (kind === "add") {
      this.files.set(file, this.#createLines(this.random.nextLogUniform(2, 120)));
      return [`*** Add File: ${file}`, ...prefixLines("+", this.files.get(file))];
    }
    if (kind === "delete") {
      this.files.delete(file);
      return [`*** Delete File: ${file}`];
    }
    const { anchor, removed, added } = this.#changeLines(file);
    const hunk = ["@@", ` ${anchor}`, ...prefixLines("-", removed), ...prefixLines("+", added)];
    if (kind === "update") return [`*** Update File: ${file}`, ...hunk];
    this.files.set(target, this.files.get(file)).delete(file);
    return [`*** Update File: ${file}`, `*** Move to: ${target}`, ...hunk];
  }

  /** Replaces, inserts or removes lines of `file` after an unchanged anchor line. */
  #changeLines(file) {
    const { random } = this;
    const lines = this.files.get(file);
    const index = random.nextInteger(1, lines.length);
    const removed = lines.slice(index, index + random.pickOne(0, 1, random.nextLogUniform(1, 30)));
    const added = this.#createLines(
      removed.length > 0 && random.nextBoolean(0.2) ? 0 : random.nextLogUniform(1, 60),
    );
    this.files.set(file, lines.toSpliced(index, removed.length, ...added));
    const texts = [lines, this.files.get(file)].map((each) => `${each.join("\n")}\n`);
    return {
      anchor: lines[index - 1],
      removed,
      added,
      diff: this.isRecorded ? createPatch(file, ...texts) : undefined,
    };
  }

  /** Names are reused after a delete or a move, and both directories use the same base names. */
  #pickUnusedName() {
    const name = `${this.random.pickOne("src", "lib")}/f${this.random.nextInteger(0, this.files.size)}.ts`;
    return this.files.has(name) ? this.#pickUnusedName() : name;
  }

  #createLines(count) {
    const pickSuffix = () => (this.random.nextBoolean(0.01) ? this.suffix.replaceAll("\n", " ") : "");
    return createArray(
      count,
      () => `export const line_${this.#serial++} = compute(items, options);${pickSuffix()}`,
    );
  }

  #createCall(kind, input, rest) {
    const spelling = this.random.pickOne("absolute", "absolute", "relative", "dotted");
    return { kind, input: { ...input, serial: this.#serial++ }, spelling, ...rest };
  }
}
