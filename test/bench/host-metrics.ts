import { readFileSync } from "node:fs";
import { join } from "node:path";
import { formatNumber } from "../../src/application/numbers.js";
import { V1, V2 } from "../host/support/hosts.js";
import { createTimingPlugin } from "../host/support/plugins.js";
import { createModelLimit } from "../host/support/sandbox.js";
import {
  computeRunMetrics,
  LEAN,
  createMixedTask,
  getPeakTokens,
  createReadingTask,
  runTask,
} from "../host/support/tasks.js";
import { createTempDirectory } from "../support/paths.js";
import { computeMedian } from "./statistics.js";

const LONG_RUN_TIMEOUT_MS = 3_600_000;

const measureOnBothHosts = (measure) => async () => {
  const rows = [];
  for (const host of [V1, V2])
    for (const row of await measure(host)) rows.push({ ...row, name: `${host.version}: ${row.name}` });
  return rows;
};

export const measureReadingTask = measureOnBothHosts(async (host) => {
  const task = createReadingTask(host, 80);
  const control = await runTask(host, task, { plugins: [] });
  const run = await runTask(host, task, {});
  return [
    { name: "cost against no plugin", value: run.cost / control.cost, max: 1.1 },
    { name: "cache breaks", value: run.cacheBreaks, max: 6 },
    { name: "compactions", value: run.compactionCount, note: `(${control.compactionCount} without)`, max: 0 },
  ];
});

/** Returns a benchmark of whether the prompt size stays flat over `steps` steps under the lean profile. */
export const createLongSessionBenchmark = (steps, window) =>
  measureOnBothHosts((host) => {
    const models = { model: { ...createModelLimit(window), ...host.createModalities("text", "image") } };
    const task = { ...createMixedTask(host, steps), models, runTimeoutMs: LONG_RUN_TIMEOUT_MS };
    return runTask(host, task, { settings: LEAN }, (run) => {
      const { compactionCount, rejected, cacheBreaks } = computeRunMetrics(run);
      const [early, late] = [run.requests.slice(200, 400), run.requests.slice(-200)].map(getPeakTokens);
      return [
        { name: "compactions", value: compactionCount, max: 0 },
        { name: "rejected requests", value: rejected, max: 0 },
        { name: "cache breaks", value: cacheBreaks },
        {
          name: "peak prompt, last 200 steps ÷ steps 200 to 400",
          value: late / early,
          note: `(${formatNumber(late)} ÷ ${formatNumber(early)})`,
          min: 0.85,
          max: 1.15,
        },
      ];
    });
  });

/** Times the lean profile's hook inside each host, including its waits for the host's catalog and stored history. */
export const measureHookInHosts = measureOnBothHosts((host) => {
  const file = join(createTempDirectory(), "timings");
  const task = { ...createMixedTask(host, 500), runTimeoutMs: LONG_RUN_TIMEOUT_MS };
  return runTask(host, task, { settings: LEAN, plugins: [createTimingPlugin(file)] }, () => {
    const timings = readFileSync(file, "utf8")
      .trim()
      .split("\n")
      .slice(-50)
      .map((line) => JSON.parse(line));
    const [hookMs, stringifyMs] = [0, 1].map((column) => computeMedian(timings.map((row) => row[column])));
    return [
      {
        name: "hook at steps 450 to 500, ms",
        value: hookMs,
        note: `(JSON.stringify: ${stringifyMs.toFixed(1)})`,
      },
    ];
  });
});
