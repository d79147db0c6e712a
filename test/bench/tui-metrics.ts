import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { encodePacket } from "../../src/adapters/opencode/shared/tui-protocol.js";
import { V1, V2 } from "../host/support/hosts.js";
import { withSandbox } from "../host/support/sandbox.js";
import { createReadingTask } from "../host/support/tasks.js";
import { withScreen } from "../host/terminal/screen.js";
import { runNode } from "../support/child-process.js";
import { HISTORIES, openTui, SERVERS } from "../support/fake-tui.js";
import { getBundleUrl, ROOT, createTempDirectory, writeFiles } from "../support/paths.js";
import { createHookEvent } from "../support/v2-messages.js";
import { computeMedian } from "./statistics.js";

const MAX_SLOWDOWN_RATIO = 1.1;

const { default: plugin } = await import(getBundleUrl("index.js"));

/** Runs `measure` with "on" and "off" in alternating order, so that machine load affects both equally. */
async function measureSlowdown(name, pairs, measure, warmUps = 0) {
  const samples = [];
  for (let pair = 0; pair < warmUps + pairs; pair++) {
    const sample = {};
    for (const side of pair % 2 ? ["off", "on"] : ["on", "off"]) sample[side] = await measure(side);
    samples.push(sample);
  }
  const kept = samples.slice(warmUps);
  const [off, on] = ["off", "on"].map((side) => computeMedian(kept.map((sample) => sample[side])).toFixed(1));
  const value = computeMedian(kept.map((sample) => sample.on / sample.off));
  return { name, value, note: `(${off} to ${on} ms)`, max: MAX_SLOWDOWN_RATIO };
}

async function measureHookSlowdown(host, steps) {
  const history = HISTORIES[host](steps, 1_200);
  const servers = { off: await SERVERS[host]({ plugin }), on: await SERVERS[host]({ plugin }) };
  for (const server of Object.values(servers)) server.storeHistory(history);
  await openTui(servers.on).waitForSidebar("sent");
  const json = JSON.stringify(host === "OpenCode 1" ? history : createHookEvent(history));
  const measure = async (side) => {
    const { transform, hooks } = servers[side];
    const request = JSON.parse(json);
    // Lets the previous request's events be sent, as the wait for a model does.
    await sleep(3);
    const start = performance.now();
    await (transform ?? hooks.context)(request);
    return performance.now() - start;
  };
  return measureSlowdown(`Hook with the sidebar ÷ without, ${host}, ${steps} steps`, 100, measure, 30);
}

/** Measures from importing the bundle until the hooks exist and the TUI, if any, has connected. */
async function measureServerStartup() {
  const measure = async (side) => {
    const script = `
      const done = async () => ({});
      const client = { app: { log: done }, tui: { showToast: done, publish: done } };
      const start = performance.now();
      const { default: plugin } = await import(${JSON.stringify(getBundleUrl("index.js"))});
      const hooks = await plugin.server({ client, directory: process.cwd() }, { autoUpdate: false });
      const command = ${JSON.stringify(encodePacket("server", { type: "hello" }))};
      if (${side === "on"}) await hooks.event({ event: { type: "tui.command.execute", properties: { command } } });
      console.log(performance.now() - start);`;
    return Number((await runNode(["--input-type=module", "-e", script])).stdout);
  };
  return measureSlowdown("Server plugin's start-up with a TUI ÷ without", 30, measure, 2);
}

/** Measures from launch until a stored session is on screen. */
function measureTuiStartup(host) {
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const copyPackage = (exports) => {
    const directory = createTempDirectory({ "package.json": JSON.stringify({ ...manifest, exports }) });
    cpSync(join(ROOT, "dist"), join(directory, "dist"), { recursive: true });
    return directory;
  };
  const copies = {
    on: copyPackage(manifest.exports),
    off: copyPackage({ ...manifest.exports, "./tui": undefined }),
  };
  const { files, script } = createReadingTask(host, 40);
  return withSandbox(host, { files, caching: true }, async (sandbox) => {
    const { sessionId } = await sandbox.run(script);
    const measure = (side) => {
      const plugins = [copies[side]];
      if (host === V1)
        writeFiles(sandbox.configDirectory, {
          "tui.json": JSON.stringify({ plugin: side === "on" ? plugins : [] }),
        });
      return withScreen(sandbox, { sessionId, plugins }, async (screen) => {
        const start = performance.now();
        await screen.waitForText("Done.");
        const elapsedMs = performance.now() - start;
        if (side === "on") await screen.waitForSidebar("tokens sent");
        return elapsedMs;
      });
    };
    return measureSlowdown(`Start of OpenCode ${host.version} with the sidebar ÷ without`, 6, measure, 1);
  });
}

/** Measures the longest event-loop stall while /dcp compares the profiles. */
async function measureLongestStall(steps) {
  const server = await SERVERS["OpenCode 1"]({ plugin });
  const history = HISTORIES["OpenCode 1"](steps, 1_200);
  server.historyStub.resolves({ data: history });
  const tui = openTui(server);
  await tui.waitForSidebar("sent");
  const start = performance.now();
  let [longestStallMs, isDone] = [0, false];
  tui.runCommand("dcp");
  const compared = tui.waitForDialog("No plugin").finally(() => (isDone = true));
  for (let last = start; !isDone; last = performance.now()) {
    await nextTurn();
    longestStallMs = Math.max(longestStallMs, performance.now() - last);
  }
  await compared;
  const note = `(done in ${Math.round(performance.now() - start)} ms)`;
  return {
    name: `Longest event-loop stall from /dcp, ${steps} steps, ms`,
    value: Math.round(longestStallMs),
    note,
  };
}

export async function measureTuiPlugin() {
  const rows = [];
  for (const host of Object.keys(SERVERS))
    for (const steps of [80, 500]) rows.push(await measureHookSlowdown(host, steps));
  rows.push(await measureLongestStall(500), await measureLongestStall(2_000), await measureServerStartup());
  for (const host of [V1, V2]) rows.push(await measureTuiStartup(host));
  return rows;
}
