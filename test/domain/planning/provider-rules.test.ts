import { expect } from "chai";
import { parseV1ModelInfo } from "../../../src/adapters/opencode/v1/v1-catalog.js";
import { parseV2ModelInfo } from "../../../src/adapters/opencode/v2/v2-catalog.js";
import { startV1 } from "../../support/fake-hosts.js";
import * as domain from "../../support/steps.js";
import { createArray, createText } from "../../support/text.js";
import * as v1 from "../../support/v1-messages.js";

const LEAN = { profile: "lean" };
const LARGE_WINDOW = { context: 1e6, usesCache: true };
const REASONING = { reasoning: { tokens: 1_000, isEncrypted: false } };
const limit = { context: 1e6, output: 8_000 };

const createCommands = (count) =>
  createArray(count, (index) => domain.createCommandCall(`npm test ${index}`, 0, 6_000));
const listTriggers = async (steps, options) => (await domain.planRequest(steps, LEAN, options)).triggers;

describe("the reasoning of an old reply", () => {
  for (const [modelId, modelInfo, isKept] of [
    ["kimi-k2.7-code", {}, true],
    ["glm-5", {}, true],
    ["grok-5", {}, true],
    ["deepseek-v4", {}, true],
    ["gpt-5.6", {}, true],
    [
      "v1-alias",
      parseV1ModelInfo({ limit, capabilities: { interleaved: { field: "reasoning_content" } } }),
      true,
    ],
    ["v2-alias", parseV2ModelInfo({ limit, compatibility: { reasoningField: "reasoning_content" } }), true],
    ["family-alias", parseV2ModelInfo({ limit, family: "kimi-k3" }), true],
    ["qwen", {}, false],
  ]) {
    it(`is ${isKept ? "kept" : "omitted"} for ${modelId}`, async () => {
      const reply = domain.createStep([], { text: "Done.", ...REASONING });
      const steps = domain.createHistory([reply, domain.createUserStep(), ...createCommands(40)]);
      const { plan, logged } = await domain.planRequest(steps, LEAN, { modelId, ...modelInfo });
      expect(logged).not.to.be.empty;
      expect(plan.omittedReasoning).to.eql(isKept ? [] : [1]);
    });
  }
});

describe("a provider that silently drops the reasoning after a change", () => {
  it("gets rounds without a cache, and still receives that reasoning, which no longer counts", async () => {
    const steps = domain.createHistory(domain.createReadCalls(10, 5_000), REASONING);
    const marks = [{ action: "prune", stepId: steps.at(-1).id }];
    const planModelRequest = (modelId) => domain.planRequest(steps, {}, { modelId, marks });
    const [dropping, keeping] = [await planModelRequest("gpt-6-sol"), await planModelRequest("model")];
    expect([dropping, keeping].map(({ planned }) => planned.options.policy.inRounds)).to.eql([true, false]);
    expect(dropping.folded).to.eql(keeping.folded).and.to.include(0);
    expect(dropping.plan.omittedReasoning).to.eql([]);
    expect(keeping.tokens - dropping.tokens).to.equal(9 * 1_000);
  });

  for (const modelId of ["gpt-6-sol", "claude-opus-5-5"]) {
    it(`starts fewer early rounds on ${modelId} the more its output costs`, async () => {
      const countRounds = async (output) => {
        const prices = [{ above: 0, input: 1, cacheRead: 0.1, cacheWrite: 1.25, output }];
        const steps = domain.createHistory(createCommands(80), REASONING);
        return (await listTriggers(steps, { ...LARGE_WINDOW, modelId, prices })).length;
      };
      expect(await countRounds(20)).to.be.within(1, (await countRounds(0)) - 2);
    });
  }
});

