// Runs scripted scenarios on the simulated hosts. These test the engine's rules, not a real host's behavior.
import { existsSync, readFileSync } from "node:fs";
import {
  createCall,
  getPathKey,
  getShellTool,
  formatNumberedLines,
  createFileRead,
} from "../simulation/calls.js";
import { createPlugin } from "../simulation/plugins.js";
import { getCommonPrefixLength } from "../simulation/provider.js";
import { createSimulatedHost } from "../simulation/simulate.js";
import { CLEARED_PLACEHOLDER, createText, createArray } from "../support/text.js";

export const createModel = (id, context, traits = {}) => ({
  id,
  limit: { context, output: 8_000 },
  bytesPerToken: 3.55,
  imageTokens: 1_500,
  billsOldReasoning: true,
  ...traits,
});

/** Declares each of `scenarios`, a function of a `ScriptedHost`, as a test on both simulated hosts. */
export function describeSimulated(subject, scenarios) {
  for (const major of [1, 2]) {
    describe(`simulated OpenCode ${major}, ${subject}`, () => {
      for (const [title, scenario] of Object.entries(scenarios))
        it(title, () => scenario(new ScriptedHost(major)));
    });
  }
}

/** Creates steps, including their tool results, and runs them on the simulated host of version `major`. */
class ScriptedHost {
  #serial = 0;

  constructor(major) {
    this.major = major;
  }

  createReadStep(path, content) {
    return this.#createStep(
      createFileRead(this.major, path, formatNumberedLines(content.split("\n")), content),
    );
  }

  createShellStep(command, output = "", exit = 0) {
    return this.#createStep({ tool: getShellTool(this.major), input: { command }, output, exit });
  }

  createWriteStep(path, content) {
    const input = { [getPathKey(this.major)]: path, content };
    return this.#createStep({ tool: "write", input, output: "Wrote file successfully." });
  }

  createPruneStep() {
    return this.#createStep(createCall("prune", {}));
  }

  /** Returns `count` reads, of `f0.ts`, `f1.ts` and so on. */
  createReadSteps(count, tokens = 2_500) {
    return createArray(count, (index) =>
      this.createReadStep(`f${index}.ts`, createText(tokens * 0.97, `file ${index};`)),
    );
  }

  /** Returns `count` steps that each read and write. The standard profile never folds writes, so they accumulate. */
  createReadWriteSteps(count) {
    return this.createReadSteps(count).map(({ calls }, index) => ({
      text: "",
      calls: [...calls, ...this.createWriteStep(`out${index}.ts`, createText(450, `out ${index}`)).calls],
    }));
  }

  /**
   * Runs each of `scripts` as a turn, restarting the plugin before each. A script is an array of steps, or an object
   * with `steps` and optionally its own `plugin`.
   * Returns the run in the format of a real host's run, with a run for each turn in `turns`.
   */
  async playTurns({ settings = {}, model = createModel("model", 100_000), ...traits }, ...scripts) {
    const turns = scripts.map((script) => {
      const { steps, ...turn } = Array.isArray(script) ? { steps: script } : script;
      return { model, text: "Work through the files.", idleMinutes: 0, restarts: true, steps, ...turn };
    });
    const defaults = {
      overheadTokens: 10_000,
      caching: true,
      usage: "accurate",
      reportsOverflow: true,
      compactionBytes: 60,
    };
    const first = createPlugin(settings);
    const plugins = turns.map((turn) => turn.plugin ?? first);
    const getCurrentPlugin = () => plugins[host.history.filter(({ isTyped }) => isTyped).length];
    const plugin = {
      server: (...input) => getCurrentPlugin().server(...input),
      setup: (...input) => getCurrentPlugin().setup(...input),
    };
    const requests = [];
    let accepted = [];
    const onRequest = (record, { history }) => {
      const turn = history.filter(({ isTyped }) => isTyped).length - 1;
      requests.push({ ...summarizeRequest(record, accepted), turn });
      if (!record.rejected) accepted = record.blocks;
    };
    const host = createSimulatedHost({ major: this.major, model, ...defaults, ...traits, turns }, plugin, {
      onRequest,
    });
    const { finished } = await host.run();

    const hostLog = (host.logs ?? []).map((entry) => JSON.stringify(entry)).join("\n");
    return {
      ...summarizeRun(requests),
      turns: turns.map((_, index) => summarizeRun(requests.filter(({ turn }) => turn === index))),
      finished,
      log: existsSync(first.logFile) ? readFileSync(first.logFile, "utf8") : hostLog,
    };
  }

  #createStep(call) {
    return { text: "", calls: [{ ...call, id: `call_${++this.#serial}` }] };
  }
}

const summarizeRun = (requests) => ({
  requests,
  last: requests.at(-1),
  rejected: requests.filter(({ rejected }) => rejected),
  compactions: requests.filter(({ isCompaction }) => isCompaction),
});

function summarizeRequest(
  { blocks, model, purpose, tokens, cachedTokens, rejected, violatedRule },
  previous,
) {
  const listTexts = (expectedKind) =>
    blocks.filter(({ kind }) => kind === expectedKind).map(({ text }) => text);
  const outputs = listTexts("result");
  return {
    model: model.id,
    tokens,
    cachedTokens,
    rejected,
    violations: violatedRule ? [violatedRule] : [],
    isCompaction: purpose === "compaction",
    extendsPrevious: getCommonPrefixLength(previous, blocks) === previous.length,
    outputs,
    thoughts: listTexts("reasoning"),
    folded: outputs.filter((output) => output === CLEARED_PLACEHOLDER).length,
    get text() {
      return blocks.map(({ text }) => text).join("\n");
    },
  };
}
