import { createArray } from "../support/text.js";
import { createUsage } from "../support/v1-messages.js";
import { createCall, LINE_BYTES, createProse } from "./calls.js";
import { endsTurn, addOpeningReasoning } from "./session-generator.js";

const BYTES_PER_TOKEN = 3.5;
const MODEL = {
  id: "main",
  limit: { context: 100_000, output: 8_000 },
  bytesPerToken: BYTES_PER_TOKEN,
  billsOldReasoning: true,
};

const createStep = (...calls) => ({ text: "", calls });
const createReadStep = (call) => createStep(call("read"));
const createReadOrWriteStep = (call, index) => createStep(call(index % 2 ? "write" : "read"));

/** Returns a shape of `steps` reads, with `injectedFault` on a step near the end. */
export const createShapeWithFault = (injectedFault, steps = 80) => ({
  steps,
  step: (call, index) => ({
    ...createReadStep(call),
    injectedFault: index === Math.floor(steps * 0.875) ? injectedFault : undefined,
  }),
});

/**
 * Shapes of long, repetitive sessions. `step(call, index, bytes)` returns the step at `index`, where `call(kind)` creates
 * a call and `bytes` is the size of a result. `tokens` is the size of a result or reply.
 */
export const LONG_SESSIONS = {
  "Esc during parallel calls": {
    steps: 40,
    step: (call, index) =>
      index % 2
        ? { ...createStep(call("read"), call("read"), call("interrupted")), interrupted: true }
        : createReadStep(call),
  },
  "thinking only in the first step": {
    steps: 100,
    model: { id: "claude-sonnet-4-5", billsOldReasoning: false, opensWithThinking: true },
    step: createReadOrWriteStep,
  },
  prose: {
    steps: 110,
    tokens: 1_000,
    step: (_call, index, bytes) => ({ text: createProse(`Reply ${index}.`, bytes), calls: [] }),
  },
  "AGENTS.md again and again": {
    steps: 90,
    step: (call, index) => createStep(call(index % 2 && index % 90 < 60 ? "sameInstructions" : "read")),
  },
  "sub-agents": { steps: 45, step: (call) => createStep(call("longTask")) },
  "a 48k window": { steps: 60, model: { limit: { context: 48_000, output: 8_000 } }, step: createReadStep },
  "a failing catalog": createShapeWithFault("catalog fails"),
  "another plugin's note": createShapeWithFault("note"),
  protectedFiles: {
    steps: 80,
    dtc: { protectedFiles: ["f1.ts", "plans/*.md"] },
    step: createReadOrWriteStep,
  },
};

/** Shapes whose planning time could grow faster than linearly with their length. */
export const SLOW_SESSIONS = {
  "one read, then nothing but edits": {
    model: { limit: { context: 64_000, output: 8_000 } },
    step: (call, index) => createStep(call(index ? "edit" : "read", { path: "a.ts", lines: 50 })),
  },
  "commands on a 1M window": {
    model: { limit: { context: 1_000_000, output: 32_000 } },
    step: (call) => createStep(call("command")),
  },
  "an index.ts in each directory": {
    step(call, index) {
      const path = `packages/p${index >> 1}/index.ts`;
      if (index % 2 === 0) return createStep(call("read", { path }));
      return createStep({ ...call("command"), input: { command: `npx tsx ${path}` } });
    },
  },
};

/** Returns the session for `shape`, which is a key of `LONG_SESSIONS` or an object like its values. */
export function createLongSession(shape, options) {
  const {
    major,
    steps,
    tokens = 2_500,
    step,
    dtc,
    ...traits
  } = { ...(LONG_SESSIONS[shape] ?? shape), ...options };
  const model = { ...MODEL, ...traits.model };
  const bytes = tokens * BYTES_PER_TOKEN;
  let serial = 0;
  const call = (kind, callOptions) =>
    createCall(kind, {
      major,
      label: `n${++serial}`,
      path: `src/f${serial}.ts`,
      lines: Math.round(bytes / LINE_BYTES),
      ...callOptions,
    });

  const script = createArray(steps, (index) => step(call, index, bytes));
  if (!endsTurn(script.at(-1))) script.push({ text: "Done.", calls: [] });
  const turns = [];
  for (const [index, next] of script.entries()) {
    if (index === 0 || endsTurn(script[index - 1])) {
      turns.push({ model, text: createProse(`Request ${turns.length}.`, 120), idleMinutes: 0, steps: [] });
    }
    turns.at(-1).steps.push(next);
  }
  return {
    major,
    model,
    dtc,
    overheadTokens: 8_000,
    caching: true,
    usage: "accurate",
    reportsOverflow: true,
    turns: model.opensWithThinking ? turns.map(addOpeningReasoning) : turns,
  };
}

/** Returns the history entries before the session's last step, with usage that only indicates caching. */
export function createStoredHistory({ model, turns }) {
  const usage = createUsage({ cached: 1 });
  return turns
    .flatMap(({ text, steps }) => [
      { role: "user", isTyped: true, text },
      ...steps.map((step) => ({ role: "assistant", usage, ...step })),
    ])
    .slice(0, -1)
    .map((entry, index) => ({ ...entry, id: `msg_${index}`, created: index * 5_000, model }));
}
