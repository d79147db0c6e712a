import { DEFAULT_PRICES } from "../../../src/domain/budget/prices.js";
import { EAGER_SETTINGS as EAGER_FOLDING } from "../../support/fake-hosts.js";
import { CLEARED_PLACEHOLDER, createText, createArray } from "../../support/text.js";
import { withSandbox } from "./sandbox.js";
import { createScreenshot } from "./screenshot.js";

/** Creates `count` files named `f0.ts` and up, and a script that reads one per step. */
export function createReadingTask(host, count, tokens = 2_500) {
  // The host's line numbers and the wire format add back about 3%.
  const files = Object.fromEntries(
    createArray(count, (index) => [`f${index}.ts`, createText(tokens * 0.97, `file ${index};`)]),
  );
  return { files, script: Object.keys(files).map((name) => host.read(name)) };
}

/** Each step reads a file and writes another. The standard profile never folds the writes, so they accumulate. */
export function createReadWriteTask(host, count, readTokens = 2_500, writeTokens = 380) {
  const { files, script } = createReadingTask(host, count, readTokens);
  const write = (index) => host.write(`out${index}.ts`, createText(writeTokens, `out ${index}`));
  return { files, script: script.map((read, index) => [read, write(index)]) };
}

/** Occurs in the read and test outputs of `createMixedTask`, and in none of its inputs. */
export const OUTPUT_MARKER = "only in output";

/** Repeats a ten-step cycle of reads, writes, failing tests and a screenshot. Most steps also have text. */
export function createMixedTask(host, count, { write = host.write } = {}) {
  const cycles = Math.ceil(count / 10);
  const getSourcePath = (cycle, index) => `src/part${cycle}/file${index}.ts`;
  const getScreenshotPath = (cycle) => `shot${cycle % 5}.png`;
  const files = Object.fromEntries([
    ["failures.txt", createText(1_200, OUTPUT_MARKER)],
    ...createArray(5, (cycle) => [getScreenshotPath(cycle), createScreenshot(getScreenshotPath(cycle))]),
    ...createArray(cycles * 5, (index) => [
      getSourcePath(Math.floor(index / 5), index % 5),
      createText(800 + ((index * 700) % 3_000), `${OUTPUT_MARKER} ${index}`),
    ]),
  ]);
  const runTests = host.shell("cat failures.txt; exit 1");
  const script = createArray(cycles, (cycle) => [
    [`I will look at part ${cycle} next.`, host.read(getSourcePath(cycle, 0))],
    [host.read(getSourcePath(cycle, 1)), host.read(getSourcePath(cycle, 2))],
    ["Now the tests.", runTests],
    [
      `Part ${cycle} needs a helper.`,
      write(`src/part${cycle}/helper.ts`, createText(900, `helper ${cycle}`)),
    ],
    host.read(getSourcePath(cycle, 3)),
    ["It needs a test too.", write(`test/part${cycle}.ts`, createText(500, `test ${cycle}`))],
    runTests,
    ["I will check the page.", host.read(getScreenshotPath(cycle))],
    host.read(getSourcePath(cycle, 4)),
    [`Part ${cycle} is done.`, host.shell("echo checked")],
  ]).flat();
  return { files, script: script.slice(0, count) };
}

export const LEAN = { profile: "lean" };

/** Returns the lines of all work-log blocks in a request's tool results. */
export const getWorkLogLines = ({ outputs }) =>
  [...outputs.join("\n").matchAll(/^<work-log>\n([^]*?)\n<\/work-log>$/gm)].flatMap(([, block]) =>
    block.split("\n"),
  );

export const getPeakTokens = (requests) => Math.max(...requests.map(({ tokens }) => tokens));

/** Settings under which a few calls trigger folding. */
export const EAGER = { dtc: EAGER_FOLDING };

export const PRUNE_CALL = { name: "dcp_prune", input: {} };
export const createRecallCall = (input) => ({ name: "dcp_recall", input });

export const isFolded = (output) => output === CLEARED_PLACEHOLDER;

/** Computes the totals of a run. The new prompt after a compaction doesn't count as a cache break. */
export function computeRunMetrics({ requests }) {
  const { cacheRead, cacheWrite } = DEFAULT_PRICES;
  const accepted = requests.filter(({ rejected }) => !rejected);
  const steps = accepted.filter(({ isCompaction }) => !isCompaction);
  const followsStep = (index) => index > 0 && !accepted[index - 1].isCompaction;
  return {
    requests: requests.length,
    rejected: requests.length - accepted.length,
    peakPrompt: getPeakTokens(steps),
    foldedOutputs: Math.max(...steps.map(({ folded }) => folded)),
    compactionCount: accepted.length - steps.length,
    cacheBreaks: accepted.filter(
      (request, index) => followsStep(index) && !request.isCompaction && !request.extendsPrevious,
    ).length,
    cost: accepted.reduce(
      (total, { tokens, cachedTokens }) =>
        total + cachedTokens * cacheRead + (tokens - cachedTokens) * cacheWrite,
      0,
    ),
  };
}

/** Runs a task to completion on a caching provider, in a new sandbox. Returns `use(run, sandbox)`. */
export function runTask(host, { script, ...options }, { plugins, settings }, use = computeRunMetrics) {
  return withSandbox(host, { caching: true, settings, ...options }, async (sandbox) => {
    const run = await sandbox.run(script, { plugins });
    if (!run.finished) throw new Error(`The task did not finish. End of its log:\n${run.log.slice(-2_000)}`);
    return use(run, sandbox);
  });
}
