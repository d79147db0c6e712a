import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { listReplacements } from "../../src/application/monitor/call-lister.js";
import { EAGER_SETTINGS } from "../support/fake-hosts.js";
import { HISTORIES, openTui, SERVERS } from "../support/fake-tui.js";
import { createTempDirectory } from "../support/paths.js";
import { createArray, createText } from "../support/text.js";
import * as v1 from "../support/v1-messages.js";

const LEAN = { settings: { profile: "lean" } };
const createTextPart = (text, type = "text") => ({ type, text });

async function openSession(history, options) {
  const server = await SERVERS["OpenCode 1"](options);
  server.storeHistory(history);
  const serializeRequest = async (messages) => {
    const copy = structuredClone(messages);
    await server.transform(copy);
    return JSON.stringify(copy);
  };
  return { server, serializeRequest, tui: openTui(server) };
}

function createCompaction() {
  const trigger = { ...v1.createUserMessage(), parts: [{ type: "compaction", auto: false }] };
  const info = { summary: true, finish: "stop", parentID: trigger.info.id };
  return [trigger, v1.createResponse(createTextPart("The summary."), info)];
}

describe("a search in /dcp-log", () => {
  for (const [name, start] of Object.entries(SERVERS)) {
    it(`says what the latest request had of each result, and pins it, on ${name}`, async () => {
      const history = HISTORIES[name](8, 2_500);
      // Timestamps distinguish calls that have the same id.
      for (const [created, message] of history.entries()) message.time = { created };
      const server = await start({ dtc: EAGER_SETTINGS });
      server.storeHistory(history);
      const tui = openTui(server);
      const getStatus = async (text) => (await tui.searchLog(text)).lines[1];
      expect(await getStatus("f6.ts")).to.equal("Seen in full (kept: a recent step)");
      expect(await getStatus("f7.ts")).to.equal("newer than the latest request");
      expect((await tui.searchLog("no such text")).heading).to.equal(
        "Nothing in this session has that text.",
      );

      const files = await tui.searchLog(".TS");
      expect(files.heading).to.include("1 of 8 results");
      files.search.moveSelection(6);
      await tui.waitForDialog("▸ read f1.ts  \n  Seen in part (folded: old)");
      files.search.togglePin();
      await tui.waitForToast("Pinned.");
      expect((await tui.searchLog("f1.ts")).lines[0]).to.equal("▸ read f1.ts  pinned");
      expect(await server.sendRequest(history)).to.eql([0, 2, 3, 4, 5, 6]);
    });
  }

  it("covers messages, reasoning, and what lies before a compaction", async () => {
    const read = v1.createToolCall("read", { filePath: "a.ts" }, `${createText(3_000)}\nconst ALPHA = 1;`);
    const [, ...reads] = v1.createHistory([
      [createTextPart("Think of GAMMA.", "reasoning"), v1.createBashCall("ls", 0)],
      ...v1.createReadCalls(30, 2_500),
      [],
    ]);
    const history = [
      v1.createUserMessage("Never touch BETA."),
      v1.createResponse(read),
      ...createCompaction(),
      v1.createUserMessage("Now DELTA."),
      ...reads,
    ];
    const { tui } = await openSession(history, LEAN);
    const findLines = async (text) => (await tui.searchLog(text)).lines;
    expect(await findLines("alpha")).to.eql([
      "▸ read a.ts",
      "Not seen (OpenCode compacted it)",
      "│ const ALPHA = 1;",
    ]);
    expect(await findLines("delta")).to.eql(["▸ Your message", "Seen in full (kept)", "│ Now DELTA."]);
    expect((await findLines("gamma"))[0]).to.equal("▸ The model's reasoning");
    const { lines, search } = await tui.searchLog("beta");
    expect(lines[1]).to.equal("Not seen (OpenCode compacted it)");
    search.togglePin();
    await tui.waitForToast("Only a file");
  });

  it("never says that the model saw in full what the request lacked, nor the reverse", async () => {
    const steps = createArray(40, (index) => [
      createTextPart(`Thought ${index} needle.`, "reasoning"),
      createTextPart(`Words ${index} needle.`),
      v1.createToolCall(
        "bash",
        { command: `run ${index}` },
        `${createText(900)}\nOutput ${index} needle.\n${createText(900)}`,
        { metadata: { exit: 0 } },
      ),
    ]);
    const history = v1.createHistory([...steps, []]);
    const { tui, serializeRequest } = await openSession(history, LEAN);
    const sent = await serializeRequest(history.slice(0, -1));
    const statuses = new Set();
    for (const label of ["Thought", "Words", "Output"]) {
      const { lines } = await tui.searchLog(`${label} `);
      for (let index = 0; index < lines.length; index += 3) {
        const [status, excerpt] = [lines[index + 1].split(" (")[0], lines[index + 2].slice(2)];
        statuses.add(status);
        if (status !== "Seen in part")
          expect(sent.includes(excerpt), excerpt).to.equal(status === "Seen in full");
      }
    }
    expect([...statuses]).to.include.members(["Seen in full", "Not seen"]);
  });

  it("says so if the history can't be read", async () => {
    const { server, tui } = await openSession([]);
    server.historyStub.rejects(new Error("down"));
    expect((await tui.searchLog("a")).heading).to.include("did not give");
  });
});

