// Builds sessions from explicit steps, without a random generator.
import { createCall, createProse } from "./calls.js";
import { endsTurn } from "./session-generator.js";

const DEFAULT_TRAITS = {
  major: 1,
  overheadTokens: 6_000,
  caching: true,
  usage: "accurate",
  reportsOverflow: false,
};

// Descriptions of calls. A line has 100 bytes.
export const readFile = (lines) => ({ kind: "read", lines });
export const readDenseFile = (lines) => ({ kind: "read", lines, dense: true });
export const writeFile = (lines) => ({ kind: "write", lines });
export const runFailingTest = (lines) => ({ kind: "failingTest", lines });
export const SCREENSHOT = { kind: "screenshot" };
/** A call that the user aborts. Its step ends the turn and has no reported usage. */
export const INTERRUPTED_CALL = { kind: "interrupted", lines: 1 };

export const createModel = (context, output, bytesPerToken, fields = {}) => ({
  id: "main",
  limit: { context, output },
  bytesPerToken,
  billsOldReasoning: true,
  ...fields,
});

/** `calls` is one call or an array. `options` may have `textBytes`, `reasoningTokens` and `injectedFault`. */
export const createStep = (calls, options = {}) => ({ calls: [calls].flat(), ...options });

/** `options` may have `promptBytes`, `image` and `model`. A final reply is added unless a step ends the turn. */
export const createTurn = (steps, options = {}) => ({ steps, ...options });

/** Returns `items`, which is one value or an array, repeated `count` times in a flat array. */
export const repeatItems = (count, items) => Array.from({ length: count }, () => items).flat();

/** Returns a session of `turns` in which every call has its own file. `overrides` replace `DEFAULT_TRAITS`. */
export function createExplicitSession({ turns, ...overrides }) {
  const traits = { ...DEFAULT_TRAITS, ...overrides };
  let serial = 0;
  const buildCall = ({ kind, ...options }) =>
    createCall(kind, { major: traits.major, label: `n${++serial}`, path: `src/f${serial}.ts`, ...options });
  const buildStep = ({ calls, textBytes, reasoningTokens: tokens, injectedFault }) => ({
    text: textBytes ? createProse(`Reply ${++serial}.`, textBytes) : "",
    reasoning: tokens && { tokens, text: createProse(`Thought ${++serial}.`, tokens * 4) },
    calls: calls.map(buildCall),
    interrupted: calls.includes(INTERRUPTED_CALL),
    injectedFault,
  });
  const buildTurn = ({ steps: descriptions, promptBytes = 100, ...fields }) => {
    const steps = descriptions.map(buildStep);
    if (!steps.some(endsTurn)) steps.push({ text: "Done.", calls: [] });
    const text = createProse(`Request ${++serial}.`, promptBytes);
    return { model: traits.model, idleMinutes: 0, text, steps, ...fields };
  };
  return { ...traits, turns: turns.map(buildTurn) };
}
