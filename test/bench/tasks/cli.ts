// Runs tasks on real OpenCode under each policy, and grades the results. docs/tasks.md describes the method.
// Imported first: the source's decorators need this polyfill.
import "reflect-metadata/lite";

import { existsSync, rmSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Command, InvalidArgumentError, Option } from "commander";
import { OpencodeProgram } from "../../../src/adapters/opencode-program/opencode-program.js";
import { sum } from "../../../src/application/numbers.js";
import { V1, V2 } from "../../host/support/hosts.js";
import { ROOT } from "../../support/paths.js";
import { selectNames } from "../answers/work-directory.js";
import { confirmStart, parsePositiveInteger, parseList } from "../command-line.js";
import { DEFAULT_TASK_NAMES, TASKS } from "./catalog/tasks.js";
import { computeRunMetrics } from "./metrics.js";
import { verifyTask } from "./grading.js";
import { createProviderConnector, createDriverConnector } from "./models.js";
import { executeRun, getBudgetTokens } from "./execute-run.js";
import { POLICIES } from "./policy.js";
import { listFailures, formatReport, formatScore, formatStatus } from "./report.js";
import { RunStore } from "./run-store.js";

const printLine = console.log;
/** The pinned releases, by major version. */
const HOSTS = { 1: V1, 2: V2 };
/** The fraction of the window that an average request fills. */
const AVERAGE_WINDOW_FILL = 0.6;

function parseLabel(text) {
  if (!/^\w[\w.-]*$/.test(text)) throw new InvalidArgumentError("Use letters, digits, dots and dashes.");
  return text;
}

function openRuns(store, options) {
  const { window, outputLimit, plugin } = options;
  const model = options.model ?? (options.command ? "command" : options.seat && "seat");
  if (!model) throw new Error("name the model with --model, --command or --seat");
  if (outputLimit >= window)
    throw new Error(`--output-limit (${outputLimit}) must be less than --window (${window})`);
  const missing = options.pluginConfig?.find((file) => !existsSync(file));
  if (missing) throw new Error(`--plugin-config file ${missing} does not exist`);
  const policies = selectNames(
    POLICIES,
    options.policies ?? (plugin ? ["plugin"] : POLICIES.slice(0, 3)),
    "policy",
  );
  if (policies.includes("plugin") !== Boolean(plugin))
    throw new Error('the policy "plugin" and --plugin go together');
  return selectNames(Object.keys(TASKS), options.tasks, "task").flatMap((task) =>
    policies.map((policy) => {
      const parameters = { task, policy, label: options.label, model, window, outputLimit };
      return store.openRun({
        ...parameters,
        ...(policy === "plugin" && { plugin }),
        ...(options.host === V2 && { hostMajor: V2.major }),
        ...(options.markFinished && { marksFinished: true }),
      });
    }),
  );
}

function formatWarning(runs, options) {
  const { window } = options;
  const budgets = runs.map(({ record }) => getBudgetTokens(TASKS[record.terms.task], options));
  const requests = sum(runs, ({ record }) => {
    const { turns, expectedSteps } = TASKS[record.terms.task];
    return Math.ceil(expectedSteps * (1 - record.turns / turns.length));
  });
  const formatTokens = (amount) => Math.round(amount).toLocaleString("en");
  return `To run: ${runs.map(({ name }) => name).join(", ")}.
Estimate: ${requests} requests and ${formatTokens(
    Math.min(
      requests * window * AVERAGE_WINDOW_FILL,
      sum(budgets, (tokens) => tokens),
    ),
  )} tokens, most of them cached input.
Each run stops at ${[...new Set(budgets)].map(formatTokens).join(" or ")} tokens.
The model's commands run UNASKED, with your rights, in a scratch copy of the project. That is no sandbox.`;
}

/** Returns the executable that `--opencode` names, and the dialect of its major version. */
async function resolveHost(program) {
  const opencode = HOSTS[program]?.binary ?? program;
  const { version } = await OpencodeProgram.detect(opencode);
  const host = HOSTS[version.split(".")[0]];
  if (!host) throw new Error(`--opencode names OpenCode ${version}, expected version 1 or 2`);
  return { opencode, host };
}

