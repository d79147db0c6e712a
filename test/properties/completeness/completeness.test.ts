import { expect } from "chai";
import { HOST_DRIVERS } from "../../support/host-drivers.js";
import { createArray } from "../../support/text.js";
import { SessionBuilder } from "./session-builder.js";
import { findStaleCopies, findUncountedSteps, findUnmarkedCuts, parseRequest } from "./violations.js";

/** For a wider search: DCP_SEEDS=100-120. */
const [FIRST_SEED, LAST_SEED] = (process.env.DCP_SEEDS ?? "0-0").split("-").map(Number);
const WINDOWS = [32_000, 64_000, 128_000, 200_000, 400_000, 1_000_000];
const STEP_COUNT = 120;

/** Returns the parsed requests of one session: every tenth, each after a large step, and some compactions' inputs. */
async function sampleRequests(host, profile, context, seed) {
  const session = new SessionBuilder(host, seed * 1_000_003 + context);
  const plugin = await host.startPlugin({ settings: { profile }, limit: { context, output: 4_000 } });
  const requests = [];
  const addRequest = (request, purpose) =>
    requests.push({
      ...parseRequest({ ...session, calls: [...session.calls] }, request),
      purpose,
      name: `seed ${seed}, window ${context}, ${purpose} after ${session.history.length} messages`,
    });
  session.addUserMessage(["src/f0.ts"]);
  for (let stepCount = 1; stepCount <= STEP_COUNT; stepCount++) {
    await session.addRandomStep(plugin, context);
    if (stepCount % 10 === 0 || session.calls.at(-1).callIndex > 0)
      addRequest(await plugin.sendRequest(session.history), "request");
    if (stepCount % 40 === 0) addRequest(await plugin.sendCompaction(session.history), "compaction");
  }
  return requests;
}

for (const host of HOST_DRIVERS) {
  for (const profile of ["standard", "lean"]) {
    describe(`requests on ${host.name} under the ${profile} profile, on every window size`, () => {
      const requests = [];
      const listViolations = (findViolations) =>
        requests
          .flatMap((request) => findViolations(request).map((text) => `${request.name}: ${text}`))
          .slice(0, 10);

      before(async function () {
        this.timeout(60_000 * (LAST_SEED - FIRST_SEED + 1));
        for (const seed of createArray(LAST_SEED - FIRST_SEED + 1, (index) => FIRST_SEED + index))
          for (const context of WINDOWS)
            requests.push(...(await sampleRequests(host, profile, context, seed)));
      });
      after(() => requests.splice(0));

      it("include both ordinary requests and compactions that lack steps", () => {
        const purposes = requests
          .filter(({ missingStepCount }) => missingStepCount > 0)
          .map(({ purpose }) => purpose);
        expect(purposes).to.include.members(["request", "compaction"]);
      });

      it("count every missing step in a log", () => {
        expect(listViolations(findUncountedSteps)).to.eql([]);
      });

      it("show no copy of a file without its later changes or a warning", () => {
        expect(listViolations(findStaleCopies)).to.eql([]);
      });

      it("mark every cut in a result, and leave the user's words unchanged", () => {
        expect(listViolations(findUnmarkedCuts)).to.eql([]);
      });
    });
  }
}
