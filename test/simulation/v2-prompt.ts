// Converts history entries to OpenCode 2 messages, and those to the prompt that a provider receives.
import * as v2 from "../support/v2-messages.js";
import {
  createCallBlock,
  createImageBlock,
  createReasoningBlock,
  createSignature,
  createTextBlock,
} from "./provider.js";
import { estimateHostTokens, FOREIGN_NOTE, IMAGE_URL, truncateText } from "./simulated-host.js";

const RECENT_OUTPUT_CHARS = 1_250;
const ESTIMATED_IMAGE_TOKENS = 1_500;

export const createNoteMessage = () => ({ role: "user", content: [{ type: "text", text: FOREIGN_NOTE }] });

/** Returns `entry` as OpenCode 2's `session.context` returns it. */
export function toStoredMessage({
  id,
  role,
  created,
  model: { id: modelId },
  text,
  reasoning,
  recent,
  calls,
  usage,
  compactionUsage,
}) {
  const model = v2.createModelRef(modelId);
  const time = { created, completed: created + 1_000 };
  if (role === "user") return v2.createUserMessage(id, text, { time });
  if (role === "checkpoint")
    return {
      id,
      type: "compaction",
      status: "completed",
      reason: "auto",
      time,
      model,
      tokens: compactionUsage,
      summary: text,
      metadata: { recent },
    };
  const content = [
    reasoning && { type: "reasoning", text: reasoning.text },
    text && { type: "text", text },
    ...calls.map(toStoredCall),
  ].filter(Boolean);
  const finish = calls.length > 0 ? "tool-calls" : "stop";
  return v2.createResponse(id, content, { agent: "build", time, model, tokens: usage, finish });
}

function toStoredCall({ id, tool, input, output, exit, failed, image }) {
  if (failed) {
    const error = { type: "tool.execution", message: output };
    return v2.createToolCall(tool, input, { id, status: "error", error, content: [] });
  }
  const content = [
    { type: "text", text: output },
    exit && { type: "text", text: `Exited with code ${exit}` },
    image && { type: "file", uri: IMAGE_URL, mime: "image/png", name: "screen.png" },
  ].filter(Boolean);
  const toolCalls = tool === "execute" ? [{ tool: "tracker.search", status: "completed" }] : undefined;
  return v2.createToolCall(tool, input, { id, content, metadata: { exit, toolCalls } });
}

/** Returns `entry` as the messages of a request to `model`. Each call returns new objects. */
export function toRequestMessages(entry, model) {
  const { id, role, reasoning, image, unfamiliarTokens } = entry;
  if (role === "checkpoint") return v2.toRequestMessages(v2.createUserMessage(id, entry.checkpointText));
  const messages = v2.toRequestMessages(toStoredMessage(entry));
  const [{ content }] = messages;
  if (reasoning && entry.model === model)
    content[0].providerMetadata = { anthropic: { signature: createSignature(id, reasoning) } };
  if (image) {
    const media = { mediaType: "image/png", source: { type: "url", url: IMAGE_URL } };
    content.push({ type: "media", media, filename: "screen.png" });
  }
  if (unfamiliarTokens) content.push({ type: "hologram", weight: unfamiliarTokens });
  return messages;
}

/** Returns the blocks that `model` receives for `messages`. Each block has its `messageId`. */
export function toPromptBlocks(messages, model) {
  const blocks = [];
  for (const [messageIndex, { id, role, content }] of messages.entries()) {
    for (const part of content) {
      for (const block of toPartBlocks(part, role, model))
        blocks.push(Object.assign(block, { messageId: id, messageIndex }));
    }
  }
  return blocks;
}

function toPartBlocks(part, role, model) {
  if (part.type === "tool-call") return [createCallBlock(part.id, part.name, part.input)];
  if (part.type === "tool-result") return toResultBlocks(part, model);
  if (part.type === "media") return [createImageBlock(role, model)];
  if (part.type === "hologram") return [{ role, kind: "unfamiliar", text: "", tokens: part.weight }];
  if (part.providerMetadata)
    return [createReasoningBlock(part.text, part.providerMetadata.anthropic.signature)];
  return [createTextBlock(role, part.text)];
}

function toResultBlocks({ id, result: { type, value } }, model) {
  const createResultBlock = (text) => ({ role: "tool", kind: "result", id, text });
  if (type !== "content") return [createResultBlock(type === "text" ? value : value.error.message)];
  const [first, ...rest] = value.map((part) =>
    part.type === "file" ? createImageBlock("tool", model) : createTextBlock("tool", part.text),
  );
  return [createResultBlock(first.text), ...rest];
}

/** Returns the host's token estimate for one block. */
export const estimateBlockTokens = ({ kind, text }) =>
  kind === "image" ? ESTIMATED_IMAGE_TOKENS : estimateHostTokens(text);

/** Returns a history entry as a checkpoint quotes it. */
export function quoteMessage({ role, text, calls }) {
  if (role === "checkpoint") return "";
  if (role === "user") return `[User]: ${text}`;
  const lines = calls.flatMap(({ id, tool, input, output, failed }) => [
    `[Assistant tool call]: ${createCallBlock(id, tool, input).text}`,
    failed ? `[Tool error]: ${output}` : `[Tool result]: ${truncateText(RECENT_OUTPUT_CHARS, output)}`,
  ]);
  return [...(text ? [`[Assistant]: ${text}`] : []), ...lines].join("\n");
}

export function formatCheckpoint(summary, recent) {
  const opening = "The following is a summary and serialized record of earlier conversation.";
  const record = recent && `\n\n<recent-context>\n${recent}\n</recent-context>`;
  return `<conversation-checkpoint>\n${opening}\n\n<summary>\n${summary}\n</summary>${record}\n</conversation-checkpoint>`;
}
