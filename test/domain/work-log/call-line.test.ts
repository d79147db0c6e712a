import { expect } from "chai";
import { ByteTokenEstimator } from "../../../src/adapters/text/byte-token-estimator.js";
import { formatCallLine, estimateCallLineTokens } from "../../../src/domain/work-log/call-line.js";
import { createCall, createCommandCall, createReadCall } from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const ESTIMATOR = new ByteTokenEstimator();
const formatLine = (call, options) => formatCallLine({ ...call, id: "id" }, "/proj", ESTIMATOR, options);

describe("formatCallLine", () => {
  it("makes a path field relative, and never a command", () => {
    const input = { command: "ln -s /proj/lib/cli.js  bin/cli", workdir: "/proj/app" };
    expect(formatLine(createCall("bash", "command", { input, exitCode: 0 }))).to.equal(
      "[id] bash ln -s /proj/lib/cli.js  bin/cli (in app)",
    );
    expect(formatLine(createReadCall("/proj/src/a.ts", 10, { status: "error" }))).to.equal(
      "[id] read src/a.ts (failed)",
    );
  });

  it("preserves the line breaks and indentation of a script", () => {
    expect(formatLine(createCommandCall("python3 - <<E\nif x:\n\tgo()\nE", 1), { note: " (note)" })).to.equal(
      "[id] bash (exit 1) (note)\n  $ python3 - <<E\n  > if x:\n  > \tgo()\n  > E",
    );
  });

  for (const count of [9, 10, 11, 300])
    it(`shows both ends of a chain of ${count} commands, in whole words`, () => {
      const chain = [...createArray(count, () => "npm run generate"), "npm run migrate:up"].join(" && ");
      const line = formatLine(createCommandCall(chain, 0));
      expect(line).to.match(/^\[id\] bash npm run generate .* npm run migrate:up$/);
      expect(line.slice(10).split(/[ …]+/)).to.satisfy((words) =>
        words.every((word) => chain.split(" ").includes(word)),
      );
      expect(line.includes("…")).to.equal(!line.includes(chain));
    });

  it("names an unknown tool's short arguments, however long the others are", () => {
    const input = { body: "word ".repeat(900), owner: "acme", pull: { number: 41207, draft: false } };
    expect(formatLine(createCall("forge_review", "other", { input }))).to.match(
      /^\[id\] forge_review body="(word ?)+…" owner=acme pull.number=41207 pull.draft=false$/,
    );
  });

  it("shows a script's code, which holds its arguments", () => {
    const input = { code: "return await tools.forge.get({ n: 41207 })" };
    expect(formatLine(createCall("execute", "other", { input, innerTools: ["forge.get"] }))).to.equal(
      `[id] execute ${input.code}`,
    );
  });

  it("lists the arguments of a change that names no file", () => {
    const formatFailed = (input) => formatLine(createCall("write", "change", { input, status: "error" }));
    expect(formatFailed({})).to.equal("[id] write with no arguments (failed)");
    expect(formatFailed({ file: "a.ts" })).to.equal("[id] write file=a.ts (failed)");
  });

  it("distinguishes an empty result from a hidden one", () => {
    const formatHidden = (call) => formatLine(call, { isHidden: true });
    expect(formatHidden({ ...createCommandCall("make", 0), output: "\n" })).to.equal(
      "[id] bash make (no output)",
    );
    expect(formatHidden(createCommandCall("make", 2))).to.equal("[id] bash make (exit 2, output hidden)");
    expect(formatHidden(createReadCall("a.ts", 10, { lines: { first: 1, last: 9 } }))).to.equal(
      "[id] read a.ts (lines 1-9 hidden)",
    );
  });

  it("is close in size to estimateCallLineTokens", () => {
    for (const call of [
      createReadCall("/proj/src/parser.ts"),
      createCommandCall("npm test", 1),
      createCommandCall("x ".repeat(900), 0),
    ]) {
      const line = formatCallLine({ ...call, id: "k3f9a2xq" }, "/proj", ESTIMATOR, { isHidden: true });
      expect(ESTIMATOR.estimateTokens(line) / estimateCallLineTokens(call, "/proj", ESTIMATOR)).to.be.within(
        0.7,
        1.2,
      );
    }
  });
});
