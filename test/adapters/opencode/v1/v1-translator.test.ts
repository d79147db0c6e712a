import { expect } from "chai";
import { ContentMeter } from "../../../../src/adapters/opencode/shared/content-meter.js";
import { V1Translator } from "../../../../src/adapters/opencode/v1/v1-translator.js";
import { ByteTokenEstimator } from "../../../../src/adapters/text/byte-token-estimator.js";
import { createRequestSizing } from "../../../../src/domain/indexing/sizing.js";
import { CLEARED_PLACEHOLDER, createText } from "../../../support/text.js";
import { createResponse, createToolCall, createUserMessage } from "../../../support/v1-messages.js";

const BIG = createText(1_000);
const IMAGE = { type: "file", mime: "image/png", url: `data:image/png;base64,${BIG}` };
const ABORTED = { error: { name: "MessageAbortedError" } };
const SIZING = createRequestSizing({ billedReasoning: "all" }, false);

function translateMessage(message) {
  const { steps } = new V1Translator(new ContentMeter(new ByteTokenEstimator())).toTranscript([message]);
  return {
    tokens: steps.reduce((total, step) => total + step.tokens + SIZING.getReasoningTokens(step), 0),
    uncounted: steps[0]?.uncounted,
    steps,
  };
}

describe("V1Translator", () => {
  const reasoned = { tokens: { reasoning: 1_000 } };
  for (const [title, message] of Object.entries({
    "user text": createUserMessage(BIG),
    "a mention's synthetic text": createUserMessage("", {
      parts: [{ type: "text", text: BIG, synthetic: true }],
    }),
    "assistant text, even if ignored": createResponse({ type: "text", text: BIG, ignored: true }),
    reasoning: createResponse({ type: "reasoning", text: BIG }),
    "encrypted reasoning at its reported size": createResponse(
      { type: "reasoning", text: "Digest.", metadata: { openai: {} } },
      reasoned,
    ),
    "a whole nested input": createResponse(
      createToolCall("x", { edits: [{ text: BIG, line: 1, all: null }] }, ""),
    ),
    "an output": createResponse(createToolCall("x", {}, BIG)),
    "an error": createResponse(createToolCall("x", {}, undefined, { status: "error", error: BIG })),
    "an interrupted tool's partial output": createResponse(
      createToolCall("x", {}, undefined, {
        status: "error",
        error: "",
        metadata: { interrupted: true, output: BIG },
      }),
    ),
    "a pending tool's input": createResponse(
      createToolCall("x", { content: BIG }, undefined, { status: "pending" }),
    ),
    "an aborted response with text": createResponse({ type: "text", text: BIG }, ABORTED),
    "an output whose mark is 0": createResponse(createToolCall("x", {}, BIG, { time: { compacted: 0 } })),
  })) {
    it(`counts ${title}, with framing`, () => {
      expect(translateMessage(message).tokens).to.be.within(1_001, 1_060);
      expect(translateMessage(message).uncounted).to.equal(undefined);
    });
  }

  const mentions = [
    { ...IMAGE, mime: "text/plain" },
    { ...IMAGE, mime: "application/x-directory" },
    { type: "agent", name: BIG },
  ];
  for (const [title, message] of Object.entries({
    "ignored user text": createUserMessage("", { parts: [{ type: "text", text: BIG, ignored: true }] }),
    "@file, @directory and @agent markers": createUserMessage("", { parts: mentions }),
    "a subtask's prompt, or stored diffs": createUserMessage("", {
      summary: { diffs: [BIG] },
      parts: [{ type: "subtask", prompt: BIG }, { type: "compaction" }],
    }),
    "titles and metadata": createResponse(
      createToolCall("x", {}, "", { title: BIG, metadata: { preview: BIG } }),
    ),
    "bookkeeping parts, or an assistant's file": createResponse([
      { type: "patch", files: [BIG] },
      { type: "snapshot" },
      { type: "retry" },
      IMAGE,
    ]),
    "reported reasoning that is not sent back": createResponse(
      { type: "reasoning", text: "Digest." },
      reasoned,
    ),
    "a cleared output or its attachments": createResponse(
      createToolCall("x", {}, BIG, { time: { compacted: 5 }, attachments: [IMAGE] }),
    ),
    "a failed response": createResponse(createToolCall("x", {}, BIG, { attachments: [IMAGE] }), {
      error: { name: "APIError" },
    }),
    "an aborted response that only reasoned": {
      ...createResponse([], ABORTED),
      parts: [{ type: "step-start" }, { type: "reasoning", text: BIG }],
    },
    "a message without parts": { ...createUserMessage(), parts: [] },
  })) {
    it(`doesn't count ${title}`, () => {
      expect(translateMessage(message).tokens).to.be.below(60);
      expect(translateMessage(message).uncounted).to.equal(undefined);
    });
  }

  it("uses the placeholder as a cleared output", () => {
    expect(
      translateMessage(createResponse(createToolCall("x", {}, BIG, { time: { compacted: 5 } }))).steps[0]
        .calls[0].output,
    ).to.equal(CLEARED_PLACEHOLDER);
  });

  it("zeroes prompt usage from before the latest compaction, even if an older compaction follows it", () => {
    const createReply = (info) => createResponse({ type: "text", text: "Done." }, { cached: 9_000, ...info });
    const [older, kept, latest, next] = [
      createReply({ summary: true }),
      createReply(),
      createReply({ summary: true }),
      createReply(),
    ];
    const { steps } = new V1Translator(new ContentMeter(new ByteTokenEstimator())).toTranscript([
      latest,
      older,
      kept,
      next,
    ]);
    expect(steps.map(({ usage }) => usage.prompt)).to.eql([0, 0, 0, 9_000]);
  });

  it("marks media as uncounted", () => {
    for (const message of [
      createUserMessage("", { parts: [IMAGE] }),
      createResponse(createToolCall("read", {}, "", { attachments: [IMAGE] })),
    ]) {
      expect(translateMessage(message).uncounted).to.equal("media");
      expect(translateMessage(message).tokens).to.be.below(60);
    }
  });

  it("marks content of an unsupported type or format as uncounted", () => {
    for (const message of [
      createUserMessage("", { parts: [{ type: "hologram" }] }),
      createUserMessage("", { role: "system" }),
      createResponse({ type: "hologram" }),
      createResponse({ type: "text", text: 5 }),
      createResponse(createToolCall("x", {}, "", { status: "paused" })),
      createResponse(createToolCall("x", {}, { text: "" })),
      { ...createUserMessage(), parts: null },
    ]) {
      expect(translateMessage(message).uncounted, JSON.stringify(message)).to.equal("unfamiliar-content");
    }
  });

  it("estimates 10,000 kana characters at far more than characters ÷ 4", () => {
    expect(translateMessage(createUserMessage("あ".repeat(10_000))).tokens).to.be.within(8_000, 10_000);
  });
});