describe("a pin", () => {
  it("brings back an old reply, keeps it in later rounds, and stores none of its text", async () => {
    const env = { XDG_DATA_HOME: createTempDirectory() };
    const history = createArray(60, (index) =>
      v1.createHistory([createTextPart(`Reply ${index}.\n${createText(3_000)}\nEnd of reply ${index}.`)]),
    ).flat();
    const { tui, serializeRequest } = await openSession(history.slice(0, 60), { ...LEAN, env });
    expect(await serializeRequest(history.slice(0, 59))).not.to.include("End of reply 1.");
    const { lines, search } = await tui.searchLog("End of reply 1.");
    expect(lines[1]).to.match(/^(Not seen|Seen in part)/);
    search.togglePin();
    await tui.waitForToast("Pinned.");
    for (const length of [61, 119])
      expect(await serializeRequest(history.slice(0, length)))
        .to.include("End of reply 1.")
        .and.not.include("End of reply 2.");
    const directory = join(env.XDG_DATA_HOME, "opencode", "dcp", "controls");
    expect(readFileSync(join(directory, readdirSync(directory)[0]), "utf8")).not.to.include("Reply");
    expect((await tui.openPinList()).lines[0]).to.match(/^Pinned.* \| Reply 1\./);
  });

  it("of a file is listed by name after a compaction, and holds for its next read", async () => {
    const before = v1.createHistory([v1.createReadCall("src/a.ts"), []]);
    const { server, tui } = await openSession(before, { dtc: EAGER_SETTINGS });
    (await tui.openPinList()).choose("a.ts");
    await tui.waitForToast("Pinned.");
    await server.sendRequest(before);

    const after = [...createCompaction(), v1.createUserMessage()];
    server.storeHistory([...before, ...after]);
    expect((await tui.openPinList()).lines[0]).to.match(/^Pinned.* \| src\/a\.ts \| OpenCode compacted it$/);
    await server.sendRequest(after);
    const reads = ["b.ts", "src/a.ts", "c.ts", "d.ts"].map((file) =>
      v1.createResponse(v1.createReadCall(file)),
    );
    expect(await server.sendRequest([...after, ...reads])).to.eql([0, 2]);
  });
});

describe("listReplacements", () => {
  it("lists folds, log blocks and replies in the order of the request", () => {
    const createCall = (path) => ({ tool: "read", role: "read", path, input: { path }, step: 1 });
    const steps = [
      { calls: [] },
      { calls: [] },
      { calls: ["a", "b"].map(createCall) },
      { calls: [createCall("c")] },
    ];
    const createEdit = (stepIndex, callIndex, text) => ({ stepIndex, callIndex, text });
    const plan = {
      folds: [createEdit(3, 0, "6"), createEdit(2, 1, "5"), createEdit(2, 0, "3")],
      logBlocks: [createEdit(2, 0, "4")],
      replies: [{ stepIndex: 1, text: "2" }],
      attachedFileFolds: [{ stepIndex: 0, fileIndex: 0, text: "1" }],
    };
    expect(
      listReplacements(plan, steps, "/p")
        .map(({ text }) => text)
        .join(""),
    ).to.equal("123456");
  });
});
