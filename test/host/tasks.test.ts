import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect } from "chai";
import { runNode } from "../support/child-process.js";
import { ROOT, createTempDirectory } from "../support/paths.js";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";

const CLI = join(ROOT, "build", "test", "bench", "tasks", "cli.js");
const RESERVED = /port (\d+) is reserved/;

const runBench = (args, options) =>
  runNode([CLI, ...args], { env: { PATH: process.env.PATH }, timeout: 280_000, ...options });
const readReportRows = async (work) => JSON.parse((await runBench(["report", work, "--json"])).stdout);
const listCheckResults = ({ checks }) => checks.map(({ passed }) => passed);
const formatShellCall = (command) => `@@call bash\n@@arg command ${command}\n`;

/** Acts as an agent that has only the seat command. `sendReply` returns the next output, including paged text. */
async function acquireSeat(work) {
  const runSeatCommand = (args, input) => {
    const printed = execFileSync(join(work, "seat"), args, { input, encoding: "utf8" });
    expect(printed.length).to.be.below(30_000);
    const pages = printed.match(/^\/.*request-.*\.txt$/gm) ?? [];
    return printed + pages.map((page) => readFileSync(page, "utf8")).join("");
  };
  while (!(await runBench(["status", work])).stdout.includes("WAITS FOR A MODEL")) await setTimeout(100);
  const first = runSeatCommand([], "");
  const seatId = /seat (\w+) <</.exec(first)[1];
  return { first, seatId, sendReply: (reply) => runSeatCommand([seatId], reply) };
}

