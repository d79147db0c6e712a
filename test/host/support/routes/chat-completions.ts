import {
  OpenAiRoute,
  extractBase64,
  listViolatedRules,
  formatDataEvent,
  takeWhile,
  hasSameItems,
  getContentText,
} from "./route.js";

const isResult = ({ role }) => role === "tool";
const listCallIds = (message) => (message.tool_calls ?? []).map(({ id }) => id);

/** The chat completions API. DeepSeek's reasoning rule also applies if the model id contains "deepseek". */
export class ChatCompletions extends OpenAiRoute {
  static packages = { 1: "@ai-sdk/openai-compatible", 2: "@opencode/ai/providers/openai-compatible" };
  static path = /\/chat\/completions$/;

  parseRequest({ body: { model, messages, tools = [] } }) {
    const pieces = messages.map(({ reasoning_content: reasoning, ...message }) => ({
      wire: message,
      text: getContentText(message.content),
      isOutput: isResult(message),
      thoughts: reasoning ? [reasoning] : [],
    }));
    const hasTools = tools.length > 0;
    const turns = messages.filter(({ role }) => role !== "system");
    const listFollowingResultIds = (index) =>
      takeWhile(turns, index + 1, isResult).map((result) => result.tool_call_id);
    const violations = listViolatedRules({
      "a user message comes first": turns[0].role === "user",
      "results directly follow their calls": turns.every(
        (turn, index) => isResult(turn) || hasSameItems(listCallIds(turn), listFollowingResultIds(index)),
      ),
      "every assistant message has its reasoning":
        !(model.includes("deepseek") && hasTools) ||
        turns.every((turn) => turn.role !== "assistant" || turn.reasoning_content),
      ...this.checkAdditionalRules(turns),
    });
    return { model, hasTools, pieces: [{ wire: tools }, ...pieces], violations };
  }

  /** Returns the results of a subclass's additional rules, keyed by rule name. */
  checkAdditionalRules() {
    return {};
  }

  extractImage(value) {
    return value.type === "image_url" ? extractBase64(value.image_url.url ?? value.image_url) : undefined;
  }

  formatStream({ thought, text, calls }, { prompt, cached, output, reasoning }, { model }) {
    const toolCalls = calls.map(({ id, name, input }, index) => ({
      index,
      id,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const deltas = [
      thought && { reasoning_content: thought },
      text && { content: text },
      calls.length > 0 && { tool_calls: toolCalls },
    ].filter(Boolean);
    const usage = {
      prompt_tokens: prompt,
      completion_tokens: output + reasoning,
      total_tokens: prompt + output + reasoning,
      prompt_tokens_details: { cached_tokens: cached },
      completion_tokens_details: { reasoning_tokens: reasoning },
    };
    const chunks = [
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta: { role: "assistant", ...delta } }] })),
      { choices: [{ index: 0, delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }], usage },
    ];
    return [
      ...chunks.map((chunk) =>
        formatDataEvent({ id: "r", object: "chat.completion.chunk", model, ...chunk }),
      ),
      "data: [DONE]\n\n",
    ];
  }
}

/** A local server that applies a chat template like Devstral's, in which tool steps don't count as turns. */
export class AlternatingTemplate extends ChatCompletions {
  checkAdditionalRules(turns) {
    const textTurns = turns.filter(({ role, tool_calls: calls }) => role !== "tool" && !calls?.length);
    return {
      "user and assistant alternate": textTurns.every(
        ({ role }, index) => role === (index % 2 === 0 ? "user" : "assistant"),
      ),
    };
  }
}

/** Mistral's API, for which each host has a separate provider package. */
export class Mistral extends ChatCompletions {
  static packages = { 1: "@ai-sdk/mistral", 2: "@opencode/ai/providers/mistral" };

  checkAdditionalRules(turns) {
    return {
      "user text never follows a result": turns.every(
        ({ role }, index) => role !== "tool" || turns[index + 1]?.role !== "user",
      ),
    };
  }
}
