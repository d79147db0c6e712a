import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { runCli } from "../support/child-process.js";
import { CLEARED_PLACEHOLDER, createText, createArray } from "../support/text.js";
import { V1, V2 } from "./support/hosts.js";
import { createCustomPlugin } from "./support/plugins.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts } from "./support/scenarios.js";
import { EAGER, computeRunMetrics, isFolded, createReadingTask, createRecallCall } from "./support/tasks.js";

describeOnHosts([V1, V2], "with the standard profile", {
  async "folds a long single turn where the control needs a compaction, and leaves stored history unchanged @quick"(
    host,
  ) {
    const { files, script } = createReadingTask(host, 45);
    // With an input price and no cache price, folding stops exactly at the target.
    const models = { model: { ...createModelLimit(100_000), cost: { input: 1, output: 5 } } };
    await withSandbox(host, { files, models }, async (sandbox) => {
      const control = await sandbox.run(script, { plugins: [] });
      expect(control.compactions).to.have.length.above(0);

      const run = await sandbox.run(script);
      expect(run.finished).to.equal(true);
      expect(run.compactions).to.be.empty;
      expect(run.last.outputs).to.have.length(45);
      expect(run.last.outputs.slice(0, 15).every(isFolded)).to.equal(true);
      expect(run.last.outputs.slice(-20).some(isFolded)).to.equal(false);

      const stored = await sandbox.export(run.sessionId);
      expect(stored).not.to.include(CLEARED_PLACEHOLDER).and.not.to.include('"compacted"');
      for (const index of script.keys()) expect(stored).to.include(`// file ${index};`);
    });
  },

  async "folds read, grep, glob and a successful command, and keeps failures and instructions"(host) {
    const files = {
      ...Object.fromEntries(
        createArray(90, (index) => [`many/a-file-with-a-long-name-${index}.txt`, "a needle\n"]),
      ),
      "big.ts": createText(900, "big"),
      "docs/SKILL.md": createText(900, "skill"),
      "pkg/AGENTS.md": "Nested rule: use tabs.",
      "pkg/code.ts": createText(900, "nested"),
    };
    const foldableCalls = [
      host.read("big.ts"),
      { name: "grep", input: { pattern: "needle" } },
      { name: "glob", input: { pattern: "many/*.txt" } },
      host.shell("cat big.ts"),
    ];
    const kept = [host.shell("cat big.ts; exit 1"), host.read("docs/SKILL.md"), host.read("missing.ts")];
    await withSandbox(host, { files, settings: EAGER }, async (sandbox) => {
      const { last } = await sandbox.run([
        ...foldableCalls,
        ...kept,
        host.read("pkg/code.ts"),
        host.read("big.ts"),
      ]);
      expect(last.outputs.slice(0, 7).map(isFolded)).to.eql([true, true, true, true, false, false, false]);
      expect(last.text.match(/Nested rule: use tabs/g)).to.have.length(1);
      // OpenCode 1 puts nested instructions in the read's output, and OpenCode 2 in a separate message.
      expect(isFolded(last.outputs[7])).to.equal(host.major === 2);
      expect(last.outputs[8]).to.include("// big");
    });
  },

  async "distinguishes calls when every step uses the same call id"(host) {
    const script = ["; exit 1", "", "; exit 2", "", ""].map((ending) => host.shell(`cat big.ts${ending}`));
    const options = { files: { "big.ts": createText(900) }, settings: EAGER, callId: "call_0" };
    await withSandbox(host, options, async (sandbox) => {
      const { last } = await sandbox.run(script);
      expect(last.outputs.map(isFolded)).to.eql([false, true, false, true, false]);
    });
  },

  async "dcp_recall returns a folded output in pages, without running the command again @ci"(host) {
    const content = createArray(1_999, (index) => `line ${index} 日本語`).join("\n");
    const recallNextPage = ({ outputs }) => {
      const [, id, offset] = /\(id: (\S+)\)[^]*?offset=(\d+)/.exec(outputs.at(-1));
      return createRecallCall({ query: "report.txt", id, offset: Number(offset) });
    };
    const script = [
      host.shell("echo ran >> runs; cat report.txt"),
      host.read("other.ts"),
      createRecallCall({ id: "call_1_0" }),
      recallNextPage,
    ];
    await withSandbox(
      host,
      { files: { "report.txt": content, "other.ts": "1" }, settings: EAGER },
      async (sandbox) => {
        const { requests } = await sandbox.run(script);
        const original = requests[1].outputs[0];
        expect(original).to.include("line 0 ").and.to.include("line 1998 ");
        expect(requests[2].outputs[0]).to.equal(CLEARED_PLACEHOLDER);

        const pages = requests.slice(3).map(({ outputs }) => outputs.at(-1));
        expect(pages.map((page) => page.slice(page.indexOf("\n\n") + 2)).join("")).to.equal(original);
        expect(readFileSync(join(sandbox.project, "runs"), "utf8")).to.equal("ran\n");

        const definitions = requests[0].body.tools.filter((tool) => tool.function.name.startsWith("dcp_"));
        expect(definitions).to.have.length(2);
        expect(JSON.stringify(definitions).length / 3.4).to.be.below(300);
      },
    );
  },

  async "a failing port leaves the turn running and the requests unchanged, and is logged"(host) {
    const { files, script } = createReadingTask(host, 4);
    const plugins = [createCustomPlugin('{ tokenEstimator: { estimate() { throw new Error("broken"); } } }')];
    await withSandbox(host, { files, settings: EAGER }, async (sandbox) => {
      const { finished, last, log } = await sandbox.run(script, { plugins });
      expect(finished).to.equal(true);
      expect(last.outputs.map(isFolded)).to.eql([false, false, false, false]);
      expect(log).to.include("internal-error");
    });
  },

  async "logs statistics and notices, and no conversation text or key"(host) {
    const { files, script } = createReadingTask(host, 3);
    const projectConfig = { "config/dcp.jsonc": '\uFEFF{\r\n  "tailTurns": 3,\r\n}' };
    const settings = { ...EAGER, debug: true };
    await withSandbox(host, { files: { ...files, ...projectConfig }, settings }, async (sandbox) => {
      sandbox.useConfigDirectory(join(sandbox.project, "config"));
      const { log } = await sandbox.run(script);
      expect(log)
        .to.match(/foldedTools\W+2/)
        .and.to.include("Folded 1 old tool output")
        .and.to.include("is retired");
      expect(log).not.to.include("items.reduce").and.not.to.include("secret-key");
    });
  },

  async "replays its export, with the folds that the real run made"(host) {
    const { files, script } = createReadingTask(host, 20);
    await withSandbox(
      host,
      { files, caching: true, models: { model: createModelLimit(60_000) } },
      async (sandbox) => {
        const run = await sandbox.run([...script, host.shell("cat f0.ts")]);
        const args = ["replay", "-", "--json", "--window", "60k", "--output-limit", "8k"];
        const { code, stdout } = await runCli(args, { input: await sandbox.export(run.sessionId) });
        expect(code).to.equal(0);
        const { standard } = JSON.parse(stdout).total;
        const real = computeRunMetrics(run);
        expect(real.foldedOutputs).to.be.above(0);
        expect(standard).to.include({ foldedOutputs: real.foldedOutputs, cacheBreaks: real.cacheBreaks });
        expect(standard.peakPrompt / real.peakPrompt).to.be.within(0.97, 1.03);
      },
    );
  },
});
