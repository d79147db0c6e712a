import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, linkSync, openSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect } from "chai";
import { runCli, runNode, stripProgressLines } from "../../support/child-process.js";
import { getBundleUrl, ROOT, createTempDirectory } from "../../support/paths.js";
import { TestDatabase } from "../../support/session-database.js";
import { createText, createArray } from "../../support/text.js";
import { createBashCall, createHistory, createReadCalls, createToolCall } from "../../support/v1-messages.js";

const createExport = (title = "Task") =>
  JSON.stringify({
    info: { title },
    messages: createHistory(createReadCalls(60, 2_500), { providerID: "p", modelID: "m" }),
  });
const EXPORT = createExport();
/** Only the lean profile shortens failed commands. */
const FAILING_TESTS = JSON.stringify(createHistory(createArray(90, () => createBashCall("test", 1, 2_500))));

const runWithFiles = (files, args) => runCli(args, { cwd: createTempDirectory(files) });
const replayAsJson = async (files, args) =>
  JSON.parse(
    (await runWithFiles({ "s.json": EXPORT, ...files }, ["replay", "s.json", "--json", ...args])).stdout,
  );

describe("opencode-dcp", () => {
  it("prints its version, and help with examples", async () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    expect(await runCli(["--version"])).to.include({ code: 0, stdout: `${version}\n` });
    for (const args of [["--help"], ["replay", "--help"]])
      expect((await runCli(args)).stdout).to.include("Examples:");
  });

  for (const args of [
    [],
    ["unknown"],
    ["--window", "lots"],
    ["--window", "200.000"],
    ["--window", "16k"],
    ["--window", "128k", "--window", "1m"],
    ["--price-cached", "-1"],
    ["--price-fresh", "1e308"],
    ["--price-cached", "0", "--price-fresh", "0", "--price-output", "0"],
    ["--cache", "warm"],
    ["--cache", "ideal", "--cache", "claude"],
    ["--recent", "3"],
    ["--html", "--json"],
    ["--html", ""],
    ["--html", "-", "--json"],
    ["--html", "a.html", "--html", "b.html"],
    ["--config", "--json"],
    ["--opencode", "--json"],
  ]) {
    it(`exits with 2 for: ${args.join(" ")}`, async () => {
      const cwd = createTempDirectory();
      const line = args[0]?.startsWith("--") ? ["replay", "-", ...args] : args;
      const { code, stdout, stderr } = await runCli(line, { cwd, input: EXPORT });
      expect({ code, stdout, files: readdirSync(cwd) }).to.eql({ code: 2, stdout: "", files: [] });
      expect(stderr).not.to.be.empty;
    });
  }

  it("replaces control characters in echoed arguments", async () => {
    const hostileArgument = "\u001B[2J\nx";
    for (const args of [
      [hostileArgument],
      ["replay", `--${hostileArgument}`],
      ["replay", "--window", hostileArgument],
      ["replay", hostileArgument],
    ]) {
      const { stderr } = await runCli(args);
      expect(stderr).to.match(/^[^\n]*\[2J[^\n]*\n$/);
      expect(stderr).not.to.include("\u001B");
    }
  });

  describe("its output", () => {
    const runWithStdout = async (args, stdout, onStart = (_child) => {}) => {
      const home = createTempDirectory();
      const options = {
        cwd: createTempDirectory({ "s.json": EXPORT }),
        env: { HOME: home, USERPROFILE: home },
        stdio: ["ignore", stdout, "pipe"],
      };
      const child = spawn(process.execPath, [join(ROOT, "dist", "cli.js"), ...args], options);
      onStart(child);
      const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "exit")]);
      return { code, stderr: stripProgressLines(stderr) };
    };

    for (const args of [["--help"], ["config"], ["replay", "s.json"], ["replay", "s.json", "--html", "-"]]) {
      it(`tolerates a closed pipe, and fails on a write error: ${args.join(" ")}`, async () => {
        expect(await runWithStdout(args, "pipe", (child) => child.stdout.destroy())).to.eql({
          code: 0,
          stderr: "",
        });
        const readOnly = openSync(join(createTempDirectory({ out: "" }), "out"), "r");
        const { code, stderr } = await runWithStdout(args, readOnly).finally(() => closeSync(readOnly));
        expect(code).to.equal(1);
        expect(stderr).to.match(/^opencode-dcp: the output can't be written: .+\n$/);
      });
    }
  });

  describe("replay", () => {
    it("prints the recommendation, then the comparison of no plugin, the settings and lean, and the window", async () => {
      const { code, stdout } = await runCli(["replay", "-"], { input: FAILING_TESTS });
      expect(code).to.equal(0);
      expect(stdout).to.match(
        /^Your settings shorten nothing[^]*advised[^]*dcp\.jsonc:\s+\{\s+"profile": "lean"/,
      );
      expect(stdout).to.match(
        /No plugin.*Your settings.*Lean profile[^]*Rewriting after rounds[^]*Window 200,000 tokens \(a guess\), output limit 32,000 \(a guess\)/,
      );
    });

    it("prints JSON with the verdict, the setup and each policy", async () => {
      const options = "--window 128k --output-limit 16000 --price-cached 0.5 --cache claude";
      const report = await replayAsJson({}, options.split(" "));
      const setup = {
        window: 128_000,
        outputLimit: 16_000,
        prices: { cached: 0.5, fresh: 1.25, output: 5 },
        cache: "claude",
        guessed: [],
      };
      expect(Object.keys(report)).to.eql([
        "verdict",
        "remedies",
        ...Object.keys(setup),
        "conversations",
        "total",
        "errors",
      ]);
      expect(report).to.deep.include(setup);
      expect(report.verdict).to.have.all.keys("policy", "text", "file", "lines");
      expect(report.total).to.have.property(report.verdict.policy);
      expect(report.conversations).to.eql([
        {
          file: "s.json",
          title: "Task",
          requests: 60,
          target: 78_400,
          model: null,
          otherModels: [],
          ...setup,
          warnings: ["It reports no token usage, so sizes are rough and leave out system text and tools."],
          policies: report.total,
        },
      ]);
      expect(report.total).to.have.all.keys("none", "own", "standard", "lean");
      const fields =
        "peakPrompt tokensSent cost costParts relativeCost dollars cacheBreaks summaries foldedOutputs loggedSteps edits editsInSight staleRequests groundedSteps quotableEdits";
      expect(report.total.own).to.have.all.keys(fields.split(" "));
      const { cost, costParts } = report.total.lean;
      expect(costParts).to.have.all.keys("overhead", "history", "newText", "rounds", "expiry", "summaries");
      expect(Object.values(costParts).reduce((sum, part) => sum + part)).to.be.closeTo(cost, 1);
    });

    it("recommends only settings that, once saved, reproduce the reported figures", async () => {
      const fetches = createArray(70, (index) =>
        createToolCall("webfetch", { url: `page${index}` }, createText(2_500, index)),
      );
      for (const session of [
        JSON.stringify(createHistory(fetches)),
        JSON.stringify(createHistory(createArray(90, (index) => createBashCall(`make ${index}`, 1, 2_000)))),
      ]) {
        const { remedies, total } = await replayAsJson({ "s.json": session }, []);
        expect(remedies).not.to.be.empty;
        for (const { policy, lines } of remedies) {
          const saved = await replayAsJson(
            { "s.json": session, ".opencode/dcp.jsonc": lines.join("\n") },
            [],
          );
          expect(saved.total.own, policy).to.eql(total[policy]);
          expect(saved.remedies.map((remedy) => remedy.policy)).not.to.include(policy);
        }
      }
    }).timeout(120_000);

    it("compares every --config, and applies an entry of models to the session's model", async () => {
      const { total } = await replayAsJson(
        { "a.jsonc": '{ "enabled": false }', "b.jsonc": '{ "models": { "p/*": { "profile": "lean" } } }' },
        ["--config", "a.jsonc", "--config", "b.jsonc"],
      );
      expect(total["config:a.jsonc"]).to.eql(total.none);
      expect(total.own.foldedOutputs).to.be.above(0);
      expect(total.lean.loggedSteps).to.be.above(0);
      expect(total["config:b.jsonc"]).to.eql(total.lean);
    });

    it("overwrites no input, under any name", async () => {
      const files = {
        "s.json": EXPORT,
        "s.txt": EXPORT,
        "in/a.json": EXPORT,
        "mine.conf": "{}",
        ".opencode/dcp.jsonc": "{}",
      };
      const cwd = createTempDirectory(files);
      linkSync(join(cwd, "s.txt"), join(cwd, "link.html"));
      for (const line of [
        "s.json --html s.json",
        "s.txt --html in/../s.txt",
        "s.txt --html link.html",
        "in --html in/a.json",
        "s.json --config mine.conf --html mine.conf",
        "s.json --html .opencode/dcp.jsonc",
        "--html s.json",
      ]) {
        const { code, stderr } = await runCli(["replay", ...line.split(" ")], { cwd });
        expect(code, line).to.equal(2);
        expect(stderr).to.include("would overwrite");
      }
      for (const [name, content] of Object.entries(files))
        expect(readFileSync(join(cwd, name), "utf8")).to.equal(content);
    });

    it("overwrites an earlier report, and prints only the report for --html -", async () => {
      const cwd = createTempDirectory({ "s.json": EXPORT, "r.html": "old" });
      await runCli(["replay", "s.json", "--html", "r.html"], { cwd, env: { XDG_CONFIG_HOME: cwd } });
      const { stdout } = await runCli(["replay", "s.json", "--html", "-"], {
        cwd,
        env: { XDG_CONFIG_HOME: cwd },
      });
      expect(stdout).to.equal(`${readFileSync(join(cwd, "r.html"), "utf8")}\n`);
      expect(readdirSync(cwd)).to.eql(["r.html", "s.json"]);
    });

    it("prints one line of advice if OpenCode is missing", async () => {
      for (const [args, expectedCause] of [
        [["s.json", "--window", "auto"], "opencode was not found"],
        [["s.json", "--window", "auto", "--opencode", process.execPath], "it prints no OpenCode version"],
      ]) {
        const cwd = createTempDirectory({ "s.json": EXPORT });
        const { code, stdout, stderr } = await runCli(["replay", ...args], { cwd, env: { PATH: cwd } });
        expect({ code, stdout }).to.eql({ code: 1, stdout: "" });
        expect(stderr)
          .to.include(expectedCause)
          .and.to.match(/^.*--opencode <program>.*\n$/);
      }
    });

    it("replays stored sessions with the models in OpenCode's files, without OpenCode", async () => {
      const model = {
        limit: { context: 90_000, output: 8_000 },
        cost: { input: 2, output: 9, cache_read: 0.5 },
      };
      const cwd = createTempDirectory({
        "opencode/models.json": JSON.stringify({ p: { npm: "@ai-sdk/openai", models: { m: model } } }),
        "opencode.json": JSON.stringify({
          provider: { p: { models: { m: { limit: { context: 80_000 } } } } },
        }),
      });
      using database = new TestDatabase();
      const { messages } = JSON.parse(EXPORT);
      database.addV1Session("ses_main", messages, { directory: cwd });
      database.addV1Session("ses_child", messages, { directory: cwd, parent_id: "ses_main" });
      database.addV1Session("ses_elsewhere", messages);
      const env = { PATH: cwd, OPENCODE_DB: database.file, XDG_CACHE_HOME: cwd };
      const { conversations } = JSON.parse((await runCli(["replay", "--json"], { cwd, env })).stdout);
      expect(conversations.map(({ file }) => file)).to.eql(["ses_main"]);
      expect(conversations[0]).to.include({ window: 80_000, outputLimit: 8_000 });
      expect(conversations[0].prices).to.include({ cached: 0.5, output: 9 });
    });

    it("prefers a file to a session id of the same name", async () => {
      expect((await runWithFiles({ ses_123: EXPORT }, ["replay", "ses_123"])).code).to.equal(0);
    });

    it("compares added strategies through the API, and names one that fails", async () => {
      const script = `
        import { runReplay } from ${JSON.stringify(getBundleUrl("api.js"))};
        const newest = { name: "newest", choose: ({ candidates }) => candidates.toReversed() };
        const broken = { name: "broken", choose: () => { throw new Error("no"); } };
        process.exitCode = await runReplay(["s.json", "--json", "--html", "r.html"], { strategies: [broken, newest] });`;
      const cwd = createTempDirectory({ "s.json": EXPORT, "try.mjs": script });
      const { code, stdout, stderr } = await runNode(["try.mjs"], { cwd });
      const { own, strategies } = JSON.parse(stdout).total;
      expect(code).to.equal(0);
      expect(strategies.cost).to.be.below(own.cost);
      expect(stderr).to.match(/^.*"broken" failed.*\n$/);
      expect(readFileSync(join(cwd, "r.html"), "utf8")).to.include("added: newest");
    });

    it("uses the settings in effect, or the --config file instead", async () => {
      const files = {
        ".opencode/dcp.jsonc": '{ "dtc": { "targetRatio": 0.5 } }',
        "other.jsonc": '{ "debug": true }',
      };
      expect((await replayAsJson(files, [])).conversations[0].target).to.equal(84_000);
      expect((await replayAsJson(files, ["--config", "other.jsonc"])).conversations[0].target).to.equal(
        117_600,
      );
      expect(await runCli(["replay", "-", "--config", "none.jsonc"], { input: EXPORT })).to.include({
        code: 1,
        stdout: "",
      });
    });

    it("skips a subdirectory, continues after an invalid file, and exits with 1", async () => {
      const files = {
        "a.json": EXPORT.slice(0, 999),
        "b.json": EXPORT,
        "C.JSON": EXPORT,
        "notes.txt": "",
        "x.json/d.json": EXPORT,
      };
      const { code, stdout, stderr } = await runWithFiles(files, ["replay", "."]);
      expect(code).to.equal(1);
      expect(stderr).to.match(/^opencode-dcp: a\.json: its JSON is truncated.*\n$/);
      expect(stdout).to.include("All 2 sessions");
    });

    it("prints JSON even if nothing could be replayed", async () => {
      const { code, stdout } = await runCli(["replay", "-", "--json"], { input: "not an export" });
      expect([code, JSON.parse(stdout).verdict, JSON.parse(stdout).total.none.cost]).to.eql([1, null, 0]);
    });

    it("fails in one line for a missing file, an empty directory, a file over 256 MiB and an unwritable report", async () => {
      const cwd = createTempDirectory({ "huge.json": "", "empty/notes.txt": "", "s.json": EXPORT });
      truncateSync(join(cwd, "huge.json"), 256 * 1024 * 1024 + 1);
      for (const [args, message] of [
        [["gone.json"], "gone.json: no such file or directory"],
        [["empty"], "empty: the directory has no .json file"],
        [["huge.json"], "huge.json: it is larger than 256 MiB"],
        [
          ["s.json", "--html", "gone/r.html"],
          "gone/r.html: the report can't be written: no such file or directory",
        ],
      ]) {
        expect(await runCli(["replay", ...args], { cwd })).to.include({
          code: 1,
          stderr: `opencode-dcp: ${message}\n`,
        });
      }
    });

    for (const [shape, content] of Object.entries({
      "empty objects": `[${"{},".repeat(5e6)}{}]`,
      "nested arrays": `{"messages":${"[".repeat(5e6)}${"]".repeat(5e6)}}`,
      "minimal messages": `[${'{"type":"assistant","id":0},'.repeat(2e5)}{"type":"user","id":0}]`,
      "values after an unmatched quote": `a "log line\n[${"{},".repeat(5e6)}{}]`,
    })) {
      it(`refuses a file of ${shape} that would exhaust the heap, and continues`, async () => {
        const cwd = createTempDirectory({ "a.json": content, "b.json": EXPORT });
        const env = { NODE_OPTIONS: "--max-old-space-size=128" };
        const { code, stdout, stderr } = await runCli(["replay", ".", "--json"], { cwd, env });
        expect(stderr).to.match(/^opencode-dcp: a\.json: its JSON needs about \d+ MiB of memory.*\n$/);
        expect([code, JSON.parse(stdout).conversations.length]).to.eql([1, 1]);
      });
    }

    it("replaces control characters in conversation text", async () => {
      for (const flags of [[], ["--json"]]) {
        const { stdout } = await runCli(["replay", "-", ...flags], {
          input: createExport("A\u001B[2J\u009B\u202E\rZ"),
        });
        expect(stdout).to.include("[2J");
        for (const character of "\u001B\u009B\u202E\r") expect(stdout).not.to.include(character);
      }
    });
  });

  describe("config", () => {
    it("prints each setting with its source, and every notice", async () => {
      const { code, stdout } = await runWithFiles(
        { ".opencode/dcp.json": '{ "debug": true, "compress": {} }' },
        ["config"],
      );
      expect(code).to.equal(0);
      expect(stdout)
        .to.match(/debug +│ true +│ .*dcp\.json/)
        .and.to.match(/dtc\.targetRatio +│ 0\.7 +│ default/);
      expect(stdout).to.match(/warning: .*"compress" is retired/);
    });

    it("exits with 1 for an invalid file or value", async () => {
      for (const content of ["{", '{ "debug": "yes" }']) {
        const { code, stdout } = await runWithFiles({ ".opencode/dcp.jsonc": content }, ["config"]);
        expect(code).to.equal(1);
        expect(stdout).to.include("error: ");
      }
    });
  });
});
