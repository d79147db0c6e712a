// Builders for domain objects and services, without a host adapter.
import { createV1Rules } from "../../src/adapters/opencode/v1/v1-rules.js";
import { UnbashCommandAnalyzer } from "../../src/adapters/shell/unbash-command-analyzer.js";
import { bindEngine } from "../../src/composition/engine.js";
import { BudgetResolver } from "../../src/domain/budget/budget-resolver.js";
import { renderPlan } from "../../src/domain/commit/render-plan.js";
import { StepProtector } from "../../src/domain/protection/step-protector.js";
import { applyDefaults } from "../../src/domain/settings/settings.js";
import { getCallLevel, isCallInContext } from "../../src/domain/work-log/visibility.js";
import { createText, createArray } from "./text.js";

export const MODEL = { providerId: "p", modelId: "model" };
const ESTIMATOR = { estimateTokens: (text) => text.length / 3.4 };

/** Only the latest step is recent and the target is unreachable, so every foldable output folds. */
export const FOLD_ALL_SETTINGS = { maxHistoryTokens: 1, protectRecentSteps: 1, protectRecentTokens: 0 };

export const UNCACHED_PRICES = [{ above: 0, input: 1, output: 5, cacheRead: 0, cacheWrite: 0 }];

let sequenceNumber = 0;

export function createCall(tool, role, { tokens = 1_000, input = {}, effects = [], lines, ...rest } = {}) {
  return {
    id: `id${++sequenceNumber}`,
    tool,
    role,
    status: "completed",
    input,
    inputTokens: 30,
    output: createText(Math.min(tokens, 700), JSON.stringify(input)),
    outputTokens: tokens,
    imageCount: 0,
    getFileEffects: () => effects,
    getLineRange: () => lines,
    getContent() {
      return this.output;
    },
    ...rest,
  };
}

const createFileCall = (kind, role, path, options) =>
  createCall(kind, role, { path, input: { path }, effects: [{ kind, file: path }], ...options });

export const createReadCall = (path, tokens = 1_000, options = {}) =>
  createFileCall("read", "read", path, { tokens, ...options });
export const createWriteCall = (path, inputTokens = 1_000) =>
  createFileCall("write", "change", path, { tokens: 10, inputTokens });
export const createEditCall = (path) => createFileCall("edit", "change", path, { tokens: 10 });
export const createCommandCall = (text, exitCode, tokens = 1_000) =>
  createCall("bash", "command", { input: { command: text }, exitCode, tokens });
export const createPruneCall = () => createCall("dcp_prune", "prune", { tokens: 10 });
export const createReadCalls = (count, tokens = 1_000) =>
  createArray(count, (index) => createReadCall(`f${index}.ts`, tokens));

/** Returns a model response with one call or an array of calls. */
export function createStep(toolCall = [], { text, ...rest } = {}) {
  const calls = [toolCall].flat();
  sequenceNumber++;
  for (const each of calls) each.step = sequenceNumber;
  const textTokens = Math.ceil(ESTIMATOR.estimateTokens(text ?? ""));
  return {
    id: `step${sequenceNumber}`,
    author: "model",
    tokens: calls.reduce((total, each) => total + each.inputTokens + each.outputTokens, textTokens),
    texts: text ? [text] : [],
    textTokens,
    imageCount: calls.reduce((total, each) => total + each.imageCount, 0),
    calls,
    isFinished: calls.every(({ status }) => status !== "running"),
    ...rest,
  };
}

export const createUserStep = (options = {}) => createStep([], { author: "user", tokens: 10, ...options });

/** Returns a user message followed by `entries`, each wrapped in a step unless it is one. */
export const createHistory = (entries, options = {}) => [
  createUserStep(),
  ...entries.map((entry) => (entry.author ? entry : createStep(entry, options))),
];

export const createUsage = (prompt, rest = {}) => ({
  prompt,
  cacheRead: 1,
  cacheWrite: 0,
  output: 0,
  reasoning: 0,
  ...rest,
});

export function createServices({ profile = "standard", added = [], ...dtc } = {}) {
  const chosen = Object.entries(dtc).map(([key, value]) => [`dtc.${key}`, value]);
  const settings = applyDefaults({ profile, ...Object.fromEntries(chosen) });
  const protector = new StepProtector(settings, ESTIMATOR, "/project", new UnbashCommandAnalyzer());
  const parts = { settings, projectDirectory: "/project", estimator: ESTIMATOR, addedStrategies: added };
  const { planner } = bindEngine({ ...parts, outputCap: 32_000, catalog: {} });
  return { settings, protector, planner };
}

export function createBudget(
  settings,
  {
    context = 100_000,
    rules = createV1Rules(),
    modelId = "model",
    providerId = MODEL.providerId,
    ...modelInfo
  } = {},
) {
  const catalog = { getModelInfo: async () => ({ limits: { context, output: 8_000 }, ...modelInfo }) };
  return new BudgetResolver(catalog, settings, 32_000).resolveBudget({ providerId, modelId }, rules);
}

/** Summarizes a projection. `folded` has indexes into all calls, and `logged` into the steps. */
export function describeProjection({ index, projection }, offersRecall = true) {
  const calls = index.indexedSteps.flatMap((entry) => entry.step.calls);
  const plan = renderPlan({ index, projection }, offersRecall);
  const folds = projection.collectFolds();
  const findIndexedStep = (toolCall) =>
    index.indexedSteps.find((entry) => entry.step.calls.includes(toolCall));
  return {
    plan,
    tokens: projection.tokens,
    folded: calls.flatMap((each, position) => (folds.has(each) ? [position] : [])),
    logged: plan.removedSteps,
    getLevel: (toolCall) => getCallLevel(index, projection, toolCall),
    isInContext: (toolCall) => isCallInContext(index, projection, findIndexedStep(toolCall), toolCall),
    log: plan.logBlocks.map(({ text }) => text).join("\n"),
  };
}

/** Plans one ordinary request. */
export async function planRequest(
  steps,
  dtc = FOLD_ALL_SETTINGS,
  { usesCache = false, marks, isPrunePending, ...model } = {},
) {
  const { settings, planner } = createServices(dtc);
  if (!usesCache && settings.profile === "standard") model.prices ??= UNCACHED_PRICES;
  const conditions = { budget: await createBudget(settings, model), estimatedOverheadTokens: 0, marks };
  const planned = planner.planRequest({ steps, usesCache }, conditions, isPrunePending);
  const triggers = planned.rounds.map(({ trigger }) => trigger);
  return { planned, triggers, ...describeProjection(planned, model.offersRecall) };
}

export const getFoldedIndexes = async (...request) => (await planRequest(...request)).folded;

/**
 * Plans a request before each response, and sets that step's usage to `overhead` plus `density` reported tokens per
 * estimated token. Returns each request's result.
 */
export async function simulateRequests(
  steps,
  dtc = {},
  {
    density = 1,
    overhead = 3_000,
    report = (prompt) => createUsage(prompt, { cacheRead: prompt }),
    ...options
  } = {},
) {
  const requests = [];
  for (const [index, each] of steps.entries()) {
    if (each.author !== "model") continue;
    const outcome = await planRequest(steps.slice(0, index), dtc, { usesCache: true, ...options });
    const prompt = Math.round(overhead + density * outcome.tokens);
    each.usage = report(prompt);
    requests.push({ ...outcome, prompt });
  }
  return requests;
}

export const getPeakPromptTokens = (requests) => Math.max(...requests.map(({ prompt }) => prompt));
