import {
  LONG_SESSIONS,
  createLongSession,
  SLOW_SESSIONS,
  createStoredHistory,
} from "../simulation/long-sessions.js";
import * as v1Prompt from "../simulation/v1-prompt.js";
import * as v2Prompt from "../simulation/v2-prompt.js";
import { startV1, startV2 } from "../support/fake-hosts.js";
import { getBundleUrl } from "../support/paths.js";
import { createText, createArray } from "../support/text.js";
import * as v1 from "../support/v1-messages.js";
import * as v2 from "../support/v2-messages.js";
import { computeMedian } from "./statistics.js";

const OUTPUT_TOKENS = 1_200;
/** A session needs 500 requests to reach 500 steps, so the JIT is warm by then. */
const SHORT = { steps: 500, warmUps: 15, samples: 15 };
const LONG = { steps: 5_000, warmUps: 2, samples: 5 };

const { default: plugin } = await import(getBundleUrl("index.js"));

/** Lean starts no early round for an agent that lacks the recall tool. */
const V2_TOOLS = { dcp_recall: {} };

/** Creates equal-length reads that differ only in their last bytes: the worst case for duplicate detection. */
const createVersionedReads = (count) =>
  createArray(count, (index) =>
    v1.createToolCall("read", { filePath: "a.ts" }, createText(OUTPUT_TOKENS) + String(index).padStart(5)),
  );
const createDistinctReads = (count) => v1.createReadCalls(count, OUTPUT_TOKENS);

/** Creates a cycle of reads, failing tests, writes and edits. */
const createMixedSteps = (count) =>
  createArray(count, (index) => {
    const filePath = `/p/f${index >> 2}.ts`;
    return [
      () => v1.createReadCall(filePath, OUTPUT_TOKENS),
      () => v1.createBashCall(`npm test -- ${index}`, 1, OUTPUT_TOKENS),
      () =>
        v1.createToolCall(
          "write",
          { filePath, content: createText(OUTPUT_TOKENS) },
          "Wrote file successfully.",
        ),
      () =>
        v1.createToolCall(
          "edit",
          { filePath, oldString: createText(100), newString: createText(100) },
          "Edit applied.",
        ),
    ][index % 4]();
  });

const createV1Case =
  (createSteps, dtc = {}, settings = {}) =>
  async (count) => {
    const { transform } = await startV1({ plugin, dtc, settings });
    return { send: transform, request: v1.createHistory(createSteps(count), { cached: 1 }) };
  };

const createV2Case =
  (settings = {}) =>
  async (count) => {
    const { hooks, context } = await startV2({ plugin, settings });
    const history = v2.createHistory(v2.createReadCalls(count, OUTPUT_TOKENS), 1);
    context.session.context.resolves(history);
    return { send: hooks.context, request: { ...v2.createHookEvent(history), tools: V2_TOOLS } };
  };

/**
 * Prepares the last request of the long session `shape`. Its injected fault, if any, affects all but the first
 * request.
 */
const createLongSessionCase = (shape, major, profile) => async (steps) => {
  const session = createLongSession(shape, { major, steps, tokens: OUTPUT_TOKENS });
  const options = { plugin, settings: { profile }, dtc: session.dtc };
  const history = createStoredHistory(session);
  const injectedFault = history.find((entry) => entry.injectedFault)?.injectedFault;
  const { catalog, ...prepared } = await (major === 1 ? startOnV1 : startOnV2)(
    session.model,
    history,
    options,
  );
  if (injectedFault === "note") {
    (prepared.request.messages ?? prepared.request).push(
      (major === 1 ? v1Prompt : v2Prompt).createNoteMessage(),
    );
  }
  if (injectedFault === "catalog fails") {
    await prepared.send(structuredClone(prepared.request));
    catalog.rejects(new Error("The server is not ready."));
  }
  return { ...prepared, mayStayUnchanged: profile === "standard" };
};

async function startOnV1(model, history, options) {
  const { transform, client } = await startV1({ ...options, limits: { [model.id]: model.limit } });
  return {
    send: transform,
    request: history.map(v1Prompt.toStoredMessage),
    catalog: client.config.providers,
  };
}

async function startOnV2(model, history, options) {
  const { hooks, context } = await startV2(options);
  const modelRef = v2.createModelRef(model.id);
  context.model.list.resolves({ data: [{ ...modelRef, limit: model.limit }] });
  context.session.context.resolves(history.map(v2Prompt.toStoredMessage));
  const messages = history.flatMap((entry) => v2Prompt.toRequestMessages(entry, model));
  const request = { ...v2.createHookEvent([]), model: modelRef, tools: V2_TOOLS, messages };
  return { send: hooks.context, request, catalog: context.model.list };
}

const LEAN = { profile: "lean" };

