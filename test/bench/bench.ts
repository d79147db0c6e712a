// `npm run bench`: the measurements in docs/benchmarks.md.
import "reflect-metadata/lite";
import { cpus } from "node:os";
import { resolve } from "node:path";
import { Command, Option } from "commander";
import { renderTextTable } from "../../src/adapters/report/text-report.js";
import { measureHookTimeAndMemory } from "./hook-metrics.js";
import { measureHookInHosts, measureReadingTask, createLongSessionBenchmark } from "./host-metrics.js";
import { measurePredictionError } from "./prediction-metrics.js";
import { measureLeanSavings, measureRecordings } from "./recording-metrics.js";
import { measureReplayCommand } from "./replay-metrics.js";
import { measureAgents, measureSimulatedSessions } from "./simulation-metrics.js";
import { measureEstimateError, measureStatsCommand } from "./stats-metrics.js";
import { measureTuiPlugin } from "./tui-metrics.js";

const SECTIONS = {
  recordings: ["Recorded conversations", measureRecordings],
  lean: ["Lean by window and by session length", measureLeanSavings],
  prediction: ["The predicted size of the next prompt", measurePredictionError],
  hook: ["Hook time and memory", measureHookTimeAndMemory],
  hosts: ["The hook inside real OpenCode, lean, 500 mixed steps", measureHookInHosts],
  terminal: ["The TUI plugin", measureTuiPlugin],
  replay: ["The replay command", measureReplayCommand],
  stats: ["The stats command", measureStatsCommand],
  saving: ["The saving shown against the bill, in simulated sessions", () => measureEstimateError(range)],
  search: ["Simulated sessions, with and without DCP", () => measureSimulatedSessions(range)],
  agents: ["Simulated agents that react, under lean and with no plugin", () => measureAgents(range)],
  reads: ["Real OpenCode, 80 reads of 2,500 tokens, 100k window", measureReadingTask],
  long: ["Real OpenCode, lean, 1,000 mixed steps, 100k window", createLongSessionBenchmark(1_000, 100_000)],
  wide: ["Real OpenCode, lean, 900 mixed steps, 200k window", createLongSessionBenchmark(900, 200_000)],
};
const SECTIONS_NEEDING_EXPORTS = ["recordings", "lean", "prediction"];

const command = new Command("npm run bench --")
  .argument("[directory]", `OpenCode exports, for the sections ${SECTIONS_NEEDING_EXPORTS.join(", ")}`)
  .addOption(new Option("--only <sections...>", "run only these").choices(Object.keys(SECTIONS)))
  // Only lower seeds are used for debugging, so these remain a held-out sample.
  .option("--first-seed <number>", "for the sections saving, search and agents", Number, 1_000_000)
  .option("--seeds <count>", "how many seeds each of those runs", Number, 1_000)
  .showHelpAfterError()
  .parse();
const { only = Object.keys(SECTIONS), ...range } = command.opts();
const [directoryArgument] = command.args;
if (!directoryArgument && only.some((name) => SECTIONS_NEEDING_EXPORTS.includes(name)))
  command.error("The selected sections need a directory of exports.");
const directory = directoryArgument && resolve(process.env.INIT_CWD ?? ".", directoryArgument);

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`);
for (const [title, measure] of only.map((name) => SECTIONS[name])) {
  console.log(`\n${title}`);
  const rows = (await measure(directory)).map(({ name, value, note = "", min = -Infinity, max }) => {
    const formattedValue = `${Number.isInteger(value) ? value : value.toFixed(3)} ${note}`;
    if (max === undefined) return [name, formattedValue, "", ""];
    const isTargetMet = value >= min && value <= max;
    return [
      name,
      formattedValue,
      min > -Infinity ? `${min} to ${max}` : `at most ${max}`,
      isTargetMet ? "met" : "MISSED",
    ];
  });
  console.log(renderTextTable(["Measure", "Result", "Target", ""], rows, "left"));
}
