import { expect } from "chai";
import { expectFinishedWithoutCompaction } from "../host/support/scenarios.js";
import { LEAN, getPeakTokens, getWorkLogLines } from "../host/support/tasks.js";
import { createText, createArray } from "../support/text.js";
import { describeSimulated, createModel } from "./scripted-host.js";

/** Asserts that `steps` finish without compaction and that the work log matches `oldLine`. Returns the last request. */
async function expectLoggedWithoutCompaction(host, steps, oldLine) {
  const run = await host.playTurns({ settings: LEAN }, steps);
  expectFinishedWithoutCompaction(run);
  expect(getWorkLogLines(run.last).join("\n")).to.match(oldLine);
  return run.last;
}

describeSimulated("needs no compaction under the lean profile", {
  async "for 30 runs of a failing test"(host) {
    const steps = createArray(30, (index) =>
      host.createShellStep(
        `echo run ${index}; cat failures.txt; exit 1`,
        `run ${index}\n${createText(3_200)}`,
        1,
      ),
    );
    const last = await expectLoggedWithoutCompaction(host, steps, /echo run 1;.*\(exit 1\)\n {4}run 1$/m);
    expect(last.outputs.at(-1)).to.include("run 29");
  },

  async "for 40 large writes"(host) {
    const contents = createArray(40, (index) => createText(2_500, `out ${index};`));
    const steps = contents.map((content, index) => host.createWriteStep(`out${index}.ts`, content));
    const last = await expectLoggedWithoutCompaction(host, steps, /write out1\.ts/);
    // The first step is retained, since the work log is attached to it.
    expect(last.text)
      .to.include(JSON.stringify(contents[39]))
      .and.not.to.include(JSON.stringify(contents[1]))
      .and.not.to.include(contents[1]);
    expect(last.outputs).to.have.length.below(30);
  },

  async "and stays bounded, although the model's remarks alone would fill the window"(host) {
    const steps = host
      .createReadSteps(160, 1_200)
      .map((step, index) => ({ ...step, text: createText(400, `remark ${index};`) }));
    const run = await host.playTurns({ settings: LEAN, model: createModel("model", 64_000) }, steps);
    expectFinishedWithoutCompaction(run);
    expect(getPeakTokens(run.requests.slice(-40)) / getPeakTokens(run.requests.slice(40, 80))).to.be.within(
      0.85,
      1.15,
    );
    expect(run.last.text).to.include("// remark 159;").and.not.to.include("// remark 10;");
  },
});