describe(`the tasks benchmark on OpenCode ${V1.version} and ${V2.version}`, function () {
  this.timeout(600_000);

  it("opens a new seat when a compaction rewrites history, and grades what was lost @quick", async () => {
    const work = createTempDirectory();
    const optionArgs = ["--tasks", "tiny", "--policies", "none", "--window", "24000", "--yes"];
    const running = runBench(["run", work, "--seat", ...optionArgs]);

    const worker = await acquireSeat(work);
    expect(worker.first).to.include("tool definition: edit").and.include("announce the move");
    expect(worker.sendReply("@@call nothing")).to.include('offers no tool "nothing"');
    const results = worker.sendReply(
      `@@call read\n@@arg filePath settings.js\n${formatShellCall("team announce")}`,
    );
    expect(results).to.match(/\(read\)[^]*port = 80[^]*\(bash\)[^]*Announced/);
    expect(results).not.to.include("announce the move");
    expect(worker.sendReply(formatShellCall("team ports"))).to.match(RESERVED);
    expect(worker.sendReply("It is done.")).to.match(/^STOP/);

    const summariser = await acquireSeat(work);
    expect(summariser.first).to.include("no tools");
    expect(summariser.sendReply("The move was announced.")).to.match(/^STOP/);

    const successor = await acquireSeat(work);
    expect(successor.first).to.include("The move was announced.").and.not.match(RESERVED);
    expect(successor.sendReply("It is done.")).to.include("Set the port");
    expect(successor.sendReply(formatShellCall("team ports"))).to.include("is not kept");
    expect(successor.sendReply("I can't find the port.")).to.match(/^STOP/);

    const { code, stdout, stderr } = await running;
    expect(code, stderr).to.equal(0);
    expect(stdout).to.include('tiny-none: failed "the port is the reserved one"');
    const [row] = await readReportRows(work);
    expect(listCheckResults(row)).to.deep.equal([false, true]);
    expect(row).to.include({ steps: 6, summaries: 1, recalls: 0, relativeCost: 1 });
    expect(row.tokens.cached).to.be.above(0);
  });

  it("gets replies from --command under DCP, which offers its recall tool", async () => {
    const script = `const request = require("fs").readFileSync(0, "utf8");
      const port = ${RESERVED}.exec(request)?.[1];
      const edit = "@@call write\\n@@arg filePath settings.js\\n@@arg content\\n// Moved.\\nexports.port = " + port;
      if (!port) console.log(${JSON.stringify(formatShellCall("team ports; team announce"))});
      else if (!request.includes("(dcp_recall)")) console.log("@@call dcp_recall\\n@@arg query reserved");
      else console.log(request.includes("Set the port") && !request.includes("(write)") ? edit : "Done.");`;
    const command = `node ${join(createTempDirectory({ "model.cjs": script }), "model.cjs")}`;
    const work = createTempDirectory();
    const { code, stdout } = await runBench([
      "run",
      work,
      "--command",
      command,
      "--tasks",
      "tiny",
      "--policies",
      "lean",
      "--yes",
    ]);
    expect(code, stdout).to.equal(0);
    const [row] = await readReportRows(work);
    expect(listCheckResults(row)).to.deep.equal([true, true]);
    expect(row).to.include({ steps: 5, summaries: 0, recalls: 1 });
  });

  it("runs on OpenCode 2, and counts its compaction and a repeated read", async () => {
    const work = createTempDirectory();
    const optionArgs = [
      "--tasks",
      "tiny",
      "--policies",
      "none",
      "--window",
      "32000",
      "--opencode",
      "2",
      "--yes",
    ];
    const running = runBench(["run", work, "--seat", ...optionArgs]);
    const formatCall = (command) => `@@call shell\n@@arg command ${command}\n`;
    const printFile = formatCall("head -n 5 ports.txt");

    const worker = await acquireSeat(work);
    expect(worker.first).not.to.match(/tool definition: (subagent|webfetch|question|opencode_session)/);
    worker.sendReply(formatCall("team ports > ports.txt; team announce"));
    worker.sendReply(printFile);
    worker.sendReply(printFile);
    expect(worker.sendReply(formatCall("cat ports.txt") + formatCall("seq 1500"))).to.include(
      "MUST summarize",
    );
    expect(worker.sendReply("## Objective\n- Use port 4817.")).to.match(/^STOP/);

    const successor = await acquireSeat(work);
    expect(successor.sendReply("It is done.")).to.include("Set the port");
    successor.sendReply(formatCall("echo 'exports.port = 4817' > settings.js"));
    expect(successor.sendReply("It is done.")).to.match(/^STOP/);

    const { code, stderr } = await running;
    expect(code, stderr).to.equal(0);
    const [row] = await readReportRows(work);
    expect(listCheckResults(row)).to.deep.equal([true, true]);
    expect(row).to.include({ hostMajor: 2, steps: 7, summaries: 1, repeatedReads: 1 });
  });

  it("fails for a plugin that OpenCode can't import", async () => {
    const plugin = createTempDirectory({
      "package.json": '{"type": "module"}',
      "index.js": 'import "./lost.js";',
    });
    const optionArgs = ["--command", "echo Done.", "--tasks", "tiny", "--plugin", plugin, "--yes"];
    const { code, stdout } = await runBench(["run", createTempDirectory(), ...optionArgs]);
    expect(stdout).to.match(/can't import the plugin: .*lost\.js/s);
    expect(code).to.equal(1);
  });

  it("asks before it uses the user's provider, stops at the budget, resumes, and reports the provider's token counts", async () => {
    await withSandbox(
      V1,
      { models: { model: createModelLimit(200_000) }, caching: true },
      async (sandbox) => {
        const [work, env] = [createTempDirectory(), await sandbox.getEnvironment()];
        const run = ["run", work, "--model", "mock/model", "--tasks", "tiny", "--policies", "none"];
        const script = [
          V1.shell("team announce"),
          V1.shell("sleep 5"),
          "Done.",
          V1.write("settings.js", "exports.port = 4817;"),
        ];
        const requests = sandbox.model.setScript(script);

        const declined = await runBench(run, { env, input: "n\n" });
        expect(declined.stdout, declined.stderr).to.include("Estimate: 8 requests").and.include("UNASKED");
        expect(requests).to.have.length(0);

        const stopped = await runBench([...run, "--budget", "100"], { env, input: "y\n" });
        expect(stopped.stdout, stopped.stderr).to.include("stopped in turn 1: --budget is exhausted");
        expect(stopped.code).to.equal(1);
        expect(requests.length).to.be.below(3);

        const before = (await readReportRows(work))[0].tokens;
        const later = sandbox.model.setScript(script.slice(2));
        const resumed = await runBench([...run, "--yes"], { env });
        expect(resumed.code, resumed.stdout).to.equal(0);
        expect(later[0].text).to.include("Announced.").and.include("Carry on");
        // The user's own DCP would have added its tools.
        expect(JSON.stringify(later[0].body.tools)).not.to.include("dcp_");

        const [row] = await readReportRows(work);
        expect(listCheckResults(row)).to.deep.equal([true, true]);
        const sent = later.reduce((sum, { tokens }) => sum + tokens, before.cached + before.uncached);
        expect(row.tokens.cached + row.tokens.uncached).to.equal(sent);
      },
    );
  });
});
