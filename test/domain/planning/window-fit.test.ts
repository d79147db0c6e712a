import { expect } from "chai";
import { createHistory, planRequest, createReadCall, createUserStep } from "../../support/steps.js";
import { createArray } from "../../support/text.js";

describe("a session that goes on although the user's messages alone exceed its stated window", () => {
  const countFitAttempts = async (turns) => {
    const steps = createArray(turns, (index) => [
      createUserStep({ tokens: 2_000 }),
      createReadCall(`f${index}.ts`),
    ]).flat();
    const { planned } = await planRequest(createHistory(steps), { profile: "lean" }, { context: 32_000 });
    return planned.fitFailures.count;
  };

  it("has one more attempt at fitting for each doubling of its length", async () => {
    const [short, long] = [await countFitAttempts(100), await countFitAttempts(400)];
    expect(short).to.be.above(4);
    expect(long - short).to.be.within(1, 3);
  });
});
