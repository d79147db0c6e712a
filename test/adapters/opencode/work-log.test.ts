// The work log's text under the lean profile, built from the hosts' own message formats.
import { expect } from "chai";
import { createDcp } from "../../../src/api.js";
import { MAX_ORDINARY_TOKENS } from "../../../src/domain/retention/retention-policy.js";
import { EAGER_SETTINGS, startV1, startV2 } from "../../support/fake-hosts.js";
import { createText, createArray } from "../../support/text.js";
import {
  createBashCall,
  createHistory,
  createResponse,
  createToolCall,
  listToolParts,
  createUserMessage,
} from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const DIRECTORY = "/home/ann/shop";
const plugin = { server: (input) => createDcp().server({ ...input, directory: DIRECTORY }) };
const EXPIRY_STEP_COUNT = 60;

const createCommand = (command, output, exit = 0, input = {}) =>
  createToolCall("bash", { command, ...input }, output, { metadata: { exit } });
const createFillerCalls = (count, tokens = 100) =>
  createArray(count, (index) => createBashCall(`step ${index}`, 0, tokens));
const createFailedCall = (name, input, error) =>
  createToolCall(name, input, undefined, { status: "error", error });
const createPatch = (...lines) =>
  createToolCall(
    "apply_patch",
    { patchText: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") },
    "Done",
  );
const createEdit = (name, oldString, newString) =>
  createToolCall("edit", { filePath: `${DIRECTORY}/${name}`, oldString, newString }, "Done");

function createRead(name, text, { reminder = "", ...state } = {}) {
  const lines = text.split("\n").map((line, index) => `${index + 1}: ${line}`);
  const body = `${lines.join("\n")}\n\n(End of file - total ${lines.length} lines)`;
  const output = `<path>${DIRECTORY}/${name}</path>\n<type>file</type>\n<content>\n${body}\n</content>${reminder}`;
  return createToolCall("read", { filePath: `${DIRECTORY}/${name}` }, output, state);
}

/** Sends a history that ends with `/dcp-prune`, so that a round has just laid out all but its last step. */
async function sendRequest(messages, dtc = {}) {
  const settings = { profile: "lean" };
  const host = await startV1({
    plugin,
    settings,
    dtc: { ...EAGER_SETTINGS, maxHistoryTokens: null, ...dtc },
  });
  const request = structuredClone([
    ...messages,
    createResponse(createCommand("true", "ok")),
    createUserMessage("/dcp-prune"),
  ]);
  await host.transform(request);
  expect(request.pop().info.role).to.equal("user");
  const results = listToolParts(request).map(({ state }) => state.output ?? state.error);
  const log = results.flatMap((result) => /<work-log>\n[^]*/.exec(result) ?? []).join("\n");
  const texts = request.flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []));
  const inputs = listToolParts(request).map(({ state }) => JSON.stringify(state.input));
  return {
    request,
    texts,
    log: log.replaceAll(/\[\w{8}\]/g, "[id]"),
    all: [...results, ...inputs].join("\n"),
  };
}

/** Prepends a large step that justifies the round and becomes the attachment step, so that `steps` are logged. */
const logSteps = (steps, dtc) => sendRequest(createHistory([createBashCall("ls", 0, 12_000), ...steps]), dtc);

