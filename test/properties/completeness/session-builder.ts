// Builds host-neutral sessions in which every copy of a file, change and appended text has a unique label.
import { SeededRandom } from "../../simulation/random.js";
import { createArray } from "../../support/text.js";

const WORDS = "amount batch cursor delta entry field group header index job key ledger month node".split(" ");
const TOKENS_PER_LINE = 16;
const PRINT_COMMANDS = [
  "cat FILE",
  "sed -n 1,400p FILE",
  "head -n 900 FILE",
  "cd . && cat -n FILE",
  "cat FILE && npm test",
];

/** Appends messages to `history` in the format of `host`. `calls` has every call, and every attached file, in order. */
export class SessionBuilder {
  history = [];
  calls = [];

  constructor(host, seed = 0) {
    this.host = host;
    this.random = new SeededRandom(seed);
  }

  /** Returns lines of about `tokens` in total. No two are alike, since the log collapses repeated lines. */
  createLines(label, tokens) {
    const pickWord = () => this.random.pickOne(...WORDS);
    const createLine = (index) =>
      `export const ${label}_${index} = ${pickWord()}(${pickWord()}, ${this.random.nextInteger(0, 9_999)});`;
    return createArray(Math.ceil(tokens / TOKENS_PER_LINE), createLine);
  }

  /** Records the call that `createFields` returns. Its `label` is in every line of the file text that it shows. */
  createCall(kind, createFields) {
    const serial = this.calls.length;
    const label = `copy${serial}x`;
    const call = { kind, serial, label, spelling: "absolute", input: {}, ...createFields(label) };
    this.calls.push(call);
    return call;
  }

  createRead(file, tokens, appended) {
    return this.createCall("read", (label) => {
      const lines = this.createLines(label, tokens);
      return { file, shownFile: file, first: 1, lines, total: lines.length, appended };
    });
  }

  createEdit(file, appended) {
    const output =
      this.host.tools.command === "bash" ? "Edit applied successfully." : `Edited ${file} (1 replacement)`;
    return this.createCall("edit", (label) => {
      const input = {
        oldString: `// ${this.calls.length}`,
        newString: this.createLines(label, 40).join("\n"),
      };
      return { file, shownFile: file, changedFile: file, input, output, appended };
    });
  }

  createWrite(file, tokens, appended) {
    return this.createCall("write", (label) => {
      const input = { content: this.createLines(label, tokens).join("\n") };
      return {
        file,
        shownFile: file,
        changedFile: file,
        input,
        output: "Wrote file successfully.",
        appended,
      };
    });
  }

  createCommand(command, tokens, fields = {}) {
    return this.createCall("command", (label) => {
      const output = this.createLines(label, tokens).join("\n");
      return { input: { command }, output, exit: 0, ...fields };
    });
  }

  createPrint(file, tokens, command = this.random.pickOne(...PRINT_COMMANDS)) {
    return this.createCommand(command.replace("FILE", file), tokens, { shownFile: file });
  }

  createShellEdit(file) {
    return this.createCommand(`sed -i s/a/b${this.calls.length}/ ${file}`, 0, { changedFile: file });
  }

  /** Returns a call of `plugin`'s own recall tool for the earlier call `original`. */
  async createRecall(plugin, original) {
    const input = { id: `call_${original.serial}` };
    const output = await plugin.recall(this.history, input);
    return this.createCall("dcp_recall", () => ({
      input,
      output,
      label: original.label,
      shownFile: original.shownFile,
    }));
  }

  addMessage(message) {
    const created = this.history.length + 1;
    const callId = ({ serial }) => `call_${serial}`;
    for (const [callIndex, call] of (message.calls ?? message.attached).entries())
      Object.assign(call, { messageId: `msg_${created}`, created, callIndex });
    this.history.push(
      this.host.toStoredMessage({ id: `msg_${created}`, ...message }, { created, prompt: 0, callId }),
    );
  }

  addStep(...calls) {
    this.addMessage({ role: "assistant", calls });
  }

  /** Adds a user message to which the host has attached each of `files`. */
  addUserMessage(files = [], tokens = 500) {
    const attached = files.map((file) =>
      this.createCall("attached", (label) => ({
        file,
        shownFile: file,
        lines: this.createLines(label, tokens),
      })),
    );
    const text = `Request ${this.history.length}. ${files.map((file) => `@${file}`).join(" ")}`;
    this.addMessage({ role: "user", text, attached });
  }

  /** Adds `count` reads of files that nothing else uses. */
  addOtherReads(count, tokens = 1_500) {
    for (let index = 0; index < count; index++)
      this.addStep(this.createRead(`lib/m${this.calls.length}.ts`, tokens));
  }

  /** Adds a random step or turn, with sizes relative to `windowTokens`. */
  async addRandomStep(plugin, windowTokens) {
    const { random } = this;
    const file = `src/f${random.nextInteger(0, 7)}.ts`;
    const tokens = random.nextLogUniform(10, windowTokens / 16);
    const note = random.nextBoolean(0.15)
      ? `\n\nNote ${this.calls.length} of a plugin: use integer cents.`
      : undefined;
    const recallable = this.calls.filter(({ kind }) => kind === "read" || kind === "write");
    const createOutput = (kind, fields = {}) =>
      this.createCall(kind, (label) => ({ output: this.createLines(label, tokens).join("\n"), ...fields }));
    const createCalls = {
      read: () => [this.createRead(file, tokens, note)],
      edit: () => [this.createEdit(file, note)],
      write: () => [this.createWrite(file, tokens / 2, note)],
      print: () => [this.createPrint(file, tokens)],
      shellEdit: () => [this.createShellEdit(file)],
      failure: () => [this.createCommand("git diff --exit-code", tokens * 2, { exit: 1 })],
      other: () => [
        createOutput(random.pickOne("webfetch", "task", "question"), { failed: random.nextBoolean(0.2) }),
      ],
      largeStep: () =>
        createArray(3, (index) =>
          this.createRead(`big/b${index}.ts`, windowTokens * random.nextFloat(0.1, 0.35)),
        ),
      recall: async () => [await this.createRecall(plugin, random.pickOne(...recallable))],
    };
    const weights = {
      read: 5,
      edit: 5,
      write: 1,
      print: 3,
      shellEdit: 1,
      failure: 3,
      other: 1,
      largeStep: 0.4,
      turn: 1.5,
    };
    const kind = random.pickWeighted({ ...weights, recall: recallable.length > 0 ? 1 : 0 });
    if (kind !== "turn") return this.addStep(...(await createCalls[kind]()));
    if (random.nextBoolean(0.8)) this.addMessage({ role: "assistant", text: "Done.", calls: [] });
    this.addUserMessage(random.nextBoolean(0.7) ? [file] : [], tokens / 4);
  }
}
