import { expect } from "chai";
import {
  createCommandCall,
  FOLD_ALL_SETTINGS,
  getFoldedIndexes,
  createHistory,
  getPeakPromptTokens,
  planRequest,
  simulateRequests,
  createPruneCall,
  createReadCall,
  createReadCalls,
  createStep,
  createUserStep,
  createWriteCall,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const CACHED = { usesCache: true };
const createImageMessage = () => createUserStep({ uncounted: "media", imageCount: 1 });
const countCacheBreaks = (requests) =>
  requests.filter(({ folded }, index) => index > 0 && String(folded) !== String(requests[index - 1].folded))
    .length;

describe("Planner", () => {
  it("folds nothing at the target, duplicates included, and one output a token above it", async () => {
    const steps = createHistory(createArray(4, () => createReadCall("same.ts")));
    const { tokens } = await planRequest(steps, {});
    for (const batching of ["never", "always"]) {
      expect(
        await getFoldedIndexes(steps, { ...FOLD_ALL_SETTINGS, batching, maxHistoryTokens: tokens }),
      ).to.eql([]);
    }
    expect(await getFoldedIndexes(steps, { ...FOLD_ALL_SETTINGS, maxHistoryTokens: tokens - 1 })).to.eql([0]);
  });

  it("folds oldest first, and stops at the target", async () => {
    const { folded, tokens } = await planRequest(createHistory(createReadCalls(100)), {});
    expect(folded).to.eql(createArray(folded.length, (index) => index));
    expect(tokens).to.be.within(64_400 - 990, 64_400);
  });

  it("takes redundant outputs, then superseded reads, then the oldest, as the budget shrinks", async () => {
    const names = ["a", "rewritten", "twice", "b", "twice"];
    const steps = createHistory([...names.map((name) => createReadCall(name)), createWriteCall("rewritten")]);
    const { tokens } = await planRequest(steps, {});
    const order = new Set();
    for (let excess = 1; excess < 6_000; excess += 500) {
      const dtc = { ...FOLD_ALL_SETTINGS, supersededReads: true, maxHistoryTokens: tokens - excess };
      for (const index of await getFoldedIndexes(steps, dtc)) order.add(index);
    }
    expect([...order]).to.eql([2, 1, 0, 3, 4]);
  });

  describe("in rounds", () => {
    it("keeps the prompt's prefix for many steps, where stopping at the target changes it on most", async () => {
      expect(countCacheBreaks(await simulateRequests(createHistory(createReadCalls(77, 2_500))))).to.equal(3);
      expect(
        countCacheBreaks(
          await simulateRequests(createHistory(createReadCalls(77, 2_500)), { batching: "never" }),
        ),
      ).to.be.above(45);
    });

    it("is chosen by auto where the provider caches or binds thinking, and by always anywhere", async () => {
      const steps = createHistory(createReadCalls(63));
      expect(await getFoldedIndexes(steps, {})).to.have.length.within(1, 3);
      expect(await getFoldedIndexes(steps, {}, CACHED)).to.have.length.above(40);
      expect(await getFoldedIndexes(steps, {}, { modelId: "claude-opus-5-5" })).to.have.length.above(40);
      expect(await getFoldedIndexes(steps, { batching: "always" })).to.have.length.above(40);
    });

    it("goes down to a quarter of the target and no further", async () => {
      const { tokens } = await planRequest(
        createHistory(createReadCalls(20)),
        { ...FOLD_ALL_SETTINGS, maxHistoryTokens: 20_000 },
        CACHED,
      );
      expect(tokens).to.be.within(5_000 - 990, 5_000);
    });

    const createHistoryWithFailures = (count, failures) =>
      createHistory([
        ...createReadCalls(count),
        ...createArray(failures, () => createCommandCall("test", 1)),
      ]);

    it("waits while it could free too little", async () => {
      const waiting = await planRequest(createHistoryWithFailures(16, 50), {}, CACHED);
      expect([waiting.folded, waiting.planned.deferralReason]).to.eql([[], "too-little"]);
      expect((await planRequest(createHistoryWithFailures(17, 50), {}, CACHED)).triggers).to.eql([
        "over-target",
      ]);
    });

    it("runs a smaller round near the threshold, unless that frees almost nothing", async () => {
      expect((await planRequest(createHistoryWithFailures(12, 77), {}, CACHED)).triggers).to.eql([
        "last-chance",
      ]);
      expect((await planRequest(createHistoryWithFailures(3, 86), {}, CACHED)).triggers).to.eql([]);
    });

    it("doesn't let a new duplicate reopen an old round", async () => {
      const dtc = { ...FOLD_ALL_SETTINGS, maxHistoryTokens: 20_000 };
      const steps = createHistory(createReadCalls(20));
      const before = await getFoldedIndexes(steps, dtc, CACHED);
      expect(before).not.to.include(17);
      expect(await getFoldedIndexes([...steps, createStep(createReadCall("f17.ts"))], dtc, CACHED)).to.eql(
        before,
      );
    });
  });

  describe("by reported usage", () => {
    for (const batching of ["always", "never"]) {
      for (const [title, provider] of Object.entries({
        "dense text": { density: 1.55 },
        "a large overhead": { overhead: 34_000 },
        both: { density: 2, overhead: 30_000 },
      })) {
        it(`stays clear of the threshold with ${title}, batching ${batching}`, async () => {
          const requests = await simulateRequests(
            createHistory(createReadCalls(70, 2_500)),
            { batching },
            provider,
          );
          expect(getPeakPromptTokens(requests)).to.be.within(60_000, 88_000);
        });
      }
    }
  });

  describe("with content of unknown cost", () => {
    it("leaves a request unchanged while it stays clear of the threshold, unless asked to fold around media", async () => {
      const steps = [createImageMessage(), ...createHistory(createReadCalls(66))];
      expect((await planRequest(steps, {})).planned.blocker).to.equal("media");
      expect(await getFoldedIndexes(steps, {})).to.eql([]);
      expect(await getFoldedIndexes(steps, { foldAroundMedia: true })).not.to.be.empty;
    });

    for (const uncounted of ["media", "unfamiliar-content"]) {
      it(`folds as usual near the threshold, and undoes no round, with ${uncounted}`, async () => {
        const unsizedMessage = createUserStep({ uncounted });
        expect(await getFoldedIndexes([unsizedMessage, ...createHistory(createReadCalls(85))], {})).not.to.be
          .empty;
        const steps = createHistory(createReadCalls(64));
        expect(await getFoldedIndexes([...steps, unsizedMessage], {}, CACHED)).to.eql(
          await getFoldedIndexes(steps, {}, CACHED),
        ).and.not.be.empty;
      });
    }
  });

  describe("after a prune", () => {
    const steps = createHistory([...createReadCalls(20), createPruneCall(), ...createReadCalls(5)]);

    it("keeps its folds under rounds, and makes no more because it is still pending", async () => {
      const { folded, triggers } = await planRequest(steps, {}, { ...CACHED, isPrunePending: true });
      expect([folded, triggers]).to.eql([[0, 1, 2, 3], ["asked"]]);
    });

    it("folds for one request without rounds", async () => {
      expect(await getFoldedIndexes(steps, {}, { isPrunePending: true })).to.have.length(9);
      expect(await getFoldedIndexes(steps, {})).to.eql([]);
    });
  });

  describe("under the user's commands", () => {
    const createMarks = (steps, actions) =>
      Object.entries(actions).map(([index, action]) => ({ stepId: steps[index].id, action }));

    for (const batching of ["always", "never"]) {
      it(`makes a prune permanent, batching ${batching}`, async () => {
        const steps = createHistory(createReadCalls(30));
        expect(
          await getFoldedIndexes(steps, { batching }, { marks: createMarks(steps, { 20: "prune" }) }),
        ).to.eql([0, 1, 2, 3]);
      });

      it(`keeps earlier folds while paused, and still never overflows, batching ${batching}`, async () => {
        const steps = createHistory(createReadCalls(140));
        const options = { marks: createMarks(steps, { 66: "pause" }) };
        const getFoldsAtLength = (length) => getFoldedIndexes(steps.slice(0, length), { batching }, options);
        expect(await getFoldsAtLength(78)).to.eql(await getFoldsAtLength(67)).and.not.be.empty;
        const requests = await simulateRequests(steps, { batching }, options);
        expect(getPeakPromptTokens(requests)).to.be.within(80_000, 91_000);
        expect(requests.at(-1).triggers.at(-1)).to.equal("last-chance");
      });
    }

    it("starts rounds again after a resume", async () => {
      const steps = createHistory(createReadCalls(70));
      const getTriggers = async (actions) =>
        (await planRequest(steps, {}, { ...CACHED, marks: createMarks(steps, actions) })).triggers;
      expect(await getTriggers({ 5: "pause" })).to.eql([]);
      expect(await getTriggers({ 5: "pause", 68: "resume" })).to.eql(["over-target"]);
    });
  });

  describe("for a model that binds thinking to its prefix", () => {
    const createReasoningHistory = () =>
      createHistory([createCommandCall("test", 1), ...createReadCalls(80)], {
        reasoning: { tokens: 50, isEncrypted: true },
      });
    const getOmittedIndexes = async (dtc, modelId) =>
      (await planRequest(createReasoningHistory(), dtc, { ...CACHED, modelId })).plan.omittedReasoning;

    it("omits the reasoning between a round's first change and the round, and no other", async () => {
      const { planned, plan } = await planRequest(
        createReasoningHistory(),
        {},
        { modelId: "claude-opus-5-5" },
      );
      expect(plan.omittedReasoning).to.eql(
        createArray(planned.rounds[0].stepCount - 3, (index) => index + 3),
      );
    });

    it("omits all of it once folds are transient", async () => {
      expect(await getOmittedIndexes({ batching: "never" }, "claude-opus-5-5")).to.have.length(81);
    });

    it("omits none for another model", async () => {
      expect(await getOmittedIndexes({}, "claude-opus-4-6")).to.eql([]);
    });
  });
});
