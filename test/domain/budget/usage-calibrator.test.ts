import { expect } from "chai";
import { predictPromptTokens, UsageCalibrator } from "../../../src/domain/budget/usage-calibrator.js";
import { createBudget, MODEL, createServices, createStep, createUsage } from "../../support/steps.js";

const OTHER = { ...MODEL, modelId: "other" };
const OVERHEAD = 10_000;

/** Returns accessors for a calibrator of MODEL. In `recordPrompt`, `tokens` is the estimated history. */
async function createCalibrator() {
  const calibrator = new UsageCalibrator(
    await createBudget(createServices().settings, { context: 200_000 }),
    0,
  );
  const recordPrompt = (model, prompt, tokens, sent = {}) =>
    calibrator.recordUsage(createStep([], { model, usage: createUsage(prompt) }), {
      tokens,
      unfoldedTokens: tokens,
      errorMarginTokens: 0,
      uncountedPartCount: 0,
      ...sent,
    });
  const recordGrowth = (model, scale, from, to) => {
    for (let tokens = from; tokens <= to; tokens += 5_000)
      recordPrompt(model, OVERHEAD + scale * tokens, tokens);
  };
  return { getCalibration: () => calibrator.calibration, recordPrompt, recordGrowth };
}

describe("UsageCalibrator", () => {
  it("infers the scale and the overhead from prompt growth", async () => {
    const { getCalibration, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1.5, 0, 50_000);
    expect(getCalibration().scale).to.be.closeTo(1.5, 0.02);
    expect(predictPromptTokens(getCalibration(), 55_000)).to.be.closeTo(OVERHEAD + 1.5 * 55_000, 100);
  });

  it("ignores the low scale of another model, whose prompts barely grew because they were folded", async () => {
    const { getCalibration, recordPrompt, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1.1, 0, 50_000);
    for (let index = 1; index <= 20; index++)
      recordPrompt(OTHER, 70_000 + 100 * index, 50_000 + 5_000 * index);
    expect(predictPromptTokens(getCalibration(), 150_000)).to.be.within(
      OVERHEAD + 1.1 * 150_000,
      OVERHEAD + 1.2 * 150_000,
    );
  });

  it("predicts a prompt below the history's estimate, without a negative overhead", async () => {
    const { getCalibration, recordPrompt, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1, 0, 80_000);
    recordPrompt(MODEL, 50_000, 85_000);
    recordPrompt(MODEL, 55_000, 90_000);
    expect([predictPromptTokens(getCalibration(), 95_000), getCalibration().overheadTokens]).to.eql([
      60_000, 0,
    ]);
  });

  it("keeps the current model's scale across steps by another model", async () => {
    const { getCalibration, recordPrompt, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1.5, 0, 30_000);
    recordGrowth(OTHER, 0.8, 35_000, 60_000);
    expect(getCalibration().scale).to.be.closeTo(1.5, 0.05);
    recordPrompt(MODEL, OVERHEAD + 1.5 * 65_000, 65_000);
    expect(getCalibration().scale).to.be.closeTo(1.5, 0.05);
  });

  it("assumes dense text if only another model has reported usage", async () => {
    const { getCalibration, recordGrowth } = await createCalibrator();
    recordGrowth(OTHER, 0.8, 0, 50_000);
    expect(predictPromptTokens(getCalibration(), 50_000)).to.be.at.least(OVERHEAD + 1.5 * 50_000);
  });

  it("does not mistake a round followed by a dense step for an unfolded request", async () => {
    const { getCalibration, recordPrompt, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1, 0, 50_000);
    // The round freed 12,000, and the new step of 10,000 held 18,000.
    recordPrompt(MODEL, OVERHEAD + 56_000, 48_000, { unfoldedTokens: 60_000 });
    expect(predictPromptTokens(getCalibration(), 49_000)).to.be.closeTo(OVERHEAD + 57_000, 100);
  });

  it("keeps the overhead when a prompt is short by less than errorMarginTokens", async () => {
    const { getCalibration, recordPrompt, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1, 0, 45_000);
    recordPrompt(MODEL, OVERHEAD + 37_000, 45_000, { unfoldedTokens: 50_000, errorMarginTokens: 9_000 });
    expect(getCalibration().overheadTokens).to.be.closeTo(OVERHEAD, 100);
  });

  it("discards the scale after three consecutive outliers", async () => {
    const { getCalibration, recordPrompt, recordGrowth } = await createCalibrator();
    recordGrowth(MODEL, 1.5, 0, 50_000);
    const scales = [300_000, 400_000, 500_000].map((promptTokens) => {
      recordPrompt(MODEL, promptTokens, 55_000);
      return Number(getCalibration().scale.toFixed(1));
    });
    expect(scales).to.eql([1.5, 1.5, 1]);
  });
});
