// Converts history entries to OpenCode 1 messages, and those to the prompt that a provider receives.
import { CLEARED_PLACEHOLDER } from "../support/text.js";
import {
  createResponse,
  createToolCall,
  createUsage,
  createUserMessage,
  PROVIDER_ID,
} from "../support/v1-messages.js";
import {
  createCallBlock,
  createImageBlock,
  createReasoningBlock,
  createSignature,
  createTextBlock,
} from "./provider.js";
import { FOREIGN_NOTE, IMAGE_URL, truncateText } from "./simulated-host.js";

const COMPACTION_OUTPUT_CHARS = 2_000;

const createImagePart = () => ({ type: "file", mime: "image/png", filename: "screen.png", url: IMAGE_URL });

export const createNoteMessage = () => ({
  info: { role: "user" },
  parts: [{ type: "text", text: FOREIGN_NOTE }],
});

/** Returns `entry` as the message that OpenCode 1 passes to a plugin. Each call returns new objects. */
export const toStoredMessage = (entry) => (entry.role === "user" ? toUserMessage(entry) : toResponse(entry));

function toUserMessage({ id, created, model, text, isTyped, image, unfamiliarTokens, compaction }) {
  const { info, parts } = createUserMessage(text, { id, time: { created }, agent: "build", model: model.id });
  if (compaction)
    return { info, parts: [{ type: "compaction", auto: true, tail_start_id: compaction.tailStart?.id }] };
  parts[0].synthetic = !isTyped;
  if (image) parts.push(createImagePart());
  if (unfamiliarTokens) parts.push({ type: "hologram", weight: unfamiliarTokens });
  return { info, parts };
}

function toResponse({
  id,
  created,
  model,
  text,
  reasoning,
  calls = [],
  usage,
  summary,
  parent,
  interrupted,
  unanswered,
}) {
  const metadata = reasoning && { anthropic: { signature: createSignature(id, reasoning) } };
  const content = [
    reasoning && { type: "reasoning", text: reasoning.text, metadata },
    text && { type: "text", text },
    ...calls.map((call, index) => toToolPart(call, `prt_${id}_${index}`, created)),
  ];
  const { info, parts } = createResponse(content.filter(Boolean), {
    id,
    time: { created, completed: created + 1_000 },
    agent: summary ? "compaction" : "build",
    providerID: PROVIDER_ID,
    modelID: model.id,
    parentID: parent?.id,
    summary,
    tokens: usage ?? createUsage(),
  });
  if (unanswered) return { info, parts: [] };
  if (interrupted)
    return { info: { ...info, error: { name: "MessageAbortedError" } }, parts: parts.slice(0, -1) };
  info.finish = calls.length > 0 ? "tool-calls" : "stop";
  return { info, parts };
}

function toToolPart({ id: callID, kind, tool, input, output, exit, failed, image }, id, created) {
  const time = { start: created, end: created + 1_000 };
  const part = Object.assign(createToolCall(tool, input, output, { metadata: { exit }, time }), {
    id,
    callID,
  });
  if (failed) part.state = { status: "error", input, error: output, time };
  if (kind === "interrupted") part.state.metadata = { interrupted: true };
  if (image) part.state.attachments = [createImagePart()];
  return part;
}

/** Returns the blocks that `model` receives for `messages`. */
export function toPromptBlocks(messages, model) {
  const blocks = [];
  for (const [messageIndex, { info, parts }] of messages.entries()) {
    const start = blocks.length;
    const results = [];
    for (const part of parts) {
      if (part.type === "tool") {
        blocks.push(createCallBlock(part.callID, part.tool, part.state.input));
        results.push(...toResultBlocks(part, model));
      } else if (!part.type.startsWith("step-")) blocks.push(toPartBlock(part, info, model));
    }
    blocks.push(...results);
    for (const block of blocks.slice(start)) block.messageIndex = messageIndex;
  }
  return blocks;
}

function toPartBlock(part, { role, modelID }, model) {
  if (part.type === "file") return createImageBlock(role, model);
  if (part.type === "compaction") return createTextBlock(role, "What did we do so far?");
  if (part.type === "hologram") return { role, kind: "unfamiliar", text: "", tokens: part.weight };
  if (part.type === "reasoning" && modelID === model.id)
    return createReasoningBlock(part.text, part.metadata.anthropic.signature);
  return createTextBlock(role, part.text);
}

function toResultBlocks({ callID, state }, model) {
  const isCleared = state.status === "completed" && state.time.compacted;
  const text = isCleared ? CLEARED_PLACEHOLDER : (state.error ?? state.output);
  const images = isCleared ? [] : (state.attachments ?? []).map(() => createImageBlock("tool", model));
  return [{ role: "tool", kind: "result", id: callID, text, failed: state.status === "error" }, ...images];
}

/** Returns `messages` as the input of a compaction: without media, and with each output truncated. */
export function flattenMessages(messages) {
  return toPromptBlocks(messages, {})
    .filter(({ kind }) => kind !== "unfamiliar")
    .map(({ role, kind, text, failed }) => ({
      role,
      kind,
      text: kind === "result" && !failed ? truncateText(COMPACTION_OUTPUT_CHARS, text) : text,
    }));
}
