import { createUsage } from "../support/v1-messages.js";
import { DENSE_MARK } from "./calls.js";
import { findViolatedRule } from "./request-rules.js";

const FRAMING_TOKENS = 8;
const DENSE_BYTES_PER_TOKEN = 1.9;

/**
 * A prompt is a list of `{ role, kind, text }` blocks. Calls and results also have an `id`, and reasoning a `signature`.
 * `tokens` overrides the size implied by `text`. `messageIndex` is the index of the block's message.
 */
export const isSameBlock = (left, right) =>
  left.role === right?.role &&
  left.kind === right.kind &&
  left.id === right.id &&
  left.signature === right.signature &&
  left.text === right.text;

/** Returns the number of leading blocks that `earlier` and `later` have in common. */
export function getCommonPrefixLength(earlier, later) {
  const index = earlier.findIndex((block, blockIndex) => !isSameBlock(block, later[blockIndex]));
  return index < 0 ? earlier.length : index;
}

export const createTextBlock = (role, text) => ({ role, kind: "text", text });

const serializedCalls = new WeakMap();

export function createCallBlock(id, tool, input) {
  if (!serializedCalls.has(input)) serializedCalls.set(input, `${tool}(${JSON.stringify(input)})`);
  return { role: "assistant", kind: "call", id, text: serializedCalls.get(input) };
}

export function createImageBlock(role, { imageTokens }) {
  return imageTokens
    ? { role, kind: "image", text: "", tokens: imageTokens }
    : createTextBlock(
        role,
        "ERROR: Cannot read image (this model does not support image input). Inform the user.",
      );
}

/** Like a real signature, this encodes the full reasoning, regardless of how much text is visible. */
export const createSignature = (messageId, { tokens }) => `${messageId}/${tokens}`;

export function createReasoningBlock(text, signature) {
  return { role: "assistant", kind: "reasoning", text, signature, tokens: Number(signature.split("/")[1]) };
}

const denseBytes = new WeakMap();

/** Returns the bytes of dense text in `block`. An output is uniformly dense or plain, but a work log mixes both. */
function countDenseBytes(block) {
  const { text } = block;
  if (!text.endsWith("</work-log>")) return text.lastIndexOf(DENSE_MARK, 120) >= 0 ? text.length : 0;
  if (!denseBytes.has(block)) {
    const lines = text.includes(DENSE_MARK) ? text.split("\n") : [];
    denseBytes.set(block, sum(lines.map((line) => (line.includes(DENSE_MARK) ? line.length + 1 : 0))));
  }
  return denseBytes.get(block);
}

export function countBlockTokens(block, { bytesPerToken }) {
  if (block.tokens !== undefined) return FRAMING_TOKENS + block.tokens;
  const dense = countDenseBytes(block);
  return (
    FRAMING_TOKENS + Math.ceil(dense / DENSE_BYTES_PER_TOKEN + (block.text.length - dense) / bytesPerToken)
  );
}

/** Returns the billed tokens of each of `blocks`. */
export function countTokensPerBlock(blocks, model) {
  const turnStart = model.billsOldReasoning ? 0 : blocks.findLastIndex(({ role }) => role === "user");
  return blocks.map((block, index) =>
    block.kind === "reasoning" && index < turnStart ? 0 : countBlockTokens(block, model),
  );
}

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const getContextWindow = ({ limit }) => limit.input ?? limit.context;

/** Counts and records each prompt, and rejects one that exceeds its model's context window. */
export class SimulatedProvider {
  requests = [];
  #cached = new Map();
  #runningTotal = 0;

  constructor({ caching, usage }) {
    Object.assign(this, { caching, usage });
  }

  /** Records `request`, which has at least `purpose`, `model` and `blocks`, and returns the record. */
  recordRequest(request) {
    const { model, blocks } = request;
    const sizes = countTokensPerBlock(blocks, model);
    const tokens = sum(sizes);
    const rejected = tokens > getContextWindow(model);
    const cachedBlockCount = this.caching ? getCommonPrefixLength(this.#cached.get(model) ?? [], blocks) : 0;
    if (!rejected) this.#cached.set(model, blocks);
    const record = {
      ...request,
      tokens,
      rejected,
      violatedRule: findViolatedRule(request),
      cachedTokens: sum(sizes.slice(0, cachedBlockCount)),
    };
    this.requests.push(record);
    return record;
  }

  /** Returns the usage reported for a request and its reply. A numeric `usage` mode is a constant input token count. */
  reportUsage({ model, blocks, tokens, cachedTokens }, { text, calls, reasoning }) {
    const reply = [
      createTextBlock("assistant", text),
      ...calls.map((call) => createCallBlock(call.id, call.tool, call.input)),
    ];
    if (this.usage === "missing") return undefined;
    if (this.usage === "zero" || (this.usage === "intermittent" && blocks.length % 3 === 0))
      return createUsage();
    if (typeof this.usage === "number") return createUsage({ input: this.usage });
    // A provider that wraps an agent reports the sum of all requests since the last user message.
    this.#runningTotal = tokens + (blocks.at(-1).role === "user" ? 0 : this.#runningTotal);
    const uncachedTokens = (this.usage === "cumulative" ? this.#runningTotal : tokens) - cachedTokens;
    return createUsage({
      input: uncachedTokens,
      output: sum(countTokensPerBlock(reply, model)),
      reasoning: reasoning?.tokens ?? 0,
      cached: cachedTokens,
    });
  }
}

export const sumUsageTokens = ({ input, output, reasoning, cache }) =>
  input + output + reasoning + cache.read + cache.write;
