import { expect } from "chai";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinished, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { computeRunMetrics, createReadingTask } from "./support/tasks.js";
import { runDcpCommand } from "./terminal/install.js";
import { INSTALLED } from "./terminal/session.js";

const models = { model: createModelLimit(64_000) };

describeOnHosts([V1, V2], "with default settings", {
  async "folds in rounds for a local server that lists no prices and reports no cache use"(host) {
    const { files, script } = createReadingTask(host, 50);
    await withSandbox(host, { files, models }, async (sandbox) => {
      const run = await sandbox.run(script);
      expectFinishedWithoutCompaction(run);
      expect(computeRunMetrics(run).cacheBreaks).to.be.within(1, 5);
    });
  },

  async "starts no round once DCP is off, with a restart before each turn"(host) {
    const { files, script } = createReadingTask(host, 60);
    await withSandbox(host, { files, models, caching: true }, async (sandbox) => {
      const { sessionId } = await sandbox.run(script.slice(0, 40));
      sandbox.useSettings({ enabled: false });
      let run = await sandbox.run(script.slice(40, 44), { args: ["--session", sessionId] });
      for (let start = 44; start < script.length && run.compactions.length === 0; start += 4)
        run = await sandbox.resume(run, script.slice(start, start + 4));
      expectFinished(run);
      const compactionIndex = run.requests.indexOf(run.compactions[0]);
      expect(compactionIndex, "the compaction follows a restart").to.be.above(5);
      const foldCounts = new Set(run.requests.slice(0, compactionIndex).map(({ folded }) => folded));
      expect([...foldCounts])
        .to.have.length(1)
        .and.not.to.include(0);
    });
  },
});

describeOnHosts([V1], "after setup", {
  async "offers recall to the explore sub-agent"(host) {
    await withSandbox(host, { config: { permission: {} } }, async (sandbox) => {
      expect((await runDcpCommand(sandbox, ["setup"])).stdout).to.include("allowed dcp_recall");
      const input = { description: "Look", prompt: "Child work.", subagent_type: "explore" };
      const { requests } = await sandbox.run([{ name: "task", input }], INSTALLED);
      const tools = requests[1].body.tools.map((tool) => tool.function.name);
      expect(tools).to.include("dcp_recall").and.not.to.include("write");
    });
  },
});
