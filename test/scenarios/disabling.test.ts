import { expect } from "chai";
import { expectFinished } from "../host/support/scenarios.js";
import { createPlugin, NO_PLUGIN } from "../simulation/plugins.js";
import { createText, createArray } from "../support/text.js";
import { describeSimulated, createModel } from "./scripted-host.js";

const LEAN = { profile: "lean" };
const OFF = { enabled: false };
const model = createModel("model", 64_000);

/** Returns `count` writes, which the standard profile cannot fold. */
const createWriteSteps = (host, count) =>
  createArray(count, (index) => host.createWriteStep(`out${index}.ts`, createText(2_500, `out ${index}`)));
const listSentPrompts = ({ requests }) => requests.map(({ text, tokens }) => ({ text, tokens }));

/** Fills three windows under the settings `before`, then reaches the threshold under `after`. A rejection is fatal. */
async function expectFrozenUntilCompaction(host, { before, after, work, ...traits }) {
  const [plugin, steps] = [
    createPlugin(after),
    work === "reads" ? host.createReadSteps(100) : createWriteSteps(host, 100),
  ];
  const options = { settings: before, model, reportsOverflow: false, ...traits };
  // The plugin restarts before each turn.
  const laterTurns = createArray(12, (turn) => ({
    plugin,
    steps: steps.slice(76 + 2 * turn, 78 + 2 * turn),
  }));
  const run = await host.playTurns(options, steps.slice(0, 76), ...laterTurns);
  expectFinished(run);
  expect(run.turns[0].compactions).to.be.empty;
  const requests = run.requests.filter(({ turn }) => turn > 0);
  const compactionIndex = requests.findIndex(({ isCompaction }) => isCompaction);
  expect(compactionIndex).to.be.above(0);
  expect(requests.slice(1, compactionIndex).filter(({ extendsPrevious }) => !extendsPrevious)).to.be.empty;
  for (const { text, folded, isCompaction } of requests.slice(compactionIndex))
    if (!isCompaction) expect([text.includes("<work-log>"), folded]).to.eql([false, 0]);
  expect(requests[0].text).not.to.include("dcp_recall");
}

describeSimulated(
  "an oversized session starts no round until the host has compacted it, and is then sent unmodified",
  {
    "when lean is turned off": (host) =>
      expectFrozenUntilCompaction(host, { before: LEAN, after: { ...LEAN, ...OFF } }),
    "when the profile goes too": (host) => expectFrozenUntilCompaction(host, { before: LEAN, after: OFF }),
    "when standard is turned off": (host) =>
      expectFrozenUntilCompaction(host, { before: {}, after: { dtc: OFF }, work: "reads" }),
    "with no cache": (host) =>
      expectFrozenUntilCompaction(host, { before: {}, after: OFF, work: "reads", caching: false }),
    "when it is off for one model": (host) =>
      expectFrozenUntilCompaction(host, {
        before: LEAN,
        after: { models: { "p/*": { dtc: OFF } }, tool: OFF },
      }),
    "from lean to standard": (host) =>
      expectFrozenUntilCompaction(host, { before: LEAN, after: { tool: OFF } }),
  },
);

describeSimulated("with DCP off", {
  async "a session that never had it matches one without a plugin, through a rejection and its compactions"(
    host,
  ) {
    const steps = [
      ...host.createReadSteps(14),
      host.createWriteStep("big.ts", createText(25_000)),
      ...createWriteSteps(host, 30),
    ];
    const [off, none] = [
      await host.playTurns({ model, settings: OFF }, steps),
      await host.playTurns({ model }, { steps, plugin: NO_PLUGIN }),
    ];
    expect(none.compactions).not.to.be.empty;
    expect(listSentPrompts(off)).to.eql(listSentPrompts(none));
  },

  async "a shortened session that still fits matches one without a plugin"(host) {
    const steps = host.createReadSteps(24);
    const settings = { ...LEAN, dtc: { maxHistoryTokens: 30_000 } };
    const runWithPlugin = (plugin) =>
      host.playTurns({ settings }, steps.slice(0, 22), { plugin, steps: steps.slice(22) });
    const [off, none] = [await runWithPlugin(createPlugin(OFF)), await runWithPlugin(NO_PLUGIN)];
    expect(off.turns[0].last.text).to.include("<work-log>");
    expect(listSentPrompts(off.turns[1])).to.eql(listSentPrompts(none.turns[1]));
  },

  async "an oversized session continues where the provider reports no usage"(host) {
    const options = { model, settings: LEAN, usage: "missing", reportsOverflow: false };
    expectFinished(
      await host.playTurns(options, createWriteSteps(host, 76), {
        plugin: createPlugin(OFF),
        steps: createWriteSteps(host, 30),
      }),
    );
  },
});

describeSimulated("from lean to standard", {
  async "a session that standard can keep short is folded by it at once"(host) {
    const run = await host.playTurns({ model, settings: LEAN }, host.createReadSteps(76), {
      plugin: createPlugin({}),
      steps: host.createReadSteps(3),
    });
    expectFinished(run);
    const [first] = run.turns[1].requests;
    expect(first.isCompaction).to.equal(false);
    expect(first.folded).to.be.above(50);
    expect(first.text).not.to.include("<work-log>");
  },
});
