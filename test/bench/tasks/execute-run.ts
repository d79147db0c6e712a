import { writeFileSync } from "node:fs";
import { getPrompt } from "./catalog/chain.js";
import { getTotalTokens } from "./metrics.js";
import { gradeProject } from "./grading.js";
import { OpenCode } from "./opencode.js";
import { setUpPolicy } from "./policy.js";
import { setUpProject } from "./project.js";

const RESUME_PROMPT = "You were interrupted. Carry on with my last request.";
const DEFAULT_BUDGET_TOKENS = 6_000_000;

export const getBudgetTokens = (task, { budget }) => budget ?? task.budgetTokens ?? DEFAULT_BUDGET_TOKENS;

/** Executes the remaining turns of `run`, then grades the project, even if the run was stopped. */
export async function executeRun(run, task, options, { connect, interruptSignal, printLine }) {
  const { record } = run;
  run.save({ pid: process.pid, stopped: undefined });
  if (!record.plugins) {
    await setUpProject(task, run);
    run.save({ plugins: await setUpPolicy(run.home, record.terms.policy, options), steps: 0, tokens: 0 });
  }
  const model = await connect(run);
  const opencode = await OpenCode.create(run, options, model);
  const budget = new AbortController();
  const signal = AbortSignal.any([budget.signal, interruptSignal, model.failureSignal].filter(Boolean));
  const checkBudget = () => {
    if (record.tokens >= getBudgetTokens(task, options)) budget.abort(new Error("--budget is exhausted"));
  };

  function onEvent({ type, sessionID, part }) {
    if (type === "step_start") run.save({ sessionId: sessionID, isMidTurn: true });
    if (type !== "step_finish") return;
    run.save({ steps: record.steps + 1, tokens: record.tokens + getTotalTokens(part.tokens) });
    printLine(`${run.name}: ${formatProgress(run, task)}`);
    checkBudget();
  }

  try {
    while (record.turns < task.turns.length) {
      checkBudget();
      signal.throwIfAborted();
      if (record.isMidTurn) run.save({ interruptions: record.interruptions + 1 });
      const prompt = getPrompt(task, record.turns, record.terms.marksFinished);
      await opencode.sendPrompt(record.isMidTurn ? RESUME_PROMPT : prompt, signal, onEvent);
      run.save({ turns: record.turns + 1, isMidTurn: false });
    }
  } catch (error) {
    run.save({ stopped: error.message.trim() });
  } finally {
    model.close();
  }
  if (record.sessionId) writeFileSync(run.resolvePath("session.json"), await opencode.exportSession());
  const checks = await gradeProject(task, run);
  run.save({ checks, isFinished: !record.stopped, pid: undefined });
}

export function formatProgress({ record: { turns, steps = 0, tokens = 0 } }, task) {
  const turn = Math.min(turns + 1, task.turns.length);
  return `turn ${turn} of ${task.turns.length}, ${steps} requests, ${tokens.toLocaleString("en")} tokens`;
}
