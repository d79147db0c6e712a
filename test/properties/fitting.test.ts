import { expect } from "chai";
import { createCall, MAX_OUTPUT_LINES } from "../simulation/calls.js";
import { createLongSession } from "../simulation/long-sessions.js";
import { createPlugin, NO_PLUGIN } from "../simulation/plugins.js";
import { simulateSession } from "../simulation/simulate.js";
import { CLEARED_PLACEHOLDER, createArray } from "../support/text.js";

const WINDOW_TOKENS = 64_000;

/** Returns `reads` small steps, then a step of `counts[i]` large calls (13,500 tokens unless dense). A rejection is fatal. */
function createSessionWithLargeSteps(counts, { reads = 24, kind = "read", dense, ...traits } = {}) {
  const createLargeCall = (label) =>
    createCall(kind, { major: 1, label, path: `${label}.ts`, lines: MAX_OUTPUT_LINES, dense });
  const step = (call, index) => {
    const count = counts[index - reads];
    return {
      text: "",
      calls: count ? createArray(count, (n) => createLargeCall(`big${index}-${n}`)) : [call("read")],
    };
  };
  const shape = { steps: reads + 6, step, model: { limit: { context: WINDOW_TOKENS, output: 8_000 } } };
  return { ...createLongSession(shape, { major: 1 }), reportsOverflow: false, ...traits };
}

/** Asserts that `session` finishes. Returns the results `sent` after step `index`, and that step's outputs as `latest`. */
async function getResultsSentAfter(index, session, profile) {
  const run = await simulateSession(session, createPlugin({ profile }));
  expect(run).to.include({ finished: true, rejected: 0 });
  const { calls } = session.turns[0].steps[index];
  const { blocks, tokens } = run.requests.find(({ storedMessages }) => storedMessages.at(-1).calls === calls);
  const sent = blocks.filter(({ kind }) => kind === "result").map(({ text }) => text);
  return { sent, tokens, latest: calls.map(({ output }) => output) };
}

for (const profile of ["standard", "lean"]) {
  describe(`a request that would exceed the context window on OpenCode 1, under the ${profile} profile`, () => {
    for (const caching of [true, false]) {
      it(`keeps only the latest of its large steps, where the provider ${caching ? "caches" : "doesn't cache"}`, async () => {
        const session = createSessionWithLargeSteps([2, 3], { caching });
        const { sent, latest } = await getResultsSentAfter(25, session, profile);
        expect(sent).to.include.members(latest);
        expect(sent).not.to.include(session.turns[0].steps[24].calls[0].output);
      });
    }

    it("fits before any round, where the session would fail without a plugin", async () => {
      const session = createSessionWithLargeSteps([3], { reads: 8 });
      expect(await simulateSession(session, NO_PLUGIN)).to.include({ finished: false });
      const { sent, latest } = await getResultsSentAfter(8, session, profile);
      expect(sent).to.include.members(latest);
    });

    it("shortens recent steps that can't fold", async () => {
      const { sent, latest } = await getResultsSentAfter(
        3,
        createSessionWithLargeSteps([1, 1, 1, 2], { reads: 0, kind: "failingTest" }),
        profile,
      );
      expect(sent).to.include.members(latest);
      expect(sent.filter((text) => text.length > 40_000)).to.have.length.below(4);
    });

    for (const [title, count, dense] of [
      ["too large", 5, false],
      ["too dense", 3, true],
    ]) {
      it(`keeps both ends of each result, where the latest step alone is ${title}`, async () => {
        const { sent, latest, tokens } = await getResultsSentAfter(
          24,
          createSessionWithLargeSteps([count], { dense }),
          profile,
        );
        for (const [index, text] of sent.slice(-latest.length).entries()) {
          expect(text).to.include(latest[index].slice(0, 5_000)).and.to.include(latest[index].slice(-5_000));
          expect(text).to.match(/DCP cut its middle .* dcp_recall gives \[\w+\] back/);
        }
        expect(tokens).to.be.above(WINDOW_TOKENS * 0.75);
      });
    }
  });
}

describe("the recent steps under the standard profile", () => {
  it("are only folded where that is enough", async () => {
    const { sent } = await getResultsSentAfter(25, createSessionWithLargeSteps([2, 3]), "standard");
    expect(sent).to.have.length(29);
    expect(sent.slice(24, 26)).to.eql([CLEARED_PLACEHOLDER, CLEARED_PLACEHOLDER]);
  });

  it("stay unmodified next to a large step that fits", async () => {
    const { sent, tokens } = await getResultsSentAfter(
      3,
      createSessionWithLargeSteps([1, 2], { reads: 2 }),
      "standard",
    );
    expect(tokens).to.be.above(WINDOW_TOKENS * 0.85);
    expect(sent).not.to.include(CLEARED_PLACEHOLDER);
  });
});
