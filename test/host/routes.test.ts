// Checks that the mock providers reject invalid requests. Otherwise the tests on real hosts would prove nothing.
import { expect } from "chai";
import { PromptMeter } from "./support/prompt-meter.js";
import { AlternatingTemplate, ChatCompletions, Mistral } from "./support/routes/chat-completions.js";
import { AnthropicMessages, BINDING_BETA } from "./support/routes/anthropic-messages.js";
import { Gemini } from "./support/routes/gemini.js";
import { OpenAiResponses } from "./support/routes/openai-responses.js";
import { createScreenshot } from "./support/screenshot.js";

const USAGE = { prompt: 1, cached: 0, written: 0, output: 1, reasoning: 1 };

/** Returns the parsed events in which `route` answers `prompt` with reasoning and the call `id`. */
function streamReply(route, prompt, id) {
  const reply = { thought: `Thought ${id}.`, text: "", calls: [{ id, name: "read", input: {} }] };
  return route.formatStream(reply, USAGE, prompt).map((event) => JSON.parse(/^data: (.*)/m.exec(event)[1]));
}

function expectViolation(violations, expectedText) {
  expect(violations).to.have.length(1);
  expect(violations[0]).to.include(expectedText);
}

describe("the chat completions server @quick", () => {
  const user = { role: "user", content: "Go." };
  const call = { role: "assistant", tool_calls: [{ id: "a" }] };
  const result = { role: "tool", tool_call_id: "a", content: "Text." };
  const reply = { role: "assistant", content: "Done." };
  const listViolations = (messages, { model = "model", route = ChatCompletions } = {}) =>
    new route().parseRequest({ body: { model, messages, tools: [{}] } }).violations;

  it("requires a user message first, and each result right after its call", () => {
    expect(listViolations([user, call, result, user])).to.be.empty;
    expectViolation(listViolations([call, result]), "comes first");
    for (const rest of [[call], [result], [call, user, result], [call, result, result]])
      expectViolation(listViolations([user, ...rest]), "directly follow");
  });

  it("applies DeepSeek's reasoning rule to its models", () => {
    const model = "deepseek-v4";
    expect(listViolations([user, { ...call, reasoning_content: "Hm." }, result], { model })).to.be.empty;
    expectViolation(listViolations([user, call, result], { model }), "its reasoning");
  });

  it("as Mistral's API, rejects user text directly after a result", () => {
    expect(listViolations([user, call, result, reply, user], { route: Mistral })).to.be.empty;
    expectViolation(listViolations([user, call, result, user], { route: Mistral }), "never follows");
  });

  it("with a chat template, requires user and assistant messages to alternate, ignoring tool steps", () => {
    const route = AlternatingTemplate;
    const remark = { ...call, content: "I will look." };
    expect(listViolations([user, remark, result, call, result, reply, user, call, result], { route })).to.be
      .empty;
    for (const rest of [[user], [remark, result, user], [reply, call, result, reply]])
      expectViolation(listViolations([user, ...rest], { route }), "alternate");
  });
});

