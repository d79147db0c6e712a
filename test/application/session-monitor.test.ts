import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import sinon from "sinon";
import { encodePacket, decodePacket } from "../../src/adapters/opencode/shared/tui-protocol.js";
import { TimeSliceScheduler } from "../../src/adapters/opencode/shared/scheduling.js";
import { registerCleanup } from "../support/clean-up.js";
import { MODEL_LIMITS } from "../support/fake-hosts.js";
import { waitForText, HISTORIES, openTui, SERVERS } from "../support/fake-tui.js";
import { createTempDirectory } from "../support/paths.js";
import { createText, createArray } from "../support/text.js";
import * as v1 from "../support/v1-messages.js";

const CONTROLS_PATH = `opencode/dcp/controls/${v1.SESSION_ID}.json`;

/** Creates a home directory that persists across server plugin restarts. */
function createHome(files = {}) {
  const home = createTempDirectory({ "opencode/dcp.json": '{ "autoUpdate": false }', ...files });
  return { home, env: { XDG_DATA_HOME: home, XDG_CONFIG_HOME: home } };
}

for (const [name, start] of Object.entries(SERVERS)) {
  const createHistory = HISTORIES[name];

  describe(`the server and TUI plugins on ${name}`, () => {
    it("send and load nothing until a TUI connects", async () => {
      const server = await start();
      const packets = [];
      server.out.on("packet", (sent) => packets.push(sent));
      expect(await server.sendRequest(createHistory(40, 2_500))).to.not.eql([]);
      server.historyStub.resetHistory();
      await server.finishStep(50_000);
      await server.finishCompaction();
      await server.sendPacket("session.new");
      await sleep(20);
      expect([packets, server.historyStub.callCount]).to.eql([[], 0]);
    });

    it("show the prediction, then the provider's count, and keep a sub-agent's status separate", async () => {
      const server = await start();
      const tui = openTui(server);
      await tui.waitForSidebar("No request yet");
      const folded = await server.sendRequest(createHistory(40, 2_500));
      expect(await tui.waitForSidebar(`${folded.length} old outputs folded`)).to.match(
        /^Over [\d,]+ tokens sent$/m,
      );
      await server.finishStep(54_321);
      const parents = await tui.waitForSidebar("\n54,321 tokens sent");

      const child = openTui(server, "ses_child");
      await server.sendRequest(createHistory(2, 100), "ses_child");
      await server.finishStep(777, "ses_child");
      await child.waitForSidebar("777 tokens sent");
      expect(await tui.waitForSidebar("")).to.equal(parents);
    });

    it("show the same status after a restart, even with a pending prune", async () => {
      const { env } = createHome();
      const history = createHistory(36, 2_500, 54_321);
      const first = await start({ env });
      await first.sendRequest(history.slice(0, -1));
      await first.finishStep(54_321);
      first.storeHistory(history);
      const tui = openTui(first);
      tui.runCommand("dcp-prune");
      const before = await tui.waitForSidebar("Folds at the next request");
      expect(before).to.include("54,321 tokens sent").and.include("in 1 round");

      const second = await start({ env });
      second.storeHistory(history);
      expect(await openTui(second).waitForSidebar("sent")).to.equal(before);
    });

    it("prune at the next request, store only ids and flags, and delete them with the session", async () => {
      const { home, env } = createHome();
      const server = await start({ env });
      const history = createHistory(12, 2_500);
      expect(await server.sendRequest(history)).to.eql([]);
      server.storeHistory(history);
      const tui = openTui(server);
      tui.runCommand("dcp-prune");
      await tui.waitForToast("The next request will fold");
      const folded = await server.sendRequest(history);
      await tui.waitForSidebar(`${folded.length} old outputs folded in 1 round`);
      expect(await (await start({ env })).sendRequest(history)).to.eql(folded);

      const { id, time } = history.at(-1).info ?? history.at(-1);
      expect(JSON.parse(readFileSync(join(home, CONTROLS_PATH), "utf8"))).to.eql({
        version: 3,
        pruneAsked: false,
        paused: false,
        pins: [],
        marks: [{ stepId: id, ...(time && { stepTime: time.created }), action: "prune" }],
      });
      await server.deleteSession();
      await waitForText("false", () => String(existsSync(join(home, CONTROLS_PATH))));
    });

    for (const [state, options, reads, expectedToast] of [
      ["the session is empty", {}, undefined, "nothing to fold"],
      ["every step is recent", {}, 4, "nothing to fold"],
      ["every step is recent, under lean", { settings: { profile: "lean" } }, 2, "nothing to fold"],
      ["every tool is protected", { dtc: { protectedTools: ["read"] } }, 20, "nothing to fold"],
      [
        "folding is off",
        { settings: { models: { "p/*": { dtc: { enabled: false } } } } },
        20,
        '"dtc.enabled" is false',
      ],
    ]) {
      it(`reject a prune when ${state}`, async () => {
        const { home, env } = createHome({
          "opencode/dcp.json": JSON.stringify({ autoUpdate: false, dtc: options.dtc, ...options.settings }),
        });
        const server = await start({ env });
        if (reads) server.storeHistory(createHistory(reads, 2_500));
        const tui = openTui(server);
        tui.runCommand("dcp-prune");
        await tui.waitForToast(expectedToast);
        expect(existsSync(join(home, CONTROLS_PATH))).to.equal(false);
      });
    }

    it("follow an undo and a redo, also across a restart", async () => {
      const [early, late] = [createHistory(3, 100, 9_000), createHistory(41, 2_500, 54_321).slice(4)];
      const history = [...early, ...late];
      const server = await start();
      const tui = openTui(server);
      await server.sendRequest(history.slice(0, -1));
      server.storeHistory(history);
      await server.finishStep(54_321);
      await tui.waitForSidebar("old outputs folded");

      await server.undo(late[0]);
      expect(await tui.waitForSidebar("9,000 tokens sent")).to.include("Nothing folded");
      expect((await tui.openPinList()).lines).to.have.length.at.most(3);
      await server.undo(early[0]);
      await tui.waitForSidebar("No request yet");
      await server.undo();
      await tui.waitForSidebar("54,321 tokens sent");

      const restarted = await start();
      restarted.storeHistory(history);
      await restarted.undo(late[0]);
      await openTui(restarted).waitForSidebar("9,000 tokens sent");
    });

    it("keep the provider's count when the current settings would have sent a different request", async () => {
      const server = await start();
      server.storeHistory(createHistory(40, 2_500, 9_000));
      expect(await openTui(server).waitForSidebar("old outputs to fold")).to.include("\n9,000 tokens sent");
    });

    it("pause and resume", async () => {
      const server = await start({ dtc: { targetRatio: 0.4 } });
      const history = createHistory(24, 2_500);
      const tui = openTui(server);
      tui.runCommand("dcp-pause");
      await tui.waitForSidebar("Paused");
      await server.sendRequest(history.slice(0, 3));
      expect(await server.sendRequest(history)).to.eql([]);

      tui.runCommand("dcp-pause");
      await tui.waitForSidebar("Resumes at the next request");
      expect(await server.sendRequest(history)).to.not.eql([]);
      expect(await tui.waitForSidebar("in 1 round")).to.not.match(/Paused|Resumes/);
    });

    it("toast startup notices and a corrupt store once each, and continue folding", async () => {
      const { env } = createHome({
        [CONTROLS_PATH]: "{",
        "opencode/dcp.json": '{ "autoUpdate": false, "debug": 7 }',
      });
      const server = await start({ env });
      const tui = openTui(server);
      await tui.waitForToast("can't be used");
      tui.runCommand("dcp");
      expect(await server.sendRequest(createHistory(40, 2_500))).to.not.eql([]);
      await tui.waitForToast("Folded");
      expect(tui.toasts.map((toast) => /debug|can't be used|Folded/.exec(toast)?.[0])).to.eql([
        "debug",
        "can't be used",
        "Folded",
      ]);
    });

    it("report unavailable stored history, and retry at the next command", async () => {
      const server = await start();
      server.historyStub.rejects(new Error("gone"));
      const tui = openTui(server);
      await tui.waitForSidebar("The stored history didn't arrive");
      server.historyStub.reset();
      server.storeHistory(createHistory(3, 100, 9_000));
      tui.runCommand("dcp");
      await tui.waitForSidebar("9,000 tokens sent");
    });

    it("show the cause and no estimate for lean when a model has no limits", async () => {
      const limit = { context: 0, output: 0 };
      const server = await start({ limit, limits: { model: limit } });
      server.storeHistory(createHistory(3, 100, 9_000));
      const tui = openTui(server);
      tui.runCommand("dcp");
      expect(await tui.waitForDialog("No plugin"))
        .to.include("limit.context")
        .and.include("9,000 tokens sent")
        .and.not.include("The lean profile would");
    });

    it("acknowledge a request of another protocol version without executing it", async () => {
      const { home, env } = createHome();
      const server = await start({ env });
      const packets = [];
      server.out.on("packet", (sent) => packets.push(sent));
      await server.sendPacket(
        encodePacket("server", { version: 1, type: "prune", sessionId: v1.SESSION_ID }),
      );
      await waitForText("ack", () => packets.join());
      expect([packets.length, existsSync(join(home, CONTROLS_PATH))]).to.eql([1, false]);
    });
  });
}

