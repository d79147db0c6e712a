import { expect } from "chai";
import { RedundancyFolder } from "../../../src/domain/strategies/redundancy-folder.js";
import { createCall, createCommandCall, createReadCall, createServices } from "../../support/steps.js";

function selectIndexes(visible) {
  const chosen = new RedundancyFolder(createServices().protector).selectCandidates({
    candidates: visible,
    visible,
  });
  return chosen.map((each) => visible.indexOf(each));
}

const createSearchCall = (tool, input, output = "same") => createCall(tool, "search", { input, output });

describe("RedundancyFolder", () => {
  it("selects all copies of a lookup but the last, oldest first", () => {
    expect(
      selectIndexes([
        createReadCall("a"),
        createReadCall("b"),
        createReadCall("b"),
        createReadCall("a"),
        createReadCall("a"),
      ]),
    ).to.eql([0, 1, 3]);
    expect(selectIndexes([createSearchCall("grep", { a: 1 }), createSearchCall("grep", { a: 1 })])).to.eql([
      0,
    ]);
  });

  for (const [title, pair] of Object.entries({
    "the same command": [createCommandCall("ls", 0), createCommandCall("ls", 0)],
    "another tool": [createSearchCall("grep", { a: 1 }), createSearchCall("glob", { a: 1 })],
    "another page": [createSearchCall("grep", { offset: 1 }), createSearchCall("grep", { offset: 9 })],
    "keys in another order": [
      createSearchCall("grep", { a: 1, b: 2 }),
      createSearchCall("grep", { b: 2, a: 1 }),
    ],
    "one changed byte": [createSearchCall("grep", {}, "aaa1aaa"), createSearchCall("grep", {}, "aaa2aaa")],
    "a copy that is not eligible": [
      createReadCall("a"),
      createReadCall("a", 1_000, { foldRestriction: "instructions" }),
    ],
    "a protected original": [
      createReadCall("a", 1_000, { foldRestriction: "instructions" }),
      createReadCall("a"),
    ],
  })) {
    it(`finds nothing redundant in ${title}`, () => expect(selectIndexes(pair)).to.eql([]));
  }
});