describe("the Anthropic Messages server @quick", () => {
  const DROP = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } };
  const user = { role: "user", content: "Go." };
  let route, a, b, c;

  const parseRequest = (steps, { headers = { "anthropic-beta": BINDING_BETA }, ...body } = {}) =>
    route.parseRequest({ headers, body: { model: "claude-opus-5-1", messages: steps.flat(), ...body } });
  const listViolations = (steps, options) => parseRequest(steps, options).violations;

  /** Returns the signed step that the model generates after `steps`. */
  function generateNextStep(steps, id, options) {
    const { signature } = streamReply(route, parseRequest(steps, options), id).find(
      ({ delta }) => delta?.signature,
    ).delta;
    const thinking = { type: "thinking", thinking: `Thought ${id}.`, signature };
    return [
      { role: "assistant", content: [thinking, { type: "tool_use", id }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: "Text." }] },
    ];
  }
  const removeThinking = ([call, result]) => [{ ...call, content: call.content.slice(1) }, result];
  const withResult = ([call, result], change) => [
    call,
    { ...result, content: [{ ...result.content[0], ...change }] },
  ];
  const foldResult = (step) => withResult(step, { content: "Folded." });

  beforeEach(() => {
    route = new AnthropicMessages();
    a = generateNextStep([user], "a");
    b = generateNextStep([user, a], "b");
    c = generateNextStep([user, a, b], "c");
  });

  it("requires a user message first, none empty, and each result right after its call", () => {
    const [call, result] = removeThinking(a);
    expect(listViolations([user, call, result, user])).to.be.empty;
    expectViolation(listViolations([call, result]), "comes first");
    expectViolation(listViolations([user, { role: "assistant", content: [] }, user]), "empty");
    for (const rest of [[call], [result], [call, user, result]])
      expectViolation(listViolations([user, ...rest]), "directly follow");
  });

  it("requires the last turn to open with thinking under a manual budget", () => {
    const options = { model: "claude-sonnet-4-5", thinking: { type: "enabled" } };
    expect(listViolations([user, a, removeThinking(b)], options)).to.be.empty;
    expectViolation(listViolations([user, a, user, removeThinking(b)], options), "opens with thinking");
  });

  it("rejects thinking that it didn't sign", () => {
    for (const change of [{ signature: "mine" }, { thinking: "Other words." }]) {
      const [thinking, call] = a[0].content;
      const forged = { role: "assistant", content: [{ ...thinking, ...change }, call] };
      expectViolation(listViolations([user, forged, a[1]]), "valid signature");
    }
  });

  it("rejects thinking after a change to a message, the system text or the tools", () => {
    expectViolation(listViolations([user, foldResult(a), b]), "different conversation");
    expectViolation(listViolations([user, a], { system: "New." }), "different conversation");
    expectViolation(listViolations([user, a], { tools: [{ name: "new" }] }), "different conversation");
  });

  it("accepts thinking from before a change or made after it, a cache marker, and any change on older models", () => {
    const changed = [user, foldResult(a), removeThinking(b)];
    expect(listViolations([...changed, generateNextStep(changed, "d")])).to.be.empty;
    expect(listViolations([user, withResult(a, { cache_control: { type: "ephemeral" } }), b])).to.be.empty;
    for (const model of ["claude-opus-5", "claude-opus-5-20260801", "claude-sonnet-4-6"])
      expect(listViolations([user, foldResult(a), b], { model })).to.be.empty;
  });

  it("lets the oldest or the newest thinking be omitted, but none in the middle", () => {
    expect(listViolations([user, removeThinking(a), b, c])).to.be.empty;
    expect(listViolations([user, a, b, removeThinking(c)])).to.be.empty;
    expectViolation(listViolations([user, a, removeThinking(b), c]), "follows the block");
    expectViolation(listViolations([user, a, removeThinking(b), c], { thinking: DROP }), "follows the block");
  });

  it("requires omitted thinking to stay omitted", () => {
    const later = generateNextStep([user, removeThinking(a), b], "d");
    expect(listViolations([user, removeThinking(a), b, later])).to.be.empty;
    expectViolation(listViolations([user, a, b, later]), "follows the block");
  });

  it("drops invalidated thinking, unbilled, only with the beta header and thinking enabled", () => {
    const steps = [user, foldResult(a), b, c];
    const { violations, diagnostics, pieces } = parseRequest(steps, { thinking: DROP });
    expect(violations).to.be.empty;
    expect(diagnostics.invalidatedThoughtCount).to.equal(2);
    expect(pieces.flatMap(({ thoughts = [] }) => thoughts)).to.eql(["Thought a."]);
    expectViolation(listViolations(steps, { thinking: DROP, headers: {} }), "beta header");
    expectViolation(listViolations(steps, { thinking: { ...DROP, type: "disabled" } }), "thinking on");
  });

  it("counts an image by its size, not by its base64", () => {
    const meter = new PromptMeter({ route, bytesPerToken: 4, thinkingTokens: 0 });
    const countImageTokens = (size) => {
      const source = { type: "base64", data: createScreenshot("", size).toString("base64") };
      return meter.measure([{ wire: { type: "image", source } }]).tokens;
    };
    expect(countImageTokens({ width: 280, height: 560 })).to.equal(200);
    expect(countImageTokens({ width: 2_000, height: 2_000 })).to.equal(4_784);
  });
});

describe("the OpenAI Responses server @quick", () => {
  it("keeps reasoning, its call and the call's output together", () => {
    const route = new OpenAiResponses();
    const user = { role: "user", content: "Go." };
    const parseRequest = (input) =>
      route.parseRequest({ body: { model: "gpt-5.6", input: [user, ...input] } });
    const [reasoning, call] = streamReply(route, parseRequest([]), "a").at(-1).response.output;
    const result = { type: "function_call_output", call_id: "a", output: "Text." };

    expect(parseRequest([reasoning, call, result, user]).violations).to.be.empty;
    expectViolation(parseRequest([reasoning, call]).violations, "come together");
    expectViolation(parseRequest([result]).violations, "come together");
    expectViolation(parseRequest([reasoning, user]).violations, "item that followed");
    expectViolation(parseRequest([call, result]).violations, "has its reasoning");
  });
});

describe("the Gemini server @quick", () => {
  it("requires calls after a user turn and before their responses, and signed in the last turn", () => {
    const route = new Gemini();
    const user = { role: "user", parts: [{ text: "Go." }] };
    const parseRequest = (contents) =>
      route.parseRequest({ path: "/models/gemini-3-pro:streamGenerateContent", body: { contents } });
    const call = streamReply(route, parseRequest([user]), "a")[0].candidates[0].content;
    const unsigned = { role: "model", parts: [{ functionCall: { name: "read" } }] };
    const result = { role: "user", parts: [{ functionResponse: { name: "read", response: {} } }] };

    expect(parseRequest([user, unsigned, result, user, call, result]).violations).to.be.empty;
    expectViolation(
      parseRequest([user, { role: "model", parts: [{ text: "Hm." }] }, call, result]).violations,
      "follows a user turn",
    );
    expectViolation(parseRequest([user, call, user]).violations, "directly follow");
    expectViolation(parseRequest([user, result]).violations, "directly follow");
    expectViolation(parseRequest([user, call, result, unsigned, result]).violations, "signature");
  });
});
