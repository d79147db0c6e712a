// Builds stored messages and hook events in OpenCode 2's format.
import { CLEARED_PLACEHOLDER, createText, createArray } from "./text.js";
import { createUsage, PROVIDER_ID, SESSION_ID } from "./v1-messages.js";

export const createModelRef = (id = "model") => ({ id, providerID: PROVIDER_ID });

export const createUserMessage = (id, text, fields = {}) => ({ id, type: "user", text, ...fields });

export const createResponse = (id, content, fields = {}) => ({ id, type: "assistant", content, ...fields });

export function createToolCall(name, input, { tokens = 1_000, metadata = {}, id = "call_0", ...state } = {}) {
  const content = state.content ?? [{ type: "text", text: createText(tokens, JSON.stringify(input)) }];
  return {
    type: "tool",
    id,
    name,
    executed: false,
    state: { status: "completed", input, content, metadata, ...state },
  };
}

export const createReadCall = (path, options = {}) => createToolCall("read", { path }, options);
export const createReadCalls = (count, tokens = 1_000) =>
  createArray(count, (index) => createReadCall(`f${index}.ts`, { tokens }));
export const createShellCall = (command, metadata, options = {}) =>
  createToolCall("shell", { command }, { metadata, ...options });

/** Returns the read tool's output for `numberedText`, which holds lines `first` to `last` of `total`. */
export function formatReadOutput(path, numberedText, { first = 1, last, total = last }) {
  const footer = last === total ? "" : `\n[Output truncated. Continue reading with offset: ${last + 1}]`;
  return `Read file ${path}, lines ${first}-${last}\n${numberedText}${footer}`;
}

/** Returns stored history: a user message followed by one response for each element of `steps`. */
export function createHistory(steps, cached = 0) {
  const tokens = createUsage({ cached });
  return [
    createUserMessage("msg_user", "Do the task."),
    ...steps.map((calls, index) => createResponse(`msg_${index}`, [calls].flat(), { tokens })),
  ];
}

/** Returns the event that the host passes to a request hook for the stored `history`. */
export function createHookEvent(history) {
  const messages = structuredClone(history).flatMap(toRequestMessages);
  return { sessionID: SESSION_ID, model: createModelRef(), system: [], tools: {}, messages };
}

/** Converts one stored message to request messages: itself, then one message for each tool result. */
export function toRequestMessages({ id, type, text, content, files = [] }) {
  if (type === "user")
    return [{ id, role: "user", content: [{ type: "text", text }, ...files.map(toFilePart)] }];
  return [
    { id, role: "assistant", content: content.map((part) => (isToolCall(part) ? toCallPart(part) : part)) },
    ...content.filter(isToolCall).map((call) => ({ role: "tool", content: [toResultPart(call)] })),
  ];
}

function toFilePart({ name, source, data }) {
  const text = `\n\nAttached file: ${name}\n\n${Buffer.from(data, "base64").toString()}`;
  return { type: "text", text, metadata: { attachment: { source, name } } };
}

const isToolCall = ({ type }) => type === "tool";

function toCallPart({ id, name, executed, state }) {
  return { type: "tool-call", id, name, input: state.input, providerExecuted: executed };
}

function toResultPart({ id, name, executed, state: { status, content, error } }) {
  const completed =
    content.length === 1 ? { type: "text", value: content[0].text } : { type: "content", value: content };
  const result = status === "error" ? { type: "error", value: { error, content } } : completed;
  return { type: "tool-result", id, name, result, providerExecuted: executed };
}

export function findFoldedIndexes({ messages }) {
  const results = messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool-result");
  return results.flatMap(({ result }, index) => (result.value === CLEARED_PLACEHOLDER ? [index] : []));
}
