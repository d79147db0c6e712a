import { randomUUID } from "node:crypto";
import { listViolatedRules, formatDataEvent, getContentText } from "./route.js";

const listCalls = (turn) => (turn?.parts ?? []).filter((part) => part.functionCall);
const listResults = (turn) => (turn?.parts ?? []).filter((part) => part.functionResponse);

function toPiece(role, { thoughtSignature, ...part }) {
  const result = part.functionResponse?.response;
  return {
    wire: part.thought ? "" : { role, ...part },
    text: part.thought ? "" : (part.text ?? result?.content ?? result?.output ?? result?.error),
    isOutput: Boolean(result),
    thoughts: thoughtSignature ? [thoughtSignature] : [],
  };
}

/** Gemini's generateContent API, from version 3 on. */
export class Gemini {
  static packages = { 1: "@ai-sdk/google", 2: "@opencode/ai/providers/google" };
  static path = /\/models\/([^/]+):streamGenerateContent$/;
  #signatures = new Set();

  parseRequest({ path, body: { systemInstruction, contents, tools = [] } }) {
    const lastUserTextIndex = contents.findLastIndex(
      ({ role, parts }) => role === "user" && parts.some(({ text }) => text),
    );
    const joinFunctionNames = (parts) =>
      parts.map((part) => (part.functionCall ?? part.functionResponse).name).join();
    const violations = listViolatedRules({
      "a call follows a user turn or a response": contents.every(
        (turn, index) => listCalls(turn).length === 0 || contents[index - 1]?.role === "user",
      ),
      "responses directly follow their calls": [...contents, undefined].every(
        (turn, index) =>
          joinFunctionNames(listResults(turn)) === joinFunctionNames(listCalls(contents[index - 1])),
      ),
      "each step of the last turn has its signature": contents
        .slice(lastUserTextIndex + 1)
        .flatMap((turn) => listCalls(turn).slice(0, 1))
        .every(({ thoughtSignature }) => this.#signatures.has(thoughtSignature)),
    });
    const pieces = [
      { wire: tools },
      { wire: systemInstruction ?? "", text: getContentText(systemInstruction?.parts) },
      ...contents.flatMap(({ role, parts }) => parts.map((part) => toPiece(role, part))),
    ];
    return { model: Gemini.path.exec(path)[1], hasTools: tools.length > 0, pieces, violations };
  }

  extractImage(value) {
    return value.inlineData?.data;
  }

  countImageTokens() {
    return 1_120;
  }

  createOverflowError(tokens, window) {
    return this.createError(
      `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`,
    );
  }

  createError(message) {
    return { error: { code: 400, status: "INVALID_ARGUMENT", message } };
  }

  formatStream({ thought, text, calls }, { prompt, cached, output, reasoning }, { model }) {
    const thoughtSignature = btoa(randomUUID());
    this.#signatures.add(thoughtSignature);
    const parts = [
      thought && { text: thought, thought: true },
      text && { text },
      ...calls.map(({ name, input }, index) => ({
        functionCall: { name, args: input },
        ...(index === 0 && { thoughtSignature }),
      })),
    ].filter(Boolean);
    const usageMetadata = {
      promptTokenCount: prompt,
      cachedContentTokenCount: cached,
      candidatesTokenCount: output,
      thoughtsTokenCount: reasoning,
      totalTokenCount: prompt + output + reasoning,
    };
    const candidates = [{ index: 0, content: { role: "model", parts }, finishReason: "STOP" }];
    return [formatDataEvent({ candidates, usageMetadata, modelVersion: model })];
  }
}
