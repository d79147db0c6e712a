import { expect } from "chai";
import sinon from "sinon";
import { EAGER_SETTINGS, MODEL_LIMITS, startV1, startV2 } from "../../support/fake-hosts.js";
import { createArray } from "../../support/text.js";
import {
  createHistory,
  assignSessionId,
  createReadCall,
  createReadCalls,
  createResponse,
  createUserMessage,
} from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const DEBUG = { settings: { debug: true } };

/** Reads of 2,500 tokens, whose prompts grew to 58,000 and then stayed there. */
const createOversizedHistory = (count = 40) => [
  createUserMessage(),
  ...createReadCalls(count, 2_500).map((part, index) =>
    createResponse(part, { cached: 8_000 + Math.min(index, 20) * 2_500 }),
  ),
];

describe("when the catalog has no limits for the model", () => {
  it("sends a session that doesn't depend on its folds unchanged, even with cached limits", async () => {
    const host = await startV1({ dtc: EAGER_SETTINGS, ...DEBUG });
    expect(await host.sendAndFindFolds(createHistory(createReadCalls(3)))).to.eql([0, 1]);
    host.client.config.providers.rejects();
    expect(await host.sendAndFindFolds(createHistory(createReadCalls(3)))).to.eql([]);
    expect(host.getStatistics()).to.include({ reason: "catalog-unavailable" });
  });

  for (const [reason, answer] of [
    ["catalog-unavailable", {}],
    ["unknown-model", { data: { providers: [] } }],
    ["unusable-limits", { data: { providers: [{ id: "p", models: { model: { limit: { context: 0 } } } }] } }],
  ]) {
    it(`uses the largest reported prompt as the limit, or the cached limits once there are any: ${reason}`, async () => {
      const host = await startV1(DEBUG);
      const { providers } = host.client.config;
      providers.onCall(0).resolves(answer).onCall(2).resolves(answer);
      expect(await host.sendAndFindFolds(createOversizedHistory())).not.to.be.empty;
      expect(host.getStatistics()).to.include({
        threshold: 58_000,
        limitsAssumedFor: reason,
        reason: undefined,
      });
      const known = await host.sendAndFindFolds(createOversizedHistory());
      expect(await host.sendAndFindFolds(createOversizedHistory())).to.eql(known);
      expect(host.getStatistics()).to.include({ threshold: 92_000, limitsAssumedFor: reason });
    });
  }

  it("logs one warning, even without debug", async () => {
    const host = await startV1();
    host.client.config.providers.rejects();
    await host.sendAndFindFolds(createOversizedHistory());
    await host.sendAndFindFolds(createOversizedHistory());
    const warnings = host.listLogs().filter(({ level }) => level === "warn");
    expect(warnings.map(({ extra }) => extra.reason)).to.eql(["catalog-unavailable"]);
  });

  it("caches a catalog response that arrives after the timeout", async () => {
    const host = await startV1(DEBUG);
    const data = { providers: [{ id: "p", models: { model: { limit: MODEL_LIMITS } } }] };
    const clock = sinon.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    host.client.config.providers.callsFake(() => new Promise((done) => setTimeout(done, 3_000, { data })));
    try {
      for (const threshold of [58_000, 92_000]) {
        await Promise.all([host.sendAndFindFolds(createOversizedHistory()), clock.runAllAsync()]);
        expect(host.getStatistics()).to.include({ threshold });
      }
    } finally {
      clock.restore();
    }
  });

  it("still fits a compaction request within the limit", async () => {
    const host = await startV1(DEBUG);
    host.client.config.providers.rejects();
    await host.startCompaction();
    await host.sendAndFindFolds(createOversizedHistory(120));
    const { purpose, estimatedBefore, estimatedAfter } = host.getStatistics();
    expect(purpose).to.equal("summary");
    expect(58_000).to.be.within(estimatedAfter, estimatedBefore);
  });
});

