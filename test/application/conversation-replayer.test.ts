import { expect } from "chai";
import { toRecording } from "../../src/adapters/exports/export-parser.js";
import { describeDisposition } from "../../src/adapters/report/page/session-section.js";
import { sum } from "../../src/application/numbers.js";
import { toPriceTiers, parseCatalogPrices } from "../../src/domain/budget/prices.js";
import { FidelityChecker } from "../../src/application/replay/fidelity-checker.js";
import { ReferenceIndex } from "../../src/application/replay/reference-index.js";
import {
  NO_PLUGIN,
  sumPolicyTotals,
  getPolicyResult,
  ZERO_TOTALS,
} from "../../src/application/replay/replay.js";
import { createReplayer } from "../../src/composition/replay.js";
import { applyDefaults } from "../../src/domain/settings/settings.js";
import { createText, createArray } from "../support/text.js";
import {
  createBashCall,
  createHistory,
  createReadCall,
  createReadCalls,
  createResponse,
  createToolCall,
  createUserMessage,
} from "../support/v1-messages.js";
import * as v2 from "../support/v2-messages.js";

const EAGER = { "dtc.maxHistoryTokens": 1, "dtc.protectRecentSteps": 1, "dtc.protectRecentTokens": 0 };
const FREE = { cacheRead: 0, cacheWrite: 0, input: 0, output: 0 };

const getResponseInfos = (messages) =>
  messages.filter(({ info }) => info.role === "assistant").map(({ info }) => info);
const createRepeatedReads = (count, tokens = 1_000) =>
  createHistory(createArray(count, () => createReadCall("a.ts", tokens)));
const createEditCall = (filePath) => createToolCall("edit", { filePath }, "ok");

/** Makes each response report a prompt that is `growth` tokens larger than the previous one. */
function withReportedGrowth(messages, growth, first = 5_000) {
  getResponseInfos(messages).forEach(({ tokens }, index) => (tokens.input = first + index * growth));
  return messages;
}

/** Returns the replay of `messages`, with each policy's result as a property named by its id. */
async function replayMessages(
  messages,
  { settings = {}, context = 100_000, onProgress, ...conditions } = {},
) {
  const createPolicy = (id, changes = {}) => ({
    id,
    getSettings: () => applyDefaults({ ...settings, ...changes }),
  });
  const policies = [
    NO_PLUGIN,
    createPolicy("own"),
    createPolicy("lean", { profile: "lean" }),
    createPolicy("never", { "dtc.batching": "never" }),
  ];
  const options = { policies, window: context, outputLimit: 8_000, cache: "ideal", ...conditions };
  const recording = toRecording({ info: { directory: "/p" }, messages: structuredClone(messages) });
  const result = await createReplayer(32_000).replay(recording, options, onProgress);
  return { ...result, ...Object.fromEntries(result.runs) };
}

