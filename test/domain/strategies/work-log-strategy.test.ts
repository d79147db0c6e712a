import { expect } from "chai";
import { PROFILE_RULES } from "../../../src/domain/planning/round-policy.js";
import {
  createCall,
  createCommandCall,
  FOLD_ALL_SETTINGS,
  createEditCall,
  createHistory,
  getPeakPromptTokens,
  planRequest,
  simulateRequests,
  createPruneCall,
  createReadCall,
  createReadCalls,
  createStep,
  createUsage,
  createUserStep,
  createWriteCall,
  UNCACHED_PRICES,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const LEAN = { profile: "lean" };
const EAGER_LEAN = { ...FOLD_ALL_SETTINGS, ...LEAN };
/** At the default size, a command is worth an excerpt but never its whole output. */
const createCommands = (count, tokens = 3_000) =>
  createArray(count, (index) => createCommandCall(`run ${index}`, 0, tokens));

/** Returns the disposition of `entry` once it is old, and asserts that a round took place. */
async function getDisposition(entry, dtc = {}, options = {}) {
  const result = await planRequest(
    createHistory([...createCommands(1), entry, ...createCommands(3)]),
    { ...EAGER_LEAN, ...dtc },
    options,
  );
  expect(result.logged).to.include(4);
  return {
    ...result,
    isRetained: !result.logged.includes(2),
    folded: result.plan.folds.filter((fold) => fold.stepIndex === 2),
  };
}

/** Plans one round after all of `entries`. */
const planPrune = (entries, dtc = {}, options = {}) =>
  planRequest(
    createHistory(entries),
    { ...EAGER_LEAN, maxHistoryTokens: null, ...dtc },
    { context: 1e6, isPrunePending: true, ...options },
  );

describe("the lean profile", () => {
  describe("the work log", () => {
    const getAttachmentSteps = async (entries, options) =>
      (await planPrune(entries, {}, options)).plan.logBlocks.map((block) => block.stepIndex);
    const createReasoningStep = (call, tokens) =>
      createStep(call, { reasoning: { tokens, isEncrypted: true } });
    const createReply = () => createStep([], { text: "Done." });

    it("offers recall only where the request has it", async () => {
      const { log, folded } = await getDisposition(
        [createCall("skill", "skill"), createCommandCall("a", 0, 3_000)],
        {},
        { offersRecall: false },
      );
      expect(log + folded[0].text).not.to.include("dcp_recall");
    });

    it("attaches to the step before a run, or else to the run's first step that is cheap enough", async () => {
      expect(
        await getAttachmentSteps([
          createReasoningStep(createCall("skill", "skill"), 900),
          ...createCommands(3),
        ]),
      ).to.eql([1]);
      expect(
        await getAttachmentSteps([
          createReasoningStep(createCommandCall("a", 0), 9_000),
          ...createCommands(3),
          createReply(),
          createUserStep(),
          ...createCommands(3),
        ]),
      ).to.eql([2, 7]);
    });

    it("labels the steps that precede its attachment step", async () => {
      const { log } = await planPrune([
        createReasoningStep(createCommandCall("first", 0), 9_000),
        ...createCommands(3),
      ]);
      expect(log.match(/^[[(].*/gm).map((line) => line.replace(/^\[\w+\] /, ""))).to.eql([
        '(Before the call above, after the user\'s message "":)',
        "bash first",
        "(After the call above:)",
        "bash run 1",
      ]);
    });

    it("never attaches to the user's answer", async () => {
      expect(await getAttachmentSteps([createCall("question", "question"), ...createCommands(3)])).to.eql([
        2,
      ]);
    });

    it("names the turn of steps that have no attachment step of their own", async () => {
      const createTurn = (index) => [
        createUserStep({ text: `Ask ${index}` }),
        createReasoningStep(createCommandCall(`try ${index}`, 0), 3_000),
        createReply(),
      ];
      const { log, plan } = await planPrune([
        ...createArray(3, createTurn).flat(),
        createUserStep(),
        ...createCommands(2),
      ]);
      expect(plan.logBlocks).to.have.length(1);
      expect(log).to.match(/after the user's message "Ask 0":\)\n\[\w+\] bash try 0/);
    });

    it("retains one step of a turn that has no reply", async () => {
      const { logged } = await planPrune([
        createWriteCall("a"),
        ...createCommands(2),
        createUserStep(),
        ...createCommands(400, 200),
      ]);
      expect([1, 2, 3].filter((index) => !logged.includes(index))).to.eql([2]);
    });

    it("retains a bounded number of such steps", async () => {
      const createTurns = (count) =>
        createArray(count, () => [...createCommands(2), createUserStep()]).flat();
      const countRetained = async (count) => count * 2 - (await planPrune(createTurns(count))).logged.length;
      expect(await countRetained(600)).to.equal(await countRetained(300));
    });

    it("assigns lower levels to older calls", async () => {
      const calls = [...createCommands(400), createReadCall("a"), ...createCommands(1)];
      const { getLevel } = await planPrune(calls);
      expect([...new Set(calls.map((call) => getLevel(call)))]).to.eql([
        "count",
        "line",
        "excerpt",
        "full",
        undefined,
      ]);
    });

    it("omits an old reply's reasoning, unless the model needs it", async () => {
      const entries = [
        createStep([], { text: "Done.", reasoning: { tokens: 900 } }),
        createUserStep(),
        ...createCommands(2),
      ];
      expect((await planPrune(entries)).plan.omittedReasoning).to.eql([1]);
      expect((await planPrune(entries, {}, { modelId: "deepseek-v4" })).plan.omittedReasoning).to.eql([]);
    });
  });

  describe("retains", () => {
    for (const [title, entry, dtc] of [
      ["a question", createCall("question", "question")],
      ["a skill", createCall("skill", "skill")],
      ["a provider-executed call", createCall("search", "other", { foldRestriction: "provider-executed" })],
      ["a running call", createCall("bash", "command", { status: "running" })],
      ["a refusal", createCall("bash", "command", { status: "error", foldRestriction: "refusal" })],
      ["a protected tool", createCall("mine", "other"), { protectedTools: ["mine"] }],
      ["unfamiliar content", createStep([], { uncounted: "unfamiliar-content" })],
      ["a compaction", createStep([], { text: "Summary.", isCompaction: true })],
    ]) {
      it(title, async () =>
        expect(await getDisposition(entry, dtc)).to.deep.include({ isRetained: true, folded: [] }),
      );
    }

    it("the latest to-do list, once", async () => {
      const todos = createArray(2, () => createCall("todowrite", "todo"));
      const { logged, plan } = await planPrune([...createCommands(1), ...todos, ...createCommands(2)]);
      expect(logged).to.eql([2, 4]);
      expect(plan.folds.map((fold) => fold.stepIndex)).to.include(3);
    });

    it("a sub-agent's report for longer than a command's output, but not for ever", async () => {
      const getLevelsAfter = async (stepCount) => {
        const calls = [createCall("task", "task", { tokens: 2_500 }), createCommandCall("make", 0, 2_500)];
        const { getLevel } = await planPrune([...createCommands(4), ...calls, ...createCommands(stepCount)]);
        return calls.map((call) => getLevel(call) === "full");
      };
      expect([await getLevelsAfter(30), await getLevelsAfter(200)]).to.eql([
        [true, false],
        [false, false],
      ]);
    });

    it("the reasoning of an old step only if the provider may check it", async () => {
      const getOmittedReasoning = async (isEncrypted, options?) => {
        const step = createStep(createCall("skill", "skill"), { reasoning: { tokens: 900, isEncrypted } });
        return (await planPrune([step, ...createCommands(3)], {}, options)).plan.omittedReasoning;
      };
      expect(await getOmittedReasoning(false)).to.eql([1]);
      expect(await getOmittedReasoning(true)).to.eql([]);
      for (const modelId of ["deepseek-v4", "claude-sonnet-4-5"])
        expect(await getOmittedReasoning(false, { modelId })).to.eql([]);
    });
  });

  it("shortens the other results of a retained step to their level, with their id", async () => {
    const image = createReadCall("a.png", 5, { foldRestriction: "attachments", imageCount: 1 });
    const calls = [
      createCall("skill", "skill"),
      createCommandCall("a", 1, 9_000),
      createCommandCall("b", 0, 127),
      image,
    ];
    const { folded } = await getDisposition(calls);
    expect(folded.map((fold) => calls[fold.callIndex])).to.eql([calls[1], image]);
    expect(folded[0].text)
      .to.include(`[${calls[1].id}] Output shortened by DCP (exit 1).`)
      .and.to.include("    export const");
  });

  it("retains the latest failure until its command runs again or its lease ends", async () => {
    const getLevelAfter = async (later) => {
      const failure = createCommandCall("npm test", 1, 2_000);
      return (await planPrune([...createCommands(4), failure, ...later, ...createCommands(2)])).getLevel(
        failure,
      );
    };
    expect(await getLevelAfter([])).to.equal("full");
    for (const later of [
      [createCommandCall("npm test", 0)],
      [createCommandCall("make", 2)],
      createCommands(20, 50),
    ])
      expect(await getLevelAfter(later)).to.equal("excerpt");
  });

  it("counts an image at its model's documented size", async () => {
    const getImageTokens = async (modelId) =>
      (await planRequest([createUserStep({ imageCount: 1, uncounted: "media" })], LEAN, { modelId })).tokens;
    expect([await getImageTokens("gemini-3-pro"), await getImageTokens("other")]).to.eql([1_130, 4_810]);
  });

  describe("open files", () => {
    const getFullIndexes = async (entries, options, dtc = {}) => {
      const { getLevel } = await planPrune([...createCommands(1, 3_000), ...entries], dtc, options);
      return entries.flatMap((entry, index) => (entry.path && getLevel(entry) === "full" ? [index] : []));
    };
    const createIdleSteps = (count) => createCommands(count, 200);

    it("are shown by their current copies", async () => {
      expect(
        await getFullIndexes([
          createReadCall("a"),
          createReadCall("b"),
          createReadCall("/project/a"),
          createWriteCall("b"),
          createEditCall("b"),
          ...createIdleSteps(1),
        ]),
      ).to.eql([2, 3, 4]);
    });

    it("stay longer once changed, and longer if small", async () => {
      const getFullAfter = (stepCount) =>
        getFullIndexes([
          createReadCall("a", 4_000),
          createWriteCall("b", 4_000),
          createReadCall("c", 400),
          ...createIdleSteps(stepCount),
        ]);
      expect(await getFullAfter(12)).to.eql([0, 1, 2]);
      expect(await getFullAfter(60)).to.eql([1, 2]);
      expect(await getFullAfter(200)).to.eql([]);
    });

    it("are restored when they are accessed again", async () => {
      expect(
        await getFullIndexes([
          createReadCall("a", 2_000),
          ...createCommands(300),
          createEditCall("a"),
          ...createIdleSteps(1),
        ]),
      ).to.eql([0, 301]);
    });

    it("lose their oldest part first", async () => {
      expect(
        await getFullIndexes([createReadCall("a", 90_000), createEditCall("a"), ...createIdleSteps(1)]),
      ).to.eql([1]);
    });

    it("are evicted oldest first on a small window", async () => {
      const createEntries = () => [...createReadCalls(3, 5_000), ...createIdleSteps(1)];
      expect(await getFullIndexes(createEntries())).to.eql([0, 1, 2]);
      expect(await getFullIndexes(createEntries(), { context: 32_000 })).to.eql([2]);
    });

    it("include one that a command has printed, until it is old", async () => {
      const getLevelAfter = async (steps) => {
        const printed = createCommandCall("cat src/a.ts", 0, 2_000);
        return (await planPrune([...createCommands(4, 3_000), printed, ...createIdleSteps(steps)])).getLevel(
          printed,
        );
      };
      expect([await getLevelAfter(3), await getLevelAfter(50)]).to.eql(["full", "excerpt"]);
    });

    it("lose the calls that an added strategy selects", async () => {
      const added = [
        { name: "mine", selectCandidates: ({ candidates }) => candidates.filter(({ path }) => path === "b") },
      ];
      expect(
        await getFullIndexes(
          [createReadCall("a"), createReadCall("b"), ...createIdleSteps(2)],
          {},
          { added },
        ),
      ).to.eql([0]);
    });
  });

  for (const profile of ["standard", "lean"]) {
    it(`restores what the user pins under ${profile}, until it is unpinned`, async () => {
      const calls = [
        ...createCommands(1),
        createReadCall("a", 2_000),
        createCommandCall("test", 0),
        ...createCommands(400),
      ];
      const steps = createHistory(calls);
      const createMarks = (action, at) =>
        calls.slice(1, 3).map(({ id }) => ({ action, pinId: id, stepId: steps[at].id }));
      const getVisibility = async (length, marks) => {
        const { isInContext } = await planRequest(
          steps.slice(0, length),
          { profile, batching: "always" },
          { marks },
        );
        return calls.slice(1, 3).map((call) => isInContext(call));
      };
      expect(await getVisibility(150, [])).to.eql([false, false]);
      expect(await getVisibility(150, createMarks("pin", 149))).to.eql([true, true]);
      expect(await getVisibility(404, createMarks("pin", 149))).to.eql([true, true]);
      expect(await getVisibility(404, [...createMarks("pin", 149), ...createMarks("unpin", 250)])).to.eql([
        false,
        false,
      ]);
    });
  }

  it("runs no round that frees too little, however often one seems due", async () => {
    const { rounds } = (
      await planRequest(
        createHistory(createArray(300, (index) => createReadCall(`f${index % 12}`, 2_000))),
        LEAN,
        { context: 60_000 },
      )
    ).planned;
    const freed = rounds
      .filter(({ trigger }) => trigger === "over-target")
      .map(({ freedTokens }) => freedTokens);
    expect(freed).to.have.length.above(10);
    expect(Math.min(...freed)).to.be.above(9_000);
    expect(
      Math.min(...rounds.flatMap(({ trigger, freedTokens }) => (trigger === "needed" ? [] : freedTokens))),
    ).to.be.above(1_000);
  });

  describe("starts a round", () => {
    // With less to rewrite, any price breaks even before rounds may start.
    const WIDE_ZONE = { ...LEAN, protectRecentTokens: 16_000 };
    const getFirstRound = async (steps, options) =>
      (await simulateRequests(steps, WIDE_ZONE, { context: 1e6, ...options })).at(-1).planned.rounds[0];
    const createPrices = (cacheRead, ...tiers) => ({
      prices: [{ above: 0, input: 3, cacheRead, cacheWrite: 3.75, output: 15 }, ...tiers],
    });

    it("never in a short history, even if it costs nothing", async () => {
      expect(
        await getFirstRound(
          createHistory(createCommands(Math.floor(PROFILE_RULES.lean.minEarlyRoundTokens / 1_050), 1_000)),
          {
            report: (prompt) => createUsage(prompt, { cacheRead: 0 }),
          },
        ),
      ).to.equal(undefined);
    });

    it("at break-even, which is later where cache reads are cheap", async () => {
      const defaultRound = await getFirstRound(createHistory(createCommands(90, 1_000)));
      expect(defaultRound).to.include({ trigger: "paid-back" });
      expect(
        (await getFirstRound(createHistory(createCommands(90, 1_000)), createPrices(0.3))).stepCount,
      ).to.equal(defaultRound.stepCount);
      expect(
        (await getFirstRound(createHistory(createCommands(90, 1_000)), createPrices(0.06))).stepCount,
      ).to.be.above(defaultRound.stepCount + 15);
    });

    it("sooner once the prompt is in a more expensive tier", async () => {
      const tier = { above: 45_000, input: 15, cacheRead: 0.3, cacheWrite: 15, output: 75 };
      const flat = await getFirstRound(createHistory(createCommands(90, 1_000)), createPrices(0.06));
      expect(
        (await getFirstRound(createHistory(createCommands(90, 1_000)), createPrices(0.06, tier))).stepCount,
      ).to.be.below(flat.stepCount - 10);
    });

    const LARGE_TOKENS = 8_000;
    const createIdleHistory = (minutes, model) =>
      [
        ...createHistory(createCommands(6, LARGE_TOKENS), {
          createdAt: 0,
          model: { providerId: "p", modelId: "claude-opus-4-6" },
        }),
        createUserStep({ createdAt: minutes * 60_000 }),
      ].map((each) => ({ ...each, model: model ?? each.model }));
    const getTriggers = async (steps, options) =>
      (
        await planRequest(steps, LEAN, {
          context: 1e6,
          modelId: "claude-opus-4-6",
          ...createPrices(0.001),
          ...options,
        })
      ).triggers;

    it("after an idle time longer than the cache lifetime", async () => {
      expect(await getTriggers(createIdleHistory(4))).to.eql([]);
      expect(await getTriggers(createIdleHistory(6))).to.eql(["cold-cache"]);
      expect(await getTriggers(createIdleHistory(6), { cacheLifetimeMs: 3_600_000 })).to.eql([]);
    });

    it("after a model switch", async () => {
      expect(await getTriggers(createIdleHistory(0, { providerId: "p", modelId: "other" }))).to.eql([
        "cold-cache",
      ]);
    });

    it("with a model that has no cache price and reports no caching", async () => {
      const report = (prompt) => createUsage(prompt, { cacheRead: 0 });
      expect(
        await getFirstRound(createHistory(createCommands(8, LARGE_TOKENS)), {
          report,
          prices: UNCACHED_PRICES,
        }),
      ).to.include({
        trigger: "cold-cache",
      });
    });

    it("over the target", async () => {
      expect(
        (await planRequest(createHistory(createCommands(9, LARGE_TOKENS)), LEAN, createPrices(0.01)))
          .triggers,
      ).to.eql(["over-target"]);
    });
  });

  it("keeps the prompt size stable through failures, screenshots and large writes", async () => {
    const createScreenshot = () =>
      createReadCall("shot.png", 5, { foldRestriction: "attachments", imageCount: 1 });
    const entries = createArray(150, (index) => [
      createCommandCall("test", 1, 2_500),
      createScreenshot(),
      createWriteCall(`f${index}`, 3_000),
    ]).flat();
    const requests = await simulateRequests(createHistory(entries), LEAN);
    expect(getPeakPromptTokens(requests)).to.be.below(80_000);
    expect(
      getPeakPromptTokens(requests.slice(-100)) / getPeakPromptTokens(requests.slice(100, 200)),
    ).to.be.within(0.85, 1.15);
  });

  it("keeps the turn's first step, for a model whose turns must open with thinking", async () => {
    const steps = createHistory([
      createStep(createCommandCall("first", 0), { reasoning: { tokens: 9_000 } }),
      ...createCommands(5),
    ]);
    expect((await planRequest(steps, EAGER_LEAN)).logged).to.include(1);
    expect((await planRequest(steps, EAGER_LEAN, { modelId: "claude-sonnet-4-5" })).logged).to.eql([
      2, 3, 4, 5,
    ]);
  });

  it("omits the reasoning after a new part of the log, for a model that binds it", async () => {
    const steps = createHistory(
      [createCall("skill", "skill"), ...createCommands(4), createPruneCall(), ...createCommands(1)],
      {
        reasoning: { tokens: 10 },
      },
    );
    const dtc = { ...EAGER_LEAN, maxHistoryTokens: null, protectRecentSteps: 2 };
    expect((await planRequest(steps, dtc, { modelId: "claude-opus-5-5" })).plan.omittedReasoning).to.eql([
      5, 6,
    ]);
  });
});
