import { randomUUID } from "node:crypto";
import {
  OpenAiRoute,
  extractBase64,
  listViolatedRules,
  formatNamedEvent,
  hasSameItems,
  getContentText,
} from "./route.js";

const isReasoning = ({ type }) => type === "reasoning";
const isCall = ({ type }) => type === "function_call";
const isResult = ({ type }) => type === "function_call_output";

/** Identifies `item` by its content, since hosts that store nothing with the provider omit item ids. */
const getItemKey = (item) => (isCall(item) ? item.call_id : `${item.role}: ${getContentText(item.content)}`);

const createId = (prefix) => `${prefix}_${randomUUID().replaceAll("-", "")}`;

/** Returns the events between the "added" and "done" events of `item`. */
function createDeltaEvents(item) {
  if (isCall(item)) return [{ type: "response.function_call_arguments.delta", delta: item.arguments }];
  if (item.type === "message")
    return [{ type: "response.output_text.delta", content_index: 0, delta: getContentText(item.content) }];
  return (item.summary ?? []).flatMap((part, index) => [
    { type: "response.reasoning_summary_part.added", summary_index: index, part: { ...part, text: "" } },
    { type: "response.reasoning_summary_text.delta", summary_index: index, delta: part.text },
    { type: "response.reasoning_summary_part.done", summary_index: index, part },
  ]);
}

/** The OpenAI Responses API, without server-side storage. */
export class OpenAiResponses extends OpenAiRoute {
  static packages = { 1: "@ai-sdk/openai", 2: "@opencode/ai/providers/openai/responses" };
  static path = /\/responses$/;
  #followerOfReasoning = new Map();
  #reasoningOfCall = new Map();

  parseRequest({ body: { model, instructions = "", input, tools = [] } }) {
    const pieces = input.map((item) =>
      isReasoning(item)
        ? { wire: "", thoughts: [getContentText(item.summary)] }
        : { wire: item, text: getContentText(item.content ?? item.output), isOutput: isResult(item) },
    );
    const listCallIds = (test) => input.filter(test).map((item) => item.call_id);
    const sentReasoning = new Set(input.filter(isReasoning).map((item) => item.encrypted_content));
    const violations = listViolatedRules({
      "a call and its output come together": hasSameItems(listCallIds(isCall), listCallIds(isResult)),
      "reasoning has the item that followed it": input.every(
        (item, index) =>
          !isReasoning(item) ||
          this.#followerOfReasoning.get(item.encrypted_content) === getItemKey(input[index + 1] ?? {}),
      ),
      "a call has its reasoning": listCallIds(isCall).every(
        (id) => !this.#reasoningOfCall.has(id) || sentReasoning.has(this.#reasoningOfCall.get(id)),
      ),
    });
    return {
      model,
      hasTools: tools.length > 0,
      pieces: [{ wire: tools }, { wire: instructions, text: instructions }, ...pieces],
      violations,
      compactsNatively: input.at(-1).type === "compaction_trigger",
    };
  }

  extractImage(value) {
    return value.type === "input_image" ? extractBase64(value.image_url) : undefined;
  }

  formatStream(reply, { prompt, cached, output, reasoning }, { model, compactsNatively }) {
    const items = compactsNatively
      ? [{ type: "compaction", id: createId("cmp"), encrypted_content: createId("sealed") }]
      : this.#createOutputItems(reply);
    const response = { id: createId("resp"), object: "response", created_at: 0, model };
    const usage = {
      input_tokens: prompt,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: output + reasoning,
      output_tokens_details: { reasoning_tokens: reasoning },
      total_tokens: prompt + output + reasoning,
    };
    return [
      { type: "response.created", response: { ...response, status: "in_progress", output: [] } },
      ...items.flatMap((item, index) =>
        [
          { type: "response.output_item.added", item: isCall(item) ? { ...item, arguments: "" } : item },
          ...createDeltaEvents(item).map((event) => ({ ...event, item_id: item.id })),
          { type: "response.output_item.done", item },
        ].map((event) => ({ ...event, output_index: index })),
      ),
      { type: "response.completed", response: { ...response, status: "completed", output: items, usage } },
    ].map((event, index) => formatNamedEvent({ ...event, sequence_number: index }));
  }

  #createOutputItems({ thought, text, calls }) {
    const content = [{ type: "output_text", text, annotations: [] }];
    const items = [
      ...(text ? [{ type: "message", id: createId("msg"), role: "assistant", content }] : []),
      ...calls.map(({ id, name, input }) => ({
        type: "function_call",
        id: createId("fc"),
        call_id: id,
        name,
        arguments: JSON.stringify(input),
      })),
    ].map((item) => ({ ...item, status: "completed" }));
    if (!thought) return items;

    const encryptedContent = createId("sealed");
    this.#followerOfReasoning.set(encryptedContent, getItemKey(items[0]));
    for (const { id } of calls) this.#reasoningOfCall.set(id, encryptedContent);
    const summary = [{ type: "summary_text", text: thought }];
    return [
      { type: "reasoning", id: createId("rs"), summary, encrypted_content: encryptedContent },
      ...items,
    ];
  }
}
