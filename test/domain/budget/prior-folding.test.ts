import { expect } from "chai";
import { UsageCalibrator } from "../../../src/domain/budget/usage-calibrator.js";
import { MODEL, createStep, createUsage, createUserStep } from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const OTHER = { ...MODEL, modelId: "other" };

/** Returns a step of 5,000 tokens whose reported prompt has `thousands` × 1,000 tokens. */
const createReportedStep = (thousands, rest = {}) =>
  createStep([], { tokens: 5_000, model: MODEL, usage: createUsage(thousands * 1_000), ...rest });
const createReportedSteps = (...prompts) => prompts.map((prompt) => createReportedStep(prompt));
const GROWING_STEPS = createReportedSteps(10, 15, 20, 25, 30, 35, 40, 45, 50, 55);

const createReasoningStep = (thousands) =>
  createReportedStep(thousands, {
    reasoning: { tokens: 1 },
    usage: createUsage(thousands * 1_000, { reasoning: 9_000 }),
  });

describe("UsageCalibrator.detectPriorFolding", () => {
  for (const [title, steps, hasShrunk, isFarBelowHistory] of [
    ["prompts that grow with history", GROWING_STEPS, false, false],
    ["a round", [...GROWING_STEPS, createReportedStep(25)], true, true],
    [
      "a round long ago",
      [...GROWING_STEPS, ...createReportedSteps(25, 30, 35, 40, 45, 50, 55, 60)],
      true,
      true,
    ],
    [
      "prompts that stay constant",
      [...GROWING_STEPS, ...createReportedSteps(55, 55, 55, 55, 55)],
      true,
      true,
    ],
    ["fewer tool definitions", [...GROWING_STEPS, createReportedStep(52)], true, false],
    ["a sparse tokenizer", createReportedSteps(...createArray(40, (index) => 6 + index * 3)), false, false],
    ["another model's tokenizer", [...GROWING_STEPS, createReportedStep(40, { model: OTHER })], false, false],
    ["reports that omit cached tokens", createReportedSteps(20, 5, 5, 5, 5, 5, 5), false, false],
    [
      "reports that omit cached tokens, beside a small overhead",
      createReportedSteps(6, 5, 5.1, 4.9, 5, 5.2, 5),
      false,
      false,
    ],
    [
      "reports that omit cached tokens, from the first",
      createReportedSteps(0.003, 5, 5.1, 4.9, 5, 5.2, 5),
      false,
      false,
    ],
    ["a prompt of 1 token each time", createReportedSteps(...createArray(40, () => 0.001)), false, false],
    [
      "a count of messages",
      createReportedSteps(...createArray(40, (index) => (index + 1) / 500)),
      false,
      false,
    ],
    [
      "a nearly constant large count",
      createReportedSteps(...createArray(40, (index) => 32.768 - (index % 3) / 100)),
      false,
      false,
    ],
    [
      "a round, and a few reports of 1 token",
      [...createReportedSteps(0.001), ...GROWING_STEPS, ...createReportedSteps(0.001, 25)],
      true,
      true,
    ],
    ["no reports", createReportedSteps(0, 0, 0, 0), false, false],
    [
      "reasoning that is dropped after its turn",
      [...[10, 24, 38].map(createReasoningStep), createUserStep(), createReportedStep(25)],
      false,
      false,
    ],
  ]) {
    it(`classifies ${title}`, () =>
      expect(UsageCalibrator.detectPriorFolding(steps)).to.include({ hasShrunk, isFarBelowHistory }));
  }

  it("finds the largest prompt of any model", () => {
    expect(
      UsageCalibrator.detectPriorFolding([...GROWING_STEPS, createReportedStep(25, { model: OTHER })])
        .maxPromptTokens,
    ).to.equal(55_000);
  });
});