async function executeRuns(path, flags) {
  const options = { ...flags, ...(await resolveHost(flags.opencode)) };
  const store = new RunStore(path);
  const runs = openRuns(store, options).filter(({ record }) => !record.isFinished);
  if (runs.length > 0) {
    const connect = options.model ? await createProviderConnector(options) : createDriverConnector(options);
    printLine(formatWarning(runs, options));
    if (!options.yes && !(await confirmStart())) return;
    if (options.seat) printLine(`A fresh model takes a seat with: ${store.seatCommand}`);

    const interruption = new AbortController();
    for (const signal of ["SIGINT", "SIGTERM"])
      process.on(signal, () => interruption.abort(new Error("interrupted by a signal")));
    const queue = [...runs];
    const runWorker = async () => {
      while (queue.length > 0 && !interruption.signal.aborted) {
        const run = queue.shift();
        const context = { connect, interruptSignal: interruption.signal, printLine };
        await executeRun(run, TASKS[run.record.terms.task], options, context).catch((error) =>
          run.save({ stopped: error.message.trim(), pid: undefined }),
        );
        if (run.record.stopped)
          printLine(`${run.name} stopped: ${run.record.stopped}. The same command resumes it.`);
      }
    };
    await Promise.all(Array.from({ length: options.jobs }, runWorker));
    if (runs.some(({ record }) => !record.isFinished)) process.exitCode = 1;
  }
  printLine(formatReport(computeRunMetrics(store)));
}

const program = new Command("npm run bench:tasks --");
const createTasksOption = () =>
  new Option("--tasks <names>", "comma-separated").argParser(parseList).default(DEFAULT_TASK_NAMES);

program
  .command("run <work>")
  .description("run each task under each policy; run it again to resume")
  .addOption(
    new Option("--model <provider/model>", "a model of your OpenCode").conflicts(["command", "seat"]),
  )
  .addOption(new Option("--command <command>", "or a command that answers each request").conflicts("seat"))
  .option("--seat", "or agents that answer through the work directory's seat command")
  .addOption(createTasksOption())
  .option("--policies <names>", `of ${POLICIES.join(", ")}; by default the first three`, parseList)
  .option("--plugin <package>", "another plugin to measure: an npm package with its version, or a directory")
  .option("--plugin-config <files...>", "files to put into OpenCode's config directory for that plugin")
  .option("--build <directory>", "the built checkout of DCP to measure", ROOT)
  .option("--label <word>", "start afresh, and keep the earlier runs", parseLabel)
  .option("--window <tokens>", "the model's window", parsePositiveInteger, 64_000)
  .option(
    "--output-limit <tokens>",
    "the output limit, which the host keeps free",
    parsePositiveInteger,
    8_000,
  )
  .option(
    "--budget <tokens>",
    "stop a run when its input and output reach this; by default the task's own",
    parsePositiveInteger,
  )
  .option(
    "--mark-finished",
    "say at each change of subject that the last piece is finished and may be dropped",
  )
  .option("--jobs <count>", "runs at once", parsePositiveInteger, 1)
  .option("--opencode <program>", "1 or 2 for the pinned OpenCode 1 or 2, or an executable", "1")
  .option("--yes", "don't ask before the first request")
  .action(executeRuns);

program
  .command("status <work>")
  .description("show how far each run is, and which wait for a fresh model")
  .option("--wait", "first wait until one does, or none is running")
  .action(async (path, { wait }) => {
    const store = new RunStore(path);
    const isBusy = () =>
      store.listRuns().some((run) => run.isRunning) && store.listSeats().every((each) => each.isTaken);
    if (wait) while (isBusy()) await setTimeout(500);
    printLine(formatStatus(store));
  });

program
  .command("vacate <work> <seat>")
  .description("offer a seat to a fresh model, when the one that took it has gone")
  .action((path, seatId) => {
    const seat = new RunStore(path).listSeats().find((each) => each.seatId === seatId);
    if (!seat) throw new Error(`unknown seat "${seatId}": see "status"`);
    rmSync(seat.directory, { recursive: true });
  });

program
  .command("report <work>")
  .description("print the results of every run")
  .option("--json", "print everything as JSON")
  .action((path, { json }) => {
    const rows = computeRunMetrics(new RunStore(path));
    printLine(json ? JSON.stringify(rows, null, 2) : formatReport(rows));
  });

program
  .command("verify")
  .description("prove that each check fails on the untouched project and passes on the reference solution")
  .addOption(createTasksOption())
  .action(async ({ tasks }) => {
    for (const name of selectNames(Object.keys(TASKS), tasks, "task")) {
      const { untouched, reference } = await verifyTask(TASKS[name]);
      const vacuousChecks = untouched
        .filter(({ passed }) => passed)
        .map((check) => `"${check.name}" passes untouched`);
      const problems = [...vacuousChecks, ...listFailures(reference)];
      printLine(
        [
          `${name}: untouched ${formatScore(untouched)}, reference ${formatScore(reference)}`,
          ...problems,
        ].join("\n  "),
      );
      if (problems.length > 0) process.exitCode = 1;
    }
  });

try {
  await program.parseAsync();
} catch (error) {
  console.error(`bench:tasks: ${error.message}`);
  process.exitCode = 1;
}