describe("the sidebar after a compaction", () => {
  const createCompaction = (tailStart) => {
    const request = v1.createUserMessage("", {
      parts: [{ type: "compaction", tail_start_id: tailStart.info.id }],
    });
    const info = { summary: true, finish: "stop", parentID: request.info.id };
    return [request, v1.createResponse({ type: "text", text: createText(1_000) }, info)];
  };
  const parsePromptTokens = (sidebar) =>
    Number(/(?:Over|About) ([\d,]+) tokens to send/.exec(sidebar)[1].replaceAll(",", ""));

  it("on OpenCode 1 measures the compaction summary and its tail, not the compaction request", async () => {
    const server = await SERVERS["OpenCode 1"]();
    const history = HISTORIES["OpenCode 1"](40, 2_500);
    const tui = openTui(server);
    await server.sendRequest(history);
    await server.finishStep(54_321);
    await tui.waitForSidebar("54,321");

    await server.startCompaction();
    await server.sendRequest(history.slice(0, -2));
    await server.finishStep(11_111);
    await tui.waitForSidebar("54,321");
    server.storeHistory([...history, ...createCompaction(history.at(-2))]);
    await server.finishCompaction();
    expect(parsePromptTokens(await tui.waitForSidebar("Nothing folded"))).to.be.within(6_000, 6_500);
  });

  it("includes the overhead, derived from the session's first usage", async () => {
    const server = await SERVERS["OpenCode 1"]();
    const history = HISTORIES["OpenCode 1"](1, 100, 6_700);
    server.storeHistory([...history, ...createCompaction(history.at(-1))]);
    const [, size] = /About ([\d,]+) tokens to send/.exec(await openTui(server).waitForSidebar("to send"));
    expect(Number(size.replace(",", ""))).to.be.within(7_700, 7_950);
  });

  it("on OpenCode 1 shows the latest response after a restart, not a user's shell command", async () => {
    const server = await SERVERS["OpenCode 1"]();
    const history = HISTORIES["OpenCode 1"](40, 2_500);
    const command = { ...v1.createResponse([]), parts: [v1.createBashCall("ls", undefined)] };
    const later = HISTORIES["OpenCode 1"](1, 100, 9_000);
    server.storeHistory([...history, ...createCompaction(history.at(-2)), ...later, command]);
    expect(await openTui(server).waitForSidebar("9,000 tokens sent")).to.include("Nothing folded");
  });

  it("on OpenCode 2 follows a compaction without loading the earlier history", async () => {
    const server = await SERVERS["OpenCode 2"]();
    const history = HISTORIES["OpenCode 2"](3, 100, 9_000);
    const tui = openTui(server);
    await server.sendRequest(history);
    await tui.waitForSidebar("sent");
    server.context.session.list = () => Promise.reject(new Error("The host is busy."));
    server.storeHistory([
      { id: "c", type: "compaction", model: history[1].model, summary: createText(1_000) },
    ]);
    await server.finishCompaction();
    expect(parsePromptTokens(await tui.waitForSidebar("to send"))).to.be.within(9_000, 10_000);
  });

  it("on OpenCode 2 measures the checkpoint, and marks the comparison as partial", async () => {
    const server = await SERVERS["OpenCode 2"]();
    const tui = openTui(server);
    const history = HISTORIES["OpenCode 2"](3, 100, 9_000);
    await server.sendRequest(history);
    await tui.waitForSidebar("sent");
    const { model } = history[1];
    const checkpoint = {
      id: "c",
      type: "compaction",
      model,
      summary: createText(1_000),
      metadata: { recent: createText(2_000) },
    };
    server.storeHistory([checkpoint]);
    await server.finishCompaction();
    // The checkpoint has 3,000 tokens, and the last request showed an overhead of about 8,700.
    expect(parsePromptTokens(await tui.waitForSidebar("to send"))).to.be.within(11_600, 11_900);

    server.storeHistory([checkpoint, ...history]);
    tui.runCommand("dcp");
    await tui.waitForDialog("only what follows the latest compaction");
  });
});

