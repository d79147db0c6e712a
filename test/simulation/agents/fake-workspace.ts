import { createArray } from "../../support/text.js";
import {
  createCall,
  getShellTool,
  LINE_BYTES,
  MAX_OUTPUT_LINES,
  formatNumberedLines,
  createFileRead,
} from "../calls.js";

/** Creates the calls and steps of one agent session, for the host's `major` version and the `model`. */
export class FakeWorkspace {
  #serial = 0;

  constructor({ major, model }) {
    Object.assign(this, { major, model });
  }

  createCall(kind, { tool, input, ...result }) {
    return { kind, tool, input: Object.freeze(input), ...result };
  }

  createCommand(command, output) {
    return this.createCall("command", {
      tool: getShellTool(this.major),
      input: { command },
      output,
      exit: 0,
    });
  }

  /** Returns a call to an MCP tool, which OpenCode 2 makes through its `execute` tool. */
  createMcpCall(name, input, output) {
    const code = `return await tools.tracker.${name}(${JSON.stringify(input)})`;
    const named =
      this.major === 1 ? { tool: `tracker_${name}`, input } : { tool: "execute", input: { code } };
    return this.createCall("mcp", { ...named, output });
  }

  createRead(path, lines) {
    return this.createCall(
      "read",
      createFileRead(this.major, path, formatNumberedLines(lines), lines.join("\n")),
    );
  }

  createWrite(path, content) {
    const call = this.createFillerCall("write", 0);
    return this.createCall("write", { ...call, input: { [Object.keys(call.input)[0]]: path, content } });
  }

  /** Returns source lines that take about `tokens` when read. Every line is unique across all files. */
  createSourceLines(tokens) {
    const name = `part${++this.#serial}`;
    const createLine = (index) =>
      `export const ${name}Sum${index} = items.reduce((sum, item) => sum + item.price, 0); //`;
    return createArray(this.#toLineCount(tokens), (index) =>
      createLine(index).padEnd(LINE_BYTES - 6, " in cents"),
    );
  }

  /** Returns a call of `kind` whose result no later step requires. */
  createFillerCall(kind, tokens) {
    const label = `n${++this.#serial}`;
    const path = `src/other/${label}.ts`;
    if (kind === "read") return this.createRead(path, this.createSourceLines(tokens));
    return createCall(kind, { major: this.major, label, path, lines: this.#toLineCount(tokens) });
  }

  /** Returns `count` steps that read, edit and test, each with a result of about `tokens`. */
  createFillerSteps(count, tokens, requirements = []) {
    const kinds = ["read", "edit", "failingTest", "read", "command"];
    return createArray(count, () => ({
      calls: [this.createFillerCall(kinds[this.#serial % kinds.length], tokens)],
      requirements,
    }));
  }

  #toLineCount(tokens) {
    return Math.max(
      1,
      Math.min(MAX_OUTPUT_LINES, Math.floor((tokens * this.model.bytesPerToken) / LINE_BYTES)),
    );
  }
}

export const createReply = (text, requirements = []) => ({ text, calls: [], requirements });
