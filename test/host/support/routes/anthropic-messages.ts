import { listViolatedRules, formatNamedEvent, takeWhile, hasSameItems, getContentText } from "./route.js";
import { bindsThinking, isThinking, ThinkingValidator } from "./thinking-validator.js";

export const BINDING_BETA = "thinking-binding-controls-2026-08-01";

const isResult = ({ type }) => type === "tool_result";
const isCall = ({ type }) => type === "tool_use";

/** Removes `cache_control` markers, which move with every request and are not part of the prompt. */
const removeCacheMarkers = (value) =>
  JSON.parse(JSON.stringify(value), (key, item) => (key === "cache_control" ? undefined : item));

const toBlocks = (content = []) =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

/** Groups adjacent messages of one role into one turn. */
function groupIntoTurns(messages) {
  const turns = [];
  for (const { role, content } of messages) {
    if (turns.at(-1)?.role !== role) turns.push({ role, blocks: [] });
    turns.at(-1).blocks.push(...toBlocks(content));
  }
  return turns;
}

function checkOrderRules(turns, thinking) {
  const listPrecedingCallIds = (index) => (turns[index - 1]?.blocks ?? []).filter(isCall).map(({ id }) => id);
  const listLeadingResultIds = ({ blocks }) =>
    takeWhile(blocks, 0, isResult).map((result) => result.tool_use_id);
  const lastUserTextIndex = turns.findLastIndex(
    ({ role, blocks }) => role === "user" && !blocks.every(isResult),
  );
  const firstReplyBlock = turns[lastUserTextIndex + 1]?.blocks[0];
  return {
    "a user message comes first": turns[0].role === "user",
    "results directly follow their calls": [...turns, { blocks: [] }].every(
      (turn, index) =>
        hasSameItems(listPrecedingCallIds(index), listLeadingResultIds(turn)) &&
        turn.blocks.filter(isResult).length === listLeadingResultIds(turn).length,
    ),
    "no message is empty": turns.every(
      ({ blocks }) => blocks.length > 0 && blocks.every(({ text }) => text !== ""),
    ),
    "the last turn opens with thinking under a manual budget":
      thinking?.type !== "enabled" || !firstReplyBlock || isThinking(firstReplyBlock),
  };
}

/** The Anthropic Messages API. */
export class AnthropicMessages {
  static packages = { 1: "@ai-sdk/anthropic", 2: "@opencode/ai/providers/anthropic" };
  static path = /\/messages$/;
  #thinkingValidator = new ThinkingValidator();

  parseRequest({ body, headers }) {
    const { model, system, tools = [], messages, thinking } = removeCacheMarkers(body);
    const turns = groupIntoTurns(messages);
    const blocks = [
      { tools },
      ...toBlocks(system),
      ...turns.flatMap((turn) => turn.blocks.map((block) => ({ role: turn.role, ...block }))),
    ];
    const dropsInvalidated = thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
    const validation = this.#thinkingValidator.validate(blocks, {
      isPrefixBound: bindsThinking(model),
      dropsInvalidated,
    });
    const pieces = blocks
      .filter((block) => !validation.invalidated.includes(block))
      .map((block) =>
        isThinking(block)
          ? { wire: "", thoughts: [block.thinking] }
          : { wire: block, text: block.text ?? getContentText(block.content), isOutput: isResult(block) },
      );
    const violations = listViolatedRules({
      ...checkOrderRules(turns, thinking),
      "drop_block has its beta header and thinking on":
        !dropsInvalidated ||
        (thinking.type !== "disabled" && headers["anthropic-beta"]?.includes(BINDING_BETA)),
    });
    return {
      model,
      hasTools: tools.length > 0,
      pieces,
      violations: [...violations, ...validation.violations],
      position: validation.position,
      diagnostics: { dropsInvalidated, invalidatedThoughtCount: validation.invalidated.length },
    };
  }

  extractImage(value) {
    return value.type === "image" ? value.source?.data : undefined;
  }

  countImageTokens({ width, height }) {
    return Math.min(Math.ceil(width / 28) * Math.ceil(height / 28), 4_784);
  }

  createOverflowError(tokens, window) {
    return this.createError(`prompt is too long: ${tokens} tokens > ${window} maximum`);
  }

  createError(message) {
    return { type: "error", error: { type: "invalid_request_error", message } };
  }

  formatStream(
    { thought, text, calls },
    { prompt, cached, written, output, reasoning },
    { model, position },
  ) {
    const blocks = [
      thought && [
        { type: "thinking", thinking: "", signature: "" },
        { type: "thinking_delta", thinking: thought },
        { type: "signature_delta", signature: this.#thinkingValidator.sign(thought, position) },
      ],
      text && [
        { type: "text", text: "" },
        { type: "text_delta", text },
      ],
      ...calls.map(({ id, name, input }) => [
        { type: "tool_use", id, name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(input) },
      ]),
    ].filter(Boolean);
    const usage = {
      input_tokens: prompt - cached - written,
      cache_read_input_tokens: cached,
      cache_creation_input_tokens: written,
      output_tokens: output + reasoning,
    };
    const message = { id: "msg", type: "message", role: "assistant", model, content: [], usage };
    const delta = { stop_reason: calls.length > 0 ? "tool_use" : "end_turn", stop_sequence: null };
    return [
      { type: "message_start", message },
      ...blocks.flatMap(([start, ...deltas], index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((change) => ({ type: "content_block_delta", index, delta: change })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta, usage },
      { type: "message_stop" },
    ].map(formatNamedEvent);
  }
}
