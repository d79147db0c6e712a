import { expect } from "chai";
import { composeCostComparer } from "../../src/composition/cost-comparer.js";
import { toRecording } from "../../src/adapters/exports/export-parser.js";
import { getRelativeCost } from "../../src/application/ports/cost-totals.js";
import { LoadedSettings } from "../../src/application/settings/loaded-settings.js";
import { compareEstimateWithBill } from "../simulation/billing.js";
import { createBilledMessages, MODEL_RECORD, removeInRounds, sumCosts } from "../support/billed-sessions.js";
import { createArray } from "../support/text.js";
import { createReadCall, createResponse, createToolCall, createUserMessage } from "../support/v1-messages.js";

function estimateCost(messages, { subAgents = [], values = {}, record = MODEL_RECORD, ...session } = {}) {
  const toBilledSession = (stored) => ({
    ...toRecording(structuredClone(stored)),
    directory: "/p",
    hostCost: sumCosts(stored),
    isSubAgent: stored !== messages,
    ...session,
  });
  const loaded = new LoadedSettings([{ source: "dcp.jsonc", values, overrides: [], notices: [] }]);
  const [records, scheduler] = [{ readRecord: () => record || undefined }, { async yieldToEventLoop() {} }];
  const comparer = composeCostComparer(loaded, { outputCap: 32_000 }, records, scheduler);
  return comparer.estimateCost([messages, ...subAgents].map(toBilledSession), session.includesLean);
}

const estimateTotals = async (...args) => (await estimateCost(...args)).totals;
const createPrunedMessages = (options) =>
  createBilledMessages(70, { getRemovedTokens: removeInRounds, ...options });

function expectAccurateBaseline(totals, withoutPlugin) {
  expect(totals.baselineDollars).to.be.closeTo(sumCosts(withoutPlugin), 0.01 * sumCosts(withoutPlugin));
}

function expectNoSaving(totals) {
  expect([totals.baselineDollars, totals.changedRequestCount]).to.eql([totals.spentDollars, 0]);
}

