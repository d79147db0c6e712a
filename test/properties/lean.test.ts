import { expect } from "chai";
import { SeededRandom } from "../simulation/random.js";
import { createPlugin, NO_PLUGIN } from "../simulation/plugins.js";
import { getCommonPrefixLength } from "../simulation/provider.js";
import { generateModel, generateSession } from "../simulation/session-generator.js";
import { simulateSession } from "../simulation/simulate.js";
import { checkThinking } from "../simulation/thinking-rule.js";
import { createArray } from "../support/text.js";

const SEEDS = createArray(16, (index) => index);

const hasLog = ({ blocks }) => blocks.some(({ text }) => text.endsWith("</work-log>"));
const isSamePrompt = ({ blocks: left }, { blocks: right }) =>
  left.length === right.length && getCommonPrefixLength(left, right) === left.length;

async function simulateLeanRequests(session, options) {
  const { requests } = await simulateSession(session, createPlugin({ profile: "lean" }), options);
  return requests.map((request, index) => ({
    ...request,
    location: `seed ${session.seed}, request ${index}`,
  }));
}

for (const major of [1, 2]) {
  describe(`the lean profile with compactions, reverts and model switches on a simulated OpenCode ${major}`, function () {
    this.timeout(120_000);
    const sessions = SEEDS.map((seed) => generateSession(seed, { major }));
    const runs = [];
    let withLog;

    before(async () => {
      for (const session of sessions) runs.push(await simulateLeanRequests(session));
      withLog = runs.flat().filter((request) => hasLog(request) && !request.isFlat);
      expect(withLog.length).to.be.above(300);
    });

    it("sends the same bytes around a compaction if the host restarts at every step", async () => {
      let compactedRunCount = 0;
      for (const [index, run] of runs.entries()) {
        if (!run.some(({ purpose }) => purpose === "compaction")) continue;
        const restartedRun = await simulateLeanRequests(sessions[index], { restartsAlways: true });
        expect(restartedRun).to.have.length(run.length);
        for (const [requestIndex, request] of run.entries())
          expect(isSamePrompt(request, restartedRun[requestIndex]), request.location).to.equal(true);
        compactedRunCount++;
      }
      expect(compactedRunCount).to.be.above(2);
    });

    it("keeps each call with its result, and opens with the user's role", () => {
      for (const { blocks, location } of withLog.filter(
        ({ purpose }) => purpose !== "compaction" || major === 2,
      )) {
        const history = blocks.filter(({ role }) => role !== "system");
        expect(history[0].role, location).to.equal("user");
        const open = [];
        for (const { role, kind, id } of history) {
          if (kind === "call") open.push(id);
          else if (kind === "result") expect(id, location).to.equal(open.shift());
          else if (role !== "tool") expect(open, location).to.be.empty;
        }
        expect(open, location).to.be.empty;
      }
    });

    it("keeps the user messages and compaction summaries, in order", () => {
      for (const { blocks, storedMessages, location } of withLog.filter(
        ({ purpose }) => purpose === "request",
      )) {
        const sent = blocks.flatMap(({ kind, text }) => (kind === "text" ? [text] : [])).join("\n");
        let offset = 0;
        for (const { text = "" } of storedMessages.filter(
          ({ role, summary }) => role !== "assistant" || summary,
        )) {
          offset = sent.indexOf(text, offset);
          expect(offset, location).to.be.at.least(0);
        }
      }
    });
  });

  describe(`thinking that is bound to its prefix, on a simulated OpenCode ${major}`, function () {
    this.timeout(120_000);
    const generateSessions = () =>
      SEEDS.map((seed) =>
        generateSession(seed, { major, model: generateModel(new SeededRandom(-seed), "main", true) }),
      );

    /** Other models accept any thinking, and a plain-text compaction input contains none. */
    const selectPrefixBoundRequests = ({ requests }) =>
      requests.filter(({ model }) => model.id.startsWith("claude"));

    it("is valid without a plugin, and the check detects a changed prefix", async () => {
      let detectedCount = 0;
      for (const session of generateSessions()) {
        const requests = selectPrefixBoundRequests(await simulateSession(session, NO_PLUGIN));
        expect(checkThinking(requests).faults, `seed ${session.seed}`).to.be.empty;
        const changed = requests.map((request, index) =>
          index % 2 ? request : { ...request, blocks: request.blocks.with(0, { text: "other" }) },
        );
        if (checkThinking(changed).faults.length > 0) detectedCount++;
      }
      expect(detectedCount).to.be.above(5);
    });

    for (const profile of ["standard", "lean"]) {
      it(`is valid in every request of the ${profile} profile`, async () => {
        let total = 0;
        for (const session of generateSessions()) {
          const { faults, checked } = checkThinking(
            selectPrefixBoundRequests(await simulateSession(session, createPlugin({ profile }))),
          );
          expect(faults, `seed ${session.seed}`).to.be.empty;
          total += checked;
        }
        expect(total).to.be.above(1_000);
      });
    }
  });
}
