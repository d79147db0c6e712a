import { expect } from "chai";
import { runCli } from "../support/child-process.js";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { createReadWriteTask } from "./support/tasks.js";
import { installDcp } from "./terminal/install.js";
import { withScreen } from "./terminal/screen.js";
import { INSTALLED, createModelCost, createSubAgentCall, runTurn } from "./terminal/session.js";

const INPUT_DOLLARS_PER_MILLION = 30;

/** Returns the dollars that the scripted provider billed for `requests`. It reports no cache writes. */
function sumBill(requests) {
  const priceRequest = ({ tokens, cachedTokens, outputTokens }) =>
    tokens - 0.9 * cachedTokens + 5 * outputTokens;
  const units = requests.reduce((total, request) => total + priceRequest(request), 0);
  return (units * INPUT_DOLLARS_PER_MILLION) / 1e6;
}

/** Returns the percentage in "Est. cost 8% less than no plugin", negative for a saving. */
function parseChange(text) {
  const [, percent = 0, direction] = /Est\. cost (?:(\d+)% (less|more)|the same)/.exec(text);
  return direction === "less" ? -Number(percent) : Number(percent);
}

/**
 * Runs one script, with DCP if `settings` is given: plan mode, then two sub-agents, a pause and a compaction, and a
 * fork that is pruned. Returns the provider's bills, the report of `stats`, and with DCP what the TUI showed.
 */
function runScript(host, settings) {
  const { files, script } = createReadWriteTask(host, 64, 2_500, 300);
  const reads = script.map(([read]) => read);
  const models = {
    model: { ...createModelLimit(400_000), cost: createModelCost(host, INPUT_DOLLARS_PER_MILLION) },
  };
  return withSandbox(host, { files, models, settings, caching: true }, async (sandbox) => {
    const requests = [];
    sandbox.model.onRequest = (request) => requests.push(request);
    if (settings) await installDcp(sandbox);
    const { sessionId } = await sandbox.run(reads.slice(0, 12), { ...INSTALLED, args: ["--agent", "plan"] });
    const runSubAgent = (read) => [createSubAgentCall(host), read, "Found it."];
    const buildScript = [
      ...script.slice(12, 20),
      ...runSubAgent(reads[0]),
      ...script.slice(20, 30),
      ...runSubAgent(reads[1]),
    ];
    await sandbox.run(buildScript, { ...INSTALLED, args: ["--session", sessionId, "--agent", "build"] });

    const shown = await withScreen(sandbox, { ...INSTALLED, sessionId }, async (screen) => {
      const runCommand = async (command, expected) => {
        if (!settings) return;
        await screen.submitText(command);
        await screen.waitForSidebar(expected);
      };
      await screen.waitForText(" spent");
      await runCommand("/dcp-pause", /paused/i);
      // The provider's cache expires meanwhile.
      sandbox.model.clearCache();
      await runTurn(screen, sandbox, script.slice(30, 36));
      await runCommand("/dcp-pause", "Resumes at the next request");
      const compactionRequests = sandbox.model.setScript([]);
      await screen.submitText("/compact");
      await screen.waitUntil((text) => compactionRequests.length > 0 && text.includes("Carry on."));
      await runTurn(screen, sandbox, script.slice(36, 52));
      if (!settings) return undefined;
      // The cost is updated later than the other lines.
      const sidebar = await screen.waitForSidebar(`$${sumBill(requests).toFixed(2)} spent`);
      await screen.submitText("/dcp");
      return { sidebar, details: await screen.waitForText("No plugin (estimate)") };
    });
    const sessionBill = sumBill(requests);
    const forkScript = [{ name: "dcp_prune", input: {} }, ...script.slice(52)];
    await sandbox.run(forkScript, { ...INSTALLED, args: ["--session", sessionId, "--fork"] });

    const env = await sandbox.getEnvironment([]);
    const runJson = async (...args) =>
      JSON.parse((await runCli([...args, "--json"], { env, cwd: sandbox.project })).stdout);
    const [all, single] = [await runJson("stats"), await runJson("stats", sessionId)];
    const requestCount = requests.filter(({ isCompaction }) => !isCompaction).length;
    return {
      ...shown,
      sessionBill,
      totalBill: sumBill(requests),
      requestCount,
      all: all.total,
      single: single.total,
    };
  });
}

describe("the saving that DCP shows", function () {
  this.timeout(900_000);
  for (const host of [V1, V2]) {
    describe(`on real OpenCode ${host.version}`, () => {
      let without;
      before(async () => (without = await runScript(host)));

      it("is none for a session that ran without DCP", () => {
        expect(without.all).to.include({ relativeCost: 1, estimatedWithoutPlugin: without.all.spent });
        expect(without.all.spent).to.be.closeTo(without.totalBill, 0.001);
      });

      for (const profile of ["standard", "lean"]) {
        it(`is one figure, within 3 points of the real one, under ${profile}`, async () => {
          const settings = { profile, dtc: { maxHistoryTokens: 45_000 } };
          const { sidebar, details, single, all, ...run } = await runScript(host, settings);
          const [real, realWithFork] = [
            run.sessionBill / without.sessionBill,
            run.totalBill / without.totalBill,
          ];
          console.log(
            `      real ${real.toFixed(3)}, shown ${single.relativeCost.toFixed(3)};`,
            `with the fork: real ${realWithFork.toFixed(3)}, shown ${all.relativeCost.toFixed(3)}`,
          );
          expect(single.cacheMissCost.round).to.be.above(0);
          expect(single.relativeCost).to.be.closeTo(real, 0.03);
          expect(all.relativeCost).to.be.closeTo(realWithFork, 0.03);
          expect(all.spent).to.be.closeTo(run.totalBill, 0.001);
          expect(all).to.include({ sessionCount: 2, requestCount: run.requestCount });
          for (const text of [sidebar, details])
            expect(parseChange(text)).to.be.closeTo(100 * (single.relativeCost - 1), 0.5);
          expect(sidebar).to.include("of it by 2 sub-agents");
        });
      }
    });
  }
});
