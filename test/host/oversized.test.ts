import { expect } from "chai";
import { writeFiles } from "../support/paths.js";
import { V1, V2 } from "./support/hosts.js";
import { createNotePlugin, createFailingCatalogPlugin } from "./support/plugins.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { getPeakTokens, createReadingTask } from "./support/tasks.js";

const NOTE = "A note from another plugin.";

/** The history is 1.5 times the window, so any unfolded request is rejected. */
function expectRecoveryFromFaults(host) {
  const { files, script } = createReadingTask(host, 42);
  const options = {
    files,
    models: { model: createModelLimit(70_000), bare: {} },
    caching: true,
  };
  const plugins = [createNotePlugin("note", NOTE), createFailingCatalogPlugin("outage")];
  return withSandbox(host, options, async (sandbox) => {
    const first = await sandbox.run([...script, host.shell("touch outage"), host.shell("touch note")], {
      plugins,
    });
    expectFinishedWithoutCompaction(first);
    expect(first.log).to.match(/limits assumed.*catalog-unavailable/);
    expect(first.last.text).to.include(NOTE);
    expect(first.requests.slice(-2).map(({ extendsPrevious }) => extendsPrevious)).to.eql([true, true]);

    // After a restart no limits are cached. Only OpenCode 1 lists a model without limits.
    const args = host.major === 1 ? ["--model", "mock/bare"] : [];
    writeFiles(sandbox.project, { outage: "" });
    const run = await sandbox.resume(first, script.slice(0, 8), { plugins, args });
    expectFinishedWithoutCompaction(run);
    const assumed = host.major === 1 ? run.requests.slice(first.requests.length) : [run.firstResumedRequest];
    expect(run.log.replace(first.log, "")).to.include("limits assumed");
    expect(getPeakTokens(assumed)).to.be.at.most(getPeakTokens(first.requests));
  });
}

describeOnHosts([V1, V2], "in an oversized session", {
  "tolerates a failing catalog, another plugin's note, and a restart without limits":
    expectRecoveryFromFaults,
});
