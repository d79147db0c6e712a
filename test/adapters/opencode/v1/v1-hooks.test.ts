import { setImmediate as settled } from "node:timers/promises";
import { expect } from "chai";
import sinon from "sinon";
import { MAX_SESSIONS } from "../../../../src/adapters/memory/memory-session-state.js";
import {
  EAGER_SETTINGS,
  getFoldedIndexes,
  MODEL_LIMITS,
  startV1,
  getRequestStatistics,
} from "../../../support/fake-hosts.js";
import { createText, createArray } from "../../../support/text.js";
import {
  findFoldedIndexes,
  createHistory,
  assignSessionId,
  createReadCall,
  createReadCalls,
  createResponse,
  SESSION_ID,
  createToolCall,
  listToolParts,
  createUserMessage,
  stringifyWithoutFoldMarks,
} from "../../../support/v1-messages.js";

const NO_HISTORY_LIMIT = { ...EAGER_SETTINGS, maxHistoryTokens: null };
const MESSAGES = createHistory(createReadCalls(3));
const FOLDED = [0, 1];

const createDeletedEvent = (id) => ({ event: { type: "session.deleted", properties: { info: { id } } } });

describe("OpenCode 1 hooks", () => {
  describe("identity and limits", () => {
    const limits = {
      model: { context: 200_000, output: 32_000 },
      large: { context: 1_000_000, output: 32_000 },
    };

    it("takes the latest user message's model on the very first request after each switch", async () => {
      const host = await startV1({ limits, settings: { debug: true } });
      const messages = [];
      const targets = [];
      for (const model of ["model", "large", "model"]) {
        messages.push(createUserMessage("Next.", { model }));
        await host.sendAndFindFolds(messages);
        targets.push(host.getStatistics().target);
      }
      expect(targets).to.eql([117_600, 677_600, 117_600]);
    });

    it("ignores the model of an older message that follows a compaction", async () => {
      const [older, newer] = [createUserMessage(), createUserMessage("Next.", { model: "large" })];
      expect((await getRequestStatistics([newer, older], {}, { limits })).target).to.equal(677_600);
    });

    it("doesn't reuse the limits of an earlier request", async () => {
      const host = await startV1({ dtc: EAGER_SETTINGS });
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
      host.client.config.providers.resolves({ error: "down" });
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
    });

    it("applies the environment's output cap only if it is valid", async () => {
      const getTargetWithCap = async (cap) => {
        const options = {
          limits: { model: { context: 200_000, output: 100_000 } },
          env: { OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX: cap },
        };
        return (await getRequestStatistics(MESSAGES, {}, options)).target;
      };
      expect(await getTargetWithCap("100000")).to.equal(70_000);
      for (const cap of ["", "0", "-5", "1.5", "many"]) expect(await getTargetWithCap(cap)).to.equal(117_600);
    });

    for (const [title, messages, reason] of [
      ["two sessions", [...MESSAGES, ...assignSessionId("other", [createUserMessage()])], "no-identity"],
      ["no session", assignSessionId(undefined, MESSAGES), "no-identity"],
      ["no user message", MESSAGES.slice(1), "no-identity"],
      ["no model", [createUserMessage("Next.", { model: "" }), ...MESSAGES.slice(1)], "no-identity"],
      ["an unknown model", [...MESSAGES, createUserMessage("Next.", { model: "other" })], "unknown-model"],
      ["an unsupported part", [...MESSAGES, createResponse({ type: "hologram" })], "unfamiliar-content"],
      [
        "live media",
        [...MESSAGES, createUserMessage("See.", { parts: [{ type: "file", mime: "application/pdf" }] })],
        "media",
      ],
    ]) {
      it(`sends a request with ${title} unchanged, and logs the reason`, async () => {
        expect(await getFoldedIndexes(messages)).to.eql([]);
        expect(await getRequestStatistics(messages, EAGER_SETTINGS)).to.include({ reason, foldedTools: 0 });
      });
    }

    it("starts without waiting for the client, and times out a request after 2 s", async () => {
      const neverResolve = () => new Promise(() => {});
      const client = {
        config: { providers: sinon.spy(neverResolve) },
        app: { log: sinon.spy(neverResolve) },
        tui: { showToast: neverResolve },
      };
      const host = await startV1({ dtc: EAGER_SETTINGS, settings: { tailTurns: 1 }, client });
      expect(client.config.providers.called).to.equal(false);

      const clock = sinon.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
      try {
        let folded;
        void host.sendAndFindFolds(MESSAGES).then((result) => (folded = result));
        await clock.tickAsync(1_999);
        expect(folded).to.equal(undefined);
        await clock.tickAsync(1);
        expect(folded).to.eql([]);
      } finally {
        clock.restore();
      }
    });
  });

  describe("the commit", () => {
    it("sets the fold mark on the host's objects and changes nothing else, including a 20 kB write", async () => {
      const messages = createHistory([
        createToolCall("write", { filePath: "w.ts", content: createText(6_000) }, "ok"),
        ...createReadCalls(2),
      ]);
      const [original, parts] = [JSON.stringify(messages), listToolParts(messages)];
      await (await startV1({ dtc: EAGER_SETTINGS })).transform(messages);
      expect(parts[1].state.time).to.eql({ start: 1, end: 2, compacted: 1 });
      expect(stringifyWithoutFoldMarks(messages)).to.equal(original);
    });

    it("folds only old parts when every call has the same id", async () => {
      expect(
        await getFoldedIndexes(
          createHistory(createReadCalls(3).map((part) => ({ ...part, callID: "same", id: "same" }))),
        ),
      ).to.eql(FOLDED);
    });

    it("rolls back every fold mark if one part is frozen", async () => {
      const messages = createHistory([
        createReadCall("a.ts", 1_000, { time: { compacted: 0 } }),
        ...createReadCalls(3),
      ]);
      Object.freeze(listToolParts(messages)[2].state.time);
      const original = structuredClone(messages);
      const host = await startV1({ dtc: EAGER_SETTINGS, settings: { debug: true } });
      await host.transform(messages);
      expect(messages).to.eql(original);
      expect(host.getStatistics()).to.include({ reason: "commit-failed", foldedTools: 0 });
      expect(host.listToasts()).to.eql([]);
    });

    it("succeeds even if logging and toasts fail", async () => {
      for (const fail of [sinon.stub().throws(), sinon.stub().rejects()]) {
        const options = {
          settings: { debug: true, tailTurns: 1 },
          client: { app: { log: fail }, tui: { showToast: fail } },
        };
        expect(await getFoldedIndexes(MESSAGES, EAGER_SETTINGS, options)).to.eql(FOLDED);
        await settled();
      }
    });

    it("folds a 10 MB history", async () => {
      const messages = createHistory(createReadCalls(1_000, 3_000), { cached: 1 });
      await (await startV1()).transform(messages);
      expect(findFoldedIndexes(messages)).to.have.length.above(975);
    });
  });

  describe("dcp_prune", () => {
    it("folds the next request of its own session once, however often it is called", async () => {
      const host = await startV1({ dtc: NO_HISTORY_LIMIT });
      await Promise.all(createArray(20, () => host.prune()));
      expect(await host.sendAndFindFolds(assignSessionId("other", MESSAGES))).to.eql([]);
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
    });

    it("stays pending across a compaction", async () => {
      const host = await startV1({ dtc: NO_HISTORY_LIMIT });
      await host.prune();
      await host.startCompaction();
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
    });

    it("shows a toast with the reason if media prevents folding", async () => {
      const host = await startV1({ dtc: NO_HISTORY_LIMIT });
      await host.prune();
      expect(
        await host.sendAndFindFolds([
          ...MESSAGES,
          createUserMessage("See.", { parts: [{ type: "file", mime: "image/png" }] }),
        ]),
      ).to.eql([]);
      expect(host.listToasts()[0]).to.include("dtc.foldAroundMedia");
    });

    it("and dcp_recall are registered only if the settings enable them", async () => {
      const listToolNames = async (settings) => Object.keys((await startV1({ settings })).hooks.tool ?? {});
      expect(await listToolNames({})).to.eql(["dcp_prune", "dcp_recall"]);
      expect(await listToolNames({ tool: { recall: false } })).to.eql(["dcp_prune"]);
      expect(await listToolNames({ tool: { enabled: false } })).to.eql([]);
      for (const settings of [{ enabled: false }, { dtc: { enabled: false } }])
        expect(await listToolNames(settings)).to.eql([]);
    });
  });

  it("recalls only from the calling session's stored history", async () => {
    const host = await startV1();
    const cleared = createReadCall("a.ts", 100, { time: { compacted: 5 } });
    host.client.session.messages.resolves({
      data: createHistory([
        cleared,
        createToolCall("read", { filePath: "a.ts" }, undefined, { status: "running" }),
      ]),
    });
    const answer = await host.hooks.tool.dcp_recall.execute({ query: "a.ts" }, { sessionID: SESSION_ID });
    expect(answer.endsWith(`\n\n${cleared.state.output}`)).to.equal(true);
    expect(host.client.session.messages.args).to.eql([[{ path: { id: SESSION_ID } }]]);
  });

  describe("a pending compaction", () => {
    it("applies to one transform of its own session while a sub-agent interleaves", async () => {
      const host = await startV1({ dtc: EAGER_SETTINGS });
      await host.startCompaction();
      await host.hooks["chat.params"]({ sessionID: SESSION_ID, agent: "title" });
      expect(await host.sendAndFindFolds(assignSessionId("child", MESSAGES))).to.eql(FOLDED);
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
    });

    it("is cleared by a transform with no messages", async () => {
      const host = await startV1({ dtc: EAGER_SETTINGS });
      await host.startCompaction();
      await host.transform([]);
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
    });

    it("is kept if another session's transform has no messages", async () => {
      const host = await startV1({ dtc: EAGER_SETTINGS });
      for (const sessionID of [SESSION_ID, "empty", "also empty"]) await host.startCompaction(sessionID);
      await host.transform([]);
      await host.hooks["chat.params"]({ sessionID: "empty", agent: "compaction" });
      await host.hooks.event({
        event: { type: "session.compacted", properties: { sessionID: "also empty" } },
      });
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
      for (const sessionID of ["empty", "also empty"])
        expect(await host.sendAndFindFolds(assignSessionId(sessionID, MESSAGES))).to.eql(FOLDED);
    });

    it("logs a warning if it exceeds the capacity", async () => {
      const host = await startV1({ dtc: EAGER_SETTINGS });
      for (let index = 0; index < MAX_SESSIONS; index++) await host.startCompaction(`s${index}`);
      await host.startCompaction("s0");
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
      await host.startCompaction();
      await host.startCompaction();
      expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
      expect(host.listLogs().filter(({ message }) => message.includes("go out unchanged"))).to.have.length(1);
    });
  });

  it("discards a deleted session's state", async () => {
    const host = await startV1({ dtc: NO_HISTORY_LIMIT, settings: { debug: true } });
    await host.prune();
    await host.startCompaction();
    await host.hooks.event(createDeletedEvent(SESSION_ID));
    expect(await host.sendAndFindFolds(MESSAGES)).to.eql([]);
    expect(host.getStatistics().purpose).to.equal("request");
  });

  it("changes neither the host's config nor the compaction prompt, and adds no command", async () => {
    const { hooks } = await startV1();
    const [config, summary] = [{ compaction: { auto: true } }, { context: [], prompt: undefined }];
    await hooks.config(config);
    await hooks["experimental.session.compacting"]({ sessionID: SESSION_ID }, summary);
    expect([config, summary]).to.eql([{ compaction: { auto: true } }, { context: [], prompt: undefined }]);
    expect(hooks).not.to.have.any.keys("command.execute.before", "experimental.chat.system.transform");
  });

  it("isolates two projects in one process", async () => {
    const files = { ".opencode/dcp.jsonc": '{ "dtc": { "protectRecentSteps": 2 } }' };
    const first = await startV1({ dtc: NO_HISTORY_LIMIT, files });
    const second = await startV1({
      dtc: NO_HISTORY_LIMIT,
      limits: { model: { ...MODEL_LIMITS, context: 9_000 } },
    });
    await first.prune();
    await second.startCompaction();
    expect(await first.sendAndFindFolds(MESSAGES)).to.eql([0]);
    expect(await first.sendAndFindFolds(MESSAGES)).to.eql([]);
    await second.transform([]);
    expect(await second.sendAndFindFolds(MESSAGES)).to.eql(FOLDED);
    expect([first.listToasts()[0], second.listToasts()[0]].map((toast) => toast.slice(0, 8))).to.eql([
      "Folded 1",
      "Folded 2",
    ]);
  });
});
