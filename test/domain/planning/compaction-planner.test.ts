import { expect } from "chai";
import { createV2Rules } from "../../../src/adapters/opencode/v2/v2-rules.js";
import {
  createBudget,
  createCall,
  FOLD_ALL_SETTINGS,
  createHistory,
  describeProjection,
  simulateRequests,
  createReadCall,
  createReadCalls,
  createServices,
  createStep,
  createUserStep,
  createWriteCall,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

async function planCompaction(steps, dtc = {}, { writer, ...model } = {}) {
  const { settings, planner } = createServices(dtc);
  const budget = await createBudget(settings, model);
  const receiver = writer ? await createBudget(settings, { ...model, modelId: "small", ...writer }) : budget;
  const { scale, maxHistoryTokens, ...projection } = planner.planCompaction(
    { steps, usesCache: true },
    { budget, estimatedOverheadTokens: 0 },
    receiver,
  );
  return {
    ...describeProjection(projection, false),
    size: projection.projection.tokens * scale,
    limit: maxHistoryTokens,
  };
}

describe("CompactionPlanner", () => {
  describe("where the compaction is a separate prompt", () => {
    it("leaves it untouched if it fits with truncated outputs, in either profile", async () => {
      for (const profile of ["standard", "lean"]) {
        const [steps, dtc] = [createHistory(createReadCalls(100, 5_000)), { ...FOLD_ALL_SETTINGS, profile }];
        await simulateRequests(steps, dtc);
        expect(await planCompaction(steps, dtc)).to.deep.include({ folded: [], logged: [] });
      }
    });

    it("folds the fewest outputs that make it fit, redundant ones first", async () => {
      const { folded, size, limit } = await planCompaction(
        createHistory([...createReadCalls(150, 5_000), createReadCall("f100.ts", 5_000)]),
      );
      expect(limit).to.equal(82_800);
      expect(size).to.be.within(limit - 580 * 1.55, limit);
      expect(folded).to.eql([...createArray(folded.length - 1, (index) => index), 100]);
    });

    it("judges savings on the whole output, and is stopped by no content", async () => {
      const unsizedSteps = [
        createUserStep({ uncounted: "media" }),
        createUserStep({ uncounted: "unfamiliar-content" }),
      ];
      const steps = [
        ...unsizedSteps,
        ...createHistory([createReadCall("small.ts", 1_000), ...createReadCalls(150, 5_000)]),
      ];
      expect((await planCompaction(steps, { minimumSavingsTokens: 2_000 })).folded)
        .to.include(1)
        .and.not.to.include(0);
    });

    it("fits dense text by what the provider reported", async () => {
      const steps = createHistory(createReadCalls(110, 2_500));
      await simulateRequests(steps, {}, { density: 1 });
      expect((await planCompaction(steps)).folded).to.eql([]);
      await simulateRequests(steps, {}, { density: 1.6 });
      expect((await planCompaction(steps)).tokens * 1.6).to.be.within(66_000, 86_000);
    });

    it("assumes dense text where the provider reports nothing", async () => {
      const { tokens } = await planCompaction(createHistory(createReadCalls(110, 2_500)));
      expect(tokens * 1.55).to.be.within(80_000, 86_000);
    });

    it("sees how dense the text is behind reasoning that was counted exactly", async () => {
      const reasoning = { tokens: 1_000, isEncrypted: true };
      const steps = createHistory(
        createArray(60, (index) => createWriteCall(`out${index}.ts`)),
        { reasoning },
      );
      // Text at 1.6 and as much reasoning at 1, which the compaction prompt holds as text too.
      await simulateRequests(steps, { profile: "lean" }, { density: 1.3 });
      expect((await planCompaction(steps, { profile: "lean" })).tokens * 1.6).to.be.within(75_000, 88_000);
    });

    it("turns the oldest steps into a work log when folding can't make it fit a smaller model", async () => {
      const steps = createHistory([
        createCall("task", "task"),
        ...createArray(70, (index) => createWriteCall(`out${index}.ts`)),
      ]);
      const { logged, size, log } = await planCompaction(steps, {}, { writer: { context: 64_000 } });
      expect(size).to.be.within(40_000, 56_000 * 0.9);
      expect(logged).to.eql(createArray(logged.length, (index) => index + 2));
      expect(log).to.include("write out0.ts").and.not.to.include("dcp_recall");
    });

    it("fits a compaction model that counts densely, however sparse the session's own model found the text", async () => {
      const steps = createHistory(createReadCalls(60, 2_500));
      await simulateRequests(steps, {}, { density: 0.8 });
      const { tokens } = await planCompaction(steps, {}, { writer: { context: 32_000 } });
      // The host adds its instruction and the previous summary.
      expect(tokens * 1.5 + 4_000).to.be.within(18_000, 24_000);
    });

    it("gives up what is otherwise kept whole, and then the log's lines, rather than be refused", async () => {
      const tasks = createArray(200, () => createCall("task", "task"));
      const fitted = await planCompaction(createHistory(tasks));
      expect(fitted.size).to.be.at.most(fitted.limit);
      const { logged, log } = await planCompaction([
        createUserStep({ tokens: 90_000 }),
        ...createHistory(tasks),
      ]);
      expect(logged).to.have.length(199);
      expect(log).to.include("log of 199 of your steps");
    });
  });

  describe("where the compaction extends the last request", () => {
    const V2 = { rules: createV2Rules() };

    for (const dtc of [{ batching: "always" }, { batching: "never" }, { profile: "lean" }]) {
      it(`has exactly that request's plan, under ${JSON.stringify(dtc)}`, async () => {
        const steps = createHistory(createReadCalls(50, 2_500));
        const requests = await simulateRequests(steps, dtc, { ...V2, offersRecall: false });
        expect(requests.at(-1).tokens).to.be.below(80_000);
        for (const [index, { plan }] of requests.entries()) {
          expect((await planCompaction(steps.slice(0, index + 2), dtc, V2)).plan).to.eql(plan);
        }
      });
    }

    it("assumes dense text while hardly any growth has been reported", async () => {
      const steps = createHistory([
        createReadCall("a.ts", 100),
        ...createArray(2, (index) => createWriteCall(`out${index}.ts`, 100)),
      ]);
      await simulateRequests(steps, {}, { ...V2, context: 32_000, overhead: 11_000, density: 1.5 });
      steps.push(createStep(createReadCalls(3, 5_000)));
      const { tokens } = await planCompaction(steps, {}, { ...V2, context: 32_000 });
      expect(11_000 + tokens * 1.5).to.be.below(32_000);
    });

    it("leaves headroom for a latest step that is far denser than all that was reported", async () => {
      const steps = createHistory(createReadCalls(22, 2_500));
      await simulateRequests(steps, {}, V2);
      steps.push(createStep(createReadCall("bundle.min.js", 25_000)));
      const { tokens, logged } = await planCompaction(steps, {}, V2);
      expect(tokens + 25_000 * 0.8).to.be.within(85_000, 100_000);
      expect(logged).to.eql([]);
    });

    it("folds more only to fit the compaction model, and omits the reasoning that this invalidates", async () => {
      const steps = createHistory(createReadCalls(25, 2_500), { reasoning: { tokens: 10 } });
      const writer = { context: 64_000, modelId: "claude-haiku-5-5" };
      const { folded, size, limit, plan } = await planCompaction(steps, {}, { ...V2, writer });
      expect(folded).not.to.be.empty;
      expect(size).to.be.within(limit - 3_000, limit);
      expect(plan.omittedReasoning).to.have.length(24);
    });
  });
});