describe("a lean request", () => {
  it("has its log in a tool result, and adds no message", async () => {
    const { request, log } = await logSteps([
      [
        { type: "text", text: "I will check\nthe version." },
        createCommand("npm view left-pad version", "7.31.4\n"),
      ],
      ...createFillerCalls(1, 2),
    ]);
    expect(request.map(({ info }) => info.role)).to.eql(["user", "assistant", "assistant"]);
    expect(log.split("\n")[2]).to.match(
      /^A work log is a record.* start from \/home\/ann\/shop\. .*dcp_recall/,
    );
    expect(log.split("\n").toSpliced(2, 1).slice(0, 6)).to.eql([
      "<work-log>",
      "DCP's log of 2 of your steps, in order; no part of the output above.",
      "you: I will check",
      "    the version.",
      "[id] bash npm view left-pad version",
      "    7.31.4",
    ]);
  });

  describe("identifies each call", () => {
    for (const [call, line] of [
      [createRead("src/a.ts", "one\ntwo"), "read src/a.ts (lines 1-2)"],
      [createToolCall("read", { filePath: "/home/ann/shop2/a.ts" }, "x"), "read /home/ann/shop2/a.ts"],
      [
        createToolCall("grep", { pattern: "total", path: `${DIRECTORY}/src` }, "No files found"),
        "grep total in src",
      ],
      [
        createCommand(`cat ${DIRECTORY}/a.txt /old${DIRECTORY}/b.txt`, "x", 2),
        `bash cat ${DIRECTORY}/a.txt /old${DIRECTORY}/b.txt (exit 2)`,
      ],
      [createCommand("make", "x", 0, { workdir: `${DIRECTORY}/ui` }), "bash make (in ui)"],
      [createCommand("serve", "x", null), "bash serve (no exit status)"],
      [createFailedCall("edit", { filePath: `${DIRECTORY}/a.ts` }, "No match"), "edit a.ts (failed)"],
      [
        {
          ...createPatch("*** Update File: src/a.ts"),
          state: { ...createPatch("*** Update File: src/a.ts").state, status: "error", error: "No" },
        },
        "apply_patch update src/a.ts (failed)",
      ],
      [
        createPatch(
          "*** Add File: a",
          `+${"x".repeat(200_000)}`,
          "*** Update File: b",
          "*** Move to: c",
          "*** Delete File: d",
        ),
        "apply_patch add a, move b to c, delete d (text hidden)",
      ],
    ]) {
      it(line, async () => expect((await logSteps([call])).log.split("\n")).to.include(`[id] ${line}`));
    }

    it("with a command's description if the command is truncated, without splitting a character", async () => {
      const { log } = await logSteps([
        createCommand(`echo ${"😀".repeat(300)}`, "", 0, { description: "Smiles" }),
      ]);
      expect(log).to.match(/^\[id\] bash echo (?:😀){20,60}…(?:😀){20,60} \(Smiles\) \(no output\)$/mu);
    });
  });

  describe("excerpts each result", () => {
    const createPassLines = (count, from = 0) =>
      createArray(count, (index) => `ok ${from + index} adds the tax to an order`);

    it("a failure in the middle of a run that exits with 0, the last line, and the omitted line count", async () => {
      const output = [
        ...createPassLines(200),
        "\u001B[31mFAIL\u001B[0m test/cart.test.ts > rounds",
        ...createPassLines(199, 200),
        "Took 3 s",
      ];
      const { log } = await logSteps([
        createCommand("npm test | tail -400", output.join("\n")),
        ...createFillerCalls(10),
      ]);
      expect(log)
        .to.include("    FAIL test/cart.test.ts > rounds\n    …\n")
        .and.to.match(/Took 3 s\n {4}\(3\d\d lines left out\)/);
    });

    it("a count of matches", async () => {
      const output = ["Found 90 matches", `${DIRECTORY}/src/a.ts:`, ...createPassLines(90)].join("\n");
      expect((await logSteps([createToolCall("grep", { pattern: "tax" }, output)])).log).to.include(
        "    Found 90 matches\n    …/src/a.ts:\n",
      );
    });

    it("an outline of a file that is no longer open", async () => {
      const parts = createArray(
        4,
        (index) =>
          `function part${index}() {\n${createArray(60, () => "          total += 1;").join("\n")}\n}`,
      );
      const { log } = await logSteps([
        createRead("a.ts", `import x from "x";\n${parts.join("\n")}`),
        ...createFillerCalls(EXPIRY_STEP_COUNT + 20, 20),
      ]);
      expect(log)
        .to.include("    188: function part3() {")
        .and.not.to.match(/^1: import/m);
    });

    it("within the size limit of the log in any writing system", async () => {
      const commands = createArray(405, (index) =>
        createCommand(
          `echo ${index} ${"检查所有的测试".repeat(30)}`,
          createArray(200, (test) => `第${test}个测试已经通过。`).join("\n"),
        ),
      );
      const { log } = await logSteps(commands);
      expect(Buffer.byteLength(log) / 3.4).to.be.within(5_000, MAX_ORDINARY_TOKENS);
      expect(log).to.match(/\(\d+ older steps of these are not listed\.\)/);
    });

    it("and of the oldest steps, how many there were and what they changed", async () => {
      const steps = [
        createEdit("src/a.ts", "1", "2"),
        createPatch("*** Delete File: old.ts"),
        ...createFillerCalls(400),
      ];
      const { log, request } = await logSteps(steps);
      const [, count] =
        /\((\d+) older steps of these are not listed\. They changed src\/a\.ts and deleted old\.ts\. Some may have had lasting effects, so check before you repeat such a call\.\)/.exec(
          log,
        );
      expect(Number(count) + log.match(/^\[id\]/gm).length + request.length - 1).to.equal(steps.length + 2);
    });
  });

  describe("shows a file's current state", () => {
    const createNetRead = () => createRead("net.ts", `const RETRY_LIMIT = 3;\n${createText(1_500)}`);
    const createRetryEdit = () => createEdit("net.ts", "const RETRY_LIMIT = 3;", "const RETRY_LIMIT = 11;");

    it("with each later change, or not at all", async () => {
      expect((await logSteps([createNetRead(), createRetryEdit(), ...createFillerCalls(18)])).log).to.match(
        /^1: const RETRY_LIMIT = 3;$[^]*^\+const RETRY_LIMIT = 11;$/m,
      );
      expect(
        (await logSteps([createNetRead(), createRetryEdit(), ...createFillerCalls(400)])).all,
      ).not.to.include("RETRY_LIMIT");
    });

    it("also if a retained step holds the copy", async () => {
      const write = createToolCall(
        "write",
        { filePath: `${DIRECTORY}/net.ts`, content: "const RETRY_LIMIT = 3;" },
        "Done",
      );
      const { all } = await logSteps([
        [write, createToolCall("skill", { name: "style" }, "Use tabs.")],
        createRetryEdit(),
        ...createFillerCalls(400),
      ]);
      expect(all).to.include("RETRY_LIMIT = 11");
    });

    it("which is gone after a delete", async () => {
      const { all, log } = await logSteps([
        createNetRead(),
        createPatch("*** Delete File: net.ts"),
        ...createFillerCalls(3),
      ]);
      expect(all).not.to.include("RETRY_LIMIT");
      expect(log).to.include("apply_patch delete net.ts");
    });

    it("or says that a command may have changed it", async () => {
      const formatWarning = (command) =>
        `read net.ts (lines 1-64) (bash ${command} [id] may have changed it since)`;
      expect((await logSteps([createNetRead(), createCommand("sed -i s/3/4/ net.ts", "")])).log).to.include(
        formatWarning("sed -i s/3/4/ net.ts"),
      );
      expect(
        (
          await logSteps([
            createNetRead(),
            [createCommand("npm run fix", ""), { type: "patch", files: [`${DIRECTORY}/net.ts`] }],
          ])
        ).log,
      ).to.include(formatWarning("npm run fix"));
      expect(
        (await logSteps([createNetRead(), createCommand("sed -n 1p net.ts 2>/dev/null", "")])).log,
      ).not.to.include("may have changed");
    });
  });

  describe("keeps in context", () => {
    const createTaskText = () => `${createText(600)}\n          Never round prices.`;

    it("what the user said in refusing a call", async () => {
      const error =
        "The user rejected permission to use this specific tool call with the following feedback: Leave the archive alone";
      expect(
        (
          await logSteps([
            createFailedCall("bash", { command: "rm -r archive" }, error),
            ...createFillerCalls(400),
          ])
        ).all,
      ).to.include(error);
    });

    it("a document that a turn starts with, and a file that the user names", async () => {
      const isTaskInContext = async (request, name, delay) => {
        const steps = [
          ...createFillerCalls(delay),
          createRead(name, createTaskText()),
          ...createFillerCalls(400),
        ].map((step) => createResponse(step));
        return (await sendRequest([createUserMessage(request), ...steps])).all.includes(
          "Never round prices.",
        );
      };
      expect(await isTaskInContext("Do it.", "TASK.md", 0)).to.equal(true);
      expect(await isTaskInContext("Do it.", "TASK.md", 9)).to.equal(false);
      expect(await isTaskInContext("Do what TASK.md says.", "TASK.md", 9)).to.equal(true);
      expect(await isTaskInContext("请看src/tax.ts的内容", "src/tax.ts", 9)).to.equal(true);
      expect(await isTaskInContext("See lib/tax.ts.", "src/tax.ts", 9)).to.equal(false);
    });

    it("a protected file that the model wrote, with its changes", async () => {
      const write = createToolCall(
        "write",
        { filePath: `${DIRECTORY}/plans/a.md`, content: createTaskText() },
        "Done",
      );
      const { all } = await logSteps(
        [write, createEdit("plans/a.md", "Never", "Always"), ...createFillerCalls(400)],
        {
          protectedFiles: ["plans/*.md"],
        },
      );
      expect(all).to.include("Never round prices.").and.to.include("-Never\n+Always");
    });

    it("the user's answer, whatever tools may fold", async () => {
      const question = createToolCall("question", { questions: [] }, createTaskText());
      expect(
        (await logSteps([question, ...createFillerCalls(400)], { foldableTools: ["*"] })).all,
      ).to.include(createTaskText());
    });

    it("one copy of an instruction file", async () => {
      const { all } = await logSteps([
        ...createArray(30, () => createRead("AGENTS.md", createTaskText())),
        ...createFillerCalls(EXPIRY_STEP_COUNT),
      ]);
      expect(all.match(/Never round prices/g)).to.have.length(1);
    });

    it("the instructions that a read loaded, without that read's file", async () => {
      const reminder =
        "\n\n<system-reminder>\nInstructions from: ui/AGENTS.md\nUse tabs.\n</system-reminder>";
      const { all } = await logSteps([
        createRead("ui/a.ts", createTaskText(), { reminder, metadata: { loaded: ["ui/AGENTS.md"] } }),
        ...createFillerCalls(400),
      ]);
      expect(all).to.include(reminder).and.not.to.include("Never round");
    });

    it("that each request was answered", async () => {
      const createTurn = (index) => [
        createUserMessage(`Ask ${index}`),
        createResponse({ type: "text", text: createText(3_000, `Reply ${index}`) }),
      ];
      const { request, texts } = await sendRequest([
        ...createArray(120, createTurn).flat(),
        createUserMessage("Go on."),
      ]);
      expect(request).to.have.length(242);
      expect(texts[1]).to.equal("[Answered. DCP removed this old reply.]");
      expect(texts[219]).to.match(/^\/\/ Reply 109[^]*…\n\[DCP cut the rest of this old reply\.\]$/);
      expect(Buffer.byteLength(texts.join("")) / 3.4).to.be.below(MAX_ORDINARY_TOKENS * 1.2);
    });
  });

  it("for a compaction on OpenCode 1, which truncates every result, has its log as text", async () => {
    const host = await startV1({ limits: { model: { context: 32_000, output: 4_000 } } });
    const request = createHistory(createArray(80, (index) => createBashCall(`make ${index}`, 1, 500)));
    await host.startCompaction();
    await host.transform(request);
    expect(request[1].parts.map(({ type }) => type)).to.eql(["step-start", "text", "tool", "step-finish"]);
    expect(request[1].parts[1].text)
      .to.match(/^<work-log>\n[^]* bash make \d+ \(exit 1\)/)
      .and.not.to.include("dcp_recall");
    expect(JSON.stringify(listToolParts(request))).not.to.include("work-log");
  });

  it("on OpenCode 2 keeps a refusal with feedback, but not one without", async () => {
    const host = await startV2({ settings: { profile: "lean" }, dtc: EAGER_SETTINGS });
    const createRefusal = (message) =>
      v2.createShellCall(
        "rm a",
        {},
        { status: "error", error: { type: "permission.rejected", message }, content: [] },
      );
    const steps = [
      v2.createShellCall("ls", { exit: 0 }),
      createRefusal("Leave it alone"),
      v2.createShellCall("ls", { exit: 0 }),
      createRefusal("The user declined this tool call"),
      ...createArray(EXPIRY_STEP_COUNT, () => v2.createShellCall("ls", { exit: 0 })),
    ];
    const stored = v2.createHistory(steps);
    host.context.session.context.resolves(stored);
    const event = v2.createHookEvent(stored);
    await host.hooks.context(event);
    const errors = event.messages
      .flatMap(({ content }) => content)
      .filter(({ result }) => result?.type === "error");
    expect(errors.map(({ result }) => result.value.error.message)).to.eql(["Leave it alone"]);
  });
});
