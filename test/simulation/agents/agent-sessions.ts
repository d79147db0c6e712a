import { LINE_BYTES, MAX_OUTPUT_LINES } from "../calls.js";
import { SeededRandom } from "../random.js";
import { NO_PLUGIN } from "../plugins.js";
import { createSimulatedHost } from "../simulate.js";
import { numberSteps } from "./agent.js";
import { SIDE_EFFECTS, createSideEffectTask } from "./side-effect-task.js";
import { createFileSetTask, FETCH_METHODS } from "./file-set-task.js";
import { createPlanTask, PLAN_SOURCES } from "./plan-task.js";
import { FakeWorkspace } from "./fake-workspace.js";

const MODEL_LIMITS = [
  { context: 32_000, output: 4_000 },
  { context: 64_000, output: 8_000 },
  { context: 128_000, output: 16_000 },
  { context: 200_000, output: 32_000 },
  { context: 200_000, output: 32_000 },
  { context: 400_000, input: 272_000, output: 128_000 },
  { context: 1_000_000, output: 32_000 },
];

const TASK_FACTORIES = { files: createFileSetTask, plan: createPlanTask, sideEffect: createSideEffectTask };
/** The tokens of a step other than its result: the reply text, the call and the framing. */
const STEP_TOKENS = 110;

/** Returns the session for `task`, whose `kind` is a key of `TASK_FACTORIES`. `traits` override the host's defaults. */
export function createAgentSession(task, traits) {
  const model = { id: "main", limit: MODEL_LIMITS[3], bytesPerToken: 3.5 };
  const session = {
    major: 1,
    model,
    overheadTokens: 8_000,
    caching: true,
    usage: "accurate",
    reportsOverflow: true,
    ...traits,
  };
  const turns = numberSteps(TASK_FACTORIES[task.kind](new FakeWorkspace(session), task));
  return {
    ...session,
    task,
    turns: turns.map((turn) => ({ ...turn, model: session.model, idleMinutes: 0 })),
  };
}

/** Generates a task and host from `seed`. The requirements of any one step always fit the target. */
export function generateAgentSession(seed) {
  const random = new SeededRandom(seed);
  const limit = random.pickOne(...MODEL_LIMITS);
  const traits = {
    seed,
    major: random.pickOne(1, 2),
    model: { id: "main", limit, bytesPerToken: random.nextFloat(2.6, 4.2) },
    overheadTokens: Math.min(random.nextLogUniform(5_000, 20_000), limit.context / 4),
    caching: random.nextBoolean(0.65),
  };
  const kind = random.pickWeighted({ files: 2, plan: 1, sideEffect: 1 });
  const target = computeTargetTokens(traits);
  const fillerTokens = random.nextLogUniform(400, Math.min(4_000, target / 12));
  return createAgentSession(
    { kind, fillerTokens, ...TASK_GENERATORS[kind](random, { ...traits, target, fillerTokens }) },
    traits,
  );
}

/** Returns DCP's default history target, computed from the documented rules. */
function computeTargetTokens(traits) {
  const { major, model, overheadTokens } = traits;
  const { context, input = context, output } = model.limit;
  const budget = major === 1 ? Math.min(input, context - Math.min(output, 32_000)) : input;
  return Math.min(
    budget * 0.7,
    createSimulatedHost(traits, NO_PLUGIN).getThreshold(model) * 0.9 - overheadTokens - 200,
  );
}

const TASK_GENERATORS = {
  files(random, { model, target, fillerTokens }) {
    const workload = random.pickWeighted({ "barely fits": 3, fits: 4, "is used repeatedly": 2 });
    const targetRatio = random.nextFloat(
      ...{ "barely fits": [0.93, 1], fits: [0.2, 0.93], "is used repeatedly": [0.1, 0.5] }[workload],
    );
    const isLong = workload === "is used repeatedly";
    const dependentStepCount = isLong
      ? random.nextInteger(20, 60)
      : Math.min(random.pickOne(0, 0, 3, 10), Math.floor((target * targetRatio) / 4 / fillerTokens));
    const availableTokens =
      target * targetRatio - (isLong ? 0 : dependentStepCount * (fillerTokens + STEP_TOKENS));
    const maxFileTokens = Math.min((MAX_OUTPUT_LINES * LINE_BYTES) / model.bytesPerToken, target / 10);
    const files = Math.max(
      Math.ceil(availableTokens / maxFileTokens),
      Math.min(random.nextInteger(4, 40), Math.floor(availableTokens / 700)),
    );
    const fileTokens = Math.floor(availableTokens / files) - STEP_TOKENS;
    return {
      workload,
      files,
      fileTokens,
      fetchMethod: random.pickOne("read", "read", "cat", ...Object.keys(FETCH_METHODS)),
      parallelFetchCount: Math.min(random.pickOne(1, 1, 2, 4), Math.floor(target / 10 / fileTokens)),
      fillerStepsBefore: random.pickOne(0, 0, 10, 40),
      dependentStepCount,
    };
  },

  plan(random, { model, target }) {
    const source = random.pickOne(
      "a file that the host names",
      "an approved reply",
      ...Object.keys(PLAN_SOURCES),
    );
    const refetches = source !== "an approved reply" && random.nextBoolean(0.3);
    const items = random.nextInteger(8, 30);
    // Only an agent that refetches can complete a plan that exceeds the quota for pins.
    const tokens = random.nextLogUniform(500, Math.min(refetches ? 9_000 : 3_500, target / 10));
    return {
      source,
      refetches,
      items,
      itemBytes: Math.round((tokens * model.bytesPerToken) / items),
      fillerStepsPerItem: random.nextInteger(1, 3),
      itemsPerTurn: random.pickOne(items, items, 3, 8),
    };
  },

  sideEffect: (random) => ({
    sideEffect: random.pickOne(...Object.keys(SIDE_EFFECTS)),
    fillerStepsBefore: random.nextInteger(0, 20),
    fillerStepsAfter: random.nextLogUniform(30, 220),
    turns: random.pickOne(1, 1, 4),
  }),
};

export function describeAgent({ major, model, caching, task: { kind, ...task } }) {
  const sizes = Object.entries(task).map((entry) => entry.join(": "));
  const host = `OpenCode ${major}, ${model.limit.context / 1_000}k, ${caching ? "cached" : "no cache"}`;
  return `${kind} on ${host} (${sizes.join("; ")})`;
}
