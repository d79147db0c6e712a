import { expect } from "chai";
import { expectFinished, expectFinishedWithoutCompaction } from "../host/support/scenarios.js";
import { computeRunMetrics } from "../host/support/tasks.js";
import { describeSimulated, createModel } from "./scripted-host.js";

const DENSE = { bytesPerToken: 2.2 };

async function expectReadsWithoutCompaction(host, count, options) {
  const run = await host.playTurns(options, host.createReadSteps(count));
  expectFinishedWithoutCompaction(run);
  expect(run.last.outputs).to.have.length(count);
}

/** Sends 48 reads, which exceed the window, then `message` and enough reads for another round. */
async function expectFoldsKeptAfter(host, message, options = {}) {
  const reads = host.createReadSteps(72);
  const run = await host.playTurns(options, reads.slice(0, 48), { ...message, steps: reads.slice(48) });
  const [first, second] = run.turns;
  expectFinishedWithoutCompaction(run);
  expect(first.last.folded).to.be.above(15);
  expect(second.requests[0].folded).to.be.at.least(first.last.folded);
  expect(run.last.folded).to.be.above(first.last.folded);
}

async function expectCompactionFitsSmallModel(host, traits) {
  const models = {
    model: createModel("model", 100_000, traits),
    compactionModel: createModel("small", 64_000, traits),
  };
  const run = await host.playTurns(models, host.createReadWriteSteps(150));
  expectFinished(run);
  expect(run.requests.length - run.compactions.length).to.equal(151);
  expect(new Set(run.compactions.map(({ model }) => model))).to.eql(new Set(["small"]));
}

describeSimulated("with the standard profile", {
  async "folds in rounds unless the catalog shows that the model has no cache"(host) {
    const countCacheBreaks = async (cost, caching = false) => {
      const options = { model: createModel("model", 64_000), cost, caching };
      const run = await host.playTurns(options, host.createReadSteps(50));
      expectFinishedWithoutCompaction(run);
      return run.requests.filter(({ extendsPrevious }) => !extendsPrevious).length;
    };
    const uncached = { input: 1, output: 5 };
    expect(await countCacheBreaks({ input: 0, output: 0 }), "a local server").to.be.within(1, 6);
    expect(await countCacheBreaks({ ...uncached, cache: { read: 0.1 } }), "unreported").to.be.within(1, 6);
    expect(await countCacheBreaks(uncached, true), "unlisted").to.be.within(1, 6);
    expect(await countCacheBreaks(uncached), "no cache").to.be.above(25);
  },

  async "folds in rounds on a caching provider, across a restart"(host) {
    const reads = host.createReadSteps(80);
    const run = await host.playTurns({}, reads.slice(0, 50), reads.slice(50));
    expectFinishedWithoutCompaction(run);
    expect(run.last.outputs).to.have.length(80);
    expect(run.turns[1].requests[0].extendsPrevious).to.equal(true);
    expect(computeRunMetrics(run).cacheBreaks).to.be.within(1, 6);
  },

  "keeps its folds after a screenshot, where the provider has no cache and reports no overflow": (host) =>
    expectFoldsKeptAfter(host, { image: true }, { caching: false, reportsOverflow: false }),

  "keeps its folds after a part of an unfamiliar type": (host) =>
    expectFoldsKeptAfter(host, { unfamiliarTokens: 50 }),

  async "omits none of an older Claude's thinking"(host) {
    const reads = host.createReadSteps(48);
    const steps = reads.toSpliced(40, 0, host.createPruneStep()).map((step, index) => ({
      ...step,
      reasoning: { tokens: 150, text: `Thought ${index}.` },
    }));
    const run = await host.playTurns(
      { model: createModel("claude-sonnet-4-6", 70_000) },
      steps.slice(0, 28),
      steps.slice(28),
    );
    expectFinishedWithoutCompaction(run);
    expect(computeRunMetrics(run.turns[0]).cacheBreaks, "rounds before the restart").to.be.at.least(1);
    expect(computeRunMetrics(run).cacheBreaks).to.be.within(3, 10);
    expect(run.last.thoughts).to.have.length(steps.length);
  },
});

describeSimulated("folds before the host compacts", {
  "where the provider counts 2.2 bytes a token": (host) =>
    expectReadsWithoutCompaction(host, 44, { model: createModel("model", 100_000, DENSE) }),

  "where it counts so and has no cache": (host) =>
    expectReadsWithoutCompaction(host, 44, { model: createModel("model", 100_000, DENSE), caching: false }),

  "with 24,000 more tokens of system text": (host) =>
    expectReadsWithoutCompaction(host, 40, { overheadTokens: 34_000 }),

  async "or logs once why it can't, on a 32k window"(host) {
    const model = createModel("model", 32_000, { limit: { context: 32_000, output: 6_000 } });
    const run = await host.playTurns({ model, caching: false }, host.createReadSteps(14));
    expectFinished(run);
    expect(run.compactions).not.to.be.empty;
    expect(run.log.match(/the largest part is the latest steps/g)).to.have.length(1);
  },
});

describeSimulated("makes the compaction input fit a compaction model with a 64k window", {
  "over 150 steps of reading and writing": (host) => expectCompactionFitsSmallModel(host, {}),
  "where their text is dense": (host) => expectCompactionFitsSmallModel(host, DENSE),
});
