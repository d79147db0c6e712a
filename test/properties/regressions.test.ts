import { expect } from "chai";
import { createExplicitSession } from "../simulation/explicit-session.js";
import { REGRESSION_SESSIONS } from "../simulation/regression-sessions.js";
import { searchSessions } from "../simulation/search.js";

describe("a session ends no worse with DCP, and stays clear of the threshold under lean, when", function () {
  this.timeout(60_000);

  for (const [title, description] of Object.entries(REGRESSION_SESSIONS)) {
    it(title, async () => {
      const { findings } = await searchSessions([createExplicitSession(description)]);
      expect(findings).to.eql([]);
    });
  }
});
