import { fileURLToPath } from "node:url";
import { expect } from "chai";
import { createArray } from "../support/text.js";
import { V2 } from "./support/hosts.js";
import { withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { EAGER, isFolded, LEAN, getWorkLogLines } from "./support/tasks.js";

const server = {
  type: "local",
  command: [process.execPath, fileURLToPath(new URL("./support/mcp-server.js", import.meta.url))],
};
const config = { mcp: { servers: { playwright: server, tracker: server } } };

const formatToolCall = (tool) => `await tools.${tool}({ page: "home" })`;
const createExecuteCall = (code) => ({ name: "execute", input: { code } });

/** The host starts the prompt while its MCP servers are still connecting. */
const waitForServers = ({ text }) =>
  text.includes("playwright") && text.includes("tracker") ? undefined : V2.shell("sleep 0.2");

const SCRIPT = [
  ...createArray(50, () => waitForServers),
  createExecuteCall(`return ${formatToolCall("playwright.snapshot")}`),
  createExecuteCall(`return ${formatToolCall("tracker.snapshot")}`),
  createExecuteCall(`return [${formatToolCall("playwright.network")}, ${formatToolCall("tracker.network")}]`),
  createExecuteCall(`throw new Error(JSON.stringify(${formatToolCall("playwright.snapshot")}))`),
  createExecuteCall(`return ${formatToolCall("playwright.network")}`),
];

describeOnHosts([V2], "with MCP tools that run through execute", {
  async "folds a script that succeeded, if foldableTools matches every tool that it called"(host) {
    const settings = { dtc: { ...EAGER.dtc, foldableTools: ["playwright_*"] } };
    await withSandbox(host, { config, settings }, async (sandbox) => {
      const { requests, last } = await sandbox.run(SCRIPT);
      expect(requests.at(-5).outputs.at(-1)).to.include("The snapshot of home");
      expect(last.outputs.slice(-5).map(isFolded)).to.eql([true, false, false, false, false]);
    });
  },

  async "logs a script by the tools that it called"(host) {
    await withSandbox(host, { config, settings: { ...EAGER, ...LEAN } }, async (sandbox) => {
      // An attachment step for the work log.
      const run = await sandbox.run(SCRIPT.toSpliced(-5, 0, V2.shell("true")));
      expectFinishedWithoutCompaction(run);
      const lines = getWorkLogLines(run.last)
        .filter((line) => line.startsWith("["))
        .slice(-4);
      expect(lines.map((line) => line.match(/(playwright|tracker)\.\w+|\(failed\)/g))).to.eql([
        ["playwright.snapshot"],
        ["tracker.snapshot"],
        ["playwright.network", "tracker.network"],
        ["playwright.snapshot", "(failed)"],
      ]);
      expect(getWorkLogLines(run.last).join("\n")).to.match(/tracker\.snapshot.*\n *The snapshot of home/);
    });
  },
});
