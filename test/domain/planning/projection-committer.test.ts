import { expect } from "chai";
import sinon from "sinon";
import { ProjectionCommitter } from "../../../src/domain/commit/projection-committer.js";

describe("ProjectionCommitter", () => {
  const plan = {
    folds: ["a", "b", "c"],
    logBlocks: [],
    removedSteps: [],
    replies: [],
    omittedReasoning: [],
    omittedImages: [],
    quotationTruncations: [],
    attachedFileFolds: [],
  };
  let undone;
  let request;

  beforeEach(() => {
    undone = [];
    request = {
      applyFold: sinon.stub().callsFake((fold) => () => undone.push(fold)),
      rearrangeSteps: sinon.stub(),
    };
  });

  it("applies every fold, and moves no message when the plan moves none", () => {
    expect(new ProjectionCommitter().commit(plan, request)).to.equal(true);
    expect(request.applyFold.args).to.eql([["a"], ["b"], ["c"]]);
    expect([undone, request.rearrangeSteps.called]).to.eql([[], false]);
  });

  it("undoes the earlier folds, latest first, when one fails", () => {
    request.applyFold.withArgs("c").throws();
    expect(new ProjectionCommitter().commit(plan, request)).to.equal(false);
    expect(undone).to.eql(["b", "a"]);
  });

  it("undoes every fold when a block of the log can't be added", () => {
    request.appendLogBlock = sinon.stub().throws();
    expect(new ProjectionCommitter().commit({ ...plan, logBlocks: ["log"] }, request)).to.equal(false);
    expect(undone).to.eql(["c", "b", "a"]);
  });

  it("undoes every fold when the messages can't be rearranged", () => {
    request.rearrangeSteps.throws();
    expect(new ProjectionCommitter().commit({ ...plan, omittedReasoning: [1] }, request)).to.equal(false);
    expect(undone).to.eql(["c", "b", "a"]);
  });
});
