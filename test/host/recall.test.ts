import { expect } from "chai";
import { createText, createArray } from "../support/text.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { createCommandPrefixPlugin, createHistoryTimeoutPlugin } from "./support/plugins.js";
import { createModelLimit, PLUGIN_DIRECTORY, withSandbox } from "./support/sandbox.js";
import { createScreenshot } from "./support/screenshot.js";
import {
  EAGER,
  LEAN,
  PRUNE_CALL,
  createReadingTask,
  createRecallCall,
  getWorkLogLines,
} from "./support/tasks.js";

const listWorkLogIds = (request) =>
  getWorkLogLines(request).flatMap((line) => /^\[(\w+)\] /.exec(line)?.[1] ?? []);
const getRecallBody = (answer) => answer.slice(answer.indexOf("\n\n") + 2);

for (const host of [OLD_V1, V1, V2]) {
  describe(`recall on real OpenCode ${host.version}`, function () {
    this.timeout(300_000);

    it("returns input, error and image by the work log's ids, in a fork whose provider reuses call ids", async () => {
      const content = createText(2_000, "written");
      const options = {
        files: { "shot.png": createScreenshot(), "a.ts": createText(2_000), "b.ts": "1" },
        settings: { ...LEAN, ...EAGER },
        models: { model: { ...createModelLimit(100_000), ...host.createModalities("text", "image") } },
        callId: "call_0",
      };
      await withSandbox(host, options, async (sandbox) => {
        // The second write replaces the first in the working set.
        const calls = [
          ["The plan is simple.", host.write("new.ts", content)],
          host.read("missing.ts"),
          host.read("shot.png"),
        ];
        const first = await sandbox.run([...calls, host.write("new.ts", "1"), host.read("b.ts"), PRUNE_CALL]);
        const ids = listWorkLogIds(first.last).slice(0, 3);
        expect(first.last.images).to.equal(0);
        expect(first.last.text).not.to.include("// written");

        const args = ["--session", first.sessionId, "--fork"];
        const { requests, sessionId } = await sandbox.run(
          [
            ...ids.map((id) => createRecallCall({ id })),
            createRecallCall({ id: `${ids[0]}, ${ids[1]}`, lines: "1-1" }),
            createRecallCall({ query: "PLAN IS" }),
          ],
          { args },
        );
        expect(sessionId).not.to.equal(first.sessionId);
        const [write, failure, image, ranges, reply] = requests.slice(1).map(({ outputs }) => outputs.at(-1));
        expect(write).to.include(content).and.to.include("A later call changed the file");
        expect(failure).to.match(/^Stored error of read .*missing\.ts[^]*not found/i);
        expect(image).to.include("Attachments on the first page: 1");
        expect(ranges).to.include(`\n\n${content.split("\n")[0]}\n\n\nStored error`);
        expect(reply).to.match(/^Stored reply .*\n\nThe plan is simple\.$/);
        // That release drops the attachments of a plugin's tool.
        expect(requests[3].images).to.equal(host === OLD_V1 ? 0 : 1);
      });
    });

    it("answers from an excerpt, returns line ranges and finds reasoning, behind a plugin that rewrites inputs", async () => {
      const log = createArray(1_000, (index) =>
        index === 600 ? "warning: port 8123 is taken" : `built unit ${index}`,
      );
      const source = createArray(300, (index) => `const value${index + 1} = true;`);
      const options = {
        files: { "build.log": log.join("\n"), "a.ts": source.join("\n"), "b.ts": "1" },
        settings: { ...LEAN, ...EAGER },
        thinkingTokens: 20,
      };
      await withSandbox(host, options, async (sandbox) => {
        const recallByLoggedId = (request) => {
          const line = getWorkLogLines(request).find((logged) => logged.includes("nice cat build.log"));
          return createRecallCall({ id: /^\[(\w+)\]/.exec(line)[1], lines: "601-602" });
        };
        const work = [host.read("b.ts"), host.shell("cat build.log"), host.read("a.ts"), host.read("b.ts")];
        const questions = [
          createRecallCall({ query: "is taken" }),
          createRecallCall({ id: "call_3_0", lines: "200-240" }),
          createRecallCall({ query: "thought 2." }),
        ];
        const plugins = [createCommandPrefixPlugin("nice "), PLUGIN_DIRECTORY];
        const { requests } = await sandbox.run([...work, PRUNE_CALL, recallByLoggedId, ...questions], {
          plugins,
        });
        const [logged, excerpt, range, thought] = requests.slice(-4).map(({ outputs }) => outputs.at(-1));
        expect(getRecallBody(logged)).to.equal(`${log[600]}\n${log[601]}\n`);
        expect(excerpt).to.include(`601: ${log[600]}`).and.to.have.length.below(400);
        expect(getRecallBody(range)).to.equal(
          createArray(41, (index) => `${200 + index}: ${source[199 + index]}\n`).join(""),
        );
        expect(thought).to.match(/^Stored reasoning .*\n\nThought 2\.$/);
      });
    });
  });
}

