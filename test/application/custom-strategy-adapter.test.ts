import { expect } from "chai";
import sinon from "sinon";
import { EAGER_SETTINGS, getFoldedIndexes, startV1 } from "../support/fake-hosts.js";
import {
  createBashCall,
  findFoldedIndexes,
  createHistory,
  createReadCall,
  createReadCalls,
  stringifyWithoutFoldMarks,
} from "../support/v1-messages.js";

/** Three reads, a failed command and a recent read. `ONE_TOO_MANY` forces exactly one fold. */
const createMessages = () =>
  createHistory([...createReadCalls(3), createBashCall("test", 1), createReadCall("recent.ts")]);
const ONE_TOO_MANY = { ...EAGER_SETTINGS, maxHistoryTokens: 5_000 };

const withStrategy = (choose) => ({ extensions: { strategies: [{ name: "mine", choose }] } });

describe("extensions", () => {
  it("run an added strategy before oldest-first, and only as far as needed", async () => {
    expect(
      await getFoldedIndexes(
        createMessages(),
        ONE_TOO_MANY,
        withStrategy(({ candidates }) => candidates.toReversed()),
      ),
    ).to.eql([2]);
  });

  it("ignore protected, recent, duplicate and unknown selections", async () => {
    const choose = ({ visible }) => [null, { ...visible[1] }, ...visible.toReversed(), ...visible];
    expect(await getFoldedIndexes(createMessages(), ONE_TOO_MANY, withStrategy(choose))).to.eql([2]);
    expect(await getFoldedIndexes(createMessages(), EAGER_SETTINGS, withStrategy(choose))).to.eql([0, 1, 2]);
  });

  for (const [title, choose] of Object.entries({
    throws: sinon.stub().throws(),
    rejects: sinon.stub().rejects(),
    "returns nothing": sinon.stub(),
    "writes to what it is shown": ({ candidates }) => {
      candidates[0].input.filePath = "changed";
      candidates.pop().output = "changed";
    },
  })) {
    it(`skip a strategy that ${title}, and log it once`, async () => {
      const host = await startV1({ dtc: ONE_TOO_MANY, ...withStrategy(choose) });
      const request = createMessages();
      const original = JSON.stringify(request);
      await host.transform(request);
      await host.transform(createMessages());
      expect(findFoldedIndexes(request)).to.eql([0]);
      expect(stringifyWithoutFoldMarks(request)).to.equal(original);
      expect(host.listLogs().filter(({ extra }) => extra.strategy === "mine")).to.have.length(1);
    });
  }

  it("use a custom catalog and estimator", async () => {
    const modelCatalog = { limitsOf: sinon.stub().resolves({ context: 8_000, output: 1_000 }) };
    const dtc = { ...EAGER_SETTINGS, maxHistoryTokens: null, batching: "never" };
    expect(await getFoldedIndexes(createMessages(), dtc, { extensions: { modelCatalog } })).to.eql([0]);
    expect(modelCatalog.limitsOf.args).to.eql([[{ providerId: "p", modelId: "model" }]]);
    expect(
      await getFoldedIndexes(createMessages(), dtc, {
        extensions: { tokenEstimator: { estimate: (text) => text.length * 4 } },
      }),
    ).to.eql([0]);
  });

  it("leave the request unchanged when a custom estimator returns an invalid number", async () => {
    for (const value of [NaN, -1, Infinity, undefined]) {
      expect(
        await getFoldedIndexes(createMessages(), EAGER_SETTINGS, {
          extensions: { tokenEstimator: { estimate: () => value } },
        }),
      ).to.eql([]);
    }
  });
});
