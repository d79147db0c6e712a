import { expect } from "chai";
import {
  createBudget,
  createHistory,
  createReadCalls,
  createServices,
  describeProjection,
} from "../../support/steps.js";

describe("PlannerSession", () => {
  for (const dtc of [{}, { batching: "never" }, { profile: "lean" }]) {
    it(`plans the same requests whether or not others were planned before, under ${JSON.stringify(dtc)}`, async () => {
      const { settings, planner } = createServices(dtc);
      const budget = await createBudget(settings);
      const conditions = { budget, estimatedOverheadTokens: 0 };
      const steps = createHistory(createReadCalls(40, 2_500));
      const session = planner.createSession({ steps: [], usesCache: true }, conditions);
      for (const [index, step] of steps.entries()) {
        session.planRequest(index % 5 === 0 ? steps.slice(index, index + 2) : [], budget.model, true);
        session.appendStep(step);
      }
      const expected = describeProjection(planner.planRequest({ steps, usesCache: true }, conditions));
      expect(expected.folded.length + expected.logged.length).to.be.above(0);
      expect(describeProjection(session.planRequest([], budget.model)).plan).to.eql(expected.plan);
    });
  }
});