describe("replay", () => {
  it("uses the settings of the agent with the most responses", async () => {
    const messages = createHistory(createReadCalls(3), { agent: "review" });
    messages[1].info.agent = "build";
    const getSettings = (_model, agent) => applyDefaults(agent === "review" ? { profile: "lean" } : {});
    const { own } = await replayMessages(messages, { policies: [{ id: "own", getSettings }] });
    expect(own.profile).to.equal("lean");
  });

  describe("sizes", () => {
    for (const growth of [700, 1_000, 2_200]) {
      it(`reproduces the recorded prompts when 1,000 estimated tokens are reported as ${growth}`, async () => {
        const { none, calls } = await replayMessages(withReportedGrowth(createRepeatedReads(3), growth));
        expect(none.requests.map(({ prompt }) => prompt)).to.eql([5_000, 5_000 + growth, 5_000 + 2 * growth]);
        expect(calls[0].tokens).to.be.closeTo(growth, 10);
      });
    }

    it("ignores growth that text cannot explain, and estimates when no usage is reported", async () => {
      const measureGrowth = async (growth, first) => {
        const [one, two] = (await replayMessages(withReportedGrowth(createRepeatedReads(3), growth, first)))
          .none.requests;
        return two.prompt - one.prompt;
      };
      const estimate = await measureGrowth(0, 0);
      expect(estimate).to.be.closeTo(1_000, 50);
      expect([await measureGrowth(10), await measureGrowth(9_000)]).to.eql([estimate, estimate]);
    });

    it("excludes rounds and undone folds from calibration", async () => {
      const messages = withReportedGrowth(createRepeatedReads(12), 1_200, 50_000);
      for (const [index, { tokens }] of getResponseInfos(messages).entries())
        if (index >= 5 && index !== 8) tokens.input -= 40_000;
      expect((await replayMessages(messages)).none.requests.at(-1).prompt).to.equal(50_000 + 11 * 1_200);
    });

    it("guesses a window that fits the largest recorded prompt", async () => {
      const guessWindow = async (peak) =>
        (await replayMessages(withReportedGrowth(createRepeatedReads(1), 0, peak), { window: undefined }))
          .setups[0].limits.context;
      expect(await Promise.all([190e3, 208e3, 390e3, 3e6].map(guessWindow))).to.eql([
        200e3, 400e3, 1e6, 3_032e3,
      ]);
    });

    it("bills an image equally in every profile until it is removed", async () => {
      const screenshot = createReadCall("s.png", 10, {
        attachments: [{ type: "file", mime: "image/png", url: "data:" }],
      });
      const { none, lean } = await replayMessages(createHistory([screenshot, ...createReadCalls(60)]));
      expect(none.requests[1].prompt).to.be.within(1_400, 1_500);
      expect(lean.requests[1]).to.eql(none.requests[1]);
      expect(lean.dispositions[0].disposition.kind).not.to.equal("kept");
    });

    it("ignores the recording's own compactions and folds", async () => {
      const plain = createHistory(createReadCalls(6));
      const compacted = structuredClone(plain);
      compacted[1].parts[1].state.time.compacted = 5;
      const asked = { ...createUserMessage(), parts: [{ type: "compaction" }] };
      const resumed = {
        ...createUserMessage(),
        parts: [{ type: "text", text: "Continue.", synthetic: true }],
      };
      compacted.splice(
        3,
        0,
        asked,
        createResponse({ type: "text", text: createText(900) }, { summary: true }),
        resumed,
      );
      expect((await replayMessages(compacted)).runs).to.eql((await replayMessages(plain)).runs);
    });
  });

  describe("cost", () => {
    const createThreeRequests = () => withReportedGrowth(createRepeatedReads(3), 1_000);
    const getUncachedTokens = async (messages, options) =>
      (await replayMessages(messages, { prices: { ...FREE, cacheWrite: 1 }, ...options })).own.totals.cost;

    it("prices the prefix shared with the previous prompt as cached", async () => {
      const { none, own } = await replayMessages(createThreeRequests());
      expect(none.totals).to.include({
        peakPrompt: 7_000,
        tokensSent: 18_000,
        cacheBreaks: 0,
        compactionCount: 0,
      });
      expect(none.totals.cost).to.be.closeTo(7_000 * 1.25 + 11_000 * 0.1, 0.01);
      expect(own.totals).to.eql(none.totals);
    });

    it("bills as uncached from the first changed step", async () => {
      const messages = withReportedGrowth(
        createHistory([createBashCall("kept", 1), ...createReadCalls(3)]),
        1_000,
      );
      // The first prompt and three steps, plus the step with the placeholder a second time.
      expect(await getUncachedTokens(messages, { settings: EAGER })).to.be.closeTo(8_045, 10);
    });

    for (const [modelID, recent, secondsApart, isKept] of [
      ["claude-opus-4-6", 8, 1, true],
      ["claude-opus-4-6", 9, 1, false],
      ["claude-opus-4-6", 8, 60, false],
      ["gpt-5.6", 19, 60, true],
      ["gpt-5.6", 20, 60, false],
    ]) {
      it(`${isKept ? "hits" : "misses"} the cached prefix on ${modelID}, with a change before the last ${recent} steps, ${secondsApart} s apart`, async () => {
        const steps = [
          ...createArray(5, () => createBashCall("kept", 1)),
          createReadCall("a.ts"),
          ...createArray(recent + 1, () => createBashCall("later", 1)),
        ];
        const messages = createHistory(steps, { providerID: "p", modelID });
        getResponseInfos(messages).forEach(
          (info, index) => (info.time.created = index * secondsApart * 1_000),
        );
        const options = {
          settings: { ...EAGER, "dtc.protectRecentSteps": recent },
          catalog: { getModelInfo: async () => ({ limits: { context: 1e5, output: 8_000 } }) },
        };
        const [ideal, claude] = await Promise.all(
          ["ideal", "claude"].map((cache) => getUncachedTokens(messages, { ...options, cache })),
        );
        expect(claude - ideal).to.be.closeTo(isKept ? 0 : 5_100, 150);
      });
    }

    it("lets Claude's cache expire after five minutes", async () => {
      const messages = createThreeRequests();
      getResponseInfos(messages)[2].time.created += 6 * 60_000;
      expect(await getUncachedTokens(messages)).to.be.closeTo(7_000, 1);
      expect(await getUncachedTokens(messages, { cache: "claude" })).to.be.closeTo(13_000, 1);
    });

    it("misses where the recorded cache did", async () => {
      const messages = createThreeRequests();
      Object.assign(getResponseInfos(messages)[1].tokens, { input: 1_000, cache: { read: 5_000, write: 0 } });
      expect(await getUncachedTokens(messages, { cache: "recorded" })).to.be.closeTo(
        5_000 + 1_000 + 7_000,
        1,
      );
    });

    it("treats a pause as a miss only if the recorded cache missed", async () => {
      const getUncachedAfterPause = (read) => {
        const messages = createThreeRequests();
        for (const [index, { tokens }] of getResponseInfos(messages).entries()) {
          const held = [0, 5_000, read][index];
          Object.assign(tokens, { input: 0, cache: { read: held, write: tokens.input - held } });
        }
        getResponseInfos(messages)[2].time.created += 60 * 60_000;
        return getUncachedTokens(messages, { cache: "claude" });
      };
      expect([await getUncachedAfterPause(6_000), await getUncachedAfterPause(0)].map(Math.round)).to.eql([
        7_000, 13_000,
      ]);
    });

    it("bills no surcharge for writes that the provider never reported", async () => {
      const prices = [{ above: 0, input: 3, cacheRead: 0.3, cacheWrite: 3.75, output: 15 }];
      const catalog = { getModelInfo: async () => ({ limits: { context: 1e5, output: 8_000 }, prices }) };
      const getCacheWritePrice = async (cache) => {
        const messages = createHistory(createReadCalls(1), {
          providerID: "p",
          modelID: "m",
          tokens: { cache },
        });
        return (await replayMessages(messages, { catalog, cache: undefined })).setups[0].prices.cacheWrite;
      };
      expect([await getCacheWritePrice({ read: 9 }), await getCacheWritePrice({ write: 9 })]).to.eql([
        3, 3.75,
      ]);
    });

    it("splits the cost into its parts", async () => {
      const prices = { cacheRead: 1, cacheWrite: 1, input: 1, output: 0 };
      const getCostParts = ({ totals }) =>
        ["overhead", "history", "newText", "rounds", "expiry", "compaction"].map((part) =>
          Math.round(totals[`${part}Cost`] / 1_000),
        );
      const paused = createThreeRequests();
      expect(getCostParts((await replayMessages(paused, { prices })).none)).to.eql([10, 1, 7, 0, 0, 0]);
      getResponseInfos(paused)[2].time.created += 6 * 60_000;
      expect(getCostParts((await replayMessages(paused, { prices, cache: "claude" })).none)).to.eql([
        5, 0, 7, 0, 6, 0,
      ]);

      const { none, own } = await replayMessages(
        withReportedGrowth(createHistory(createReadCalls(80, 2_500)), 2_500),
        {
          prices,
        },
      );
      const [[, , newText, noRounds, , compactionCost], [, , sameText, rounds, , noCompactionCost]] = [
        none,
        own,
      ].map(getCostParts);
      expect([newText, sameText, noRounds, noCompactionCost]).to.eql([203, 203, 0, 0]);
      expect(Math.min(compactionCost, rounds)).to.be.above(20);
    });

    it("folds without rounds, at the input price, if the model has no cache price and never cached", async () => {
      const prices = [{ above: 0, input: 1, cacheRead: 0, cacheWrite: 0, output: 5 }];
      const catalog = { getModelInfo: async () => ({ limits: { context: 100_000, output: 8_000 }, prices }) };
      const { own, never } = await replayMessages(
        withReportedGrowth(
          createHistory(createReadCalls(40, 2_500), { providerID: "p", modelID: "model" }),
          2_500,
        ),
        { cache: "recorded", catalog },
      );
      expect(own.totals).to.eql(never.totals);
      expect(own.totals.cost).to.be.closeTo(own.totals.tokensSent, 1);
      expect(own.requests.some(({ isRound }) => isRound)).to.equal(false);
    });

    it("infers the cache model from usage, and marks all but `recorded` as guessed", async () => {
      const options = { cache: undefined, catalog: { getModelInfo: async () => undefined } };
      const found = [];
      for (const tokens of [{}, { input: 9 }, { cache: { read: 9 } }, { cache: { write: 9 } }]) {
        const [{ cache, guessed }] = (
          await replayMessages(createHistory(createReadCalls(1), { tokens }), options)
        ).setups;
        found.push(cache + (guessed.includes("cache") ? "?" : ""));
      }
      expect(found).to.eql(["ideal?", "recorded", "recorded", "claude?"]);
    });

    it("uses the catalog's price tier for each prompt, with the base discount if it lists none", async () => {
      const createTier = (above, input, cacheRead) => ({ above, input, cacheRead, cacheWrite: 0, output: 9 });
      const prices = parseCatalogPrices([createTier(0, 2, 1), createTier(6_500, 4, 0)]);
      const { none } = await replayMessages(createThreeRequests(), { prices });
      expect(none.totals.cost).to.be.closeTo(5_000 * 2 + (5_000 + 1_000 * 2) + (6_000 * 2 + 1_000 * 4), 1);
      expect(parseCatalogPrices(toPriceTiers(prices))).to.eql(prices);
      expect([parseCatalogPrices(), parseCatalogPrices([createTier(0, 0, 0)])]).to.eql([
        undefined,
        undefined,
      ]);
    });

    it("shows rounds to be cheaper than stopping at the target", async () => {
      const result = await replayMessages(
        withReportedGrowth(createHistory(createReadCalls(80, 2_500)), 2_500),
      );
      const { own, never } = result;
      expect(own.totals).to.include({ compactionCount: 0, cacheBreaks: 3 });
      expect(never.totals.cacheBreaks).to.be.above(45);
      expect(never.totals.cost / own.totals.cost).to.be.above(3);
      expect(sumPolicyTotals([result, result], "own")).to.include({
        cacheBreaks: 6,
        peakPrompt: own.totals.peakPrompt,
      });
    });
  });

  describe("a model switch", () => {
    const createModelInfo = (context, input) => ({
      limits: { context, output: 8_000 },
      prices: [{ above: 0, input, cacheRead: input / 10, cacheWrite: 0, output: 0 }],
    });
    const MODELS = { large: createModelInfo(1_000_000, 10), small: createModelInfo(50_000, 1) };
    const options = {
      window: undefined,
      outputLimit: undefined,
      catalog: { getModelInfo: async ({ modelId }) => MODELS[modelId] },
    };
    const createTurn = (modelID, count) =>
      createHistory(createReadCalls(count, 2_500), { providerID: "p", modelID });

    it("keeps earlier requests at their own model's window and prices", async () => {
      const before = await replayMessages(createTurn("large", 60), options);
      const after = await replayMessages([...createTurn("large", 60), ...createTurn("small", 1)], options);
      for (const id of ["none", "own", "lean"]) {
        expect(after[id].requests.slice(0, 59), id).to.eql(before[id].requests.slice(0, 59));
        // The small model's one request and its compaction, at a price of 1.
        expect(after[id].totals.cost - before[id].totals.cost, id).to.be.within(1, 100_000);
      }
      expect([before.none.totals.compactionCount, after.none.totals.compactionCount]).to.eql([0, 1]);
      expect(after.none.requests.at(-1).threshold).to.equal(42_000);
    });

    it("finds the cache cold, and bills the new model's prices", async () => {
      const { none } = await replayMessages([...createTurn("small", 2), ...createTurn("large", 1)], options);
      const [first, second, third] = none.requests.map(({ prompt }) => prompt);
      expect(none.totals.cost).to.be.closeTo(second + first / 10 + third * 10, 10);
    });

    it("guesses only for the model that the catalog lacks, and then reports no dollars", async () => {
      const result = await replayMessages([...createTurn("large", 2), ...createTurn("gone", 1)], options);
      expect(result.setups.map(({ guessed }) => guessed)).to.eql([[], ["window", "output limit", "prices"]]);
      expect(result.setups[1].warning).to.include("p/gone");
      expect(sumPolicyTotals([result], "none").dollars).to.equal(undefined);
    });

    it("guesses, and says why, when the catalog fails or has no window", async () => {
      const getWarning = async (getModelInfo) =>
        (await replayMessages(createTurn("large", 1), { ...options, catalog: { getModelInfo } })).setups[0]
          .warning;
      expect(await getWarning(() => Promise.reject(new Error("503")))).to.include("503");
      expect(await getWarning(async () => createModelInfo(0, 1))).to.include("knows no window");
    });
  });

  describe("compactions", () => {
    it("start at the threshold, are billed for their output, and keep a tail", async () => {
      const { none } = await replayMessages(withReportedGrowth(createRepeatedReads(40, 2_500), 2_500), {
        prices: { ...FREE, output: 5 },
      });
      const index = none.requests.findIndex(({ triggersCompaction }) => triggersCompaction);
      expect(none.requests[index].prompt).to.equal(92_500);
      expect(none.requests[index + 1].prompt).to.be.within(5_000 + 1_500 + 12_400, 5_000 + 1_500 + 15_000);
      expect(none.totals).to.include({ compactionCount: 1, cost: 7_500, cacheBreaks: 0 });
    });

    it("that the user asked for happen in every run, and are not counted", async () => {
      const asked = { ...createUserMessage(), parts: [{ type: "compaction", auto: false }] };
      const written = createResponse({ type: "text", text: "Done so far." }, { summary: true });
      const { none, own } = await replayMessages([
        ...createRepeatedReads(20, 2_500),
        asked,
        written,
        ...createRepeatedReads(1),
      ]);
      expect(none.requests.at(-1).prompt).to.be.below(17_000);
      expect([none.totals.compactionCount, own.totals]).to.eql([0, none.totals]);
    });

    it("use a separate prompt with truncated outputs on OpenCode 1", async () => {
      const { none } = await replayMessages(createRepeatedReads(40, 2_500), {
        prices: { ...FREE, input: 1 },
      });
      expect(none.totals.cost).to.be.within(30 * 590, 33 * 640);
    });

    it("extend the last request on OpenCode 2, and so are cached", async () => {
      const messages = [
        ...v2.createHistory(v2.createReadCalls(40, 2_500)),
        { id: "c", type: "compaction" },
        { id: "i", type: "idle" },
      ];
      const { none, own } = await replayMessages(messages, {
        prices: { ...FREE, cacheWrite: 1, input: 1 },
        settings: { "dtc.protectedTools": ["read"] },
      });
      expect(none.requests[0].threshold).to.equal(84_000);
      expect(none.totals.compactionCount).to.equal(1);
      // Each step once, plus the summary and the tail after the compaction.
      expect(none.totals.cost).to.be.within(39 * 2_500, 39 * 2_550 + 16_500);
      expect(own.totals).to.eql(none.totals);
    });
  });

  describe("edits", () => {
    it("count as in context while the file's latest read or write is", async () => {
      const patchText = "*** Begin Patch\n*** Update File: ./b.ts\n@@\n*** End Patch";
      const written = createToolCall("write", { filePath: "C:\\w.ts", content: "x".repeat(5_000) }, "ok");
      const edits = [
        createEditCall("a.ts"),
        createEditCall("C:/w.ts"),
        createToolCall("apply_patch", { patchText }, "ok"),
        createEditCall("unread.ts"),
      ];
      const messages = createHistory([
        createReadCall("/p/a.ts"),
        written,
        ...createReadCalls(65),
        createReadCall("/p/b.ts"),
        ...edits,
      ]);
      const { none, own, lean } = await replayMessages(messages);
      expect(none.totals).to.include({ edits: 3, editsWithFileInContext: 3, editsWithoutPriorRead: 1 });
      expect([own.totals.editsWithFileInContext, lean.totals.editsWithFileInContext]).to.eql([2, 2]);
      expect(
        (await replayMessages(messages, { context: 50_000 })).none.totals.editsWithFileInContext,
      ).to.equal(1);
    });

    it("of a file out of context cost one more request, whose read also serves the next edit", async () => {
      const replayEdits = async (file) =>
        (
          await replayMessages(
            createHistory([
              createReadCall("a.ts", 3_000),
              ...createReadCalls(70),
              createEditCall(file),
              createEditCall(file),
            ]),
          )
        ).own;
      const [neverRead, outOfContext] = [await replayEdits("z.ts"), await replayEdits("a.ts")];
      const [before, last] = neverRead.requests.slice(-2).map(({ prompt }) => prompt);
      expect(outOfContext.totals).to.include({ edits: 2, editsWithFileInContext: 1 });
      expect(outOfContext.requests).to.have.length(neverRead.requests.length);
      expect(outOfContext.requests.at(-1).prompt - last).to.be.closeTo(3_050, 10);
      expect(outOfContext.totals.tokensSent - neverRead.totals.tokensSent).to.be.closeTo(
        before + 2 * 3_050,
        20,
      );
    });
  });

  describe("fidelity", () => {
    const LINE = "const retryLimit = readLimit(3);";
    const createSourceRead = () =>
      createToolCall(
        "read",
        { filePath: "a.ts" },
        `${createText(1_500)}\n12:   ${LINE}\r\n${createText(1_500)}`,
      );
    const createReply = (text) => ({ type: "text", text });
    const createPatchCall = (...lines) =>
      createToolCall(
        "apply_patch",
        { patchText: ["*** Update File: b.ts", "@@", ...lines].join("\n") },
        "ok",
      );
    const getFidelityCounts = ({ totals }) => [
      totals.referencingSteps,
      totals.groundedSteps,
      totals.quotingEdits,
      totals.quotableEdits,
    ];

    for (const [use, last, expectedInContext, expectedOutOfContext] of [
      ["a name in a reply", createReply("Raise retryLimit."), [1, 1, 0, 0], [1, 0, 0, 0]],
      [
        "a name deep in an input",
        createToolCall("mcp", { terms: ["a\nreadLimit"] }, "ok"),
        [1, 1, 0, 0],
        [1, 0, 0, 0],
      ],
      [
        "prose, a new name and part of an old one",
        createReply("Export retryLim as newLimit."),
        [0, 0, 0, 0],
        [0, 0, 0, 0],
      ],
      [
        "an edit's old line",
        createToolCall("edit", { filePath: "b.ts", oldString: LINE }, "ok"),
        [1, 1, 1, 1],
        [1, 0, 1, 0],
      ],
      ["a patch's context", createPatchCall(` \t${LINE}`, "-never seen before"), [1, 1, 1, 1], [1, 0, 1, 0]],
      ["a line that a patch adds", createPatchCall(`+${LINE}`), [1, 1, 0, 0], [1, 0, 0, 0]],
    ]) {
      it(`checks whether the request still contained ${use}`, async () => {
        const messages = createHistory([createSourceRead(), ...createReadCalls(70), last]);
        const { none, own } = await replayMessages(messages);
        expect([getFidelityCounts(none), getFidelityCounts(own)]).to.eql([
          expectedInContext,
          expectedOutOfContext,
        ]);
        expect(
          getFidelityCounts((await replayMessages(messages, { context: 50_000 })).none),
          "after a compaction",
        ).to.eql(expectedOutOfContext);
      });
    }

    it("finds a name in a file that the user mentioned, and in the input of a folded call", async () => {
      const mention = createUserMessage("See.", {
        parts: [{ ...createReply("retryLimit"), synthetic: true }],
      });
      const steps = [
        createSourceRead(),
        createBashCall("grep readLimit", 0),
        ...createReadCalls(70),
        createReply("retryLimit"),
        createReply("readLimit"),
      ];
      expect(getFidelityCounts((await replayMessages([mention, ...createHistory(steps)])).own)).to.eql([
        3, 3, 0, 0,
      ]);
    });

    it("finds only the text that the work log retains", async () => {
      const lines = createArray(600, (index) => `step part_${index} is done`).with(400, "FAIL loud_test");
      const getGrounding = async (name, later) => {
        const run = createToolCall("bash", { command: "ls -R" }, lines.join("\n"));
        const { lean } = await replayMessages(
          createHistory([...createReadCalls(3), run, ...createReadCalls(later), createReply(name)]),
        );
        return [lean.dispositions[3].disposition.level, lean.totals.groundedSteps];
      };
      expect(await getGrounding("loud_test", 70)).to.eql(["excerpt", 1]);
      expect(await getGrounding("part_200", 70)).to.eql(["excerpt", 0]);
      expect(await getGrounding("loud_test", 400)).to.eql(["count", 0]);
    });

    it("counts a request as stale while it shows a copy of a file but not a later change", async () => {
      const { messages } = toRecording(
        createHistory([createReadCall("a.ts"), createEditCall("./a.ts"), ...createReadCalls(3)]),
      );
      const calls = messages.flatMap(({ steps }) => steps).flatMap((step) => step.calls);
      const references = await ReferenceIndex.build({ messages });
      const countStaleRequests = (...hidden) => {
        const counts = { ...ZERO_TOTALS };
        const fidelity = new FidelityChecker(counts, references, "/p");
        const isInContext = (call) => !hidden.includes(calls.indexOf(call));
        for (const message of messages.slice(1))
          fidelity.checkResponse(message, {
            sentSteps: [],
            isInContext,
            listCallsInContext: () => calls.filter(isInContext),
          });
        return counts.staleRequests;
      };
      expect([
        countStaleRequests(),
        countStaleRequests(0),
        countStaleRequests(0, 1),
        countStaleRequests(1),
      ]).to.eql([0, 0, 0, 3]);
    });

    it("finds no stale request in either profile, nor after a compaction", async () => {
      const steps = createArray(120, (index) =>
        index % 3 ? createReadCall(`f${index % 17}.ts`, 2_000) : createEditCall(`f${index % 7}.ts`),
      );
      const { none, own, lean } = await replayMessages(createHistory(steps));
      expect([none.totals.compactionCount, own.totals.foldedOutputs, lean.totals.loggedSteps]).not.to.include(
        0,
      );
      for (const { totals } of [none, own, lean])
        expect(totals).to.include({ requests: 120, staleRequests: 0 });
    });
  });

  describe("dispositions", () => {
    const messages = createHistory([
      createBashCall("test", 1),
      createReadCall("tiny.ts", 10),
      ...createReadCalls(82),
    ]);

    it("record when a call was folded or logged, or why it was kept", async () => {
      const { own, lean, calls } = await replayMessages(messages);
      const round = own.requests.findIndex(({ isRound }) => isRound) + 1;
      expect(calls[0]).to.include({ request: 1, tool: "bash", subject: "test" });
      const createExpected = (disposition, changedAt) => ({
        disposition,
        changedAt,
        retainedAt: undefined,
        compactedAt: undefined,
      });
      expect([0, 1, 2, 61, 83].map((index) => own.dispositions[index])).to.eql([
        createExpected({ kind: "kept", reason: "no-zero-exit" }),
        createExpected({ kind: "kept", reason: "too-small" }),
        createExpected({ kind: "folded", strategy: "oldest" }, round),
        createExpected({ kind: "kept", reason: "not-needed" }),
        createExpected({ kind: "kept", reason: "recent" }),
      ]);
      expect(lean.dispositions[5].disposition.kind).to.equal("logged");
    });

    it("have a description for each log level and each reason to keep a call", async () => {
      const getReasons = ({ dispositions }) =>
        dispositions.map((disposition) => describeDisposition(disposition, true)[1]);
      const runs = createArray(400, (index) => createBashCall(`make ${index}`, 1));
      const { lean } = await replayMessages(createHistory(runs));
      expect([...new Set(getReasons(lean))]).to.include.members([
        "by the end, only counted in the work log",
        "by the end, one line of the work log",
        "by the end, cut to an excerpt",
      ]);
      expect(getReasons(lean)[1]).to.include("only counted");

      const loading = createReadCall("src/a.ts", 1_000, { metadata: { loaded: ["src/AGENTS.md"] } });
      const { own } = await replayMessages(
        createHistory([
          createBashCall("x", 1),
          createBashCall("x", undefined),
          loading,
          createReadCall("AGENTS.md"),
          ...createReadCalls(70),
        ]),
      );
      expect(getReasons(own).slice(0, 4)).to.eql([
        "the command did not succeed",
        "the command has no exit status",
        "OpenCode added an instruction file to this read",
        "it is an instruction file",
      ]);
    });

    it("reflect the logged result, even if its step stays as an attachment step", async () => {
      const { lean } = await replayMessages(
        createHistory(createArray(25, () => createBashCall("make", 1, 2_000))),
      );
      const logged = lean.dispositions.filter(({ disposition }) => disposition.kind !== "kept");
      expect(logged).to.have.length.above(lean.totals.loggedSteps);
      for (const { disposition } of logged) expect(disposition).to.eql({ kind: "logged", level: "excerpt" });
    });

    it("record the compaction that removed a call, unless the call is in its tail", async () => {
      const { none } = await replayMessages(createRepeatedReads(40, 2_500));
      const after = none.requests.findIndex(({ triggersCompaction }) => triggersCompaction) + 2;
      expect([0, after - 3].map((index) => none.dispositions[index].compactedAt)).to.eql([after, undefined]);
      expect(describeDisposition(none.dispositions[after - 3], false)[1]).to.include(
        `the compaction at request ${after} kept it`,
      );
    });

    it("attribute a retained result to a file only if it shows one", async () => {
      const { lean } = await replayMessages(
        createHistory([
          ...createArray(20, (index) => createBashCall(`make ${index}`, 0, 2_000)),
          createReadCall("a.ts", 600),
          createBashCall("npm run check", 1, 600),
          ...createArray(4, (index) => createBashCall(`generate ${index}`, 0, 9_000)),
        ]),
        { settings: { ...EAGER, "dtc.maxHistoryTokens": 20_000, "dtc.batching": "never" } },
      );
      const [read, failure] = lean.dispositions.slice(20).map((each) => describeDisposition(each, true)[1]);
      expect(read).to.include("its file is being worked on");
      expect(failure).to.include("it failed").and.not.to.include("file");
    });

    it("are those of the last request if only compactions and messages follow it", async () => {
      const recording = toRecording(createHistory(createReadCalls(70)));
      const compaction = { steps: [], isResponse: false, compaction: { isManual: true } };
      const policies = [NO_PLUGIN, { id: "lean", getSettings: () => applyDefaults({ profile: "lean" }) }];
      const replay = (messages) => createReplayer(32_000).replay({ ...recording, messages }, { policies });
      const before = await replay(recording.messages);
      const after = await replay([...recording.messages, compaction, recording.messages[0], compaction]);
      for (const [id, { dispositions, totals }] of after.runs) {
        expect(dispositions).to.eql(before.runs.get(id).dispositions);
        expect(totals.loggedSteps).to.equal(before.runs.get(id).totals.loggedSteps);
        expect(totals.compactionCost).to.be.above(0);
      }
    });

    it("come with the files from which the model used a name that was out of context", async () => {
      const { none, lean, calls } = await replayMessages(
        createHistory([
          createToolCall("read", { filePath: "src/old.ts" }, `${createText(1_500)}\nparseField\n`),
          createToolCall(
            "write",
            { filePath: "/p/new.ts", content: `${createText(1_500)}\nretryLimit` },
            "ok",
          ),
          ...createReadCalls(150, 500),
          createBashCall("grep parseField retryLimit", 0),
        ]),
        { context: 1_000_000, settings: EAGER },
      );
      expect([none.missedFiles, lean.missedFiles]).to.eql([[], ["src/old.ts", "new.ts"]]);
      expect(calls[0].subject).to.equal("/p/src/old.ts");
    });

    it("record when media blocked folding", async () => {
      const image = createUserMessage("See.", { parts: [{ type: "file", mime: "image/png" }] });
      const { warnings, own } = await replayMessages([image, ...createHistory(createReadCalls(70))]);
      expect(warnings.at(-1)).to.include("kept 70 of its requests");
      expect(own.dispositions[0].disposition).to.eql({ kind: "kept", reason: "blocked" });
    });

    it("come with a prompt breakdown whose parts add up", async () => {
      const { own } = await replayMessages(
        withReportedGrowth(createHistory(createArray(30, () => createBashCall("test", 1))), 1_300),
      );
      const { request, promptTokens, overheadTokens, retained, foldableTokens } = own.breakdown;
      expect(promptTokens).to.equal(own.requests[request - 1].prompt);
      expect(retained[0].cause).to.equal("no-zero-exit");
      expect(retained[0].tokens / (promptTokens - overheadTokens)).to.be.above(0.9);
      expect(foldableTokens).to.be.within(0, retained.length + 2);
      expect(overheadTokens + sum(retained, ({ tokens }) => tokens) + foldableTokens).to.equal(promptTokens);
    });
  });

  it("shortens nothing when the settings turn folding off", async () => {
    const { none, own, lean } = await replayMessages(createHistory(createReadCalls(80)), {
      settings: { "dtc.enabled": false },
    });
    expect([own.totals, lean.totals]).to.eql([none.totals, none.totals]);
    expect(own.isFoldingOn).to.equal(false);
  });

  it("runs equal policies once, and awaits the progress callback after each message", async () => {
    const events = [];
    const onProgress = async (done, total) => {
      events.push(`${done}/${total}`);
      await new Promise((resolve) => setImmediate(resolve));
      events.push("other work");
    };
    const result = await replayMessages(createHistory(createReadCalls(1)), {
      settings: { profile: "lean", "dtc.batching": "never" },
      onProgress,
    });
    const preparing = [0, 0, 0, 0];
    expect(events).to.eql([...preparing, 1, 2, 3, 4].flatMap((done) => [`${done}/4`, "other work"]));
    expect(getPolicyResult(result, "lean")).to.equal(getPolicyResult(result, "own"));
    expect(() => getPolicyResult(result, "other")).to.throw("not replayed");
  });

  it("rejects a window that the output limit fills", async () => {
    const error = await replayMessages(createHistory(createReadCalls(1)), { context: 8_000 }).catch(
      (thrown) => thrown,
    );
    expect(error.message).to.include("no space for input");
  });
});
