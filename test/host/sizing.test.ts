import { expect } from "chai";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { computeRunMetrics, getPeakTokens, createReadingTask } from "./support/tasks.js";

/** Runs `count` reads on a caching provider, expects no compaction, and returns the run. */
function runReadsWithoutCompaction(host, count, { files: more, ...options }) {
  const { files, script } = createReadingTask(host, count);
  return withSandbox(host, { files: { ...files, ...more }, caching: true, ...options }, async (sandbox) => {
    const run = await sandbox.run(script);
    expectFinishedWithoutCompaction(run);
    expect(run.last.outputs).to.have.length(count);
    return run;
  });
}

/** Expects the peak prompt to be between 70% and 100% of `threshold`, which the user has lowered. */
async function expectPeakBelowThreshold(threshold, host, options) {
  const { requests } = await runReadsWithoutCompaction(host, 32, options);
  expect(getPeakTokens(requests)).to.be.within(threshold * 0.7, threshold);
}

describeOnHosts([V1, V2], "folds before the host compacts", {
  "where each step has 1,000 tokens of hidden reasoning": (host) =>
    runReadsWithoutCompaction(host, 36, {
      thinkingTokens: 1_000,
      models: { "deepseek-v4": createModelLimit(100_000) },
    }),
});

describeOnHosts([V1], "folds under the user's threshold", {
  "from limit.input": (host) =>
    expectPeakBelowThreshold(55_000, host, {
      models: { model: { limit: { context: 200_000, input: 75_000, output: 32_000 } } },
    }),

  "from limit.input and compaction.reserved": (host) =>
    expectPeakBelowThreshold(55_000, host, {
      models: { model: { limit: { context: 200_000, input: 100_000, output: 8_000 } } },
      config: { compaction: { reserved: 45_000 } },
    }),
});

describeOnHosts([V2], "folds under the user's threshold", {
  async "from compaction.buffer in tokens, which a variable gives and which is set while it runs"(host) {
    const { files, script } = createReadingTask(host, 32);
    // The sandbox sets this variable to 1.
    const next = '{ "compaction": { "buffer": 4500{env:OPENCODE_DISABLE_SHARE} } }';
    const options = { files: { ...files, next, "opencode.json": "{}" }, caching: true };
    await withSandbox(host, options, async (sandbox) => {
      const run = await sandbox.run([host.shell("cp next opencode.json"), ...script]);
      expectFinishedWithoutCompaction(run);
      expect(getPeakTokens(run.requests)).to.be.within(40_000, 55_000);
    });
  },

  async "but not under a buffer as large as the window, which the host ignores"(host) {
    const run = await runReadsWithoutCompaction(host, 20, { config: { compaction: { buffer: 100_000 } } });
    expect(computeRunMetrics(run).cacheBreaks).to.equal(0);
  },

  "from compaction.buffer as a percentage, in the project's opencode.jsonc": (host) =>
    expectPeakBelowThreshold(55_000, host, {
      files: { "opencode.jsonc": '// Mine\n{ "compaction": { "buffer": "45%" }, }' },
    }),
});
