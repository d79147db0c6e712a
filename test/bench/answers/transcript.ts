import { CLEARED_PLACEHOLDER } from "../../support/text.js";

/** Estimates tokens the same way for every policy, independently of the plugin's estimator. */
export const estimateTokens = (text) => Math.ceil(Buffer.byteLength(text) / 4);

export const formatTranscript = (messages) =>
  listPassages(messages)
    .map(({ label, text }) => `=== ${label} ===\n${text}\n\n`)
    .join("");

/** Normalizes `text` for comparison, since pagination inserts line breaks. */
export const removeWhitespace = (text) => text.replaceAll(/\s+/g, "");

/** Returns the texts that OpenCode 1 sends for `messages`, in order. A binary file becomes a placeholder. */
export function listPassages(messages) {
  return messages
    .filter(isSent)
    .flatMap(({ info, parts }) =>
      parts.flatMap(info.role === "user" ? listUserPassages : listAssistantPassages),
    );
}

export function isSent({ info, parts }) {
  if (!info.error) return true;
  const hasContent = parts.some(({ type }) => type !== "step-start" && type !== "reasoning");
  return hasContent && info.error.name === "MessageAbortedError";
}

const formatFilePlaceholder = ({ mime, filename = "" }) =>
  `(a file of type ${mime}, not shown here) ${filename}`;

function listUserPassages(part) {
  if (part.type === "text" && part.text && !part.ignored) return [{ label: "USER", text: part.text }];
  const isMedia = part.type === "file" && !["text/plain", "application/x-directory"].includes(part.mime);
  return isMedia ? [{ label: "USER", text: formatFilePlaceholder(part) }] : [];
}

function listAssistantPassages({ type, text, tool, state }) {
  if (type === "text" && text) return [{ label: "ASSISTANT", text }];
  if (type === "reasoning" && text?.trim()) return [{ label: "ASSISTANT'S REASONING", text }];
  if (type !== "tool") return [];
  const input = Object.entries(state.input ?? {}).map(
    ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
  );
  return [
    { label: `TOOL CALL ${tool}`, text: input.join("\n") },
    {
      label: `TOOL ${state.status === "completed" ? "RESULT" : "ERROR"} ${tool}`,
      text: getToolResultText(state),
      isToolOutput: true,
    },
  ];
}

export function getToolResultText({ status, output, attachments = [], error, metadata, time }) {
  if (status === "completed")
    return time?.compacted
      ? CLEARED_PLACEHOLDER
      : [output, ...attachments.map(formatFilePlaceholder)].join("\n");
  if (metadata?.interrupted && typeof metadata.output === "string") return metadata.output;
  return error ?? "(interrupted)";
}
