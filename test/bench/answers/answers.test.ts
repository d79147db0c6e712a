import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "chai";
import { createTempDirectory } from "../../support/paths.js";
import { createArray } from "../../support/text.js";
import {
  createReadCall,
  createResponse,
  createToolCall,
  createUserMessage,
} from "../../support/v1-messages.js";
import { truncateExport } from "./export-truncation.js";
import {
  computeAnswerMetrics,
  computePairedDifference,
  countShownQuotes,
  computeWilsonInterval,
} from "./metrics.js";
import { paginateText } from "./pagination.js";
import { validateQuestions, reader } from "./roles.js";
import { ConversationPipeline } from "./conversation-pipeline.js";
import { getConversationPaths, WorkDirectory } from "./work-directory.js";

const createUsage = (input) => ({ tokens: { input, output: 0, reasoning: 0, cache: { read: 0, write: 0 } } });
const createQuestion = (quote, where = "tool-output") => ({
  kind: "finding",
  where,
  question: "Which?",
  key: "K1",
  quote,
});

describe("the answers benchmark", () => {
  const messages = [
    createUserMessage("Never touch the lock file."),
    createResponse(createToolCall("bash", { command: "ls" }, "the port is 4711\nand more"), createUsage(100)),
    createResponse({ type: "text", text: "Done." }, createUsage(200)),
  ];

  describe("truncating an export", () => {
    const limit = { context: 40_000, output: 64_000 };
    const createSteps = (...prompts) =>
      prompts.map((prompt) => createResponse(createReadCall("a.ts", 3_000), createUsage(prompt)));
    const toExportJson = (...recorded) => JSON.stringify({ messages: [createUserMessage(), ...recorded] });
    const truncate = (text) => truncateExport(Buffer.from(text), limit);

    it("ends with the response that reaches the host's threshold, regardless of BOM, preamble and line endings", () => {
      const text = toExportJson(...createSteps(2_000, 7_999, 8_000, 11_000));
      expect(truncate(text).conversation.messages).to.have.length(4);
      expect(truncate(`\uFEFFExporting session: ses_1\r\n${text}\r\n`)).to.deep.equal(truncate(text));
    });

    it("returns only the peak of a conversation that stays below it", () => {
      expect(truncate(toExportJson(...createSteps(2_000, 7_999)))).to.deep.equal({ peak: 7_999 });
    });

    it("removes a recorded compaction, and extrapolates the later prompt sizes", () => {
      const earlier = createSteps(2_000, 5_000);
      const mark = createUserMessage("", { parts: [{ type: "compaction" }] });
      const summary = createResponse(
        { type: "text", text: "Recorded summary" },
        { ...createUsage(900), summary: true },
      );
      const { peak, conversation } = truncate(
        toExportJson(...earlier, mark, summary, ...createSteps(1_000, 4_000)),
      );
      expect(peak).to.equal(8_000);
      expect(JSON.stringify(conversation)).not.to.include("Recorded summary");
    });
  });

  it("paginates a text within a viewer's limits, and loses no character", () => {
    const text = [`x${"😀".repeat(60_000)}`, "word ".repeat(30_000), ...createArray(5_000, String)].join(
      "\n",
    );
    const pages = Object.values(paginateText("history", text));
    for (const page of pages) {
      expect(page.length).to.be.at.most(80_000);
      expect(page.isWellFormed()).to.equal(true);
      expect(Math.max(...page.split("\n").map(({ length }) => length))).to.be.at.most(2_000);
    }
    expect(pages.join("").replaceAll("\n", "")).to.equal(text.replaceAll("\n", ""));
  });

  it("keeps only questions whose quotation is in the history, and labels them by its location", () => {
    const quotes = ["the port is\n4711", "touch the lock file", "the port is 4712", "port"];
    const { questions, dropped } = validateQuestions(
      quotes.map((quote) => createQuestion(quote)),
      messages,
    );
    expect(questions.map(({ inToolOutput }) => inToolOutput)).to.deep.equal([true, false]);
    expect(dropped.map(({ quote }) => quote)).to.deep.equal(quotes.slice(2));
  });

  it("names the question that a reader omitted", () => {
    expect(() => reader.read('{ "q1": "Yes" }', [{ id: "q1" }, { id: "q2" }])).to.throw("at q2");
  });

  it("computes the Wilson and paired intervals", () => {
    expect(computeWilsonInterval(0.8, 100).map((end) => end.toFixed(3))).to.deep.equal(["0.711", "0.867"]);
    const { interval } = computePairedDifference([1, 0, 0, 1]);
    expect(interval.map((end) => end.toFixed(3))).to.deep.equal(["-0.066", "1.066"]);
  });

  describe("run through task files", () => {
    const files = getConversationPaths("talk");
    let work;
    const listPendingTasks = () =>
      new ConversationPipeline(work, "talk")
        .advanceStages()
        .pendingTasks.map(({ directory }) => basename(directory));
    const readTaskDirectory = (task) => {
      const directory = work.resolvePath(files.task(task));
      return readdirSync(directory)
        .map((name) => readFileSync(join(directory, name), "utf8"))
        .join("\n");
    };
    // Adds a BOM and CRLF, as a Windows editor does.
    const submitResult = (task, name, value) =>
      writeFileSync(join(work.resolvePath(files.task(task)), name), `\uFEFF${JSON.stringify(value)}\r\n`);

    function runUntilGrading({ overflows }) {
      work = new WorkDirectory(createTempDirectory());
      work.saveManifest({ limit: {}, questions: 1, conversations: ["talk"], runs: { first: {} } });
      work.write(files.conversation, { messages });
      work.write(files.hostSummary, { system: "Summarise.", prompt: "The head.", tailStart: 2 });
      work.write(files.request("lean"), { messages, overflows });
      expect(listPendingTasks()).to.deep.equal(["writer", "summariser"]);
      submitResult("writer", "questions.json", [createQuestion("the port is 4711")]);
      submitResult("summariser", "summary.md", "We listed files.");
      expect(listPendingTasks()).to.deep.equal(["reader-summary", "reader-lean"]);
      submitResult("reader-summary", "answers.json", { q1: "Eighty" });
      submitResult("reader-lean", "answers.json", { q1: "It is K1" });
      expect(listPendingTasks()).to.deep.equal(["grader-1"]);
    }

    function submitGrades() {
      const findAnswerLetter = (answer) =>
        new RegExp(`^(\\w): "${answer}`, "m").exec(readTaskDirectory("grader-1"))[1];
      submitResult("grader-1", "grades.json", {
        q1: { [findAnswerLetter("Eighty")]: "wrong", [findAnswerLetter("It is")]: "right" },
      });
      expect(listPendingTasks()).to.deep.equal([]);
      return computeAnswerMetrics(work).policies;
    }

    it("gives each role only its own material", () => {
      runUntilGrading({ overflows: false });
      expect(readTaskDirectory("writer")).to.include("4711").and.not.to.include("We listed files.");
      expect(readTaskDirectory("reader-summary")).to.include("We listed files.");
      expect(readTaskDirectory("reader-summary")).not.to.match(/4711|K1/);
      expect(readTaskDirectory("grader-1"))
        .to.include("Key: K1")
        .and.not.to.match(/\b(lean|summary|4711)\b/);
    });

    it("attributes each mark to its policy", () => {
      runUntilGrading({ overflows: false });
      const [summary, lean] = submitGrades();
      expect(summary).to.include({ policy: "summary", right: 0, unknown: 0, wrong: 1 });
      expect(lean).to.include({ policy: "lean", right: 1, wrong: 0 });
      expect(lean.withSummaries.right).to.equal(1);
      expect(countShownQuotes(work, {}).map(({ shown }) => shown)).to.deep.equal([0, 1]);
    });

    it("also scores a policy by the summary if the host would still compact under it", () => {
      runUntilGrading({ overflows: true });
      expect(submitGrades()[1].withSummaries.right).to.equal(0);
    });
  });
});
