import { expect } from "chai";
import { createHistory, createReadCall, planRequest } from "../support/steps.js";
import { createArray } from "../support/text.js";

/** Plans `stepCount` reads that cycle over more files than fit, and returns how often any call's field was read. */
async function countFieldReads(stepCount) {
  let readCount = 0;
  const handler = {
    get(call, key) {
      readCount++;
      return call[key];
    },
  };
  const createCall = (index) => {
    const path = `src/f${index % 150}.ts`;
    const lines = { first: 1, last: 100, endsFile: true, truncated: false };
    return new Proxy(createReadCall(path, 1_500, { lines }), handler);
  };
  const steps = createHistory(createArray(stepCount, createCall));
  await planRequest(steps, { profile: "lean" }, { context: 200_000, usesCache: true });
  return readCount;
}

describe("planning reads that cycle over many files", () => {
  it("takes work in proportion to the number of steps", async () => {
    expect((await countFieldReads(2_400)) / (await countFieldReads(800))).to.be.below(4.5);
  });
});
