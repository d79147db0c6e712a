import { expect } from "chai";
import { INSTRUCTION_MARK } from "../simulation/calls.js";
import { LONG_SESSIONS, createLongSession } from "../simulation/long-sessions.js";
import { createPlugin, NO_PLUGIN } from "../simulation/plugins.js";
import { simulateSession } from "../simulation/simulate.js";
import { findCacheBreaks, findUnprofitableRounds } from "../simulation/lean-invariants.js";

/** The minimum average number of steps between cache breaks. A small window fits fewer. */
const MIN_STEPS_PER_CACHE_BREAK = { usual: 5, "a 48k window": 60 / 18 };
const MAX_THRESHOLD_RATIO = 0.92;

const simulateLean = (session) =>
  simulateSession(session, createPlugin({ profile: "lean", dtc: session.dtc }));

for (const major of [1, 2]) {
  describe(`a long session under the lean profile, on a simulated OpenCode ${major}`, function () {
    this.timeout(120_000);

    for (const shape of Object.keys(LONG_SESSIONS)) {
      it(`stays clear of the threshold with ${shape}`, async () => {
        const session = createLongSession(shape, { major });
        expect(
          (await simulateSession(session, NO_PLUGIN)).compactionCount,
          "compactions without a plugin",
        ).to.be.above(0);

        const run = await simulateLean(session);
        expect(run).to.include({ finished: true, compactionCount: 0, rejected: 0 });
        const peakRatio = Math.max(...run.requests.map(({ tokens, threshold }) => tokens / threshold));
        expect(peakRatio, "the largest prompt ÷ the threshold").to.be.below(MAX_THRESHOLD_RATIO);
        const maxCacheBreaks =
          LONG_SESSIONS[shape].steps / (MIN_STEPS_PER_CACHE_BREAK[shape] ?? MIN_STEPS_PER_CACHE_BREAK.usual);
        expect(findCacheBreaks(run).length, "cache breaks").to.be.within(1, Math.round(maxCacheBreaks));
        expect(findUnprofitableRounds(run, session).length, "unprofitable rounds").to.equal(0);
      });
    }

    it("keeps one copy of an instruction file that was read 30 times", async () => {
      const { requests } = await simulateLean(createLongSession("AGENTS.md again and again", { major }));
      const { storedMessages, blocks } = requests.at(-1);
      const reads = storedMessages
        .flatMap(({ calls = [] }) => calls)
        .filter(({ kind }) => kind === "sameInstructions");
      const sent = blocks.map(({ text }) => text).join("\n");
      expect([reads.length, sent.split(INSTRUCTION_MARK).length - 1]).to.eql([30, 1]);
    });
  });
}