describe(`real OpenCode ${V2.version}, whose history read times out once`, function () {
  this.timeout(300_000);

  it("is sent a request that extends the last, even where the provider repeats its ids", async () => {
    const { files, script } = createReadingTask(V2, 20);
    const options = { files, settings: LEAN, caching: true, callId: "call_0" };
    await withSandbox(V2, options, async (sandbox) => {
      const steps = [...script, PRUNE_CALL, V2.shell("touch late"), V2.shell("ls")];
      const { requests, last } = await sandbox.run(steps, { plugins: [createHistoryTimeoutPlugin("late")] });
      expect(listWorkLogIds(requests.at(-3))).not.to.be.empty;
      expect(last.outputs.at(-1)).to.include("f0.ts").and.not.to.include("late");
      expect(requests.slice(-2).map(({ extendsPrevious }) => extendsPrevious)).to.eql([true, true]);
    });
  });
});

describe("recall in the explore sub-agent", function () {
  this.timeout(300_000);
  const files = { "a.ts": createText(900, "alpha") };
  const explore = { description: "Look", prompt: "Child work." };

  async function runSubAgent(host, start, config) {
    return withSandbox(host, { files, config }, async (sandbox) => {
      const { requests } = await sandbox.run([start, host.read("a.ts"), createRecallCall({ query: "a.ts" })]);
      const tools = requests[1].body.tools.map((tool) => tool.function.name);
      return { tools, answer: requests[3].outputs.at(-1) };
    });
  }

  it("is offered on OpenCode 2", async () => {
    const { tools, answer } = await runSubAgent(V2, {
      name: "subagent",
      input: { ...explore, agent: "explore" },
    });
    expect(tools).to.include("dcp_recall").and.not.to.include("write");
    expect(answer).to.match(/^Stored output of read [^]*alpha/);
  });

  it("requires the user's permission on OpenCode 1", async () => {
    const task = { name: "task", input: { ...explore, subagent_type: "explore" } };
    expect((await runSubAgent(V1, task, { permission: {} })).tools).not.to.include("dcp_recall");
    const { answer } = await runSubAgent(V1, task, { permission: { dcp_recall: "allow" } });
    expect(answer).to.match(/^Stored output of read [^]*alpha/);
  });
});

describe(`recall on real OpenCode ${V2.version}, with the user's limits`, function () {
  this.timeout(300_000);

  it("keeps pages under a lowered truncation limit", async () => {
    const config = { tool_output: { max_lines: 60 } };
    await withSandbox(V2, { config }, async (sandbox) => {
      const { last } = await sandbox.run([
        V2.write("a.ts", createText(2_500)),
        createRecallCall({ id: "call_1_0" }),
      ]);
      expect(last.outputs[1])
        .to.include("For the next page")
        .and.not.to.match(/truncated|showing/i);
    });
  });

  it("finds calls from before a compaction", async () => {
    const options = { files: { "big.ts": createText(6_000) }, config: { compaction: { buffer: 80_000 } } };
    await withSandbox(V2, options, async (sandbox) => {
      const failures = [1, 2, 3, 4].map((code) => V2.shell(`cat big.ts; exit ${code}`));
      const script = [...failures, createRecallCall({ id: "call_1_0", lines: "1-3" })];
      const { requests, last, compactions } = await sandbox.run(script);
      expect(compactions).not.to.be.empty;
      // The export causes no additional request in the running session.
      expect(requests).to.have.length(script.length + compactions.length + 1);
      expect(last.outputs.at(-1)).to.match(/^Stored output of shell .*exit 1/);
    });
  });
});
