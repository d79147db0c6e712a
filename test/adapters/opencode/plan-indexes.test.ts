import { expect } from "chai";
import { ZERO_METER } from "../../../src/adapters/opencode/shared/stored-sessions.js";
import { V1Request } from "../../../src/adapters/opencode/v1/v1-request.js";
import { V2Request } from "../../../src/adapters/opencode/v2/v2-request.js";
import { ProjectionCommitter } from "../../../src/domain/commit/projection-committer.js";
import * as v1 from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const HOST = { meter: ZERO_METER };
const PLAN = {
  folds: [{ stepIndex: 2, callIndex: 1, text: "Folded." }],
  logBlocks: [{ stepIndex: 2, callIndex: 1, text: "Log." }],
  removedSteps: [1],
  replies: [],
  omittedReasoning: [],
  omittedImages: [],
  quotationTruncations: [],
  attachedFileFolds: [],
};

/** For each host, creates a request with a user message, a step with one call and a step with two. */
const REQUEST_FACTORIES = {
  "OpenCode 1": () =>
    new V1Request(v1.createHistory([v1.createReadCall("a.ts"), v1.createReadCalls(2)]), HOST),
  "OpenCode 2"() {
    const history = v2.createHistory([v2.createReadCall("a.ts"), v2.createReadCalls(2)]);
    return new V2Request(v2.createHookEvent(history), "request", history, HOST);
  },
};

const readOutputs = (request) =>
  request.readTranscript({}).steps.flatMap(({ calls }) => calls.map(({ output }) => output));

for (const [hostName, createRequest] of Object.entries(REQUEST_FACTORIES)) {
  describe(`a plan's indexes on ${hostName}`, () => {
    it("resolve against the messages of each request that the plan is committed to", () => {
      for (const request of [createRequest(), createRequest()]) {
        const [, retainedOutput] = readOutputs(request);
        expect(new ProjectionCommitter().commit(PLAN, request)).to.equal(true);
        expect(readOutputs(request)).to.eql([retainedOutput, "Folded.\n\nLog."]);
      }
    });

    it("leave the request unchanged if one is out of range", () => {
      const request = createRequest();
      const outputs = readOutputs(request);
      const folds = [...PLAN.folds, { stepIndex: 2, callIndex: 2 }];
      expect(new ProjectionCommitter().commit({ ...PLAN, folds }, request)).to.equal(false);
      expect(readOutputs(request)).to.eql(outputs);
    });
  });
}
