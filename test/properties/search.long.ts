import { expect } from "chai";
import { formatFinding, REGRESSIONS, searchSessions } from "../simulation/search.js";
import { generateFaultySession } from "../simulation/session-generator.js";

const SEED_COUNT = 1_000;

function* generateSessions() {
  for (let seed = 0; seed < SEED_COUNT; seed++) yield generateFaultySession(seed);
}

describe(`${SEED_COUNT} simulated sessions`, () => {
  let totals;
  let findings;
  let dueToTools;

  before(async () => ({ totals, findings, dueToTools } = await searchSessions(generateSessions())));

  it("finish with DCP whenever they do without it, and send no request in an invalid format", () => {
    const isFatal = ({ fault }) => fault === "unfinished" || fault === "invalid request format";
    expect([...findings, ...dueToTools].filter(isFatal).map(formatFinding)).to.eql([]);
  });

  for (const profile of ["standard", "lean"]) {
    // A compaction at a different step can free less or be undone by a revert, which no plugin can predict.
    it(`have more rejections or compactions in under 1% of cases, and fewer overall, under ${profile}`, () => {
      const worse = findings.filter(
        (found) => found.profile === profile && REGRESSIONS.includes(found.fault),
      );
      expect(worse.length, worse.map(formatFinding).join("; ")).to.be.below(SEED_COUNT / 100);
      for (const [name, count] of Object.entries(totals.none))
        expect(totals[profile][name], name).to.be.below(count * 0.9);
    });
  }
});
