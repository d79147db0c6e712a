import { NO_PLUGIN } from "../plugins.js";
import { simulateSession } from "../simulate.js";
import { describeAgent } from "./agent-sessions.js";

/** The maximum ratio of an agent's step count with a plugin to its step count without one. */
export const MAX_STEP_RATIO = { overall: 1.1, perSession: 2 };

export const countSteps = ({ requests }) => requests.filter(({ reply }) => reply).length;

/**
 * Runs each of `sessions` without a plugin and, if it finishes, with `plugin`. Returns a result for each such session:
 * both step counts, and a `fault` if the second run failed or was slow.
 */
export async function searchAgents(sessions, plugin) {
  const results = [];
  for (const session of sessions) {
    const control = await simulateSession(session, NO_PLUGIN);
    if (!control.finished) continue;
    const run = await simulateSession(session, plugin);
    const [steps, controlSteps] = [run, control].map(countSteps);
    const isSlow = steps > controlSteps * MAX_STEP_RATIO.perSession;
    const fault = run.failure ?? (isSlow ? "slow" : undefined);
    const line = `${session.seed}: ${fault}, ${steps} steps against ${controlSteps}; ${describeAgent(session)}`;
    results.push({
      seed: session.seed,
      kind: session.task.kind,
      finished: run.finished,
      steps,
      controlSteps,
      fault,
      line,
    });
  }
  return results;
}
