import { expect } from "chai";
import { expectFinishedWithoutCompaction } from "../host/support/scenarios.js";
import { createText } from "../support/text.js";
import { describeSimulated } from "./scripted-host.js";

const getLastFoldCounts = (count, { requests }) => requests.slice(-count).map(({ folded }) => folded);

/** Returns the fold counts of three requests, starting with one whose catalog query fails just after a prune. */
async function pruneDuringOutage(host, caching) {
  const outage = { ...host.createShellStep("true"), injectedFault: "catalog fails" };
  return getLastFoldCounts(
    3,
    await host.playTurns({ caching }, [
      ...host.createReadSteps(14),
      host.createPruneStep(),
      outage,
      host.createShellStep("true"),
    ]),
  );
}

async function expectPinnedFileKept(host, profile) {
  const run = await host.playTurns({ settings: { profile, dtc: { protectedFiles: ["PLAN.md"] } } }, [
    host.createReadStep("docs/PLAN.md", createText(2_500, "the plan")),
    host.createReadStep("src/notes.ts", createText(2_500, "the notes")),
    ...host.createReadSteps(36),
  ]);
  expectFinishedWithoutCompaction(run);
  expect(run.last.outputs[0]).to.include("// the plan");
  expect(run.last.text).to.include("// the plan\n2: ").and.not.to.include("// the notes\n2: ");
}

describeSimulated("after dcp_prune", {
  async "folds the next request and no later one, where there is no cache"(host) {
    const run = await host.playTurns({ caching: false }, [
      ...host.createReadSteps(14),
      host.createPruneStep(),
      ...host.createReadSteps(1),
    ]);
    expect(getLastFoldCounts(3, run)).to.eql([0, 7, 0]);
  },

  async "defers the prune during a catalog failure, where there is no cache"(host) {
    expect(await pruneDuringOutage(host, false)).to.eql([0, 7, 0]);
  },

  async "defers the prune during a catalog failure, under rounds"(host) {
    expect(await pruneDuringOutage(host, true)).to.eql([0, 7, 7]);
  },
});

describeSimulated("keeps a file named in protectedFiles", {
  "under the standard profile": (host) => expectPinnedFileKept(host, "standard"),
  "under the lean profile": (host) => expectPinnedFileKept(host, "lean"),
});
