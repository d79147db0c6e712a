import { expect } from "chai";
import { writeFiles } from "../support/paths.js";
import { CLEARED_PLACEHOLDER, createArray } from "../support/text.js";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinished } from "./support/scenarios.js";
import { createReadingTask, createReadWriteTask } from "./support/tasks.js";

const DENSE = { bytesPerToken: 2.2, caching: true };

describeOnHosts([V1, V2], "makes the compaction request fit", {
  async "after 100 steps of reading and writing dense text @ci"(host) {
    const { files, script } = createReadWriteTask(host, 100);
    await withSandbox(host, { files, ...DENSE }, async (sandbox) => {
      const run = await sandbox.run(script);
      expectFinished(run);
      expect(run.requests.length - run.compactions.length).to.equal(101);
      expect(run.compactions[0].text).to.include(CLEARED_PLACEHOLDER);
    });
  },

  async "a compaction model with a 64k window, over 150 such steps"(host) {
    const { files, script } = createReadWriteTask(host, 150);
    const models = { model: createModelLimit(100_000), small: createModelLimit(64_000) };
    await withSandbox(
      host,
      { files, models, config: host.createCompactionModelConfig("small"), ...DENSE },
      async (sandbox) => {
        const run = await sandbox.run(script);
        expectFinished(run);
        expect(run.requests.length - run.compactions.length).to.equal(151);
        expect(new Set(run.compactions.map(({ model }) => model))).to.eql(new Set(["small"]));
      },
    );
  },

  async "a 64k model that the user switches to from a folded session on 200k"(host) {
    const { files, script } = createReadWriteTask(host, 135);
    const models = { model: createModelLimit(200_000), small: createModelLimit(64_000) };
    await withSandbox(host, { files, models, caching: true }, async (sandbox) => {
      const first = await sandbox.run(script.slice(0, 130));
      expect(first.compactions).to.be.empty;
      expect(first.last.folded).to.be.above(0);

      const run = await sandbox.resume(first, script.slice(130), { args: ["--model", "mock/small"] });
      expectFinished(run);
      expect(run.last.model).to.equal("small");
      expect(run.last.text).to.include("// file 134;");
    });
  },
});

describeOnHosts([V1], "after a refusal and its compaction", {
  async "sends a long paste once, although the host repeats it"(host) {
    const paste = "second paste ".repeat(4_300).trim();
    await withSandbox(host, { models: { model: createModelLimit(32_000, 4_000) } }, async (sandbox) => {
      const first = await sandbox.run([], { prompt: "first paste ".repeat(4_000) });
      const second = await sandbox.resume(first, []);
      const run = await sandbox.resume(second, [], { prompt: paste });
      expect(run.finished).to.equal(true);
      expect(run.rejected).to.have.length(1);
      expect(run.last.text.split(paste)).to.have.length(2);
      expect(run.last.text).to.include("[DCP: this message is repeated in full below.]");
    });
  },
});

describeOnHosts([V2], "with a window that is smaller than the declared one", {
  async "truncates a quotation that the provider would refuse, identically after a restart"(host) {
    const script = createArray(9, (index) => [`Note ${index}. `.repeat(1_400), host.shell("true")]);
    await withSandbox(
      host,
      { models: { model: {} }, windowTokens: 32_000, caching: true },
      async (sandbox) => {
        const first = await sandbox.run([]);
        const second = await sandbox.resume(first, script);
        expect(second.finished).to.equal(true);
        expect(second.last.text).to.include("DCP left out the steps in between");
        const run = await sandbox.resume(second, []);
        expect(run.firstResumedRequest.extendsPrevious).to.equal(true);
      },
    );
  },
});

describeOnHosts([V2], "keeps the cache", {
  async "for a compaction after a round, although it would fit unfolded @ci"(host) {
    const { files, script } = createReadingTask(host, 18);
    const failures = script.map((_, index) => host.shell(`cat f${index}.ts; exit 1`));
    const config = { compaction: { buffer: 50_000 } };
    await withSandbox(
      host,
      { files, config, settings: { dtc: { maxHistoryTokens: 25_000 } }, caching: true },
      async (sandbox) => {
        const run = await sandbox.run([...script.slice(0, 4), ...failures, ...failures.slice(0, 4)]);
        expectFinished(run);
        const [compaction] = run.compactions;
        expect(run.requests[run.requests.indexOf(compaction) - 1].folded).to.equal(4);
        expect(compaction).to.include({ folded: 4, extendsPrevious: true });
      },
    );
  },

  async "for a keep-alive request, which has the last request's folds"(host) {
    const { files, script } = createReadingTask(host, 32);
    const config = { warming: { interval: "2 seconds" } };
    await withSandbox(host, { files, config, caching: true }, async (sandbox) => {
      const isIdleKeepAlive = ({ isKeepAlive, outputs }) => isKeepAlive && outputs.length >= script.length;
      sandbox.model.onRequest = (request) =>
        isIdleKeepAlive(request) && writeFiles(sandbox.project, { warmed: "" });
      const run = await sandbox.run([...script, host.shell("until [ -e warmed ]; do sleep 0.1; done")]);
      expectFinished(run);
      const index = run.requests.findIndex(isIdleKeepAlive);
      const { folded } = run.requests[index - 1];
      expect(folded).to.be.above(0);
      expect(run.requests[index]).to.include({ folded, extendsPrevious: true });
    });
  },
});
