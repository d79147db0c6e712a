import { expect } from "chai";
import { getAdvice } from "../../src/application/project/advice.js";
import { computeContextShares } from "../../src/application/project/inventory.js";
import { computeChanges, computeSessionMetrics } from "../../src/application/project/report-metrics.js";
import {
  createCall,
  createCommandCall,
  planRequest,
  createStep,
  createUsage,
  createUserStep,
} from "../support/steps.js";
import { createArray } from "../support/text.js";

const OVERHEAD_TOKENS = 6_000;
const IMAGE_TOKENS = 4_000;
const MEDIA = { uncounted: "media", imageCount: 1 };

/** Plans the request after these steps, on a provider that bills each image. */
async function createReport(steps) {
  let prompt = OVERHEAD_TOKENS;
  for (const each of steps) {
    if (each.author === "model") each.usage = createUsage(prompt);
    prompt += each.tokens + each.imageCount * IMAGE_TOKENS;
  }
  const { planned } = await planRequest(steps, { foldAroundMedia: true }, { usesCache: true });
  const changes = computeChanges(planned, planned.historyScale, planned.computeMetrics().targetTokens);
  return { changes, metrics: computeSessionMetrics(planned), shares: computeContextShares(planned) };
}

describe("images that fill the window under the standard profile", () => {
  const createLastStep = () => createStep(createCommandCall("true", 0, 10));

  it("are not taken for system text", async () => {
    const createScreenshotCall = () =>
      createCall("screenshot", "other", { tokens: 10, imageCount: 1, foldRestriction: "attachments" });
    const report = await createReport([
      createUserStep(),
      ...createArray(20, () => createStep(createScreenshotCall(), MEDIA)),
      createLastStep(),
    ]);
    expect(report.metrics.overheadTokens).to.equal(OVERHEAD_TOKENS);
    expect(report.shares.slice(0, 2)).to.eql([
      { label: "Images and other media", tokens: 20 * IMAGE_TOKENS },
      { label: "System text and tool definitions", tokens: OVERHEAD_TOKENS },
    ]);
    expect(getAdvice(report).sentence).to.include("the largest part is images");
  });

  it("count as messages where the user pasted them", async () => {
    const turns = createArray(20, () => [createUserStep(MEDIA), createLastStep()]).flat();
    const { sentence } = getAdvice(await createReport([createUserStep(), createLastStep(), ...turns]));
    expect(sentence).to.include("the largest part is messages");
  });
});
