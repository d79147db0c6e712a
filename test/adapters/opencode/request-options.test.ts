import { expect } from "chai";
import { MODEL_LIMITS, startV1, startV2 } from "../../support/fake-hosts.js";
import { createReadCall, createResponse, SESSION_ID, createUserMessage } from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const OFF_FOR_THIS_MODEL = { models: { "p/*": { dtc: { enabled: false } } } };
const BUDGET = { type: "enabled", budgetTokens: 2_000 };

describe("a request's options on OpenCode 1", () => {
  const blockBinding = { prefixMismatchBehavior: "drop_block" };

  async function getChatParams({
    id = "claude-mythos-5-1",
    npm = "@ai-sdk/anthropic",
    options = {},
    thinks: hasReasoning = true,
    settings,
  }) {
    const { hooks, transform } = await startV1({ limits: { [id]: MODEL_LIMITS }, settings });
    const reasoningParts = hasReasoning
      ? [{ type: "reasoning", text: "", metadata: { anthropic: { signature: "s" } } }]
      : [];
    const messages = [
      createUserMessage("Go.", { model: id }),
      createResponse([...reasoningParts, createReadCall("a.ts")]),
    ];
    await transform(messages);
    const message = messages[0].info;
    await hooks["chat.params"](
      { sessionID: SESSION_ID, agent: "build", model: { id, api: { npm } }, message },
      { options },
    );
    return { options, tools: message.tools };
  }

  for (const [title, overrides, options] of [
    ["by default", {}, { thinking: { type: "adaptive", blockBinding } }],
    [
      "with the user's thinking budget",
      { options: { thinking: BUDGET } },
      { thinking: { ...BUDGET, blockBinding } },
    ],
    [
      "on Bedrock",
      { npm: "@ai-sdk/amazon-bedrock" },
      { reasoningConfig: { type: "adaptive", blockBinding } },
    ],
  ]) {
    it(`enable drop_block ${title}`, async () =>
      expect(await getChatParams(overrides)).to.eql({ options, tools: undefined }));
  }

  for (const [title, overrides] of Object.entries({
    "an older Claude": { id: "claude-sonnet-4-6" },
    "an unsupported route": { npm: "@ai-sdk/openai-compatible" },
    "a history with no thinking": { thinks: false },
    "thinking that is off": { options: { thinking: { type: "disabled" } } },
    "an explicit opt-out": { options: { thinking: { blockBinding: false } } },
  })) {
    it(`are unchanged for ${title}`, async () => {
      expect((await getChatParams(structuredClone(overrides))).options).to.eql(overrides.options ?? {});
    });
  }

  it("disable the tools if DCP is disabled", async () => {
    const { tools } = await getChatParams({ settings: OFF_FOR_THIS_MODEL });
    expect(tools).to.eql({ dcp_prune: false, dcp_recall: false });
  });
});

describe("a request's options on OpenCode 2", () => {
  const block_binding = { prefix_mismatch_behavior: "drop_block" };
  const ALIAS = {
    id: "model",
    providerID: "p",
    limit: MODEL_LIMITS,
    modelID: "team",
    name: "Claude Opus 5.5",
  };

  async function runContextHook(entry, settings) {
    const { hooks, context } = await startV2({ settings });
    context.model.list.resolves({
      data: [{ ...ALIAS, package: "@opencode/ai/providers/anthropic", ...entry }],
    });
    const event = {
      ...v2.createHookEvent(v2.createHistory(v2.createReadCalls(1))),
      options: {},
      tools: { read: {}, dcp_prune: {}, dcp_recall: {} },
    };
    event.model.variant = "chosen";
    event.messages[1].content.unshift({
      type: "reasoning",
      text: "",
      providerMetadata: { anthropic: { signature: "s" } },
    });
    await hooks.context(event);
    return event;
  }

  it("enable drop_block for an aliased Claude model, and keep the user's thinking budget", async () => {
    expect((await runContextHook({})).options).to.eql({ thinking: { type: "adaptive", block_binding } });
    const { options } = await runContextHook({ settings: { thinking: BUDGET } });
    expect(options).to.eql({ thinking: { ...BUDGET, block_binding } });
  });

  for (const [title, entry] of Object.entries({
    "an id for which the host enables it": { modelID: "claude-opus-5-5" },
    "an unsupported route": { package: "@opencode/ai/providers/openai-compatible" },
    "a variant with thinking off": {
      variants: [{ id: "chosen", settings: { thinking: { type: "disabled" } } }],
    },
    "an explicit opt-out": { compatibility: { supportsThinkingBlockBinding: false } },
  })) {
    it(`are unchanged for ${title}`, async () => expect((await runContextHook(entry)).options).to.eql({}));
  }

  it("disable the tools if DCP is disabled", async () => {
    expect((await runContextHook({}, OFF_FOR_THIS_MODEL)).tools).to.have.all.keys("read");
  });
});