describe("SessionCostComparer", () => {
  for (const [name, getRemovedTokens] of Object.entries({
    "in rounds": removeInRounds,
    "with one request that was sent unfolded": (index) => (index === 61 ? 0 : removeInRounds(index)),
    "with a pin that brought a file back": (index) => removeInRounds(index) - (index >= 65 ? 9_000 : 0),
    "with a prune too late to pay": (index) => (index >= 68 ? 20_000 : 0),
  })) {
    for (const reportsWrites of [true, false]) {
      it(`returns the host's cost and an accurate baseline: ${name}, writes reported: ${reportsWrites}`, async () => {
        const messages = createBilledMessages(70, { getRemovedTokens, reportsWrites });
        const totals = await estimateTotals(messages);
        expect(totals.spentDollars).to.equal(sumCosts(messages));
        expectAccurateBaseline(totals, createBilledMessages(70, { reportsWrites }));
        expect(totals.roundMissDollars).to.be.above(0);
      });
    }
  }

  for (const [cause, change, indexes] of [
    ["idle", { idleMs: 600_000 }, [40, 50]],
    ["agent", { agent: "build" }, [40, 50]],
    ["model", { modelID: "other" }, [40, 50]],
    ["other", {}, [40, 50]],
  ]) {
    for (const index of indexes) {
      it(`counts a miss on both sides: ${cause}, at request ${index}, with a round at 40`, async () => {
        const coldRequests = { [index]: change };
        const totals = await estimateTotals(createPrunedMessages({ coldRequests }));
        expectAccurateBaseline(totals, createBilledMessages(70, { coldRequests }));
        expect(totals[`${cause}MissDollars`]).to.be.above(0.05);
      });
    }
  }

  it("counts a miss on both sides when the host's system text changed by a few hundred tokens", async () => {
    const getHostTokens = (index) => (index >= 50 ? -1_200 : 0);
    const getRemovedTokens = (index) => removeInRounds(index) + getHostTokens(index);
    const coldRequests = { 50: {} };
    const totals = await estimateTotals(createBilledMessages(70, { getRemovedTokens, coldRequests }));
    expectAccurateBaseline(
      totals,
      createBilledMessages(70, { getRemovedTokens: getHostTokens, coldRequests }),
    );
  });

  it("finds a round of a quarter of the prompt at a change of model", async () => {
    const coldRequests = { 60: { modelID: "other" } };
    const getRemovedTokens = (index) => (index >= 60 ? 40_000 : 0);
    const totals = await estimateTotals(createBilledMessages(70, { getRemovedTokens, coldRequests }));
    expectAccurateBaseline(totals, createBilledMessages(70, { coldRequests }));
  });

  it("shows no saving without DCP, whatever the cache did and the host billed", async () => {
    const messages = createBilledMessages(70, {
      coldRequests: { 9: { agent: "build" }, 30: { idleMs: 1e6 }, 50: {} },
    });
    const record = { ...MODEL_RECORD, thresholdTokens: 50_000 };
    const totals = await estimateTotals(messages, { hostCost: 2 * sumCosts(messages), record });
    expectNoSaving(totals);
    expect(totals.spentDollars).to.be.closeTo(2 * sumCosts(messages), 1e-9);
  });

  it("shows no saving for what the host's own pruning removed", async () => {
    const messages = createBilledMessages(30, { getRemovedTokens: removeInRounds });
    for (const { parts } of messages.slice(1, 19))
      parts[1].state.time.compacted = messages[21].info.time.created + 100;
    expectNoSaving(await estimateTotals(messages));
  });

  it("shows no saving for reasoning that the provider dropped", async () => {
    const messages = createBilledMessages(30, { getRemovedTokens: (index) => (index >= 20 ? 15_000 : 0) });
    for (const { info } of messages.slice(1)) info.tokens.reasoning = 750;
    expectNoSaving(await estimateTotals(messages));
  });

  it("charges the baseline for the compactions that DCP avoided", async () => {
    const totals = await estimateTotals(createPrunedMessages(), {
      record: { ...MODEL_RECORD, thresholdTokens: 80_000 },
    });
    expect(totals).to.include({ compactionCount: 0, baselineCompactionCount: 2 });
  });

  it("leaves out the history that a fork inherited, and still knows its size", async () => {
    const [messages, withoutPlugin] = [createPrunedMessages(), createBilledMessages(70)];
    const totals = await estimateTotals(messages, { createdAt: messages[51].info.time.created });
    expect(totals).to.include({ requestCount: 20, spentDollars: sumCosts(messages.slice(51)) });
    expectAccurateBaseline(totals, withoutPlugin.slice(51));
  });

  it("uses the current settings only to decide whether to replay lean", async () => {
    const estimateWith = (values) =>
      estimateCost(createBilledMessages(150, { getRemovedTokens: removeInRounds }), {
        values,
        includesLean: true,
      });
    const [lean, standard] = [
      await estimateWith({ profile: "lean" }),
      await estimateWith({ enabled: false }),
    ];
    expect([lean.totals, lean.leanRelativeCost]).to.eql([standard.totals, undefined]);
    expect(standard.leanRelativeCost).to.be.within(0.3, 0.9);
  });

  it("excludes a request that is still running", async () => {
    const running = [createUserMessage(), createResponse([], { providerID: "p", modelID: "m" })];
    const totals = await estimateTotals([...createPrunedMessages(), ...running]);
    expect(totals).to.eql(await estimateTotals(createPrunedMessages()));
  });

  it("includes sub-agents, and returns their share", async () => {
    const [main, subAgent] = [createBilledMessages(5), createPrunedMessages()];
    const { totals, subAgentCount } = await estimateCost(main, { subAgents: [subAgent] });
    expect([subAgentCount, totals.subAgentDollars, totals.requestCount]).to.eql([1, sumCosts(subAgent), 75]);
    expectAccurateBaseline(totals, [...main, ...createBilledMessages(70)]);
  });

  it("returns a ratio for a model with no prices, and names what it assumed", async () => {
    const messages = createPrunedMessages();
    const expectedRatio = sumCosts(messages) / sumCosts(createBilledMessages(70));
    for (const { info } of messages) info.cost = 0;
    const { totals, assumptions } = await estimateCost(messages, { record: false });
    expect([totals.spentDollars, assumptions]).to.eql([0, ["the window of p/m", "the prices of p/m"]]);
    expect(getRelativeCost(totals)).to.be.closeTo(expectedRatio, 0.01);
  });

  it("counts recalls, and reads of a file that has not changed", async () => {
    const messages = createBilledMessages(4);
    messages[2].parts.splice(1, 0, createToolCall("dcp_recall", { id: "a" }, ""), createReadCall("f0.ts", 1));
    messages[3].parts.splice(
      1,
      0,
      createToolCall("edit", { filePath: "f1.ts", oldString: "a", newString: "b" }, ""),
    );
    messages[4].parts.splice(1, 0, createReadCall("f1.ts", 1));
    expect(await estimateTotals(messages)).to.include({ recallCount: 1, repeatedReadCount: 1 });
  });

  it("is near the bill of simulated sessions, and shows no saving for those without DCP", async function () {
    this.timeout(120_000);
    const results = await Array.fromAsync(
      createArray(9, (index) => 101 + index),
      (seed) => compareEstimateWithBill(seed, { profile: "lean" }),
    );
    const errors = results.map(({ estimatedRatio, realRatio }) => Math.abs(estimatedRatio - realRatio));
    expect(errors.toSorted((left, right) => left - right)[4]).to.be.below(0.03);
    expect(results.map(({ ratioWithoutDcp }) => ratioWithoutDcp)).to.eql(createArray(9, () => 1));
  });
});
