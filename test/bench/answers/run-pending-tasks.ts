import { ConversationPipeline } from "./conversation-pipeline.js";
import { readResult, writeResult } from "./task-files.js";

const CALLS_PER_QUESTION = 4;

/** Runs every pending task with `runner`. Each reply is saved immediately, so a second invocation resumes. */
export async function runPendingTasks(work, runner, { only, policies }, { printLine, confirmStart }) {
  const { model = runner.model, questions } = work.manifest;
  if (model !== runner.model)
    throw new Error(`--model is ${runner.model}, but this work directory was started with ${model}`);
  const pipelines = work
    .listConversations(only)
    .map((name) => new ConversationPipeline(work, name, policies).advanceStages());
  const sumRemaining = (field) =>
    pipelines.reduce((total, pipeline) => total + pipeline.countRemainingTasks()[field], 0);
  const [total, withRecall] = [sumRemaining("tasks"), sumRemaining("withRecall")];
  if (total === 0) return;

  const maxCalls = questions * CALLS_PER_QUESTION;
  const maxRecallCalls = withRecall * (maxCalls - 1);
  printLine(
    `Model calls to ${model}: ${total}${maxRecallCalls > 0 ? `, and up to ${maxRecallCalls} more for recall` : ""}.`,
  );
  if (!(await confirmStart())) throw new Error("not started: answer y, or pass --yes");

  const attemptedDirectories = new Set();
  for (const pipeline of pipelines) {
    const findNextTask = () =>
      pipeline.advanceStages().pendingTasks.find(({ directory }) => !attemptedDirectories.has(directory));
    for (let task = findNextTask(); task; task = findNextTask()) {
      attemptedDirectories.add(task.directory);
      printLine(`[${attemptedDirectories.size}/${total}] ${task.conversation}: ${task.name}`);
      writeResult(task, await runner.runTask(task, maxCalls));
      // Recorded after the first reply, so that a model that never replied can still be replaced.
      work.saveManifest({ ...work.manifest, model });
      const { error } = readResult(task);
      if (error) printLine(`  Invalid reply: ${error}`);
    }
  }
  if (sumRemaining("tasks") > 0)
    throw new Error("some replies were invalid: run the same command to retry them");
}
