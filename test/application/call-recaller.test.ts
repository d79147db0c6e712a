import { expect } from "chai";
import * as fc from "fast-check";
import sinon from "sinon";
import { V1SessionRepository } from "../../src/adapters/opencode/v1/v1-session-repository.js";
import { CallRecaller } from "../../src/application/recall/call-recaller.js";
import { createArray } from "../support/text.js";
import { createHistory, createPageRead, createToolCall } from "../support/v1-messages.js";

const read = (filePath, output, state = {}) => createToolCall("read", { filePath }, output, state);
const bash = (command, output, exit = 0) =>
  createToolCall("bash", { command }, output, { metadata: { exit } });
const edit = (filePath) =>
  createToolCall("edit", { filePath, oldString: "a", newString: "b" }, "Edit applied.");

/** A session with one step for each call. */
async function createSession(parts) {
  const data = createHistory(parts);
  const stored = new V1SessionRepository({ session: { messages: async () => ({ data }) } });
  const recaller = new CallRecaller(stored, "/project");
  const getResult = (args, limit?) => recaller.recall("s", args, limit);
  const ids = (await stored.readEntries("s")).entries.flatMap(({ id, kind }) =>
    kind === "message" ? [] : id,
  );
  return { ids, getResult, recall: async (args, limit?) => (await getResult(args, limit)).text };
}

const recallFromParts = async (parts, args) => (await createSession(parts)).recall(args);
const getBody = (text) => text.slice(text.indexOf("\n\n") + 2);
const parseListedIds = (list) => [...list.matchAll(/^- id: (\w+)/gm)].map(([, id]) => id);

const CALLS = [
  createToolCall(
    "read",
    { filePath: "D:\\work\\a.ts", limit: 4321 },
    "const a = 1;\nconst Shared = (2);\nend",
  ),
  bash('echo "hi"', "hi\nshared line\n"),
  createToolCall("dcp_recall", { query: "hi" }, "recalled\nshared line\n"),
];

