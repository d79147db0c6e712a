import { createArray } from "../support/text.js";
import * as v1 from "../support/v1-messages.js";
import * as v2 from "../support/v2-messages.js";

/** Occurs on every line of tool output and nowhere else, since call ids are lowercase. */
export const OUTPUT_MARK = "ZQX";
/** Marks text with few bytes per token, like lock files and hashes. */
export const DENSE_MARK = "sha512";

/** Occurs only in the instruction file that is read repeatedly. */
export const INSTRUCTION_MARK = "Never push.";

/** The hosts truncate an output at 51,200 bytes. */
export const MAX_OUTPUT_LINES = 470;
export const LINE_BYTES = 100;

const createLines = (words) =>
  createArray(MAX_OUTPUT_LINES, () => words.repeat(LINE_BYTES).slice(0, LINE_BYTES - 1));
const numberLines = (lines) => lines.map((line, index) => `${index + 1}: ${line}`);
const PLAIN_LINES = createLines(`${OUTPUT_MARK} total = items.reduce((sum, item) => sum + item.price, 0); `);
const DENSE_LINES = createLines(`${OUTPUT_MARK} ${DENSE_MARK}-9fK2vQx7Lm0pZr4TbW8yHc1NdE6uJs3GaV5 `);
const [NUMBERED_PLAIN_LINES, NUMBERED_DENSE_LINES] = [PLAIN_LINES, DENSE_LINES].map(numberLines);
const SENTENCES = "The parser drops the last field, so the totals are off by one item. ".repeat(1_000);

/** Returns `bytes` of user or model text, prefixed with `label` to make it unique. */
export const createProse = (label, bytes) => `${label} ${SENTENCES.slice(0, bytes)}`.trimEnd();

const createBody = ({ lines, dense }) => (dense ? DENSE_LINES : PLAIN_LINES).slice(0, lines).join("\n");
const createOutput = (options) => `${OUTPUT_MARK} ${options.label}\n${createBody(options)}\n`;
export const getShellTool = (major) => (major === 1 ? "bash" : "shell");
export const getPathKey = (major) => (major === 1 ? "filePath" : "path");

export const formatNumberedLines = (lines) => numberLines(lines).join("\n");

/** Returns a complete read of `path`. `file` is its content, and `page` the same with line numbers. */
export function createFileRead(major, path, page, file) {
  const last = Number.parseInt(page.slice(page.lastIndexOf("\n") + 1));
  const output = (major === 1 ? v1 : v2).formatReadOutput(path, page, { last });
  return { tool: "read", input: { [getPathKey(major)]: path }, output, file };
}

function createReadCall({ major, path, lines, dense }) {
  const page = (dense ? NUMBERED_DENSE_LINES : NUMBERED_PLAIN_LINES).slice(0, lines).join("\n");
  return createFileRead(major, path, page, createBody({ lines, dense }));
}

function createShellCall(options, exit) {
  const input = { command: `cat ${options.label}.log; exit ${exit ?? 0}${options.suffix}` };
  return { tool: getShellTool(options.major), input, output: createOutput(options), exit };
}

const createTaskCall = (options) => ({
  tool: options.major === 1 ? "task" : "subagent",
  input: { description: options.label, prompt: createProse(options.label, 300) },
  output: createOutput(options),
});

/** For each call kind, a factory for its tool name, input and result in the format of `options.major`. */
export const CALL_FACTORIES = {
  read: createReadCall,
  instructions: (options) => createReadCall({ ...options, path: `${options.label}/AGENTS.md` }),
  sameInstructions(options) {
    const call = createReadCall({ ...options, path: "AGENTS.md", lines: 80, dense: false });
    return { ...call, output: call.output.replace(OUTPUT_MARK, INSTRUCTION_MARK) };
  },
  grep: (options) => ({
    tool: "grep",
    input: { pattern: options.label + options.suffix },
    output: createOutput(options),
  }),
  command: (options) => createShellCall(options, 0),
  failingTest: (options) => createShellCall(options, 1),
  write: ({ major, path, label, lines }) => ({
    tool: "write",
    input: { [getPathKey(major)]: path, content: createProse(label, Math.min(lines, 140) * LINE_BYTES) },
    output: "Wrote file successfully.",
  }),
  edit: ({ major, path, label, lines }) => ({
    tool: "edit",
    input: {
      [getPathKey(major)]: path,
      oldString: createProse(label, lines * 5),
      newString: createProse(label, lines * 8),
    },
    output: "Edit applied successfully.",
  }),
  webfetch: (options) => ({
    tool: "webfetch",
    input: { url: `https://example.org/${options.label}${options.suffix}` },
    output: createOutput(options),
  }),
  error: (options) => ({
    ...createReadCall(options),
    output: createOutput({ ...options, lines: 2 }),
    failed: true,
  }),
  screenshot: ({ major, label }) => ({
    tool: "read",
    input: { [getPathKey(major)]: `${label}.png` },
    output: "Image read successfully",
    image: true,
  }),
  task: (options) => createTaskCall({ ...options, lines: Math.min(options.lines, 40) }),
  longTask: createTaskCall,
  interrupted: (options) => ({
    ...createShellCall(options, undefined),
    output: "Tool execution aborted",
    failed: true,
  }),
  todos: (options) => ({
    tool: "todowrite",
    input: { todos: [{ content: createProse(options.label, 200), status: "pending" }] },
    output: createOutput({ ...options, lines: 3 }),
  }),
  mcp: (options) => ({
    tool: options.major === 1 ? "tracker_search" : "execute",
    input: { code: `return await tools.tracker.search({ q: "${options.label}" })` },
    output: createOutput(options),
  }),
  prune: () => ({ tool: "dcp_prune", input: {}, output: "Queued." }),
};

/** Returns a call of `kind`. Its input is frozen, because every request of every run shares it. */
export function createCall(kind, options, id = `call_${options.label}`) {
  const call = CALL_FACTORIES[kind]({ suffix: "", ...options });
  return { ...call, kind, input: Object.freeze(call.input), id };
}
