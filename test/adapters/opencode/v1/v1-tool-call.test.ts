import { expect } from "chai";
import { ContentMeter } from "../../../../src/adapters/opencode/shared/content-meter.js";
import { V1Translator } from "../../../../src/adapters/opencode/v1/v1-translator.js";
import { ByteTokenEstimator } from "../../../../src/adapters/text/byte-token-estimator.js";
import { EAGER_SETTINGS, getFoldedIndexes } from "../../../support/fake-hosts.js";
import { createText } from "../../../support/text.js";
import {
  createBashCall,
  createHistory,
  createPageRead,
  createReadCall,
  createReadCalls,
  createResponse,
  createToolCall,
  createUserMessage,
} from "../../../support/v1-messages.js";

const BIG = createText(1_000);
const OPT_INS = { foldableTools: ["*"], foldAroundMedia: true, supersededReads: true };

/** Returns true if `part` is folded. Asserts that the next read is, so a skipped request can't pass for protection. */
async function isFolded(part, dtc = {}) {
  const folded = await getFoldedIndexes(
    createHistory([part, createReadCall("witness.ts"), createReadCall("recent.ts")]),
    { ...EAGER_SETTINGS, ...dtc },
  );
  expect(folded).to.include(1);
  return folded.includes(0);
}

const toSteps = (message, model) =>
  new V1Translator(new ContentMeter(new ByteTokenEstimator()), model).toSteps(message);
const toCall = (part, model) => toSteps(createResponse(part), model)[0].calls[0];

