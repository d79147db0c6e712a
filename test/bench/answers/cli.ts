// Measures how many questions a model can answer under each policy. docs/answers.md describes the method.
// Imported first: the source's decorators need this polyfill.
import "reflect-metadata/lite";

import { constants } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { ROOT } from "../../support/paths.js";
import { confirmStart, parsePositiveInteger, parseList } from "../command-line.js";
import { computeAnswerMetrics, countShownQuotes } from "./metrics.js";
import { OpenCodeTaskRunner } from "./opencode-task-runner.js";
import { runPendingTasks } from "./run-pending-tasks.js";
import { addRun, listPolicies, prepareWorkDirectory, SUMMARY_POLICY } from "./prepare.js";
import { formatMisses, formatQuoteCounts, formatReport } from "./report.js";
import { ConversationPipeline } from "./conversation-pipeline.js";
import { WorkDirectory } from "./work-directory.js";

const printLine = console.log;

const addBuildOption = (command) =>
  command.option("--plugin <entry>", "the build to measure", join(ROOT, "dist", "index.js"));

const addPrepareOptions = (command) =>
  addBuildOption(command)
    .option("--window <tokens>", "the window at which to cut", parsePositiveInteger, 128_000)
    .option(
      "--output-limit <tokens>",
      "the output limit, which the host keeps free",
      parsePositiveInteger,
      32_000,
    )
    .option("--questions <count>", "questions for each conversation", parsePositiveInteger, 12);

const addFilterOptions = (command) =>
  command
    .option("--only <names>", "only these conversations, comma-separated", parseList)
    .option("--policies <names>", "only these policies, comma-separated", parseList);

function advanceAndListTasks(work, { only, policies }) {
  const pendingTasks = work
    .listConversations(only)
    .flatMap((name) => new ConversationPipeline(work, name, policies).advanceStages().pendingTasks);
  for (const { directory, error } of pendingTasks)
    printLine(error ? `invalid ${directory}: ${error}` : `open ${directory}`);
  printLine(
    pendingTasks.length > 0
      ? `Pending tasks: ${pendingTasks.length}. Each has a TASK.md.`
      : 'All tasks are graded: see "report".',
  );
  if (pendingTasks.some(({ error }) => error)) process.exitCode = 1;
}

const program = new Command("npm run bench:answers --");

addFilterOptions(addPrepareOptions(program.command("run <work> [exports...]")))
  .description("run every role with your own OpenCode and model; run it again to resume")
  .requiredOption("--model <provider/model>", "the model, as OpenCode names it")
  .option("--opencode <program>", "the OpenCode to use", "opencode")
  .option("--yes", "don't ask before the first model call")
  .action(async (path, sources, options) => {
    const runner = await OpenCodeTaskRunner.create(options.opencode, options.model);
    const work =
      sources.length > 0
        ? await prepareWorkDirectory(path, sources, options, printLine)
        : WorkDirectory.open(path);
    await runPendingTasks(work, runner, options, {
      printLine,
      confirmStart: options.yes ? () => true : confirmStart,
    });
    printLine(formatReport(computeAnswerMetrics(work, options)));
  });

addPrepareOptions(program.command("prepare <work> <exports...>"))
  .description("cut the exports, make each policy's request and write the first tasks")
  .action(async (path, sources, options) =>
    advanceAndListTasks(await prepareWorkDirectory(path, sources, options, printLine), {}),
  );

addFilterOptions(program.command("next <work>"))
  .description("read the submitted files, write the next tasks and list the open ones")
  .action((path, options) => advanceAndListTasks(WorkDirectory.open(path), options));

addFilterOptions(addBuildOption(program.command("add <work> <run>")))
  .description("measure another build on the same questions, as policies named lean@RUN and so on")
  .action(async (path, run, options) => {
    const work = WorkDirectory.open(path);
    await addRun(work, run, options, printLine);
    const added = listPolicies(work).filter((policy) => policy.endsWith(`@${run}`));
    advanceAndListTasks(work, { only: options.only, policies: [SUMMARY_POLICY, ...added] });
  });

addFilterOptions(program.command("quotes <work>"))
  .description("count the keys' quotations that each request shows, which needs no reader")
  .action((path, options) =>
    printLine(formatQuoteCounts(countShownQuotes(WorkDirectory.open(path), options))),
  );

addFilterOptions(program.command("report <work>"))
  .description("print the results")
  .option("--misses", "also list each answer that was not right, by kind")
  .option("--json", "print everything as JSON")
  .action((path, options) => {
    const metrics = computeAnswerMetrics(WorkDirectory.open(path), options);
    if (options.json) return printLine(JSON.stringify(metrics, null, 2));
    printLine(formatReport(metrics));
    if (options.misses) printLine(formatMisses(metrics));
  });

// `process.exit` runs the exit handlers, which stop OpenCode and delete the temporary copies of the conversation.
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => process.exit(128 + constants.signals[signal]));

try {
  await program.parseAsync();
} catch (error) {
  console.error(`bench:answers: ${error.message}`);
  process.exitCode = 1;
}
