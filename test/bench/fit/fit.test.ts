import { expect } from "chai";
import { createV1Rules } from "../../../src/adapters/opencode/v1/v1-rules.js";
import { createCommandCall, createReadCall, createStep, createUserStep } from "../../support/steps.js";
import { createArray } from "../../support/text.js";
import { fitTable } from "./fit-table.js";
import { collectSamples } from "./samples.js";

describe("the fit of the reuse table", () => {
  it("recovers the table that generated its samples", () => {
    const createSamples = (kind, rate) =>
      [100, 900, 8_000].flatMap((tokens) =>
        [2, 20, 90].map((age) => {
          const needCount = 1_000 * rate * (tokens / 100) ** 0.7 * 2 ** (-age / 30);
          return { kind, level: "full", tokens, age, stepCount: 1e6, needCount };
        }),
      );
    const table = fitTable([...createSamples("read", 4), ...createSamples("command", 1.5)]);
    expect(table).to.include({ halfLifeSteps: 30, sizeExponent: 0.7 });
    expect([table.reuseRates.read.full, table.reuseRates.command.full]).to.eql([4, 1.5]);
  });

  it("credits a name that the model uses later to the item that held it, and to no other", async () => {
    const steps = [
      createUserStep(),
      createStep(createCommandCall("first", 0)),
      createStep({ ...createReadCall("a.ts", 20), output: "1: const taxRate_7 = 1;" }),
      ...createArray(9, () => createStep(createCommandCall("wait", 0))),
      createStep([], { text: "It is taxRate_7." }),
      ...createArray(12, () => createStep(createCommandCall("wait", 0))),
    ];
    const messages = steps.map((step) => ({ isResponse: step.author === "model", steps: [step] }));
    const samples = await collectSamples([{ rules: createV1Rules(), directory: "/project", messages }]);
    const neededKinds = samples.filter(({ needCount }) => needCount > 0).map(({ kind }) => kind);
    expect(new Set(neededKinds)).to.eql(new Set(["read", "readFile"]));
  });
});