describe("/dcp", () => {
  /** Large writes, which only the lean profile can shorten. */
  const createWrites = () =>
    createArray(60, (index) =>
      v1.createToolCall("write", { filePath: `f${index}.ts`, content: createText(3_000) }, "Wrote it."),
    );

  async function inspectSession(files, steps = createWrites(), limits = { model: MODEL_LIMITS }) {
    const home = createTempDirectory(files);
    const server = await SERVERS["OpenCode 1"]({
      env: { XDG_CONFIG_HOME: home },
      files: NO_UPDATE_FILES,
      limits,
    });
    server.storeHistory(v1.createHistory(steps, { cached: 1, providerID: "p", modelID: "model" }));
    const tui = openTui(server);
    tui.runCommand("dcp");
    return tui.waitForDialog("No plugin");
  }
  const NO_UPDATE_FILES = { ".opencode/dcp.json": '{ "autoUpdate": false }' };

  it("yields to the event loop at each step, even before the comparison", async () => {
    const yieldSpy = sinon.spy(TimeSliceScheduler.prototype, "yieldToEventLoop");
    registerCleanup(() => yieldSpy.restore());
    const server = await SERVERS["OpenCode 1"]();
    server.storeHistory(HISTORIES["OpenCode 1"](60, 100));
    let yieldCount;
    server.out.on("packet", (sent) => {
      if (decodePacket("terminal", sent).details?.inventory) yieldCount = yieldSpy.callCount;
    });
    const tui = openTui(server);
    tui.runCommand("dcp");
    await tui.waitForDialog("No plugin");
    expect(yieldCount).to.be.at.least(60);
  });

  it("names the cause, and says in one line what lean would have done", async () => {
    const text = await inspectSession({ "opencode/dcp.jsonc": "{}" });
    expect(text)
      .to.include("the largest part is tool inputs")
      .and.match(/^The lean profile would have cost \d+% less than no plugin/m)
      .and.match(/write f\d+\.ts +[\d,]+ +kept: tool can't fold/);
    expect(text.match(/^write /gm)).to.have.length(12);
  });

  it("has no such line under the lean profile", async () => {
    expect(await inspectSession({ "opencode/dcp.jsonc": '{ "profile": "lean" }' }))
      .to.match(/^write f.* log/m)
      .and.not.include("The lean profile would");
  });
});