describe("a round that leaves the prefix unchanged", () => {
  async function countAppends(modelId, getCacheRead) {
    const steps = domain.createHistory([
      ...createCommands(2),
      domain.createUserStep({ tokens: 60_000 }),
      ...createCommands(60),
    ]);
    const report = (prompt) => domain.createUsage(prompt, { cacheRead: getCacheRead(prompt) });
    const { planned } = (await domain.simulateRequests(steps, LEAN, { ...LARGE_WINDOW, modelId, report })).at(
      -1,
    );
    return planned.rounds.filter(({ firstChangedIndex }) => firstChangedIndex > 4).length;
  }

  it("runs where the provider documents that it keeps the prefix, or usage shows it", async () => {
    expect(await countAppends("deepseek-v4", () => 0)).to.be.above(5);
    expect(await countAppends("local", (prompt) => prompt - 6_000)).to.be.above(5);
  });

  for (const modelId of ["grok-5", "gemini-3-pro"]) {
    it(`does not run on ${modelId}`, async () => {
      expect(await countAppends(modelId, (prompt) => prompt - 6_000)).to.equal(0);
    });
  }

  it("does not run without reported cache reads, and stops once such rounds read only the overhead", async () => {
    expect(await countAppends("local", () => 0)).to.equal(0);
    expect(await countAppends("local", () => 3_000)).to.be.within(1, 2);
  });
});

describe("a round below the target", () => {
  it("does not treat an unreported cache as cold", async () => {
    const report = (prompt) => domain.createUsage(prompt, { cacheRead: 0 });
    const requests = await domain.simulateRequests(domain.createHistory(createCommands(40)), LEAN, {
      report,
    });
    expect(new Set(requests.at(-1).triggers)).to.eql(new Set(["paid-back"]));
  });

  it("does not start for the claude-agent provider until the price rises", async () => {
    const steps = domain.createHistory(createCommands(60));
    const options = { ...LARGE_WINDOW, providerId: "claude-agent", modelId: "opus" };
    const prices = [0, 200_000].map((above) => ({
      above,
      input: above ? 2 : 1,
      cacheRead: 0,
      cacheWrite: 0,
      output: 5,
    }));
    expect(await listTriggers(steps, options)).to.eql([]);
    expect(await listTriggers(steps, { ...options, prices })).to.eql(["paid-back"]);
    expect(await listTriggers(steps, { ...options, context: 200_000 })).to.include("over-target");
  });

  async function hasWorkLog(messages, action = "allow", cacheReadPrice = 0.1) {
    const cost = { input: 1, output: 5, cache: { read: cacheReadPrice, write: 1.25 } };
    const host = await startV1({
      settings: LEAN,
      limits: { model: { context: 200_000, output: 8_000, cost } },
    });
    const permission = [{ permission: "*", pattern: "*", action }];
    host.client.app.agents = async () => ({ data: [{ name: "explore", permission }] });
    await host.transform(messages);
    return JSON.stringify(messages).includes("<work-log>");
  }
  const createMessages = (count, agent) => [
    v1.createUserMessage("Look.", { agent }),
    ...createArray(count, (index) =>
      v1.createResponse([v1.createBashCall(`npm test ${index}`, 0, 6_000)], { agent }),
    ),
  ];

  it("does not start for an agent without recall, which gets one under pressure", async () => {
    expect(await hasWorkLog(createMessages(18, "explore"), "allow")).to.equal(true);
    expect(await hasWorkLog(createMessages(18, "explore"), "deny")).to.equal(false);
    expect(await hasWorkLog(createMessages(30, "explore"), "deny")).to.equal(true);
  });

  it("starts when OpenCode 1 changes the prefix for another agent", async () => {
    const continueWith = (agent) => [
      v1.createUserMessage(createText(20_000), { agent: "plan" }),
      ...createMessages(5, "plan"),
      v1.createUserMessage("Go.", { agent }),
    ];
    // At this price of a cache read, no round reaches break-even.
    const hasRound = (agent) => hasWorkLog(continueWith(agent), "allow", 0.001);
    expect([await hasRound("plan"), await hasRound("build")]).to.eql([false, true]);
  });
});
