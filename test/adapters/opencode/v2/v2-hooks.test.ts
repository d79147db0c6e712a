import { readFileSync, statSync, writeFileSync } from "node:fs";
import { setImmediate as settled } from "node:timers/promises";
import { expect } from "chai";
import sinon from "sinon";
import { createV2Rules } from "../../../../src/adapters/opencode/v2/v2-rules.js";
import plugin from "../../../../src/index.js";
import { EAGER_SETTINGS, startV2 } from "../../../support/fake-hosts.js";
import { createText } from "../../../support/text.js";
import { SESSION_ID } from "../../../support/v1-messages.js";
import {
  createToolCall,
  createHookEvent,
  findFoldedIndexes,
  createReadCall,
  createReadCalls,
  createShellCall,
  createHistory,
} from "../../../support/v2-messages.js";

const readLastStatistics = ({ logFile }) =>
  JSON.parse([...readFileSync(logFile, "utf8").matchAll(/statistics (.*)/g)].at(-1)[1]);

async function getFoldedIndexes(
  history,
  { hook = "context", event = createHookEvent(history), ...options } = {},
) {
  const host = await startV2({ dtc: EAGER_SETTINGS, ...options });
  host.context.session.context.resolves(history);
  await host.hooks[hook](event);
  return findFoldedIndexes(event);
}

/** Returns true if `entry` is folded. Asserts that the next read is, so a skipped request can't pass for protection. */
async function isFolded(entry, dtc = {}) {
  const folded = await getFoldedIndexes(createHistory([entry, ...createReadCalls(2)]), {
    dtc: { ...EAGER_SETTINGS, ...dtc },
  });
  expect(folded).to.include(1);
  return folded.includes(0);
}

