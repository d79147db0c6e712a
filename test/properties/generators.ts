import * as fc from "fast-check";
import { createText } from "../support/text.js";
import { createResponse, createToolCall, createUserMessage } from "../support/v1-messages.js";

export const SEEDED_RUN_OPTIONS = { seed: 20_240_607, numRuns: 150 };

const filePath = fc.constantFrom("/p/a.ts", "/p/b.ts", "/q/a.ts");
const output = fc
  .tuple(fc.constantFrom(100, 600, 2_000, 6_000), fc.constantFrom("x", "y"))
  .map(([tokens, label]) => createText(tokens, label));

/** `title` is never sent to a model. It tells the properties whether the part may fold. */
const createLabeledPartArbitrary = (title, createPart) =>
  fc.tuple(filePath, output).map(([path, text]) => {
    const part = createPart(path, text);
    part.state.title = title;
    return part;
  });

const part = fc.oneof(
  {
    weight: 8,
    arbitrary: createLabeledPartArbitrary("eligible", (path, text) =>
      createToolCall("read", { filePath: path }, text),
    ),
  },
  createLabeledPartArbitrary("eligible", (path, text) => createToolCall("grep", { path }, text)),
  createLabeledPartArbitrary("eligible", (command, text) =>
    createToolCall("bash", { command }, text, { metadata: { exit: 0 } }),
  ),
  createLabeledPartArbitrary("protected", (command, text) =>
    createToolCall("bash", { command }, text, { metadata: { exit: 1 } }),
  ),
  createLabeledPartArbitrary("protected", (path, text) =>
    createToolCall("read", { filePath: path }, undefined, { status: "error", error: text }),
  ),
  createLabeledPartArbitrary("protected", (path, text) =>
    createToolCall("read", { filePath: path }, text, { metadata: { loaded: ["x"] } }),
  ),
  createLabeledPartArbitrary("protected", (path, text) =>
    createToolCall("read", { filePath: `${path}/AGENTS.md` }, text),
  ),
  createLabeledPartArbitrary("protected", (name, text) => createToolCall("skill", { name }, text)),
  createLabeledPartArbitrary("protected", (path, content) =>
    createToolCall("write", { filePath: path, content }, "ok"),
  ),
);

const message = fc.oneof(
  {
    weight: 9,
    arbitrary: fc
      .array(part, { minLength: 1, maxLength: 3 })
      .map((parts) => createResponse(parts, { cached: 1 })),
  },
  output.map((text) => createUserMessage(text)),
  output.map((text) => createResponse({ type: "reasoning", text })),
);

export const conversationArbitrary = fc
  .array(message, { minLength: 5, maxLength: 40, size: "max" })
  .map((messages) => [createUserMessage(), ...messages]);

export const settingsArbitrary = fc.record({
  maxHistoryTokens: fc.integer({ min: 2_000, max: 40_000 }),
  protectRecentSteps: fc.integer({ min: 1, max: 4 }),
  protectRecentTokens: fc.constantFrom(0, 3_000),
  batching: fc.constantFrom("auto", "always", "never"),
  supersededReads: fc.boolean(),
});

/** Returns an arbitrary for copies of `value` with one to three paths set to arbitrary JSON or undefined. */
export function createCorruptionArbitrary(value) {
  const paths = [];
  const collectPaths = (node, path) => {
    if (path.length > 0) paths.push(path);
    if (typeof node === "object" && node !== null)
      for (const [key, inner] of Object.entries(node)) collectPaths(inner, [...path, key]);
  };
  collectPaths(value, []);
  const edit = fc.tuple(
    fc.constantFrom(...paths),
    fc.option(fc.jsonValue({ maxDepth: 2 }), { nil: undefined }),
  );
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const copy = structuredClone(value);
    for (const [path, replacement] of edits) {
      const parent = path.slice(0, -1).reduce((node, key) => node?.[key], copy);
      if (typeof parent === "object" && parent !== null) parent[path.at(-1)] = structuredClone(replacement);
    }
    return copy;
  });
}
