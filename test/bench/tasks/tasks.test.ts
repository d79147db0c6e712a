import { expect } from "chai";
import { chainTasks, getPrompt } from "./catalog/chain.js";
import { TINY } from "./catalog/tiny.js";
import { computeSessionMetrics } from "./metrics.js";
import { verifyTask } from "./grading.js";
import { formatCall, parseReply } from "./model-driver/reply-text.js";
import { formatRequestDelta } from "./model-driver/request-text.js";
import { startProviderServer } from "./model-driver/server.js";

const STRING = { type: "string" };
const properties = {
  text: STRING,
  limit: { type: "integer" },
  list: { type: "array", items: { properties: { text: STRING } } },
};
const tools = [{ function: { name: "note", parameters: { properties } } }];
const createUserMessage = (content) => ({ role: "user", content });

describe("the tasks benchmark", () => {
  it("fails the untouched project and passes the reference solution", async () => {
    const { untouched, reference } = await verifyTask(TINY);
    expect([...untouched, ...reference].map(({ passed }) => passed)).to.deep.equal([
      false,
      false,
      true,
      true,
    ]);
  });

  describe("a chain of tasks", () => {
    const createPart = (port) => ({
      files: { "index.js": "exports.port = 80" },
      turns: [`For the whole session, use port ${port}.`],
      checks: {
        "only index.js changed": ({ assert, listChangedFiles }) =>
          assert.deepEqual(listChangedFiles(), ["index.js"]),
      },
      reference: ({ replace }) => replace("index.js", "80", String(port)),
    });
    const chain = chainTasks({ first: createPart(1), second: createPart(2) });

    it("grades each part in its own directory", async () => {
      const { untouched, reference } = await verifyTask(chain);
      expect(untouched.filter(({ passed }) => passed)).to.eql([]);
      expect(reference).to.have.length(4);
      expect(reference.filter(({ passed }) => !passed)).to.eql([]);
      expect(reference[2].name).to.equal("second: only index.js changed");
    }).timeout(60_000);

    it("limits a part's rules to its directory, and marks only a change of subject as finished", () => {
      const listPrompts = (marksFinished) =>
        chain.turns.map((_, index) => getPrompt(chain, index, marksFinished));
      expect(listPrompts(false)).to.eql(chain.turns);
      const marked = listPrompts(true).filter((prompt) => prompt.includes("is finished"));
      expect(marked).to.have.length(1);
      expect(marked[0]).to.match(/directory second\/[^]*For all work on it, use port 2/);
    });
  });

  describe("a written reply", () => {
    for (const text of ["12", "", '  "a" \\n $b\n\n@@ -1 +1 @@\n', " indented"])
      it(`keeps ${JSON.stringify(text)} exactly`, () => {
        const call = { name: "note", input: { text, limit: 3 } };
        const replyText = `Hello.\n${formatCall("note", call.input)}\n`;
        expect(parseReply(replyText, tools)).to.deep.equal({ text: "Hello.", calls: [call] });
      });

    it("can hold several calls, and values inside a list", () => {
      const { calls } = parseReply(
        "@@call note\n@@arg list.0.text\na\nb\n@@call note\n@@arg limit 1\n\n",
        tools,
      );
      expect(calls.map(({ input }) => input)).to.deep.equal([{ list: [{ text: "a\nb" }] }, { limit: 1 }]);
    });

    for (const [replyText, expectedError] of [
      ["\n", "empty"],
      ["@@arg text a", "before any @@call"],
      ["@@call note\n@@arg limit many", "integer"],
      ["@@call note\n@@arg __proto__.x 1", "no argument"],
      ['@@call note {"text": "a"}', "only @@arg"],
    ])
      it(`is rejected with "${expectedError}"`, () =>
        expect(() => parseReply(replyText, tools)).to.throw(expectedError));
  });

  describe("a request's delta", () => {
    const last = {
      request: { tools, messages: [createUserMessage("One.")] },
      reply: { text: "Yes.", calls: [] },
    };
    const formatDelta = (first, reply = "Yes.") =>
      formatRequestDelta(last, {
        tools,
        messages: [
          createUserMessage(first),
          { role: "assistant", content: reply },
          createUserMessage("Two."),
        ],
      });

    it("is what follows the model's reply", () =>
      expect(formatDelta("One.")).to.equal("======== user ========\nTwo."));

    it("shows what a plugin added to an earlier message", () =>
      expect(formatDelta("One. <id>7</id>")).to.include("<id>7</id>"));

    it("is undefined when the model would know more than the request contains", () => {
      expect(formatDelta("A log.")).to.equal(undefined);
      expect(formatDelta("One.", "")).to.equal(undefined);
      expect(formatRequestDelta(last, { tools, messages: [createUserMessage("One.")] })).to.equal(undefined);
    });
  });

  it("serves a prefix cache that survives a compaction, and rejects a request that exceeds the window", async () => {
    const server = await startProviderServer(
      { generateReply: () => Promise.resolve({ text: "Yes.", calls: [] }), close() {} },
      1_000,
    );
    const post = async (body) =>
      (
        await fetch(`${server.url}/v1/chat/completions`, {
          method: "POST",
          body: JSON.stringify({ model: "m", ...body }),
        })
      ).text();
    const requestUsage = async (body) =>
      (await post(body)).match(/(?<=(prompt|cached)_tokens":)\d+/g).map(Number);
    try {
      const [size, cold] = await requestUsage({ tools, messages: [createUserMessage("One.")] });
      await post({ messages: [createUserMessage("Summarise.")] });
      const [, warm] = await requestUsage({
        tools,
        messages: [createUserMessage("One."), createUserMessage("Two.")],
      });
      expect([cold, warm]).to.deep.equal([0, size]);
      expect(await post({ tools, messages: [createUserMessage("x".repeat(3_600))] })).to.include(
        "context_length_exceeded",
      );
    } finally {
      server.close();
    }
  });

  it("prices compactions and reasoning too, and counts a file that is read again in any way", () => {
    const lines = ["first", "second", "third"].map((word) => `the ${word} line of a long file`);
    const createCall = (tool, command, output) => ({
      type: "tool",
      tool,
      state: { input: { command }, output },
    });
    const tokens = { input: 100, output: 7, reasoning: 3, cache: { read: 1_000, write: 100 } };
    const parts = [
      createCall("read", undefined, lines.map((line, index) => `${index + 1}: ${line}`).join("\n")),
      createCall("bash", "cd lib && cat file", lines.join("\n")),
      createCall("bash", "npm test", lines.join("\n")),
      createCall("read", undefined, lines.join(" changed\n")),
    ];
    const messages = [
      { info: { tokens, cost: 1 }, parts },
      { info: { tokens, cost: 2, summary: true }, parts: [] },
    ];
    expect(computeSessionMetrics({ messages })).to.include({
      steps: 1,
      summaries: 1,
      repeatedReads: 1,
      cost: 800,
      dollars: 3,
    });
  });
});
