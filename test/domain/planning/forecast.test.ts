import { expect } from "chai";
import { forecastNextRound } from "../../../src/domain/planning/forecast.js";
import {
  createHistory,
  planRequest,
  simulateRequests,
  createReadCall,
  createReadCalls,
  createStep,
  createUserStep,
  createWriteCall,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const STEP = 2_000;
const LEAN = { profile: "lean" };

describe("the forecast of the next round", () => {
  for (const [name, dtc, calls] of [
    ["the standard profile", {}, createReadCalls(50, STEP)],
    [
      "a history that mostly can't fold",
      {},
      createArray(45, (at) => [createReadCall(`f${at}`, STEP / 2), createWriteCall(`w${at}`, STEP / 2)]),
    ],
    ["the lean profile", LEAN, createReadCalls(50, STEP)],
  ]) {
    it(`is met under ${name}`, async () => {
      const requests = await simulateRequests(createHistory(calls), dtc);
      const rounds = requests.flatMap(({ triggers }, at) =>
        triggers.length > requests[at - 1]?.triggers.length ? at : [],
      );
      expect(rounds).to.not.eql([]);
      for (const at of rounds) {
        const reached = requests[at - 1].prompt + STEP;
        expect(forecastNextRound(requests[at - 1].planned).isNext, `request ${at}`).to.equal(true);
        expect(forecastNextRound(requests[at - 4].planned).prompt, `request ${at}`).to.be.closeTo(
          reached,
          1.5 * STEP,
        );
      }
      for (const [at, { planned }] of requests.slice(0, -3).entries()) {
        if (forecastNextRound(planned)?.isNext)
          expect(
            rounds.some((round) => round > at && round <= at + 3),
            `request ${at}`,
          ).to.equal(true);
      }
    });
  }

  it("is none where nothing that is added could fold", async () => {
    const { planned } = await planRequest(
      createHistory(createArray(20, (at) => createWriteCall(`w${at}`, STEP))),
      {},
      { usesCache: true },
    );
    expect(forecastNextRound(planned)).to.equal(undefined);
  });

  it("tells that a pause would bring a lean round, and not a standard one", async () => {
    const followsPause = async (dtc) => {
      const requests = await simulateRequests(
        [createUserStep(), ...createReadCalls(28, STEP).map((call) => createStep(call))],
        dtc,
      );
      return requests.some(({ planned }) => forecastNextRound(planned)?.followsPause);
    };
    expect([await followsPause(LEAN), await followsPause({})]).to.eql([true, false]);
  });
});