const CASES = {
  "different files": createV1Case(createDistinctReads),
  'different files, "never"': createV1Case(createDistinctReads, { batching: "never" }),
  "one path": createV1Case(createVersionedReads),
  'one path, "never"': createV1Case(createVersionedReads, { batching: "never" }),
  "one path, identical": createV1Case((count) =>
    createArray(count, () => v1.createReadCall("a.ts", OUTPUT_TOKENS)),
  ),
  "one path, supersededReads": createV1Case(
    (count) =>
      createArray(count, (index) => v1.createPageRead("/a.ts", 1 + (index % 400), 60 + (index % 400))),
    { supersededReads: true },
  ),
  "OpenCode 2": createV2Case(),
  "lean, different files": createV1Case(createDistinctReads, {}, LEAN),
  "lean, mixed steps": createV1Case(createMixedSteps, {}, LEAN),
  "lean, OpenCode 2": createV2Case(LEAN),
};
for (const profile of ["standard", "lean"]) {
  for (const [name, shape] of Object.entries({ ...LONG_SESSIONS, ...SLOW_SESSIONS })) {
    for (const major of [1, 2])
      CASES[`${profile}, ${name}, OpenCode ${major}`] = createLongSessionCase(shape, major, profile);
  }
}

async function measureDurationMs(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** Returns `request` as it was `stepCount` responses earlier. Another plugin's trailing message stays. */
function dropLastResponses(request, stepCount) {
  const messages = request.messages ?? request;
  const isUser = (message) => (message.info ?? message).role === "user";
  const starts = messages.flatMap((message, index) =>
    (message.info ?? message).role === "assistant" ? index : [],
  );
  const note = messages.slice(-1).filter((message) => isUser(message) && !(message.info ?? message).id);
  const earlier = stepCount > 0 ? [...messages.slice(0, starts.at(-stepCount)), ...note] : messages;
  return request.messages ? { ...request, messages: earlier } : earlier;
}

/**
 * Times the hook against `JSON.stringify` on a session that grows by a step for each sample. Each sample gets newly
 * parsed objects, as a real request does. The first one plans the whole history, as after a restart.
 */
async function measureHook({ send, request, mayStayUnchanged }, { warmUps, samples: count }) {
  const samples = [];
  let isUnchanged;
  for (let remaining = warmUps + count - 1; remaining >= 0; remaining--) {
    const json = JSON.stringify(dropLastResponses(request, remaining));
    const [hookRequest, baselineRequest] = [JSON.parse(json), JSON.parse(json)];
    samples.push({
      hook: await measureDurationMs(() => send(hookRequest)),
      baseline: await measureDurationMs(() => JSON.stringify(baselineRequest)),
    });
    if (remaining === 0) isUnchanged = JSON.stringify(hookRequest) === json;
  }
  const kept = samples.slice(warmUps);
  return {
    failedToFold: isUnchanged && !mayStayUnchanged,
    firstMs: samples[0].hook,
    ms: computeMedian(kept.map(({ hook }) => hook)),
    ratio: computeMedian(kept.map(({ hook, baseline }) => hook / baseline)),
  };
}

function measureHeapMegabytes() {
  gc();
  return process.memoryUsage().heapUsed / 1e6;
}

async function measureMemory() {
  const { transform } = await startV1({ plugin });
  const json = JSON.stringify(v1.createHistory(v1.createReadCalls(2_000, 10_000), { cached: 1 }));
  // Flattens the string before the measurement starts.
  JSON.parse(json);
  const idleMegabytes = measureHeapMegabytes();
  const growthMegabytes = await (async () => {
    const messages = JSON.parse(json);
    const loadedMegabytes = measureHeapMegabytes();
    await transform(messages);
    return process.memoryUsage().heapUsed / 1e6 - loadedMegabytes;
  })();
  const kept = measureHeapMegabytes() - idleMegabytes;
  const note = `(request: ${Math.round(json.length / 1e6)} MB)`;
  return [
    // Copying the outputs would allocate the size of the request.
    {
      name: "Heap growth during a request, MB",
      value: growthMegabytes,
      note,
      max: Math.floor(json.length / 1e6 / 4),
    },
    // The planner cache keeps the history, up to its limit.
    { name: "Heap kept after it, MB", value: Math.max(0, kept), max: 128 },
  ];
}

/** Measures the hook's duration for each case whose name matches `pattern`. */
export async function measureHookTimes(pattern = /./) {
  const rows = [];
  const unfolded = [];
  for (const [name, prepare] of Object.entries(CASES).filter(([key]) => pattern.test(key))) {
    const msPerStep = [];
    for (const size of [SHORT, LONG]) {
      const { firstMs, ms, ratio, failedToFold } = await measureHook(await prepare(size.steps), size);
      if (failedToFold) unfolded.push(`${name}, ${size.steps} steps`);
      msPerStep.push(ms / size.steps);
      rows.push({
        name: `Hook ÷ JSON.stringify, ${name}, ${size.steps} steps`,
        value: ratio,
        note: `(${ms.toFixed(1)} ms; first request ${firstMs.toFixed(0)} ms)`,
        max: 1,
      });
    }
    rows.push({ name: `Time for a step, 5,000 ÷ 500, ${name}`, value: msPerStep[1] / msPerStep[0], max: 2 });
  }
  const name = "Measured requests that should have been shortened, and were not";
  return [...rows, { name, value: unfolded.length, note: unfolded.join("; "), max: 0 }];
}

export const measureHookTimeAndMemory = async () => [
  ...(await measureHookTimes()),
  ...(await measureMemory()),
];