describe("OpenCode 1's tool parts", () => {
  it("counts each step of a message that holds several", async () => {
    const steps = createReadCalls(3).flatMap((part) => createResponse(part).parts);
    expect(await getFoldedIndexes([createUserMessage(), { ...createResponse([]), parts: steps }])).to.eql([
      0, 1,
    ]);
  });

  it("keeps a step that never finished, unless a retry in its message did", async () => {
    const createUnfinishedResponse = (info) => ({
      ...createResponse([], info),
      parts: [{ type: "step-start" }, createReadCall("a.ts")],
    });
    const getFoldsAfter = (message) =>
      getFoldedIndexes([createUserMessage(), message, ...createHistory(createReadCalls(2))]);
    expect(await getFoldsAfter(createUnfinishedResponse({ error: { name: "MessageAbortedError" } }))).to.eql([
      1,
    ]);
    expect(await getFoldsAfter(createUnfinishedResponse({ time: { created: 1 } }))).to.eql([1]);
    const retried = createUnfinishedResponse({});
    retried.parts.push({ type: "step-start" }, { type: "step-finish" });
    expect(await getFoldsAfter(retried)).to.eql([0, 1]);
  });

  for (const [title, part] of Object.entries({
    read: createReadCall("a.ts", 1_000, { metadata: { loaded: [] }, attachments: [] }),
    grep: createToolCall("grep", { pattern: "a" }, BIG),
    glob: createToolCall("glob", { pattern: "*" }, BIG),
    "bash with exit 0": createBashCall("ls", 0),
    "an old dcp_recall result": createToolCall("dcp_recall", { query: "a" }, BIG),
    "a file whose name only ends like an instruction file's": createReadCall("/p/NOT-AGENTS.md"),
    "a file whose name only starts like one": createReadCall("/p/AGENTS.md.bak"),
    "a file in a directory named like one": createReadCall("/p/SKILL.md/notes.txt"),
  })) {
    it(`lets ${title} fold`, async () => expect(await isFolded(part)).to.equal(true));
  }

  const instructionFiles = [
    "AGENTS.md",
    "/p/agents.override.MD",
    "D:\\work\\pkg\\AGENTS.md",
    "a/Claude.md",
    "./CONTEXT.md",
    "s\\skill.md",
  ];
  for (const [title, part] of Object.entries({
    "an error": createToolCall("read", { filePath: "a" }, undefined, { status: "error", error: BIG }),
    "an interrupted command": createToolCall("bash", {}, undefined, {
      status: "error",
      error: "x",
      metadata: { interrupted: true, output: BIG, exit: 0 },
    }),
    "bash with exit 1": createBashCall("ls", 1),
    "bash that timed out": createBashCall("ls", null),
    "a user's own !command": createBashCall("ls", undefined),
    'bash with exit "0"': createBashCall("ls", "0"),
    "a skill": createToolCall("skill", {}, BIG),
    "a task": createToolCall("task", {}, BIG),
    "a provider-executed tool": { ...createReadCall("a.ts"), metadata: { providerExecuted: true } },
    "a read that loaded instructions": createReadCall("a.ts", 1_000, {
      metadata: { loaded: ["/p/AGENTS.md"] },
    }),
    ...Object.fromEntries(instructionFiles.map((file) => [`a read of ${file}`, createReadCall(file)])),
  })) {
    it(`keeps ${title}, under every opt-in too`, async () => {
      expect(await isFolded(part)).to.equal(false);
      expect(await isFolded(part, OPT_INS)).to.equal(false);
    });
  }

  it("keeps an output with attachments", async () => {
    expect(
      await isFolded(createReadCall("a.png", 1_000, { attachments: [{ mime: "image/png" }] }), OPT_INS),
    ).to.equal(false);
  });

  it("parses a read's line range, and whether the host truncated it", () => {
    expect(toCall(createPageRead("/p/a.ts", 50, 250)).getLineRange()).to.eql({
      first: 50,
      last: 250,
      truncated: false,
      endsFile: false,
    });
    expect(toCall(createPageRead("/p/a.ts", 1, 500, { input: {} })).getLineRange()).to.include({
      last: 500,
      truncated: false,
    });
    const capped = createPageRead("/p/a.ts", 1, 300, { input: {}, footer: "Output capped at 50 KB. " });
    expect(toCall(capped).getLineRange()).to.include({ last: 300, truncated: true });
    expect(toCall(createReadCall("/p/a.ts")).getLineRange()).to.equal(undefined);
  });

  it("uses the host's absolute path, or the input's path after a failure", () => {
    const getEffects = (part) => toCall(part).getFileEffects();
    const createWrite = (state) => createToolCall("write", { filePath: "a.ts" }, "ok", state);
    expect(getEffects(createPageRead("/p/a.ts", 1, 5, { input: { filePath: "a.ts" } }))).to.eql([
      { kind: "read", file: "/p/a.ts" },
    ]);
    expect(getEffects(createWrite({ metadata: { filepath: "/p/a.ts" } }))).to.eql([
      { kind: "write", file: "/p/a.ts" },
    ]);
    expect(getEffects(createWrite({ status: "error", error: "denied" }))).to.eql([
      { kind: "write", file: "a.ts" },
    ]);
  });

  it("counts an image as text if the host replaces it for a text-only model", () => {
    const message = createResponse(createReadCall("a.png", 10, { attachments: [{ mime: "image/png" }] }));
    const getUncounted = (route, inputs) => toSteps(message, { route, inputs })[0].uncounted;
    expect(getUncounted("@ai-sdk/openai-compatible", ["text"])).to.equal(undefined);
    expect(getUncounted("@ai-sdk/openai-compatible", ["text", "image"])).to.equal("media");
    expect(getUncounted("@ai-sdk/anthropic", ["text"])).to.equal("media");
  });

  it("assigns ids that are stable across a fork, and unique if the provider's repeat", () => {
    const createRepeatedCall = () => ({ ...createReadCall("a.ts"), callID: "call_0" });
    const [first, second] = [
      createResponse([createRepeatedCall(), createRepeatedCall()]),
      createResponse(createRepeatedCall()),
    ];
    const getCallIds = (message) => toSteps(message)[0].calls.map(({ id }) => id);
    const forked = {
      info: { ...first.info, id: "new", sessionID: "fork" },
      parts: first.parts.map((part) => ({ ...part, id: "new" })),
    };
    expect(new Set([...getCallIds(first), ...getCallIds(second)]).size).to.equal(3);
    expect(getCallIds(forked)).to.eql(getCallIds(first));
  });
});