describe("OpenCode 2 hooks", () => {
  it("do nothing under the early loader of 1.19", async () => {
    for (const context of [{}, { session: {} }, undefined])
      expect(await plugin.setup(context)).to.equal(undefined);
  });

  it("register no title hook, and no tool when disabled", async () => {
    expect((await startV2()).hooks).to.have.all.keys("context", "compaction", "generate");
    expect((await startV2({ settings: { tool: { enabled: false } } })).tools).to.eql({});
    expect((await startV2({ settings: { enabled: false } })).tools).to.eql({});
  });

  it("fold a search, and a shell with a stored exit 0", async () => {
    for (const entry of [
      createToolCall("grep", {}),
      createToolCall("glob", {}),
      createShellCall("ls", { exit: 0 }),
    ])
      expect(await isFolded(entry)).to.equal(true);
  });

  const image = [
    { type: "text", text: createText(1_000) },
    { type: "file", mime: "image/png", uri: "data:" },
  ];
  for (const [title, entry] of Object.entries({
    "exit 1": createShellCall("ls", { exit: 1 }),
    "no exit": createShellCall("ls", {}),
    "a timeout": createShellCall("ls", { exit: 0, timeout: true }),
    "a command sent to the background": createToolCall(
      "shell",
      { command: "ls", background: true },
      { metadata: { exit: 0 } },
    ),
    "a command that still runs": createShellCall("ls", { exit: 0, status: "running" }),
    "an error": createReadCall("a.ts", { status: "error", error: { message: "no" } }),
    "a sub-agent's result": createToolCall("subagent", {}),
    "a skill": createToolCall("skill", {}),
    "an instruction read": createReadCall("pkg\\AGENTS.md"),
    "a provider-executed tool": { ...createReadCall("a.ts"), executed: true },
    "an attachment": createReadCall("a.png", { content: image }),
  })) {
    it(`keep ${title}`, async () =>
      expect(await isFolded(entry, { foldableTools: ["*"], foldAroundMedia: true })).to.equal(false));
  }

  it("keep a provider-executed tool that is flagged only on its call or only on its result", async () => {
    const history = createHistory(createReadCalls(4));
    const event = createHookEvent(history);
    const parts = event.messages.flatMap(({ content }) => content);
    parts.filter(({ type }) => type === "tool-call")[0].providerExecuted = true;
    parts.filter(({ type }) => type === "tool-result")[1].providerExecuted = true;
    expect(await getFoldedIndexes(history, { event })).to.eql([2]);
  });

  it("treat bash as an alias of shell in protectedTools", async () => {
    for (const name of ["bash", "shell"])
      expect(await isFolded(createShellCall("ls", { exit: 0 }), { protectedTools: [name] })).to.equal(false);
  });

  it("match exit codes by index when ids repeat within a step", async () => {
    const step = [
      createShellCall("a", { exit: 1 }),
      createShellCall("b", { exit: 0 }),
      createReadCall("c"),
      createShellCall("d", { exit: 2 }),
    ];
    expect(await getFoldedIndexes(createHistory([step, createReadCall("recent")]))).to.eql([1, 2]);
  });

  it("ignore exit codes when stored history lacks the step or mismatches it", async () => {
    const createEvent = () =>
      createHookEvent(
        createHistory([
          [createShellCall("a", { exit: 1 }), createShellCall("b", { exit: 1 })],
          ...createReadCalls(2),
        ]),
      );
    for (const history of [[], createHistory([createShellCall("a", { exit: 0 })])])
      expect(await getFoldedIndexes(history, { event: createEvent() })).to.eql([2]);
  });

  it("fold in rounds when stored history reports cache use", async () => {
    expect(await getFoldedIndexes(createHistory(createReadCalls(68)), { dtc: {} })).to.have.length.within(
      1,
      3,
    );
    expect(await getFoldedIndexes(createHistory(createReadCalls(68), 1), { dtc: {} })).to.have.length.above(
      40,
    );
  });

  it("fold a superseded read first, unless the later read was truncated", async () => {
    const createPage = (last, footer = "") =>
      createReadCall("a.ts", {
        content: [{ type: "text", text: `Read file a.ts, lines 1-${last}\n${createText(1_000)}${footer}` }],
      });
    const dtc = { ...EAGER_SETTINGS, supersededReads: true, maxHistoryTokens: 3_000 };
    const getFoldsWith = (later) =>
      getFoldedIndexes(createHistory([createReadCall("old"), createPage(10), later]), { dtc });
    expect(await getFoldsWith(createPage(20))).to.eql([1]);
    expect(
      await getFoldsWith(createPage(20, "\n[Output truncated. Continue reading with offset: 21]")),
    ).to.eql([0]);
  });

  for (const hook of ["compaction", "generate"]) {
    it(`give ${hook} the last request's folds, and start no round`, async () => {
      expect(await getFoldedIndexes(createHistory(createReadCalls(5), 1))).to.eql([0, 1, 2, 3]);
      expect(await getFoldedIndexes(createHistory(createReadCalls(5), 1), { hook })).to.eql([0, 1, 2]);
    });
  }

  it("fold a compaction request further only as its model's limit and the system text require", async () => {
    const history = createHistory(
      [...createReadCalls(12, 5_000), createReadCall("large.ts", { tokens: 32_000 })],
      1,
    );
    const options = { hook: "compaction", dtc: {} };
    // The large read may have twice its estimated tokens.
    expect(await getFoldedIndexes(history, options)).to.eql([0, 1, 2, 3, 4, 5]);
    const event = { ...createHookEvent(history), system: [{ type: "text", text: createText(5_000) }] };
    expect(await getFoldedIndexes(history, { ...options, event })).to.eql([0, 1, 2, 3, 4, 5, 6]);
  });

  it("keep the target below the host's threshold for every window", async () => {
    expect(
      [100_000, 31_999, 32_000, 1_000_000].map((context) => createV2Rules().getThresholdTokens({ context })),
    ).to.eql([84_000, 27_200, 16_000, 850_000]);
    for (const context of [8_000, 31_999, 32_000, 40_000, 64_000, 106_667, 200_000, 2_000_000]) {
      for (const limit of [
        { context, output: 1_000 },
        { context: context * 2, input: context, output: 1_000 },
      ]) {
        const host = await startV2({ limit, dtc: { targetRatio: 1 }, settings: { debug: true } });
        await host.hooks.context(createHookEvent(createHistory([])));
        expect(readLastStatistics(host).target)
          .to.be.above(0)
          .and.below(createV2Rules().getThresholdTokens({ context }));
      }
    }
  });

  it("send the request unchanged for media, unsupported parts, or a frozen result", async () => {
    const history = createHistory(createReadCalls(3));
    for (const corruptEvent of [
      ({ messages }) => messages[0].content.push({ type: "media" }),
      ({ messages }) => messages[0].content.push({ type: "compaction" }),
      ({ messages }) => Object.freeze(messages[4].content[0]),
    ]) {
      const event = createHookEvent(history);
      corruptEvent(event);
      expect(await getFoldedIndexes(history, { event })).to.eql([]);
    }
  });

  it("send the request unchanged when stored history times out after 2 s", async () => {
    const host = await startV2({ dtc: EAGER_SETTINGS, settings: { debug: true } });
    host.context.session.context.returns(new Promise(() => {}));
    const event = createHookEvent(createHistory(createReadCalls(3)));
    const clock = sinon.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    try {
      await Promise.all([host.hooks.context(event), clock.tickAsync(2_000)]);
    } finally {
      clock.restore();
    }
    expect(findFoldedIndexes(event)).to.eql([]);
    expect(readLastStatistics(host).reason).to.equal("history-unavailable");
  });

  it("recall by ids that are unique even when the provider's repeat", async () => {
    const host = await startV2();
    const history = createHistory([createReadCalls(2, 50)]);
    host.context.session.context.resolves(history);
    const recall = async (input) =>
      (await host.tools.dcp_recall.execute(input, { sessionID: SESSION_ID })).content;
    const [, id] = /id: (\S+)/.exec(await recall({ query: ".ts" }));
    expect(await recall({ query: ".ts", id })).to.include(history[1].content[1].state.content[0].text);
  });

  it("discard a deleted session's pending prune", async () => {
    let emit;
    const events = [new Promise((resolve) => (emit = resolve))];
    const host = await startV2({ dtc: { ...EAGER_SETTINGS, maxHistoryTokens: null }, events });
    for (const sessionID of [SESSION_ID, "kept"]) await host.tools.dcp_prune.execute({}, { sessionID });
    emit({ type: "session.deleted", data: { sessionID: SESSION_ID } });
    await settled();
    const requests = [SESSION_ID, "kept"].map((sessionID) => ({
      ...createHookEvent(createHistory(createReadCalls(2))),
      sessionID,
    }));
    await Promise.all(requests.map(host.hooks.context));
    expect(requests.map(findFoldedIndexes)).to.eql([[], [0]]);
  });

  it("rotate the log once it exceeds 1 MiB", async () => {
    const host = await startV2({ settings: { debug: true, tailTurns: 1 } });
    expect(readFileSync(host.logFile, "utf8")).to.include("is retired");
    writeFileSync(host.logFile, "x".repeat(1_100_000));
    await host.hooks.context(createHookEvent(createHistory([])));
    expect(statSync(host.logFile).size).to.be.within(1, 1_000);
  });
});
