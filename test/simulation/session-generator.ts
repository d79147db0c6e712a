import { createArray } from "../support/text.js";
import { createCall, LINE_BYTES, MAX_OUTPUT_LINES, createProse } from "./calls.js";
import { SeededRandom } from "./random.js";
import { addEdgeCases } from "./edge-cases.js";

const MODEL_LIMITS = [
  { context: 32_000, output: 4_000 },
  { context: 64_000, output: 8_000 },
  { context: 64_000, output: 16_000 },
  { context: 100_000, output: 8_000 },
  { context: 100_000, output: 8_000 },
  { context: 128_000, output: 16_000 },
  { context: 160_000, input: 96_000, output: 64_000 },
  { context: 200_000, output: 32_000 },
];

const CALL_MIXES = [
  { read: 1 },
  { read: 6, grep: 2, command: 2, edit: 1 },
  { read: 1, write: 1 },
  { read: 4, command: 2, failingTest: 2, edit: 3, write: 2, error: 0.5 },
  { read: 3, webfetch: 2, mcp: 2, command: 1 },
  { read: 5, grep: 1, command: 1, failingTest: 1, edit: 2, write: 1, task: 0.3, todos: 1, instructions: 0.2 },
];

/**
 * Generates a fault-free session as plain data: the host, its models and settings, and every user and model action.
 * `overrides` replace generated traits.
 */
export const generateSession = (seed, overrides = {}) =>
  generateFromSeed(seed, (traits) => ({ ...traits, ...overrides }));

/** Generates the session for `seed` with a random selection of edge cases and injected faults. */
export const generateFaultySession = (seed) => generateFromSeed(seed, addEdgeCases);

function generateFromSeed(seed, adjust) {
  // Edge cases use a separate generator, so adding one leaves every fault-free session unchanged.
  const [random, edgeCaseRandom] = [new SeededRandom(seed), new SeededRandom(~seed)];
  const traits = adjust(generateTraits(random), edgeCaseRandom);
  return { seed, ...traits, turns: new TurnGenerator(random, edgeCaseRandom, traits).generateTurns() };
}

export function generateModel(random, name, bindsThinking = random.nextBoolean(0.15)) {
  return {
    id: bindsThinking ? `claude-opus-5-5-${name}` : name,
    limit: random.pickOne(...MODEL_LIMITS),
    bytesPerToken: random.nextFloat(2.2, 4.4),
    imageTokens: random.nextBoolean(0.8) ? random.nextInteger(1_100, 4_784) : undefined,
    billsOldReasoning: bindsThinking || random.nextBoolean(0.5),
  };
}

function generateTraits(random) {
  const model = generateModel(random, "main");
  const pickOrZero = (probability, value) => (random.nextBoolean(probability) ? value : 0);
  return {
    major: random.pickOne(1, 2),
    model,
    otherModel: random.nextBoolean(0.25) ? generateModel(random, "other") : undefined,
    compactionModel: random.nextBoolean(0.2) ? generateModel(random, "writer") : undefined,
    overheadTokens: Math.min(random.nextLogUniform(5_000, 32_000), Math.floor(model.limit.context / 3)),
    reservedTokens: random.nextBoolean(0.15) ? random.pickOne(6_000, 12_000, 24_000) : undefined,
    caching: random.nextBoolean(0.65),
    usage: random.pickWeighted({ accurate: 16, missing: 1, zero: 1, intermittent: 1, cumulative: 1 }),
    reportsOverflow: random.nextBoolean(0.8),
    repeatsCallIds: random.nextBoolean(0.1),
    /** The session's total size, in context windows of its first model. */
    lengthInWindows: random.nextLogUniform(60, 600) / 100,
    /** Few sessions are long, since simulation time is quadratic in the step count. */
    maxSteps: random.nextBoolean(0.1) ? 220 : 80,
    typicalLines: random.nextLogUniform(35, 160),
    callWeights: {
      ...random.pickOne(...CALL_MIXES),
      screenshot: pickOrZero(0.2, 0.5),
      prune: pickOrZero(0.1, 0.15),
    },
    probabilities: {
      newTurn: random.pickOne(0, 0.02, 0.05, 0.2),
      parallel: random.pickOne(0, 0.1, 0.3),
      reasoning: random.pickOne(0, 0.5, 1),
      dense: pickOrZero(0.25, random.pickOne(0.1, 0.5)),
      image: pickOrZero(0.25, 0.4),
      unfamiliar: pickOrZero(0.15, 0.4),
      paste: pickOrZero(0.2, 0.3),
      restart: pickOrZero(0.3, 0.5),
      revert: pickOrZero(0.2, 0.3),
      warming: pickOrZero(0.2, 0.5),
    },
    /** Appended to each path, command and reply. */
    suffix: "",
  };
}

export const endsTurn = ({ calls, interrupted }) => calls.length === 0 || interrupted === true;

/** Returns `turn` with reasoning on its first step only, as under a manual thinking budget. */
export function addOpeningReasoning(turn) {
  const reasoning = { tokens: 400, text: createProse("Thought.", 1_400) };
  const steps = turn.steps.map((step, index) => ({ ...step, reasoning: index ? undefined : reasoning }));
  return { ...turn, steps };
}

