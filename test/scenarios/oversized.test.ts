import { expect } from "chai";
import { expectFinishedWithoutCompaction } from "../host/support/scenarios.js";
import { getPeakTokens } from "../host/support/tasks.js";
import { FOREIGN_NOTE } from "../simulation/simulated-host.js";
import { describeSimulated, createModel } from "./scripted-host.js";

/** The history is 1.5 times the context window, so any unmodified request would be rejected. */
async function expectFaultTolerance(host, profile) {
  const model = createModel("model", 70_000);
  const modelWithoutLimits = createModel("bare", 70_000, { hasNoLimits: true });
  const addCatalogFault = (step) => ({ ...step, injectedFault: "catalog fails" });
  const [reread, ...rereads] = host.createReadSteps(8);
  const run = await host.playTurns(
    { settings: { profile }, model, otherModel: modelWithoutLimits },
    [
      ...host.createReadSteps(42),
      host.createShellStep("true"),
      addCatalogFault(host.createShellStep("true")),
      { text: "Done.", calls: [], injectedFault: "note" },
    ],
    // After a restart no limits are cached. Only OpenCode 1 lists a model without limits.
    { model: host.major === 1 ? modelWithoutLimits : model, steps: [addCatalogFault(reread), ...rereads] },
  );
  const [first, second] = run.turns;
  expectFinishedWithoutCompaction(run);
  expect(run.log).to.match(/limits assumed.*catalog-unavailable[^]*limits assumed/);
  expect(first.last.text).to.include(FOREIGN_NOTE);
  expect(first.requests.slice(-2).map(({ extendsPrevious }) => extendsPrevious)).to.eql([true, true]);
  const assumed = host.major === 1 ? second.requests : second.requests.slice(0, 1);
  expect(getPeakTokens(assumed)).to.be.at.most(getPeakTokens(first.requests));
}

describeSimulated("tolerates a failing catalog, another plugin's note and a restart without limits", {
  "under the standard profile": (host) => expectFaultTolerance(host, "standard"),
  "under the lean profile": (host) => expectFaultTolerance(host, "lean"),
});
