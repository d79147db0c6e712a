import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect } from "chai";
import { ROOT } from "../support/paths.js";
import { CLEARED_PLACEHOLDER, createText } from "../support/text.js";
import { MOCK_MODEL, OLD_V1, V1 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { EAGER, isFolded, createReadingTask, createRecallCall } from "./support/tasks.js";

/** Creates a session on a running server. */
async function openSession(post) {
  const { id } = await post("/session", { title: "T" });
  return {
    id,
    prompt: (parts = []) =>
      post(`/session/${id}/message`, { parts: [{ type: "text", text: "Go on." }, ...parts] }),
    compact: () => post(`/session/${id}/summarize`, MOCK_MODEL),
    abort: () => post(`/session/${id}/abort`),
  };
}

describe(`real OpenCode ${V1.version}, beyond the shared scenarios`, function () {
  this.timeout(300_000);

  it("folds with an @file mention in the prompt, and keeps its text", async () => {
    const { files, script } = createReadingTask(V1, 3);
    await withSandbox(
      V1,
      { files: { ...files, "notes.txt": "Mentioned text." }, settings: EAGER },
      async (sandbox) => {
        const requests = sandbox.model.setScript(script);
        const url = pathToFileURL(join(sandbox.project, "notes.txt")).href;
        await sandbox.serve([ROOT], async (post) => {
          const session = await openSession(post);
          await session.prompt([{ type: "file", mime: "text/plain", filename: "notes.txt", url }]);
        });
        expect(requests.at(-1).outputs.map(isFolded)).to.eql([true, true, false]);
        expect(requests.at(-1).text).to.include("Mentioned text.");
      },
    );
  });

  it("uses the right limit on the first request after each model switch", async () => {
    const { files, script } = createReadingTask(V1, 30);
    const models = { model: createModelLimit(100_000), large: createModelLimit(1_000_000) };
    await withSandbox(V1, { files, models }, async (sandbox) => {
      const { sessionId, last } = await sandbox.run(script);
      const switchModel = (model) =>
        sandbox.run([], { args: ["--session", sessionId, "--model", `mock/${model}`] });
      expect(last.folded).to.be.above(0);
      expect((await switchModel("large")).requests[0].folded).to.equal(0);
      // The two added turns can push one more output over the target.
      expect((await switchModel("model")).requests[0].folded).to.be.within(last.folded, last.folded + 1);
    });
  });

  it("folds in a sub-agent, and keeps the task's result in its parent", async () => {
    const { files, script } = createReadingTask(V1, 3);
    const task = {
      name: "task",
      input: { description: "Look", prompt: "Child work.", subagent_type: "general" },
    };
    await withSandbox(V1, { files, settings: EAGER }, async (sandbox) => {
      const { requests, last } = await sandbox.run([task, ...script, createText(900, "findings"), ...script]);
      expect(requests[4].text).to.include("Child work.");
      expect(requests[4].outputs.map(isFolded)).to.eql([true, true, false]);
      expect(last.outputs.map(isFolded)).to.eql([false, true, true, false]);
      expect(last.outputs[0]).to.include("// findings");
    });
  });

  it("gives a manual compaction the same bytes as no plugin does, then folds and recalls again @ci", async () => {
    const { files, script } = createReadingTask(V1, 16);
    await withSandbox(V1, { files, settings: EAGER }, async (sandbox) => {
      const runWithCompaction = (plugins) =>
        sandbox.serve(plugins, async (post) => {
          const session = await openSession(post);
          const before = sandbox.model.setScript(script);
          await session.prompt();
          const during = sandbox.model.setScript([]);
          await session.compact();
          const after = sandbox.model.setScript([createRecallCall({ query: "// file 0;" })]);
          await session.prompt();
          return { before: before.at(-1), summary: during[0], after };
        });
      const control = await runWithCompaction([]);
      const run = await runWithCompaction([ROOT]);
      expect(run.before.folded).to.equal(15);
      expect(run.summary.text).to.include("// file 0;");
      expect(JSON.stringify(run.summary.body.messages)).to.equal(
        JSON.stringify(control.summary.body.messages),
      );
      expect(run.after[0].folded).to.be.above(0);
      expect(run.after[0].text).not.to.include("// file 0;");
      expect(run.after[1].outputs.at(-1)).to.include("1: // file 0;");
    });
  });

  it("leaves no skip armed after a compaction with an empty head", async () => {
    const { files, script } = createReadingTask(V1, 2);
    await withSandbox(V1, { files, settings: { ...EAGER, debug: true } }, async (sandbox) => {
      const log = await sandbox.serve([ROOT], async (post, readLog) => {
        const session = await openSession(post);
        await session.compact();
        sandbox.model.setScript(script);
        await session.prompt();
        return readLog();
      });
      expect(log).to.include("reason=no-identity").and.to.include("purpose=request");
      expect(log).not.to.include("purpose=summary");
    });
  });

  it("leaves an automatic compaction that fits unchanged, and the task continues", async () => {
    const { files, script: reads } = createReadingTask(V1, 16);
    const failures = reads.map((_, index) => V1.shell(`cat f${index}.ts; exit 1`));
    const script = [...reads.slice(0, 6), ...failures, ...reads.slice(6, 9)];
    await withSandbox(
      V1,
      { files, settings: EAGER, models: { model: createModelLimit(50_000) } },
      async (sandbox) => {
        const { requests, compactions, finished, last } = await sandbox.run(script);
        expect(compactions).to.have.length(1);
        expect(requests[requests.indexOf(compactions[0]) - 1].folded).to.equal(6);
        expect(compactions[0].text).to.include("1: // file 0;").and.not.to.include(CLEARED_PLACEHOLDER);
        expect(finished).to.equal(true);
        expect(last.folded).to.equal(2);
      },
    );
  });

  it("lets a slow tool finish and a cancellation stop the turn, as without the plugin", async () => {
    await withSandbox(V1, { settings: EAGER }, async (sandbox) => {
      const runAndAbort = (plugins, started) =>
        sandbox.serve(plugins, async (post) => {
          const session = await openSession(post);
          const requests = sandbox.model.setScript([
            V1.shell("sleep 3; echo slow"),
            V1.shell(`touch ${started}; sleep 20`),
          ]);
          const turn = session.prompt();
          while (!existsSync(join(sandbox.project, started))) await sleep(50);
          await session.abort();
          const error = (await turn).info.error?.name;
          const requestsInTurn = requests.length;
          await session.prompt();
          return { error, requestsInTurn, outputs: requests.at(-1).outputs };
        });
      const control = await runAndAbort([], "control");
      expect(control.requestsInTurn).to.equal(2);
      expect(control.outputs[0]).to.equal("slow\n");
      expect(control.outputs[1]).to.match(/abort/i);
      expect(await runAndAbort([ROOT], "plugin")).to.eql(control);
    });
  });

  it("says which setting to add for a model without limits", async () => {
    const { files, script } = createReadingTask(V1, 3);
    await withSandbox(V1, { files, settings: EAGER, models: { model: {} } }, async (sandbox) => {
      const { last, log } = await sandbox.run(script);
      expect(last.folded).to.equal(0);
      expect(log.match(/set limit\.context/g)).to.have.length(1);
    });
  });

  it("keeps recall's pages under a truncation limit that the user has lowered", async () => {
    const config = { tool_output: { max_lines: 60 } };
    await withSandbox(V1, { files: { "a.ts": createText(2_500) }, config }, async (sandbox) => {
      const { last } = await sandbox.run([V1.read("a.ts"), createRecallCall({ id: "call_1_0" })]);
      expect(last.outputs[1]).to.include("For the next page").and.not.to.include("truncated");
    });
  });

  it("folds a read that a wider one covers first, when asked to", async () => {
    const files = { "a.ts": createText(3_000, "a"), "b.ts": createText(3_000, "b") };
    const settings = {
      dtc: { ...EAGER.dtc, maxHistoryTokens: 6_500, batching: "never", supersededReads: true },
    };
    await withSandbox(V1, { files, settings }, async (sandbox) => {
      const pages = [V1.read("a.ts", { offset: 20, limit: 60 }), V1.read("a.ts", { offset: 1, limit: 100 })];
      const { last } = await sandbox.run([V1.read("b.ts"), ...pages]);
      expect(last.outputs.map(isFolded)).to.eql([false, true, false]);
    });
  });
});

describe(`real OpenCode ${OLD_V1.version}`, function () {
  this.timeout(300_000);

  it("folds a long single turn where the control needs a compaction, and recalls", async () => {
    const { files, script } = createReadingTask(OLD_V1, 45);
    await withSandbox(OLD_V1, { files }, async (sandbox) => {
      expect((await sandbox.run(script, { plugins: [] })).compactions).to.have.length.above(0);

      const { finished, compactions, last, sessionId } = await sandbox.run([
        ...script,
        createRecallCall({ query: "// file 0;" }),
      ]);
      expect(finished).to.equal(true);
      expect(compactions).to.be.empty;
      expect(last.outputs[0]).to.equal(CLEARED_PLACEHOLDER);
      expect(last.outputs.at(-1)).to.include("1: // file 0;");
      expect(await sandbox.export(sessionId))
        .to.include("// file 44;")
        .and.not.to.include('"compacted"');
    });
  });
});
