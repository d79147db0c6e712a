import { expect } from "chai";
import {
  createCommandCall,
  createEditCall,
  createHistory,
  planRequest,
  simulateRequests,
  createReadCall,
  createStep,
  createUsage,
  createUserStep,
  createWriteCall,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const LEAN = { profile: "lean" };
const LARGE_WINDOW = { context: 1e6 };
const CLAUDE = "claude-opus-5-5";
const createCommands = (count) =>
  createArray(count, (index) => createCommandCall(`npm test ${index}`, 0, 6_000));
/** No round can shorten the user message, which makes a rebuild costly and allows early rounds. */
const createSession = (calls, options) =>
  createHistory(
    [...createCommands(2), createUserStep({ tokens: 60_000, text: "Mind a.ts" }), ...calls],
    options,
  );

/** Returns each request whose round appended a segment, with the requests before it. */
const findAppends = (requests) =>
  requests.flatMap(({ planned }, index) => {
    const round = planned.rounds.at(-1);
    const isAppended =
      round?.stepCount === planned.index.indexedSteps.length &&
      planned.projection.log.segments.at(-1).levels.start > 0;
    return isAppended ? [{ ...requests[index], round, earlier: requests.slice(0, index) }] : [];
  });

/** Returns everything that `plan` changes before step `end`. */
const getChangesBefore = ({ plan }, end) => [
  plan.removedSteps.filter((position) => position < end),
  plan.omittedReasoning.filter((position) => position < end),
  plan.replies.filter((reply) => reply.stepIndex < end),
  [...plan.logBlocks, ...plan.folds].filter(({ stepIndex }) => stepIndex < end).map(({ text }) => text),
];

describe("a round that appends to the log", () => {
  it("changes nothing before its segment", async () => {
    const appends = findAppends(
      await simulateRequests(createSession(createCommands(60)), LEAN, LARGE_WINDOW),
    );
    expect(appends.filter(({ earlier }) => earlier.at(-1).log)).to.have.length.above(3);
    for (const request of appends) {
      const { from } = request.planned.projection.log.segments.at(-1);
      expect(getChangesBefore(request, from)).to.eql(getChangesBefore(request.earlier.at(-1), from));
    }
  });

  it("alternates with rebuilds, so that the prompt stays far below the target", async () => {
    const { planned, triggers } = await planRequest(createHistory(createCommands(1_500)), LEAN, {
      ...LARGE_WINDOW,
      usesCache: true,
    });
    expect(triggers).to.have.length.above(200).and.not.to.include("over-target");
    expect(planned.projection.tokens).to.be.below(70_000);
  });

  describe("reports in its own segment on a file that a frozen segment shows", () => {
    async function appendAfterFrozenCopy(later) {
      const copy = createReadCall("a.ts", 2_000);
      const steps = createSession([
        ...createCommands(4),
        copy,
        ...createCommands(20),
        later,
        ...createCommands(20),
      ]);
      const requests = await simulateRequests(steps, LEAN, LARGE_WINDOW);
      const position = steps.findIndex(({ calls }) => calls.includes(later));
      const request = findAppends(requests).find(
        ({ planned }) => planned.projection.log.segments.at(-1).until > position,
      );
      expect(request.planned.projection.log.segments.at(-1).from).to.be.above(
        steps.findIndex(({ calls }) => calls.includes(copy)),
      );
      expect(request.isInContext(copy)).to.equal(true);
      return { ...request, copy, last: requests.at(-1) };
    }

    it("a change, in full", async () => {
      const change = { ...createEditCall("a.ts"), inputTokens: 1_500 };
      const { isInContext, last, copy } = await appendAfterFrozenCopy(change);
      expect([isInContext(change), last.isInContext(copy), last.isInContext(change)]).to.eql([
        true,
        true,
        true,
      ]);
    });

    for (const [command, effect] of [
      ["sed -i s/1/2/ a.ts", "may have changed"],
      ["rm a.ts", "may have changed"],
    ]) {
      it(`that "${command}" ${effect} it, once`, async () => {
        const later = createCommandCall(command, 0, 10);
        const { log, plan } = await appendAfterFrozenCopy(later);
        const warning = `(bash ${command} [${later.id}] ${effect} files shown before it: a.ts)`;
        expect(plan.logBlocks.at(-1).text).to.include(warning);
        expect(log.split(`] ${effect} `)).to.have.length(2);
      });
    }
  });

  it("warns in one line of all earlier files that a call may have changed, except directories and rewritten files", async () => {
    const rewritten = [createReadCall("old.ts", 500), createWriteCall("old.ts", 500)];
    const shown = [
      createReadCall("a.ts", 500),
      createEditCall("a.ts"),
      createReadCall("b.ts", 500),
      createReadCall("src", 500),
      createReadCall("/project", 500),
    ];
    const later = createCommandCall("git stash", 0, 10);
    const steps = createSession([
      ...createCommands(4),
      ...shown,
      rewritten[0],
      ...createCommands(20),
      later,
      rewritten[1],
      ...createCommands(20),
    ]);
    const appends = findAppends(await simulateRequests(steps, LEAN, LARGE_WINDOW));
    const { log, isInContext } = appends.find((request) => request.log.includes("shown before it"));
    expect([...shown, ...rewritten].filter((call) => !isInContext(call))).to.eql([]);
    const [warning, ...others] = log.match(/^.*may have changed.*/gm);
    expect(others).to.eql([]);
    expect(/before it: (.*)\)$/.exec(warning)[1].split(", ")).to.have.members(["a.ts", "b.ts"]);
  });

  const reportCacheWrite = (prompt) => createUsage(prompt, { cacheRead: prompt - 1, cacheWrite: 1 });
  async function simulateTimedAppends(secondsPerStep, options, dtc = LEAN) {
    const steps = createSession(createCommands(60), { reasoning: { tokens: 50 } });
    for (const [index, each] of steps.entries()) each.createdAt = index * secondsPerStep * 1_000;
    return findAppends(await simulateRequests(steps, dtc, { ...LARGE_WINDOW, ...options }));
  }

  for (const [provider, options] of [
    ["Claude", { modelId: CLAUDE, report: reportCacheWrite }],
    ["an unknown provider that reports cache writes", { report: reportCacheWrite }],
  ]) {
    it(`starts after a live cache entry, on ${provider}`, async () => {
      const appends = await simulateTimedAppends(20, options);
      expect(appends).to.have.length.above(3);
      for (const request of appends) {
        const { round, earlier, logged } = request;
        const getStepCount = ({ planned }) => planned.index.indexedSteps.length;
        const entry = earlier.findLast((each) => getStepCount(each) <= round.firstChangedIndex);
        const length = getStepCount(entry);
        expect(getChangesBefore(request, length)).to.eql(getChangesBefore(entry, length));
        expect((round.stepCount - length) * 20).to.be.below(300);
        // Claude looks back 19 blocks, and each of these steps has three.
        expect(
          (round.stepCount - length - logged.filter((position) => position >= length).length) * 3,
        ).to.be.at.most(19);
      }
    });

    it(`does not run if the cache entries have expired or are too far back, on ${provider}`, async () => {
      expect(await simulateTimedAppends(310, options)).to.have.length(0);
      expect(await simulateTimedAppends(5, options, { ...LEAN, protectRecentSteps: 8 })).to.have.length(0);
    });
  }

  it("runs however slow the steps are, if the cache keeps any prefix", async () => {
    expect(await simulateTimedAppends(310, {})).to.have.length.above(3);
  });

  it("omits the bound reasoning after its change", async () => {
    const appends = await simulateTimedAppends(20, { modelId: CLAUDE, report: reportCacheWrite });
    expect(appends).to.have.length.above(3);
    for (const { round, plan } of appends) {
      const laterIndexes = createArray(round.stepCount, (position) => position).slice(
        round.firstChangedIndex + 1,
      );
      expect([...plan.removedSteps, ...plan.omittedReasoning]).to.include.members(laterIndexes);
    }
  });
});

describe("pinning one logged file", () => {
  for (const age of [25, 27, 29, 31]) {
    it(`restores it after ${age} steps, and removes nothing else`, async () => {
      const files = createArray(age, (index) => createReadCall(`f${index}.ts`, 4_000));
      const steps = createHistory([
        ...createCommands(2),
        ...files,
        createStep([], { text: "Done." }),
        createUserStep(),
      ]);
      const marks = [{ action: "pin", pinId: files[0].id, stepId: steps.at(-1).id }];
      const [before, after] = [
        await planRequest(steps, LEAN, { context: 140_000 }),
        await planRequest(steps, LEAN, { context: 140_000, marks }),
      ];
      expect([before.isInContext(files[0]), after.isInContext(files[0])]).to.eql([false, true]);
      expect(files.filter((file) => before.isInContext(file) && !after.isInContext(file))).to.eql([]);
      expect(after.logged.length).to.be.at.most(before.logged.length);
    });
  }
});