describe("with a message that another plugin added", () => {
  const createNote = (info) => ({
    info: { role: "user", ...info },
    parts: [{ type: "text", text: "A note." }],
  });

  it("derives OpenCode 1's session and model from the messages that have them", async () => {
    const host = await startV1({ dtc: EAGER_SETTINGS });
    const [prompt, ...steps] = createHistory(createReadCalls(3));
    const { sessionID } = prompt.info;
    const otherModel = { providerID: "p", modelID: "other" };
    for (const info of [{}, { sessionID: "" }, { sessionID }, { model: otherModel }, { role: "assistant" }]) {
      expect(await host.sendAndFindFolds([createNote(info), prompt, ...steps]), JSON.stringify(info)).to.eql([
        0, 1,
      ]);
      expect(await host.sendAndFindFolds([prompt, ...steps, createNote(info)]), JSON.stringify(info)).to.eql([
        0, 1,
      ]);
    }
  });

  it("stops folding for a foreign session id only if the session doesn't depend on its folds", async () => {
    const host = await startV1({ dtc: EAGER_SETTINGS });
    const foreignMessages = assignSessionId("other", [createUserMessage("A note.", { model: "other" })]);
    expect(await host.sendAndFindFolds([...createOversizedHistory(10), ...foreignMessages])).to.eql([]);
    expect(await host.sendAndFindFolds([...foreignMessages, ...createOversizedHistory()])).to.eql(
      await host.sendAndFindFolds(createOversizedHistory()),
    );
  });
});

describe("after the provider rejects prefix-bound reasoning", () => {
  const MESSAGE =
    "messages.3.content.0: Invalid `signature`. The block is bound to a different conversation.";
  const createReasoningPart = (text) => ({
    type: "reasoning",
    text,
    metadata: { anthropic: { signature: "s" } },
  });
  const getReasoningTexts = (parts) =>
    parts.filter(({ type }) => type === "reasoning").map(({ text }) => text);

  /** Returns the reasoning sent to `model` after `rejectingModel` returned the error `message` at the third step. */
  async function getSentReasoning({
    model = "claude-opus-5-5",
    refuser: rejectingModel = model,
    message = MESSAGE,
    extra = [],
    dtc,
  }) {
    const by = { providerID: "p", modelID: rejectingModel, cached: 0 };
    const createReasoningResponse = (text) =>
      createResponse([createReasoningPart(text), createReadCall(`${text}.ts`)], by);
    const error = { name: "APIError", data: { message, statusCode: 400 } };
    const messages = [
      createUserMessage("Go.", { model: rejectingModel, parts: extra }),
      ...["a", "b"].map(createReasoningResponse),
      { ...createResponse([], { ...by, error }), parts: [] },
      createUserMessage("Again.", { model }),
      ...["c", "d", "e"].map(createReasoningResponse),
    ];
    await (await startV1({ limits: { [model]: MODEL_LIMITS }, dtc })).transform(messages);
    return getReasoningTexts(messages.flatMap(({ parts }) => parts)).join("");
  }

  it("omits all reasoning before the rejection, and none after it", async () => {
    expect(await getSentReasoning({})).to.equal("cde");
  });

  it("omits the reasoning even if an image would otherwise leave the request unchanged", async () => {
    expect(await getSentReasoning({ extra: [{ type: "file", mime: "image/png" }] })).to.equal("cde");
  });

  it("treats an aliased model as binding its reasoning from then on", async () => {
    expect(await getSentReasoning({ model: "prod" })).to.equal("cde");
    expect(await getSentReasoning({ model: "prod", dtc: EAGER_SETTINGS })).not.to.match(/[ab]|cde/);
  });

  it("omits nothing for another error or another model", async () => {
    expect(await getSentReasoning({ message: "Overloaded" })).to.equal("abcde");
    expect(await getSentReasoning({ model: "deepseek-v4", refuser: "claude-opus-5-5" })).to.equal("abcde");
  });

  it("finds the rejection in OpenCode 2's stored history, and in the cached records if that is unavailable", async () => {
    const model = { id: "model", providerID: "p" };
    const steps = v2
      .createHistory(v2.createReadCalls(4))
      .map((entry, created) => ({ ...entry, model, time: { created } }));
    const refusal = { type: "assistant", model, time: { created: 2.5 }, error: { message: MESSAGE } };
    const host = await startV2();
    host.context.session.context
      .rejects()
      .onFirstCall()
      .resolves(steps.toSpliced(3, 0, refusal));
    for (const _request of createArray(2, Number)) {
      const event = v2.createHookEvent(steps);
      for (const { id, role, content } of event.messages)
        if (role === "assistant") content.unshift(createReasoningPart(id));
      await host.hooks.context(event);
      expect(getReasoningTexts(event.messages.flatMap(({ content }) => content))).to.eql(["msg_2", "msg_3"]);
    }
  });
});