class TurnGenerator {
  #serial = 0;
  #tokens = 0;
  #files = new Map();

  constructor(random, edgeCaseRandom, traits) {
    Object.assign(this, { random, edgeCaseRandom, traits, model: traits.model });
  }

  generateTurns() {
    const { model, lengthInWindows, maxSteps, probabilities } = this.traits;
    const turns = [this.#generateTurn()];
    for (let count = 0; count < maxSteps && this.#tokens < lengthInWindows * model.limit.context; count++) {
      const last = this.#generateNextStep();
      turns.at(-1).steps.push(last);
      if (endsTurn(last) || this.random.nextBoolean(probabilities.newTurn)) turns.push(this.#generateTurn());
    }
    // A final turn checks that the session can continue from any state.
    turns.push({
      ...this.#generateTurn(),
      steps: createArray(3, () => this.#generateStep(this.#generateCalls())),
    });
    for (const { steps } of turns) if (!steps.some(endsTurn)) steps.push(this.#generateStep([]));
    return turns.map((turn) => (turn.model.opensWithThinking ? addOpeningReasoning(turn) : turn));
  }

  #generateNextStep() {
    const { edgeCaseRandom } = this;
    const { model, probabilities } = this.traits;
    if (edgeCaseRandom.nextBoolean(probabilities.prose)) {
      const bytes = edgeCaseRandom.nextLogUniform(1_500, 9_000);
      this.#tokens += bytes / model.bytesPerToken;
      return { ...this.#generateStep([]), text: createProse(`Reply ${this.#serial}.`, bytes) };
    }
    if (!edgeCaseRandom.nextBoolean(probabilities.interruption))
      return this.#generateStep(this.#generateCalls());
    const done = createArray(edgeCaseRandom.nextInteger(1, 3), (index) => this.#generateCall(index));
    return {
      ...this.#generateStep([...done, this.#generateCall(done.length, "interrupted")]),
      interrupted: true,
    };
  }

  #generateTurn() {
    const { random } = this;
    const { model, otherModel, probabilities } = this.traits;
    const isFirst = this.#serial === 0;
    if (otherModel && !isFirst && random.nextBoolean(0.4))
      this.model = this.model === model ? otherModel : model;
    const bytes = random.nextBoolean(probabilities.paste)
      ? random.nextLogUniform(2_000, 30_000)
      : random.nextLogUniform(20, 600);
    this.#tokens += bytes / model.bytesPerToken;
    return {
      model: this.model,
      text: createProse(`Request ${++this.#serial}.`, bytes),
      image: random.nextBoolean(probabilities.image),
      unfamiliarTokens: random.nextBoolean(probabilities.unfamiliar) ? random.nextLogUniform(50, 3_000) : 0,
      idleMinutes: random.pickOne(0, 1, 3, 90),
      restarts: random.nextBoolean(probabilities.restart),
      reverts: !isFirst && random.nextBoolean(probabilities.revert),
      warmsCache: !isFirst && random.nextBoolean(probabilities.warming),
      steps: [],
    };
  }

  #generateStep(calls) {
    const { random } = this;
    const { probabilities, suffix } = this.traits;
    const label = `Reply ${++this.#serial}.`;
    const hasText = calls.length === 0 || random.nextBoolean(0.4);
    const tokens = random.nextBoolean(probabilities.reasoning) ? random.nextLogUniform(30, 1_500) : 0;
    this.#tokens += tokens;
    return {
      calls,
      text: hasText ? createProse(label, random.nextLogUniform(20, 800)) + suffix : "",
      // The visible reasoning text can be much shorter than the billed tokens.
      reasoning: tokens
        ? { tokens, text: createProse(`Thought ${label}`, tokens * random.pickOne(0.2, 4)) }
        : undefined,
      injectedFault: this.edgeCaseRandom.nextBoolean(probabilities.injectedFault)
        ? this.edgeCaseRandom.pickOne(...this.traits.faultKinds)
        : undefined,
    };
  }

  #generateCalls() {
    const count = this.random.nextBoolean(this.traits.probabilities.parallel)
      ? this.random.nextInteger(2, 4)
      : 1;
    return createArray(count, (index) => this.#generateCall(index));
  }

  #generateCall(index, fixedKind) {
    const { random } = this;
    const { major, model, callWeights, probabilities, typicalLines, repeatsCallIds, suffix } = this.traits;
    const label = `n${++this.#serial}`;
    const kind = fixedKind ?? random.pickWeighted(callWeights);
    const path = `src/f${random.nextInteger(1, 60)}${suffix}.ts`;
    const generated = {
      lines: Math.min(MAX_OUTPUT_LINES, random.nextLogUniform(typicalLines / 4, typicalLines * 4)),
      dense: random.nextBoolean(probabilities.dense),
    };
    if (!this.#files.has(path)) this.#files.set(path, generated);
    const text = kind === "read" ? this.#files.get(path) : generated;
    this.#tokens += (text.lines * LINE_BYTES) / model.bytesPerToken;
    return createCall(
      kind,
      { major, label, path, suffix, ...text },
      `call_${repeatsCallIds ? index : label}`,
    );
  }
}
