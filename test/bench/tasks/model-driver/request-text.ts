import { isDeepStrictEqual } from "node:util";
import { getContentText } from "../../../host/support/routes/route.js";
import { formatCall } from "./reply-text.js";

const formatSection = (title, text) => `======== ${title} ========\n${text}`;

const formatToolDefinition = ({ function: { name, description, parameters } }) =>
  formatSection(`tool definition: ${name}`, `${description}\nArguments: ${JSON.stringify(parameters)}`);

function getMessageTitle({ role, tool_call_id: id }, messages) {
  if (role !== "tool") return role;
  const calls = messages.find((message) => message.tool_calls?.some((call) => call.id === id)).tool_calls;
  const index = calls.findIndex((call) => call.id === id);
  return `result of call ${index + 1} (${calls[index].function.name})`;
}

function formatMessage(message, messages) {
  const calls = (message.tool_calls ?? []).map((call) =>
    formatCall(call.function.name, JSON.parse(call.function.arguments)),
  );
  return formatSection(
    getMessageTitle(message, messages),
    [getContentText(message.content), ...calls].filter(Boolean).join("\n"),
  );
}

export function formatRequest({ tools = [], messages }) {
  const offered =
    tools.length > 0
      ? tools.map(formatToolDefinition)
      : [formatSection("no tools", "Reply with text alone.")];
  return [...offered, ...messages.map((message) => formatMessage(message, messages))].join("\n\n");
}

/** Returns the text that `message` adds to `known`, or undefined if it drops or changes any of `known`. */
function findAddedText(known, message) {
  const parseCallArguments = ({ tool_calls: calls = [] }) =>
    calls.map((call) => JSON.parse(call.function.arguments));
  if (
    known.role !== message?.role ||
    !isDeepStrictEqual(parseCallArguments(known), parseCallArguments(message))
  )
    return undefined;
  const [before, now] = [known, message].map(({ content }) => getContentText(content).trim());
  return now.includes(before) ? now.replace(before, "").trim() : undefined;
}

/**
 * Formats the content that is new to a model that has seen `earlier` and given `reply`. Returns undefined if the
 * request drops or changes any of that, since the model would then know more than the request contains.
 */
export function formatRequestDelta({ request: earlier, reply }, { tools, messages }) {
  if (!isDeepStrictEqual(earlier.tools, tools)) return undefined;
  const calls = reply.calls.map(({ input }) => ({ function: { arguments: JSON.stringify(input) } }));
  const known = [...earlier.messages, { role: "assistant", content: reply.text, tool_calls: calls }];
  const additions = known.map((message, index) => findAddedText(message, messages[index]));
  if (additions.includes(undefined)) return undefined;
  const amended = additions.flatMap((text, index) =>
    text
      ? formatSection(`added to message ${index + 1} of ${messages.length} (${known[index].role})`, text)
      : [],
  );
  const newMessages = messages.slice(known.length).map((message) => formatMessage(message, messages));
  return [...amended, ...newMessages].join("\n\n");
}
