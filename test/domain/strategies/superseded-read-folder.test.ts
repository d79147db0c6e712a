import { expect } from "chai";
import { SupersededReadFolder } from "../../../src/domain/strategies/superseded-read-folder.js";
import { createEditCall, createHistory, createReadCall, createWriteCall } from "../../support/steps.js";

const createPageRead = (path, first, last, truncated = false) =>
  createReadCall(path, 1_000, { lines: { first, last, truncated } });
const createEarlierRead = () => createPageRead("/p/a.ts", 100, 200);

function selectsFirst(entries) {
  const visible = createHistory(entries).flatMap(({ calls }) => calls);
  return new SupersededReadFolder().selectCandidates({ candidates: visible, visible }).includes(visible[0]);
}

describe("SupersededReadFolder", () => {
  it("selects a read after a wider page or a write", () => {
    expect(selectsFirst([createEarlierRead(), createPageRead("/p/a.ts", 50, 250)])).to.equal(true);
    expect(selectsFirst([createEarlierRead(), createWriteCall("/p/a.ts")])).to.equal(true);
  });

  for (const [title, entries] of Object.entries({
    "another page": [createEarlierRead(), createPageRead("/p/a.ts", 201, 300)],
    "a page that lacks its first line": [createEarlierRead(), createPageRead("/p/a.ts", 101, 300)],
    "a page that lacks its last line": [createEarlierRead(), createPageRead("/p/a.ts", 1, 199)],
    "a truncated read": [createEarlierRead(), createPageRead("/p/a.ts", 1, 300, true)],
    "a later read in an unknown format": [createEarlierRead(), createReadCall("/p/a.ts")],
    "an earlier read in an unknown format": [createReadCall("/p/a.ts"), createEarlierRead()],
    "an edit": [createEarlierRead(), createEditCall("/p/a.ts")],
    "the same name in another folder": [
      createEarlierRead(),
      createPageRead("/q/a.ts", 1, 500),
      createWriteCall("/q/a.ts"),
    ],
    "calls in the same step": [
      [createEarlierRead(), createPageRead("/p/a.ts", 1, 500), createWriteCall("/p/a.ts")],
    ],
  })) {
    it(`ignores ${title}`, () => expect(selectsFirst(entries)).to.equal(false));
  }
});
