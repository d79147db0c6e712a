import { expect } from "chai";
import { EAGER_SETTINGS } from "../support/fake-hosts.js";
import { HISTORIES, openTui, SERVERS } from "../support/fake-tui.js";
import { createTempDirectory } from "../support/paths.js";
import { CLEARED_PLACEHOLDER, createText, createArray } from "../support/text.js";
import * as v1 from "../support/v1-messages.js";
import { createHookEvent } from "../support/v2-messages.js";

const SEND_REQUEST = {
  async "OpenCode 1"({ transform }, history) {
    const messages = structuredClone(history);
    await transform(messages);
    return messages;
  },
  async "OpenCode 2"({ hooks, tools }, history) {
    const event = {
      ...createHookEvent(history),
      tools: Object.fromEntries(Object.keys(tools).map((name) => [name, {}])),
    };
    await hooks.context(event);
    return event.messages;
  },
};

/** Serializes `messages` as JSON, replacing the outputs that the host would clear. */
const serializeAsSent = (messages) =>
  JSON.stringify(messages, (_key, value) => (value?.time?.compacted ? CLEARED_PLACEHOLDER : value));

for (const [name, start] of Object.entries(SERVERS)) {
  const history = HISTORIES[name](40, 2_500, 54_321);
  // Timestamps distinguish calls that have the same id.
  for (const [created, message] of history.entries()) message.time = { created };

  /** A session whose latest request has been answered. */
  async function startAnsweredSession(options) {
    const server = await start(options);
    const folded = await server.sendRequest(history.slice(0, -1));
    server.storeHistory(history);
    return { server, folded, tui: openTui(server) };
  }

  describe(`/dcp-log on ${name}`, () => {
    it("lists each folded call with the text that replaced its result", async () => {
      const { tui, folded } = await startAnsweredSession();
      tui.runCommand("dcp-log");
      expect((await tui.waitForDialog("The latest request had")).split("\n").slice(1)).to.eql(
        folded.flatMap((index) => [`Result of read f${index}.ts`, CLEARED_PLACEHOLDER]),
      );
    });

    it("shows a forecast only if the sent request is unknown and the provider's count disagrees", async () => {
      const mismatchedHistory = HISTORIES[name](40, 2_500, 9_000);
      const getHeadingAfter = async (requests) => {
        const server = await start();
        for (const request of requests) await server.sendRequest(request);
        server.storeHistory(mismatchedHistory);
        const tui = openTui(server);
        tui.runCommand("dcp-log");
        return tui.waitForDialog("in place of");
      };
      expect(await getHeadingAfter([])).to.match(/^The next request should have/);
      expect(await getHeadingAfter([mismatchedHistory.slice(0, -1)])).to.match(/^The latest request had/);
    });

    it("shows a notice while nothing is folded", async () => {
      const { tui } = await startAnsweredSession({ dtc: { targetRatio: 1, protectRecentSteps: 99 } });
      tui.runCommand("dcp-log");
      await tui.waitForDialog("nothing to show");
    });
  });

  describe(`/dcp-pin on ${name}`, () => {
    for (const profile of ["standard", "lean"]) {
      it(`restores a file under the ${profile} profile, and lists that round`, async () => {
        const { server, tui } = await startAnsweredSession({ settings: { profile } });
        const { state } = history[2].parts?.[1] ?? history[2].content[0];
        const output = JSON.stringify(state.output ?? state.content[0].text).slice(1, -1);
        const isInContext = async (sent) =>
          serializeAsSent(await SEND_REQUEST[name](server, sent)).includes(output);
        expect(await isInContext(history.slice(0, -1))).to.equal(false);
        (await tui.openPinList()).choose("f1.ts");
        await tui.waitForToast("Pinned");
        expect(await isInContext(history)).to.equal(true);

        const next = structuredClone(history.at(-1));
        (next.info ?? next).id = "msg_next";
        server.storeHistory([...history, next]);
        expect((await tui.openPinList()).lines[0]).to.match(/\| f1\.ts \| kept: pinned, 2,[5-6]\d\d tokens$/);
        tui.runCommand("dcp");
        expect(await tui.waitForDialog("Rounds")).to.match(
          /you pinned something +about [\d,]+ tokens (added|freed)/,
        );
      });
    }

    it("keeps a pin across a restart, lists it first, and unpins it", async () => {
      const env = { XDG_DATA_HOME: createTempDirectory() };
      const { tui } = await startAnsweredSession({ env });
      const list = await tui.openPinList();
      expect(list.lines.at(-1)).to.equal("Files | f0.ts | folded: old");
      list.choose("f0.ts");
      await tui.waitForToast("Pinned");

      const later = (await startAnsweredSession({ env })).tui;
      const { lines, choose } = await later.openPinList();
      expect(lines.filter((line) => line.includes("f0.ts"))).to.eql([lines[0]]);
      expect(lines[0]).to.match(/^Pinned/);
      choose("f0.ts");
      await later.waitForToast("Unpinned");
      expect((await later.openPinList()).lines.join()).to.not.include("Pinned");
    });
  });
}

