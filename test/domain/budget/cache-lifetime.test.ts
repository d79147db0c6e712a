import { expect } from "chai";
import { parseV1ModelInfo } from "../../../src/adapters/opencode/v1/v1-catalog.js";
import { parseV2ModelInfo } from "../../../src/adapters/opencode/v2/v2-catalog.js";
import { createV2Rules } from "../../../src/adapters/opencode/v2/v2-rules.js";
import { createModelSetup } from "../../../src/application/replay/model-setup.js";
import { SimulatedProvider } from "../../../src/application/replay/simulated-provider.js";
import { BudgetResolver } from "../../../src/domain/budget/budget-resolver.js";
import { CacheStateTracker } from "../../../src/domain/budget/cache-state-tracker.js";
import { createStep, createUsage, createUserStep } from "../../support/steps.js";

const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;
const limit = { context: 1e6, output: 8_000 };
const createModelRef = (modelId) => ({ providerId: "p", modelId });

const MODEL_INFO_PARSERS = {
  1: (ttl, cost) => parseV1ModelInfo({ limit, cost, options: { cacheControl: { ttl } } }),
  2: (ttl, cost) => parseV2ModelInfo({ limit, cost: cost && [cost], settings: { cache: { ttl } } }),
};

const resolveBudget = (modelId, modelInfo, rules = createV2Rules()) =>
  new BudgetResolver({}, { "dtc.targetRatio": 0.7 }, 32_000).resolveForHistory(
    { model: createModelRef(modelId), modelInfo },
    rules,
    [],
  );

describe("a provider's cache", () => {
  for (const [modelId, minutes, { ttl, cacheWrite = 0, cacheWarmingMs } = {}] of [
    ["claude-opus-4-6", 5],
    ["claude-opus-4-6", 30, { ttl: "30m" }],
    ["claude-opus-4-6", 60, { ttl: "1h" }],
    ["claude-opus-4-6", 60, { ttl: "3600s" }],
    ["claude-opus-4-6", 5, { ttl: "long" }],
    ["claude-opus-4-6", 125, { cacheWarmingMs: 120 * MINUTE_MS }],
    ["gemini-3-pro", DAY_MINUTES],
    ["gemini-3-pro", DAY_MINUTES, { cacheWrite: 100 }],
    ["gpt-5.6", DAY_MINUTES, { cacheWrite: 100 }],
    ["deepseek-v4", DAY_MINUTES],
    ["mine", DAY_MINUTES],
    ["mine", 5, { cacheWrite: 100 }],
    ["mine", 30, { cacheWrite: 100, ttl: "30m" }],
  ]) {
    it(`is known to be cold after ${minutes} minutes on ${modelId} with ${JSON.stringify({ ttl, cacheWrite, cacheWarmingMs })}`, () => {
      const isColdAfter = (modelInfo, idleMinutes) => {
        const tracker = new CacheStateTracker(
          resolveBudget(modelId, modelInfo, createV2Rules({ cacheWarmingMs: cacheWarmingMs })),
        );
        tracker.addStep(createStep([], { createdAt: 0, usage: createUsage(1_000, { cacheWrite }) }));
        tracker.addStep(createUserStep({ createdAt: idleMinutes * MINUTE_MS }));
        return tracker.isCacheCold(undefined);
      };
      for (const modelInfo of [MODEL_INFO_PARSERS[1](ttl), MODEL_INFO_PARSERS[2](ttl)])
        expect([isColdAfter(modelInfo, minutes), isColdAfter(modelInfo, minutes + 1)]).to.eql([false, true]);
    });
  }

  const COST = { input: 3, output: 15, cache: { read: 0.3, write: 3.75 } };
  for (const [modelId, ttl, cost, price] of [
    ["claude-opus-4-6", "5m", COST, 3.75],
    ["claude-opus-4-6", "1h", COST, 6],
    ["claude-opus-4-6", "1h", undefined, 2],
    ["gpt-5.6", "30m", COST, 3.75],
    ["gpt-5.6", "12h", COST, 7.5],
    ["gpt-5.4", "12h", COST, 3.75],
  ]) {
    it(`costs ${price} to write for ${ttl} on ${modelId}, to the planner and in a replay`, () => {
      for (const modelInfo of [MODEL_INFO_PARSERS[1](ttl, cost), MODEL_INFO_PARSERS[2](ttl, cost)]) {
        expect(resolveBudget(modelId, modelInfo).prices.getRewriteCost(1, 1)).to.be.closeTo(
          price - resolveBudget(modelId, modelInfo).prices.getReadCost(1),
          1e-9,
        );
        expect(createModelSetup({}, createModelRef(modelId), modelInfo).prices.cacheWrite).to.equal(price);
      }
    });
  }

  it("has the base tier's price ratios in a tier that lists no cache price", () => {
    const tiers = [{ tier: { size: 200_000 }, input: 8, output: 30 }];
    const cost = { input: 4, output: 15, cache: { read: 1, write: 6 }, tiers };
    const { prices } = resolveBudget("mine", MODEL_INFO_PARSERS[1](undefined, cost));
    expect([prices.getReadCost(300_000), prices.getRewriteCost(1, 300_000)]).to.eql([600_000, 12 - 2]);
  });

  it("has no discount in a replay unless the catalog lists one, while the planner still assumes one", () => {
    const modelInfo = MODEL_INFO_PARSERS[1](undefined, { input: 15, output: 120 });
    expect(createModelSetup({}, createModelRef("gpt-5-pro"), modelInfo).prices.cacheRead).to.equal(15);
    expect(resolveBudget("gpt-5-pro", modelInfo).prices.getRewriteCost(1, 1)).to.equal(13.5);
  });

  for (const [modelId, ttl, minutes] of [
    ["claude-opus-4-6", undefined, 5],
    ["claude-opus-4-6", "1h", 60],
    ["gpt-5.6", undefined, 30],
    ["gpt-6.1", "12h", 720],
  ]) {
    it(`lasts ${minutes} minutes in a replay of ${modelId} with the ttl ${ttl}`, () => {
      const getCacheReadTokens = (idleMinutes) => {
        const setup = createModelSetup(
          { cache: "claude" },
          createModelRef(modelId),
          MODEL_INFO_PARSERS[2](ttl),
        );
        const provider = new SimulatedProvider(setup, 0);
        return [0, idleMinutes].map((time) => {
          provider.advanceTo({ createdAt: time * MINUTE_MS }, setup);
          return provider.sendPrompt({ tokens: 1_000, breakpoints: [] }).cacheRead;
        })[1];
      };
      expect([minutes, minutes + 1].map(getCacheReadTokens)).to.eql([1_000, 0]);
    });
  }
});
