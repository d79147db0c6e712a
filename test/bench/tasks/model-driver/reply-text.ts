export const REPLY_FORMAT = `A reply is plain text, followed by any number of tool calls, which run in parallel. Nothing is escaped.

What you say to the user, if anything.
@@call TOOL
@@arg NAME a value of one line
@@arg NAME
a value of
several lines
@@call ANOTHER_TOOL
@@arg list.0.field a value inside an array or object; JSON for the whole of "list" works too

A value runs to the next line that starts with @@arg or @@call, without its last line break.
A reply with no call ends your turn.`;

const MARKER_PATTERN = /^@@(call|arg) +(\S+) ?(.*)(?:\n|$)/m;

/** Parses `replyText` into text and calls. Error messages are addressed to the model that wrote it. */
export function parseReply(replyText, tools = []) {
  const [text, ...rest] = replyText.replaceAll("\r\n", "\n").split(MARKER_PATTERN);
  const calls = [];
  let schema;
  while (rest.length > 0) {
    const [kind, name, inline, below] = rest.splice(0, 4);
    if (kind === "call") {
      schema = tools.find((tool) => tool.function.name === name)?.function.parameters;
      if (!schema) throw new Error(`this request offers no tool "${name}"`);
      if ((inline + below).trim()) throw new Error(`only @@arg lines may follow "@@call ${name}"`);
      calls.push({ name, input: {} });
    } else {
      if (!schema) throw new Error(`"@@arg ${name}" comes before any @@call`);
      const value = inline ? `${inline}\n${below}`.trimEnd() : below.replace(/\n$/, "");
      assignArgument(calls.at(-1).input, name.split("."), schema, value);
    }
  }
  if (!text.trim() && calls.length === 0) throw new Error("it is empty");
  return { text: text.trim(), calls };
}

function assignArgument(target, [key, ...remainingPath], parent, value) {
  const schema = parent.items ?? (Object.hasOwn(parent.properties ?? {}, key) && parent.properties[key]);
  if (!schema) throw new Error(`the tool has no argument "${key}"`);
  if (remainingPath.length > 0)
    return assignArgument((target[key] ??= schema.items ? [] : {}), remainingPath, schema, value);
  try {
    target[key] = schema.type === "string" ? value : JSON.parse(value);
  } catch {
    if (schema.type) throw new Error(`"${key}" must be JSON of the type ${schema.type}`);
    target[key] = value;
  }
}

/** Formats a call in the reply format. */
export function formatCall(name, input) {
  const lines = Object.entries(input).map(([key, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return `@@arg ${key}${/\n|^\s|\s$/.test(text) ? "\n" : " "}${text}`;
  });
  return [`@@call ${name}`, ...lines].join("\n");
}