describe("/dcp-log under the lean profile", () => {
  const LEAN = { settings: { profile: "lean" } };
  const findWorkLogs = (text) => text.match(/<work-log>[^]*?<\/work-log>/g);

  for (const [name, start] of Object.entries(SERVERS)) {
    it(`shows each work log as it was sent, on ${name}`, async () => {
      const server = await start(LEAN);
      const history = HISTORIES[name](40, 2_500);
      server.storeHistory(history);
      const sent = findWorkLogs(JSON.stringify(await SEND_REQUEST[name](server, history.slice(0, -1))));
      expect(sent[0]).to.include("dcp_recall");
      const tui = openTui(server);
      tui.runCommand("dcp-log");
      expect(findWorkLogs(JSON.stringify(await tui.waitForDialog("in place of")))).to.eql(sent);
    });
  }
});

describe("/dcp-log of old replies", () => {
  it("shows each as it was shortened", async () => {
    const server = await SERVERS["OpenCode 1"]({ settings: { profile: "lean" } });
    const history = createArray(30, () =>
      v1.createHistory([{ type: "text", text: createText(3_000) }]),
    ).flat();
    server.storeHistory(history);
    const findOmissionMarkers = (text) => text.match(/\[[^[]*this old reply\.\]/g);
    const sent = findOmissionMarkers(
      JSON.stringify(await SEND_REQUEST["OpenCode 1"](server, history.slice(0, -1))),
    );
    expect(sent).to.have.length.above(5);
    const tui = openTui(server);
    tui.runCommand("dcp-log");
    expect(findOmissionMarkers(await tui.waitForDialog("An old reply"))).to.eql(sent);
  });
});

describe("the disposition that the TUI shows for a call", () => {
  async function getDispositions(steps, options) {
    const server = await SERVERS["OpenCode 1"](options);
    server.storeHistory(v1.createHistory([...steps, []]));
    const { lines } = await openTui(server).openPinList();
    const sent = JSON.stringify(await SEND_REQUEST["OpenCode 1"](server, v1.createHistory(steps)));
    return { sent, dispositions: Object.fromEntries(lines.map((line) => line.split(" | ").slice(1))) };
  }

  it("gives the reason that the call is kept", async () => {
    const loading = v1.createReadCall("a.ts", 1_000, { metadata: { loaded: ["AGENTS.md"] } });
    const steps = [
      v1.createBashCall("serve", undefined),
      v1.createBashCall("test", 1),
      loading,
      v1.createReadCall("AGENTS.md"),
      v1.createReadCall("b.ts"),
    ];
    expect((await getDispositions(steps, { dtc: EAGER_SETTINGS })).dispositions).to.include({
      "bash serve": "kept: no exit status",
      "bash test": "kept: nonzero exit",
      "a.ts": "kept: loaded instructions",
      "AGENTS.md": "kept: instructions",
    });
  });

  it("gives the call's detail level in the work log", async () => {
    const steps = createArray(190, (index) =>
      v1.createBashCall(`run ${index} ${"--flag ".repeat(8)}end`, 0, 600),
    );
    const { sent, dispositions } = await getDispositions(steps, {
      settings: { profile: "lean" },
      dtc: { maxHistoryTokens: 20_000 },
    });
    const levels = Object.entries(dispositions).filter(([, disposition]) =>
      disposition.startsWith("work log"),
    );
    expect(levels.map(([, disposition]) => disposition)).to.include.members([
      "work log: a line",
      "work log: only counted",
    ]);
    for (const [name, disposition] of levels)
      expect(sent.includes(`] ${name.slice(0, 14)}`), name).to.equal(
        disposition !== "work log: only counted",
      );
  });
});

describe("a pinned file that the model reads again and edits", () => {
  for (const profile of ["standard", "lean"]) {
    it(`is one entry with its current size and a project-relative path, under ${profile}`, async () => {
      const server = await SERVERS["OpenCode 1"]({ settings: { profile } });
      const filePath = `${server.directory}/src/a.ts`;
      const edit = v1.createToolCall(
        "edit",
        { filePath, oldString: "x", newString: createText(500) },
        "Done.",
      );
      const history = v1.createHistory(
        [
          v1.createReadCall(filePath, 1_000),
          ...v1.createReadCalls(30, 2_500),
          v1.createReadCall(filePath, 3_000),
          edit,
          [],
        ],
        { cached: 1 },
      );
      server.storeHistory(history.slice(0, 5));
      const tui = openTui(server);
      (await tui.openPinList()).choose("a.ts");
      await tui.waitForToast("Pinned");
      await server.sendRequest(history.slice(0, 5));

      server.storeHistory(history);
      const [first, ...others] = (await tui.openPinList()).lines;
      expect(first).to.match(/^Pinned.* \| src\/a\.ts \| kept: pinned, 3,[56]\d\d tokens$/);
      expect(others.filter((line) => line.includes("| src/a.ts"))).to.eql([]);
      tui.runCommand("dcp");
      expect(await tui.waitForDialog("Largest calls"))
        .to.match(/^Pinned: about (3,[56]\d\d) tokens\nsrc\/a\.ts +\1 /m)
        .and.match(/^read src\/a\.ts +3,\d+ +kept: pinned/m)
        .and.not.include(server.directory);
    });
  }
});

describe("refetch counts", () => {
  for (const [name, options, cached] of [
    ["in rounds", {}, 1],
    ["without rounds", {}, 0],
    ["under lean", { settings: { profile: "lean" } }, 1],
  ]) {
    it(`count a recall, and a read only of unchanged lines that were out of context, ${name}`, async () => {
      const server = await SERVERS["OpenCode 1"](options);
      const edit = v1.createToolCall("edit", { filePath: "f2.ts", oldString: "a", newString: "b" }, "Done.");
      const rereads = ["f3.ts", "f3.ts", "f39.ts", "f2.ts", "new.ts"].map((file) =>
        v1.createReadCall(file, 2_500),
      );
      const recall = v1.createToolCall("dcp_recall", { query: "x" }, "Nothing.");
      server.storeHistory(
        v1.createHistory([...v1.createReadCalls(40, 2_500), edit, ...rereads, recall, []], { cached }),
      );
      const tui = openTui(server);
      tui.runCommand("dcp");
      expect(await tui.waitForDialog("model refetched")).to.match(
        /dcp_recall +1 time\n.*had removed +1 time$/m,
      );
    });
  }
});

describe("/dcp-pin's list", () => {
  it("is replaced by a toast with the cause when folding is off", async () => {
    const server = await SERVERS["OpenCode 1"]({ dtc: { enabled: false } });
    server.storeHistory(v1.createHistory([v1.createReadCall("a.ts"), []]));
    const tui = openTui(server);
    tui.runCommand("dcp-pin");
    await tui.waitForToast('"dtc.enabled" is false');
  });

  it("keeps both ends of a long path", async () => {
    const server = await SERVERS["OpenCode 1"]();
    server.storeHistory(
      v1.createHistory([v1.createReadCall(`apps/shop/${"deep/".repeat(20)}card/index.ts`), []]),
    );
    expect((await openTui(server).openPinList()).lines[0]).to.match(
      /\| apps\/shop\/.{10,25}….{5,15}card\/index\.ts \|/,
    );
  });

  it("omits a deleted file", async () => {
    const server = await SERVERS["OpenCode 1"]();
    const patchText = "*** Begin Patch\n*** Delete File: a.ts\n*** End Patch";
    server.storeHistory(
      v1.createHistory([
        v1.createReadCall("a.ts"),
        v1.createReadCall("b.ts"),
        v1.createToolCall("apply_patch", { patchText }, "Done."),
        [],
      ]),
    );
    const { lines } = await openTui(server).openPinList();
    expect(lines.filter((line) => line.startsWith("Files"))).to.eql(["Files | b.ts | kept: a recent step"]);
  });

  it("has each file once, other results in their own group, and each name on one line", async () => {
    const server = await SERVERS["OpenCode 1"]();
    const steps = [
      v1.createReadCall("a.ts"),
      v1.createBashCall("echo \u001B[2J\nls", 0),
      v1.createReadCall("./a.ts"),
      [],
    ];
    server.storeHistory(v1.createHistory(steps));
    const { lines } = await openTui(server).openPinList();
    expect(lines.map((line) => line.split(" | ")[0])).to.eql(["Files", "Other results"]);
    expect(lines[1]).to.include("bash echo \uFFFD[2J ls");
  });
});
