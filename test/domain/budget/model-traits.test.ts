import { expect } from "chai";
import { getModelTraits } from "../../../src/domain/budget/model-traits.js";
import { planRequest, createStep, createUsage, createUserStep } from "../../support/steps.js";

const getTraits = (modelId, modelInfo = {}) => getModelTraits({ providerId: "p", modelId }, modelInfo);

describe("getModelTraits", () => {
  for (const [modelId, binds, names] of [
    ["claude-opus-5-5", true],
    ["anthropic/claude-fable-5.1", true],
    ["us.anthropic.claude-mythos-5-1-20260901-v1:0", true],
    ["claude-sonnet-6", true],
    ["~anthropic/claude-opus-latest", true],
    ["my-deployment", true, ["Claude Opus 5.5"]],
    ["claude-opus-5", false],
    ["claude-sonnet-5-20260601", false],
    ["claude-3-5-haiku-latest", false],
    ["claude", false],
    ["gpt-5.6", false],
    ["anthropic-claude-5.5-haiku", true],
    ["qwen3-27b-claude-opus-5.5", false],
    ["claude-opus-5.5-distilled", false],
  ]) {
    it(`reports that ${modelId} ${binds ? "binds" : "doesn't bind"} its thinking`, () => {
      expect(getTraits(modelId, { names }).bindsThinking).to.equal(binds);
    });
  }

  for (const [modelId, modelInfo, isNewest] of [
    ["gpt-5-6-sol", {}, true],
    ["openai-gpt-56-luna", {}, true],
    ["gpt-sol-latest", {}, true],
    ["deployment", { family: "gpt-astra", names: ["deployment", "GPT-6 Astra"] }, true],
    ["openai-gpt-54", {}, false],
    ["gpt-5-2025-08-07", {}, false],
    ["gpt-5.2-chat-latest", {}, false],
    ["gpt-6-mirror", { family: "qwen" }, false],
    ["gpt-oss-120b-latest", {}, false],
  ]) {
    it(`reports that ${modelId} ${isNewest ? "has" : "lacks"} the traits of GPT-5.6 and later`, () => {
      const { discardsReasoning, lookBackSteps } = getTraits(modelId, modelInfo);
      expect([discardsReasoning, lookBackSteps]).to.eql([isNewest, isNewest ? 20 : undefined]);
    });
  }

  it("gives the aliases of the claude-agent provider the traits of the latest Claude", () => {
    for (const modelId of ["opus", "sonnet[1m]", "haiku"]) {
      const traits = getModelTraits({ providerId: "claude-agent", modelId }, { names: [modelId, "Opus 1M"] });
      expect(traits).to.include({ bindsThinking: true, imageTokens: 4_784, cacheLifetimeMs: 300_000 });
    }
  });

  for (const [modelId, route, inTurn, afterTurn] of [
    ["claude-opus-4-5", "", 2_000, 2_000],
    ["claude-haiku-4-5", "", 2_000, 0],
    ["gpt-5.6", "@ai-sdk/openai", 2_000, 2_000],
    ["gpt-5.4", "@ai-sdk/openai", 2_000, 0],
    ["gpt-5.6", "@ai-sdk/openai-compatible", 0, 0],
    ["deepseek-v4", "@ai-sdk/openai-compatible", 2_000, 2_000],
  ]) {
    it(`sizes encrypted reasoning as ${modelId} bills it on ${route || "any route"}`, async () => {
      const reported = modelId.startsWith("claude") ? { output: 2_000 } : { reasoning: 2_000 };
      const reasoningStep = createStep([], {
        reasoning: { tokens: 5, isEncrypted: true },
        usage: createUsage(0, reported),
      });
      const measureTokens = async (...steps) => (await planRequest(steps, {}, { modelId, route })).tokens;
      expect([
        await measureTokens(reasoningStep),
        await measureTokens(reasoningStep, createUserStep({ tokens: 0 })),
      ]).to.eql([inTurn, afterTurn]);
    });
  }
});
