import { expect } from "chai";
import { HistoryIndex } from "../../../src/domain/indexing/history-index.js";
import { RefetchRetentionPolicy } from "../../../src/domain/retention/refetch-policy.js";
import { createHistory, createReadCall, createReadCalls, planRequest } from "../../support/steps.js";

async function createIndex(retentionPolicies) {
  const { planned } = await planRequest(createHistory([]));
  return new HistoryIndex({ ...planned.index.options, retentionPolicies });
}

describe("HistoryIndex", () => {
  for (const detectsRefetches of [false, true]) {
    it(`does not depend on when a sub-index is first read, with detectsRefetches ${detectsRefetches}`, async () => {
      const calls = [...createReadCalls(3), createReadCall("f0.ts"), createReadCall("last.ts")];
      const steps = createHistory(calls);
      for (let firstReadIndex = 0; firstReadIndex <= steps.length; firstReadIndex++) {
        const index = await createIndex([RefetchRetentionPolicy]);
        index.detectsRefetches = detectsRefetches;
        for (const [stepIndex, step] of steps.entries()) {
          if (stepIndex === firstReadIndex) expect([index.steps, index.outputs]).not.to.include(undefined);
          index.addStep(step, () => false);
          if (stepIndex === 3) index.setUserPin(calls[1].id, true);
        }
        const refetchedPaths = [...index.steps.policies[0].values.keys()].map(({ path }) => path);
        expect(refetchedPaths).to.eql(detectsRefetches ? ["/project/f0.ts"] : []);
        expect(index.steps.newlyAgedSteps.map(({ step }) => step)).to.eql([steps[4]]);
        expect(index.outputs.changedOutputs.map(({ call }) => call)).to.eql([calls[3]]);
        expect([...index.outputs.pinnedOutputs].map(({ call }) => call)).to.eql([calls[1]]);
      }
    });
  }
});
