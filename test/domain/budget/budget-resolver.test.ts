import { expect } from "chai";
import sinon from "sinon";
import { createV1Rules } from "../../../src/adapters/opencode/v1/v1-rules.js";
import { createV2Rules } from "../../../src/adapters/opencode/v2/v2-rules.js";
import { BudgetResolver } from "../../../src/domain/budget/budget-resolver.js";
import { DEFAULT_SETTINGS } from "../../../src/domain/settings/settings.js";
import { createStep, createUserStep } from "../../support/steps.js";

const MODEL = { providerId: "p", modelId: "m" };

function resolveBudget(limits, { settings = {}, cap = 32_000, rules = createV1Rules(), catalog } = {}) {
  const resolver = new BudgetResolver(
    catalog ?? { getModelInfo: sinon.stub().resolves(limits && { limits }) },
    { ...DEFAULT_SETTINGS, ...settings },
    cap,
  );
  return resolver.resolveBudget(MODEL, rules);
}

describe("BudgetResolver", () => {
  for (const [title, limits, tokens, target] of [
    ["an input limit", { context: 400_000, input: 272_000, output: 128_000 }, 272_000, 190_400],
    ["an output limit above the cap", { context: 200_000, output: 64_000 }, 168_000, 117_600],
    ["an output limit below the cap", { context: 100_000, output: 8_000 }, 92_000, 64_400],
    ["an output limit of 0", { context: 100_000, output: 0 }, 68_000, 47_600],
    [
      "an input limit that leaves no tokens for output",
      { context: 100_000, input: 100_000, output: 8_001 },
      91_999,
      64_399,
    ],
  ]) {
    it(`computes the input limit and target for ${title}`, async () => {
      expect(await resolveBudget(limits)).to.include({ inputTokens: tokens, targetTokens: target });
    });
  }

  it("uses the cached limits after a compaction, where no report can show an earlier round", async () => {
    const getCachedModelInfo = () => ({ limits: { context: 40_000, output: 4_000 } });
    const resolver = new BudgetResolver(
      { getModelInfo: sinon.stub().rejects(), getCachedModelInfo },
      DEFAULT_SETTINGS,
      32_000,
    );
    const listing = await resolver.lookUpModel(MODEL);
    const resolveAfterStep = (first) =>
      resolver.resolveForHistory(listing, createV1Rules(), [
        createUserStep(),
        first,
        createStep([], { tokens: 25_000 }),
      ]);
    expect(resolveAfterStep(createStep())).to.equal("catalog-unavailable");
    expect(resolveAfterStep(createStep([], { isCompaction: true }))).to.include({
      inputTokens: 36_000,
      fallbackReason: "catalog-unavailable",
    });
  });

  it("applies a custom output cap and targetRatio", async () => {
    const options = { cap: 64_000, settings: { "dtc.targetRatio": 0.5 } };
    expect(await resolveBudget({ context: 200_000, output: 128_000 }, options)).to.include({
      targetTokens: 68_000,
    });
  });

  it("lets maxHistoryTokens lower the target, but not raise it", async () => {
    const resolveWithCap = (cap) =>
      resolveBudget({ context: 100_000, output: 8_000 }, { settings: { "dtc.maxHistoryTokens": cap } });
    expect(await resolveWithCap(10_000)).to.include({ targetTokens: 10_000 });
    expect(await resolveWithCap(90_000)).to.include({ targetTokens: 64_400 });
  });

  const plain = { context: 100_000, output: 8_000 };
  const withInput = { context: 400_000, input: 272_000, output: 128_000 };
  for (const [title, rules, limits, threshold] of [
    ["OpenCode 1", createV1Rules(), plain, 92_000],
    [
      "OpenCode 1, which ignores a reserve without an input limit",
      createV1Rules({ reserved: 50_000 }),
      plain,
      92_000,
    ],
    ["OpenCode 1 with an input limit", createV1Rules(), withInput, 252_000],
    ["OpenCode 1 with the user's reserve", createV1Rules({ reserved: 100_000 }), withInput, 172_000],
    ["OpenCode 1 without compaction", createV1Rules({ auto: false }), withInput, 272_000],
    ["OpenCode 2", createV2Rules(), plain, 84_000],
    ["OpenCode 2 with a buffer in tokens", createV2Rules({ buffer: { tokens: 40_000 } }), plain, 60_000],
    ["OpenCode 2 with a buffer as a share", createV2Rules({ buffer: { share: 0.3 } }), plain, 70_000],
    [
      "OpenCode 2 with a buffer that fills the window",
      createV2Rules({ buffer: { inputTokens: 100_000 } }),
      plain,
      84_000,
    ],
    ["OpenCode 2 with a buffer of 0", createV2Rules({ buffer: { tokens: 0 } }), plain, 100_000],
    ["OpenCode 2 without compaction", createV2Rules({ auto: false }), plain, 100_000],
  ]) {
    it(`computes the threshold of ${title}`, async () => {
      expect(await resolveBudget(limits, { rules })).to.include({ thresholdTokens: threshold });
    });
  }

  it("uses the whole window as the input limit if the host reserves no output", async () => {
    expect(await resolveBudget(plain, { rules: createV2Rules() })).to.include({
      inputTokens: 100_000,
      targetTokens: 70_000,
    });
  });

  it("rejects unusable limits", async () => {
    for (const limits of [
      { context: 0, output: 0 },
      { context: 8_000, output: 8_000 },
      { context: 100_000, input: 0, output: 1 },
      { context: Infinity, output: 1 },
      { context: 100_000, output: NaN },
      { context: 100_000, output: -1 },
    ]) {
      expect(await resolveBudget(limits), JSON.stringify(limits)).to.equal("unusable-limits");
    }
  });

  it("distinguishes an unknown model from a catalog failure", async () => {
    expect(await resolveBudget(undefined)).to.equal("unknown-model");
    expect(await resolveBudget(undefined, { catalog: { getModelInfo: sinon.stub().rejects() } })).to.equal(
      "catalog-unavailable",
    );
  });
});
