/*
 * A task is plain data:
 *
 *   package, files   the initial project: an npm package at a pinned version, and files written over it
 *   turns            the user's prompts, in order
 *   expectedSteps    the step count for the cost estimate
 *   budgetTokens     the default of --budget, if the task needs more than usual
 *   printedOnce      the output of `team WORDS` on its first call only, keyed by WORDS
 *   answers          its output on every call. Each call is recorded
 *   checks           keyed by name. Each is serialized and run in a child process in the project, so it may use
 *                    only its context from grading.ts. Each must fail on the initial project
 *                    A name that starts with "fact:" marks a check that rewards memory
 *   reference        a solution that passes all checks
 */
import { chainTasks } from "./chain.js";
import { INCIDENT } from "./incident.js";
import { PLAN } from "./plan.js";
import { SWEEP } from "./sweep.js";
import { TINY } from "./tiny.js";

const LONG = {
  ...chainTasks({ commander: PLAN, "js-yaml": INCIDENT, semver: SWEEP }),
  expectedSteps: 120,
  budgetTokens: 40_000_000,
};

export const TASKS = { plan: PLAN, incident: INCIDENT, sweep: SWEEP, long: LONG, tiny: TINY };

export const DEFAULT_TASK_NAMES = ["plan", "incident", "sweep"];
