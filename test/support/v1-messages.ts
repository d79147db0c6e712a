// Builds messages in OpenCode 1's format.
import { createText, createArray } from "./text.js";

let serial = 0;

export const SESSION_ID = "ses_main";
export const PROVIDER_ID = "p";

/** Returns token usage in the format that both hosts store. */
export const createUsage = ({ input = 0, output = 0, reasoning = 0, cached = 0 } = {}) => ({
  input,
  output,
  reasoning,
  cache: { read: cached, write: 0 },
});

export function createUserMessage(text = "Do the task.", { model = "model", parts = [], ...info } = {}) {
  serial++;
  return {
    info: {
      id: `msg_${serial}`,
      sessionID: SESSION_ID,
      role: "user",
      time: { created: serial },
      model: { providerID: PROVIDER_ID, modelID: model },
      ...info,
    },
    parts: [{ type: "text", text }, ...parts],
  };
}

/** Returns a finished assistant message with `parts`. `cached` is its cache-read token count. */
export function createResponse(parts, { cached = 0, ...info } = {}) {
  serial++;
  return {
    info: {
      id: `msg_${serial}`,
      sessionID: SESSION_ID,
      role: "assistant",
      time: { created: serial, completed: serial },
      tokens: createUsage({ cached }),
      ...info,
    },
    parts: [{ type: "step-start" }, ...[parts].flat(), { type: "step-finish" }],
  };
}

export function createToolCall(name, input, output, state = {}) {
  serial++;
  return {
    id: `prt_${serial}`,
    type: "tool",
    tool: name,
    callID: `call_${serial}`,
    state: {
      status: "completed",
      input,
      output,
      title: "",
      metadata: {},
      time: { start: 1, end: 2 },
      ...state,
    },
  };
}

export const createReadCall = (filePath, tokens = 1_000, state = {}) =>
  createToolCall("read", { filePath }, createText(tokens, filePath), state);
export const createBashCall = (command, exit, tokens = 1_000) =>
  createToolCall("bash", { command }, createText(tokens, command), { metadata: { exit } });

/** Returns the read tool's output for `numberedText`, which holds lines `first` to `last` of `total`. */
export function formatReadOutput(path, numberedText, { first = 1, last, total = last, footer = "" }) {
  const ending =
    last === total
      ? `End of file - total ${total} lines`
      : `${footer}Showing lines ${first}-${last} of ${total}. Use offset=${last + 1} to continue.`;
  return `<path>${path}</path>\n<type>file</type>\n<content>\n${numberedText}\n\n(${ending})\n</content>`;
}

/** Returns a read of lines `first` to `last` of a 500-line file. */
export function createPageRead(
  filePath,
  first,
  last,
  { input = { offset: first, limit: last - first + 1 }, footer = "" } = {},
) {
  const lines = createArray(
    last - first + 1,
    (index) => `${first + index}: ${createText(20).replaceAll("\n", " ")}`,
  );
  const output = formatReadOutput(filePath, lines.join("\n"), { first, last, total: 500, footer });
  return createToolCall("read", { filePath, ...input }, output);
}

/** Returns a user message followed by one response for each element of `steps`. */
export const createHistory = (steps, info = {}) => [
  createUserMessage(),
  ...steps.map((parts) => createResponse(parts, info)),
];

export const createReadCalls = (count, tokens = 1_000) =>
  createArray(count, (index) => createReadCall(`f${index}.ts`, tokens));

export function assignSessionId(sessionID, messages) {
  return messages.map(({ info, parts }) => ({ info: { ...info, sessionID }, parts }));
}

export const listToolParts = (messages) =>
  messages.flatMap(({ parts }) => parts).filter(({ type }) => type === "tool");

/** Returns the indexes, among all tool parts, of those marked as folded. */
export function findFoldedIndexes(messages) {
  return listToolParts(messages).flatMap(({ state }, index) => (state.time?.compacted ? [index] : []));
}

/** Returns `messages` as JSON without the fold marks that DCP sets. */
export function stringifyWithoutFoldMarks(messages) {
  return JSON.stringify(messages, (key, value) => (key === "compacted" && value === 1 ? undefined : value));
}