describe("recall", () => {
  describe("by id", () => {
    it("accepts the short id in any case or in brackets, and the provider's id", async () => {
      const { ids, recall } = await createSession(CALLS);
      const answer = `Stored output of bash {"command":"echo \\"hi\\""} (id: ${ids[1]})\n\nhi\nshared line\n`;
      for (const id of [ids[1], ` [${ids[1].toUpperCase()}] `, CALLS[1].callID]) {
        expect(await recall({ id })).to.equal(answer);
        expect(await recall({ id, query: "", offset: null })).to.equal(answer);
        expect(await recall({ query: id })).to.equal(answer);
      }
      expect(getBody(await recall({ id: ids[2] }))).to.equal("recalled\nshared line\n");
    });

    it("lists the calls that share a provider's id", async () => {
      const { ids, recall } = await createSession(
        createArray(3, () => ({ ...bash("ls", "a"), callID: "call_0" })),
      );
      expect(new Set(ids).size).to.equal(3);
      expect(parseListedIds(await recall({ id: "call_0" }))).to.eql(ids.toReversed());
    });

    it("returns a long input without JSON escapes", async () => {
      const content = 'const path = "C:\\\\";\n'.repeat(30);
      const parts = [createToolCall("write", { filePath: "a.ts", content, options: { mode: 1 } }, "Wrote.")];
      expect(getBody(await recallFromParts(parts, { id: parts[0].callID })))
        .to.include(`<input name="content">\n${content}\n</input>`)
        .and.to.include('{"mode":1}')
        .and.to.include("<result>\nWrote.\n</result>");
    });

    it("returns an error, an exit status, and an output that the host has pruned", async () => {
      const { ids, recall } = await createSession([
        read("gone.ts", undefined, { status: "error", error: "No such file" }),
        bash("npm test", "1 failing", 3),
        read("old.ts", "kept", { time: { compacted: 5 } }),
      ]);
      expect(await recall({ id: ids[0] })).to.match(/^Stored error of read [^]*\n\nNo such file$/);
      expect(await recall({ id: ids[1] })).to.match(/exited with 3\.\n\n1 failing$/);
      expect(getBody(await recall({ id: ids[2] }))).to.equal("kept");
      expect(await recall({ query: ".ts" })).to.include("read gone.ts (failed)");
    });

    it("returns attachments with the first page only", async () => {
      const image = { mime: "image/png", url: "data:image/png;base64,AAAA" };
      const attachments = [{ type: "file", filename: "a.png", ...image }];
      const { ids, getResult } = await createSession([read("a.png", "Image read", { attachments })]);
      expect((await getResult({ id: ids[0] })).attachments).to.eql([{ ...image, name: "a.png" }]);
      expect((await getResult({ id: ids[0], offset: 2 })).attachments).to.eql([]);
    });

    it("lists the later calls that changed the file, under any spelling of its path", async () => {
      const failed = createToolCall("edit", { filePath: "a.ts" }, undefined, {
        status: "error",
        error: "No",
      });
      const parts = [
        read("/project/a.ts", "a"),
        edit("a.ts"),
        edit("./a.ts"),
        failed,
        edit("b.ts"),
        read("a.ts", "b"),
      ];
      const { ids, recall } = await createSession(parts);
      const [, changes] = /changed the file.* id=(\S+)/.exec(await recall({ id: ids[0] }));
      expect(changes).to.equal(`${ids[1]},${ids[2]}`);
      expect((await recall({ id: changes })).match(/<input name="newString">\nb\n/g)).to.have.length(2);
      expect(await recall({ query: "a.ts" })).to.include(
        `${ids[0]} | read /project/a.ts (the file changed later)`,
      );
      expect(await recall({ id: ids[2] })).not.to.include("changed");
      expect(await recall({ id: ids[5] })).to.include("may have changed");
    });
  });

  describe("several ids", () => {
    it("are returned in the requested order for any list syntax, even if one is unknown", async () => {
      const { ids, recall } = await createSession([
        bash("a", "first"),
        bash("b", "2nd"),
        bash("c", "the third"),
      ]);
      const requestedIds = [ids[2], "nothing", ids[0], ids[1]];
      for (const id of [
        requestedIds,
        requestedIds.join(),
        `[${requestedIds.join("] [")}]`,
        JSON.stringify(requestedIds),
      ])
        expect(await recall({ id })).to.match(/\nthe third\n\n.*the id nothing\.[^]*\nfirst\n[^]*\n2nd$/);
      expect(await recall({ id: createArray(21, String) })).to.include("20 ids at most");
    });

    it("share one page, where long entries get the space that short ones leave", async () => {
      const outputs = ["語語語\n".repeat(9_000), "x".repeat(90_000), "short"];
      const { ids, recall } = await createSession(outputs.map((output) => bash("x", output)));
      const answer = await recall({ id: ids });
      expect(Buffer.byteLength(answer)).to.be.within(45_000, 51_200);
      expect(answer.split("\n").length).to.be.at.most(2_000);
      expect(answer.match(/offset=\d+/g)).to.have.length(2);
      expect(answer).to.match(/\nshort$/);
    });
  });

  describe("a range of lines", () => {
    const numbered = createArray(300, (index) => `row ${index + 1}`).join("\n");

    it("uses the file's line numbers for a read", async () => {
      const parts = [createPageRead("a.ts", 150, 400)];
      const lines = getBody(await recallFromParts(parts, { id: parts[0].callID, lines: "200-240" }))
        .trimEnd()
        .split("\n");
      expect(lines.map((line) => Number.parseInt(line))).to.eql(createArray(41, (index) => 200 + index));
      expect(await recallFromParts(parts, { id: parts[0].callID, lines: "1-20" })).to.include("not in");
    });

    it("applies to a written file, and to the result of a command of any length", async () => {
      const write = createToolCall("write", { filePath: "a.ts", content: numbered }, "Wrote.");
      const { ids, recall } = await createSession([
        write,
        bash("x", numbered),
        bash("x\n".repeat(200), numbered),
      ]);
      for (const id of ids) {
        for (const lines of ["7-8", "7 to 8", "7:8"])
          expect(getBody(await recall({ id, lines }))).to.equal("row 7\nrow 8\n");
        expect(getBody(await recall({ id, lines: 7 }))).to.equal("row 7\n");
        expect(getBody(await recall({ id, lines: "299-" }))).to.match(/^row 299\nrow 300/);
        for (const lines of ["", "0", null]) expect(await recall({ id, lines })).to.include(numbered);
        for (const lines of ["8-7", "some"])
          expect(await recall({ id, lines })).to.include("must be a range");
      }
    });
  });

  describe("replies and reasoning", () => {
    const reasoning = { type: "reasoning", text: "Perhaps the cache is cold." };
    const reply = { type: "text", text: "The cache was not the cause." };

    it("are found, and read by ids of their own", async () => {
      const { recall } = await createSession([
        [reasoning, { type: "text", text: "" }, bash("ls", "a")],
        reply,
      ]);
      const list = await recall({ query: "the cache" });
      expect(list).to.match(/your reply\n {2}1: The cache was[^]*your reasoning\n {2}1: Perhaps/);
      const answers = await Promise.all(parseListedIds(list).map((id) => recall({ id })));
      expect(answers.map(getBody)).to.eql([reply.text, reasoning.text]);
    });

    it("are not matched in the step that makes the recall", async () => {
      const running = createToolCall("dcp_recall", { query: "cache" }, undefined, { status: "running" });
      expect(await recallFromParts([[reasoning, running]], { query: "cache" })).to.match(/^Nothing stored/);
    });
  });

  describe("by query", () => {
    it("matches plain text in inputs and outputs, but not in its own calls", async () => {
      for (const query of ["D:\\work\\a.ts", "work/a.ts", "= (2", "CONST A", 4321])
        expect(getBody(await recallFromParts(CALLS, { query }))).to.equal(CALLS[0].state.output);
      expect(getBody(await recallFromParts(CALLS, { query: "shared line" }))).to.equal("hi\nshared line\n");
    });

    for (const [query, line] of [
      ["ΟΔΟΣ", "ΟΔΟΣΗΜΑΝΣΗ"],
      ["οδος", "ΟΔΟΣ"],
      ["istanbul", "İstanbul"],
      ["ISPARTA", "ısparta"],
      ["strasse", "STRAẞE"],
      ["cafe\u0301 noir", "café noir"],
      ["café noir", "cafe\u0301 noir"],
      ["한글", "한글".normalize("NFD")],
      ["ＡＢＣ", "abc"],
      ["one\ntwo", "one\r\ntwo"],
      ["one\r\ntwo", "one\ntwo"],
      ["one\n  two", "7: one\n8:   two"],
    ]) {
      it(`finds ${JSON.stringify(query)} in ${JSON.stringify(line)}, and shows that line`, async () => {
        // The match follows text whose length changes under normalization.
        const output = `${"İß é\r\n".repeat(200)}${line}\r\nlast`;
        const list = await recallFromParts([bash("x", output), bash("y", output)], { query });
        expect(list).to.include(`\n  201: ${line.split(/\r?\n/)[0]}\n`);
      });
    }

    it("lists a file's read or write, then its edits and commands, then mentions, each newest first", async () => {
      const { ids, recall } = await createSession([
        createToolCall("write", { filePath: "src/a.ts", content: "a" }, "Wrote."),
        read("src/a.ts", "a"),
        ...createArray(12, () => edit("src/a.ts")),
        bash("wc src/a.ts", "1"),
        bash("git status", "modified: src/a.ts"),
      ]);
      const first = await recall({ query: "src/a.ts" });
      expect(first).to.match(/^16 found[^]*10 more: ask again with offset=6\.$/);
      const pages = await Promise.all([0, 6, 12].map((offset) => recall({ query: "src/a.ts", offset })));
      const listed = pages.flatMap(parseListedIds);
      expect(listed).to.eql([ids[1], ids[0], ...ids.slice(2, 15).toReversed(), ids[15]]);
      expect(await recall({ query: "src/a.ts", offset: 16 })).to.include("past the end");
    });

    it("returns an excerpt of a long log, with line numbers that a further recall accepts", async () => {
      const lines = createArray(1_000, (index) =>
        index === 600 ? "error: no Needle" : `compiled unit ${index + 1}`,
      );
      const { ids, recall } = await createSession([bash("npm run build", lines.join("\n"), 2)]);
      for (const args of [{}, { offset: 0, id: "", lines: "" }, { id: ids[0] }]) {
        expect((await recall({ query: "needle", ...args })).split("\n").slice(1)).to.eql([
          `- id: ${ids[0]} | bash npm run build (exit 2)`,
          "  600: compiled unit 600",
          "  601: error: no Needle",
          "  602: compiled unit 602",
          "  603: compiled unit 603",
        ]);
      }
      expect(getBody(await recall({ id: ids[0], lines: "601" }))).to.equal("error: no Needle\n");
      expect(await recall({ query: "run build" })).to.match(/\n {2}1000: compiled unit 1000$/);
      expect(await recall({ query: "compiled" }))
        .to.match(/\(also in lines [\d, ]+…\)$/)
        .and.to.have.length.below(2_300);
      for (const args of [{ query: "needle", offset: 0 }, { query: "absent" }])
        expect(await recall({ id: ids[0], ...args })).to.include("\n\ncompiled unit 1\n");
    });

    for (const [name, command] of [
      ["short", "deploy staging"],
      ["long", `${"x\n".repeat(200)}deploy staging`],
    ])
      it(`shows both ends of the result where a ${name} input matches`, async () => {
        const progress = createArray(100, (index) => `uploading ${index}%`).join("\r");
        const output = [
          "release 4417 created",
          ...createArray(900, () => "waiting"),
          `${progress}\rERROR: quota`,
        ];
        expect(await recallFromParts([bash(command, output.join("\n"))], { query: "deploy staging" }))
          .to.include("\n  1: release 4417 created\n")
          .and.to.match(/\n {2}902: uploading 0%[^]*ERROR: quota$/);
      });

    it("lists an unknown tool with its arguments", async () => {
      const parts = createArray(2, (index) =>
        createToolCall("forge_get", { owner: "acme", number: 41207 + index }, "open"),
      );
      expect(await recallFromParts(parts, { query: "acme" })).to.include(
        "| forge_get owner=acme number=41207\n",
      );
    });

    it("numbers a read's lines once, and a long input's not at all", async () => {
      const parts = [read("a.ts", "<content>\n40: a needle"), bash(`${"x\n".repeat(200)}needle`, "done")];
      expect(await recallFromParts(parts, { query: "needle" }))
        .to.include("\n  40: a needle")
        .and.to.include("\n  needle\n");
    });

    it("falls back to individual words, and shows the line that has most of them", async () => {
      const output = `${"retry\n".repeat(900)}the limit on each retry`;
      const list = await recallFromParts([bash("x", output), bash("y", "retry")], { query: "retry limit" });
      expect(list).to.match(/one by one\.\n1 found[^]*901: the limit on each retry/);
    });

    it("shows a match deep in one long line", async () => {
      const parts = [bash("x", `${"İß".repeat(5_000)} the needle`)];
      expect(await recallFromParts(parts, { query: "NEEDLE" })).to.match(/\n {2}1: …[İß]{55} the needle$/);
    });

    it("keeps a list short and well-formed", async () => {
      const emoji = "😀".repeat(2_000);
      const list = await recallFromParts(
        createArray(100, () => bash("x", `${emoji} needle ${emoji}`)),
        { query: "needle" },
      );
      expect(list).to.include("94 more").and.to.have.length.below(2_300);
      expect(list.match(/needle/g)).to.have.length(6);
      expect(list.isWellFormed()).to.equal(true);
    });
  });

  it("suggests a fix for invalid arguments and for no match", async () => {
    const { ids, recall } = await createSession(CALLS);
    expect(await recall({ query: ".*" })).to.match(/^Nothing stored matches.*try a shorter/);
    expect(await recall({ query: "hi", id: "none" })).to.include("has the id none");
    expect(await recall({ id: ids[1], offset: 99 })).to.include("past the end");
    for (const query of [" ", undefined, {}]) expect(await recall({ query })).to.include("Give an id");
    for (const offset of [-1, 1.5, "x", {}])
      expect(await recall({ id: ids[1], offset })).to.include("whole number");
  });

  it("rejects an overlong query before reading history, and returns a message if reading fails", async () => {
    const stored = { readEntries: sinon.stub().rejects() };
    const recall = async (query) => (await new CallRecaller(stored, "/").recall("s", { query })).text;
    expect(await recall("a".repeat(501))).to.include("500 characters at most");
    expect(stored.readEntries.callCount).to.equal(0);
    expect(await recall("a".repeat(500))).to.include("could not be read");
  });

  it("never splits a surrogate pair", async () => {
    const parts = [bash("x", "😀😀"), bash("y", "cut \uD83D")];
    expect(getBody(await recallFromParts(parts, { id: parts[0].callID, offset: 1 }))).to.equal("😀😀");
    expect(getBody(await recallFromParts(parts, { id: parts[1].callID }))).to.equal("cut \uFFFD");
  });

  it("returns pages within the host's limits that concatenate to the original", async () => {
    const piece = fc.tuple(fc.constantFrom("a", "\n", "\r\n", "語", "😀", "line\n"), fc.nat(30_000));
    const output = fc
      .array(piece, { maxLength: 5 })
      .map((pieces) => pieces.map(([text, count]) => text.repeat(count)).join(""));
    const limits = fc.constantFrom({ bytes: 51_200, lines: 2_000 }, { bytes: 8_000, lines: 500 });
    const path = "語".repeat(220);
    const attachments = [{ mime: "image/png", url: "data:," }];
    const property = fc.asyncProperty(output, limits, async (original, limit) => {
      const { ids, recall } = await createSession([read(path, original, { attachments }), edit(path)]);
      const pages = [];
      for (let offset = "0"; offset; offset = /offset=(\d+)\.\n\n/.exec(pages.at(-1))?.[1])
        pages.push(await recall({ id: ids[0], offset: Number(offset) }, limit));
      expect(pages.map(getBody).join("")).to.equal(original);
      for (const text of pages) {
        expect(Buffer.byteLength(text)).to.be.at.most(limit.bytes);
        expect(text.split("\n").length).to.be.at.most(limit.lines);
        expect(text.isWellFormed()).to.equal(true);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });
});
