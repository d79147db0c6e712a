import { expect } from "chai";
import { HistoryIndex } from "../../../src/domain/indexing/history-index.js";
import {
  createCommandCall,
  createEditCall,
  createHistory,
  createReadCall,
  planRequest,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const createCommands = (count) => createArray(count, (index) => createCommandCall(`run ${index}`, 0, 3_000));

/** Returns the `StepIndex` of `calls`, each in a step of its own. */
async function indexCalls(calls, retentionPolicies = []) {
  const { planned } = await planRequest(createHistory([]));
  const index = new HistoryIndex({ ...planned.index.options, retentionPolicies });
  for (const step of createHistory(calls)) index.addStep(step);
  return index.steps;
}

async function evaluateFirstCall(calls, retentionPolicies?) {
  const { ranker, toolSteps } = await indexCalls(calls, retentionPolicies);
  return ranker.evaluateCall(toolSteps[0].calls[0], "full");
}

/** Returns a policy that gives the first call `value` until `expiry`. */
const createPolicyClass = (value, expiry) =>
  class {
    values = new Map();
    addToolStep({ calls, position }) {
      if (position === 0) this.values.set(calls[0], { value, expiry });
    }
  };

describe("RetentionRanker", () => {
  it("ranks only levels above the cut-off, by value per token", async () => {
    const steps = await indexCalls([createReadCall("a", 2_000), ...createCommands(40)]);
    const values = steps.rankItems(0, []).map(({ valuePerToken }) => valuePerToken);
    expect(values)
      .to.have.length.above(40)
      .and.to.eql(values.toSorted((left, right) => right - left));
    expect(values.at(-1)).to.be.at.least(1);
  });

  it("gives the expiry at which a value falls below the cut-off", async () => {
    const evaluateAtAge = (age) => evaluateFirstCall([createReadCall("a", 2_000), ...createCommands(age)]);
    // The history also has the user's message and the read.
    const lastAge = Math.floor((await evaluateAtAge(0)).expiry) - 2;
    expect((await evaluateAtAge(lastAge)).valuePerToken).to.be.at.least(1);
    expect((await evaluateAtAge(lastAge + 1)).valuePerToken).to.be.below(1);
  });

  it("renews a copy when its file is edited, and gives a replaced copy no value", async () => {
    const evaluateAfter = async (calls) =>
      (await evaluateFirstCall([createReadCall("a", 2_000), ...calls])).valuePerToken;
    expect(await evaluateAfter(createCommands(400))).to.be.below(1);
    expect(await evaluateAfter([...createCommands(400), createEditCall("a")])).to.be.above(1);
    expect(await evaluateAfter([createReadCall("a", 2_000)])).to.equal(0);
  });

  it("takes the greatest current value and the latest expiry of the policies", async () => {
    const policies = [createPolicyClass(30_000, 5), createPolicyClass(6_000, 90)];
    expect(await evaluateFirstCall(createCommands(2), policies)).to.eql({ valuePerToken: 10, expiry: 90 });
    expect(await evaluateFirstCall(createCommands(9), policies)).to.eql({ valuePerToken: 2, expiry: 90 });
  });

  it("ranks a bounded number of levels however long the history is", async () => {
    const countLevels = async (stepCount) =>
      (await indexCalls(createCommands(stepCount))).rankItems(0, []).length;
    expect(await countLevels(2_000)).to.equal(await countLevels(500));
  });
});
