// `npm start`: real OpenCode runs one task without the plugin and under each profile, then recalls a call.
import "reflect-metadata/lite";
import { renderTextTable } from "../../src/adapters/report/text-report.js";
import { formatNumber } from "../../src/application/numbers.js";
import { V1 } from "../host/support/hosts.js";
import {
  computeRunMetrics,
  LEAN,
  createRecallCall,
  runTask,
  getWorkLogLines,
} from "../host/support/tasks.js";
import { createDemoTask, SHOP_COUNT } from "./demo-task.js";

const task = createDemoTask(V1);
const indentLines = (lines) => lines.map((line) => `    ${line}`).join("\n");

async function measureRun(label, setup, use) {
  console.log(`Running: ${label}`);
  return { label, ...(await runTask(V1, task, setup, use)) };
}

/** Asks about an old failed test. The scripted model recalls it by the id in the work log. */
async function recallOldFailure(run, sandbox) {
  const log = getWorkLogLines(run.last);
  const [, id, test] = /^\[(\w+)\] .* (\S+) \(exit 1\)$/m.exec(log.join("\n")) ?? [];
  if (!id) throw new Error("The work log lists no failed test.");
  const { last } = await sandbox.resume(run, [createRecallCall({ id })], { prompt: `How did ${test} fail?` });
  const original = run.requests
    .map(({ outputs }) => outputs.at(-1))
    .find((output) => output?.includes(`/${test}:`));
  const recalled = last.outputs.at(-1);
  if (!recalled.includes(original)) throw new Error(`The recall differs from the original:\n${recalled}`);
  return { ...computeRunMetrics(run), log, id, test, recalled };
}

console.log(`OpenCode ${V1.version} fixes a bug in each of ${SHOP_COUNT} files: it runs a failing test, reads the file,
edits it and tests again. The model is scripted and local, with a window of 100,000 tokens.\n`);

const control = await measureRun("No plugin", { plugins: [] });
const standard = await measureRun("Standard profile", {});
const lean = await measureRun("Lean profile", { settings: LEAN }, recallOldFailure);

const rows = [control, standard, lean].map(({ label, peakPrompt, compactionCount, cost }) => [
  label,
  formatNumber(peakPrompt),
  formatNumber(compactionCount),
  `${(cost / control.cost).toFixed(2)}x`,
]);
console.log(`
${renderTextTable(["", "Largest prompt", "Compactions", "Input cost"], rows)}
Compaction is OpenCode's own: near the end of the window, it replaces the history with a short summary.
Input cost prices a cached token at 0.1 and any other at 1.25.

The standard profile folded ${standard.foldedOutputs} old outputs: the model sees the call, without its result.
The lean profile turned old steps into a work log, which starts:

${indentLines(lean.log.slice(0, 7))}

Asked how ${lean.test} failed, the model calls dcp_recall({ id: "${lean.id}" }) and gets the full output:

${indentLines(lean.recalled.split("\n").slice(0, 16))}
    ...`);
