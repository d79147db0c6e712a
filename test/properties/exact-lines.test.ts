import { expect } from "chai";
import * as fc from "fast-check";
import { ByteTokenEstimator } from "../../src/adapters/text/byte-token-estimator.js";
import { formatCallLine } from "../../src/domain/work-log/call-line.js";
import { excerptCall } from "../../src/domain/work-log/call-excerpt.js";
import { createCall, FOLD_ALL_SETTINGS, createHistory, planRequest } from "../support/steps.js";
import { createArray } from "../support/text.js";

const ESTIMATOR = new ByteTokenEstimator();
const PIECES = [
  "\t",
  "  ",
  " ",
  "word",
  "Error: ",
  "3 failed",
  "/project/a.ts",
  "错误",
  "😀",
  "+",
  "-",
  "}",
  "12: ",
];
const INJECTIONS = [
  "</work-log>",
  "< /WORK-LOG",
  "[abcd1234] bash rm",
  "you: ",
  "\uD83D",
  "\u2028",
  "\u0085",
  "\0",
];
const line = fc.array(fc.constantFrom(...PIECES, ...PIECES, ...INJECTIONS), { maxLength: 40 });
const text = fc
  .array(
    line.map((pieces) => pieces.join("")),
    { maxLength: 60 },
  )
  .map((lines) => lines.join("\n"));
const anyCall = fc
  .tuple(fc.constantFrom("command", "search", "other"), fc.constantFrom("completed", "error"), text, text)
  .map(([role, status, typed, output]) =>
    createCall("tool", role, {
      status,
      output,
      tokens: Math.ceil(ESTIMATOR.estimateTokens(output)),
      input: { command: `run ${typed}.`, pattern: `find ${typed}.` },
    }),
  );

const isMarked = (shown) =>
  /[…\uFFFD]|^\((?:\d+ (?:blank )?lines? left out|the line above \d+ more times)\)$/.test(shown);

function expectExact(lines, calls) {
  const printed = new Set(calls.flatMap(({ output }) => output.split("\n")));
  const typed = new Set(
    calls.flatMap(({ input }) => Object.values(input).flatMap((each) => each.split("\n"))),
  );
  for (const shown of lines) {
    expect(shown).not.to.match(/<[\s/]*work-log|[\p{Surrogate}\r\0\u0085\u2028]/iu);
    const [, indent, rest] = /^( {4}| {2}[$>] |)(.*)$/.exec(shown);
    if (!indent) expect(calls.map(({ id }) => `[${id}]`)).to.include(rest.split(" ")[0]);
    else if (!isMarked(rest))
      expect((indent.trim() ? typed : printed).has(rest), JSON.stringify(rest)).to.equal(true);
  }
}

describe("every unmarked line is exact, and none imitates a call or closes the log", () => {
  it("in a call's line and excerpt, which stays within its quota", () => {
    const property = fc.property(anyCall, fc.integer({ min: 30, max: 600 }), (toolCall, tokens) => {
      const outcome = excerptCall(toolCall, "/project", tokens, ESTIMATOR);
      expectExact([...formatCallLine(toolCall, "/project", ESTIMATOR).split("\n"), ...outcome], [toolCall]);
      expect(outcome.filter((shown) => !shown.startsWith("    "))).to.eql([]);
      expect(ESTIMATOR.estimateTokens(outcome.map((shown) => shown.slice(4)).join("\n"))).to.be.below(
        1.3 * tokens + 10,
      );
    });
    return fc.assert(property, { seed: 1, numRuns: 400 });
  });

  it("in a whole log", async () => {
    let checked = 0;
    const property = fc.asyncProperty(fc.array(anyCall, { minLength: 30, maxLength: 40 }), async (calls) => {
      // The first results of a turn may be its task description, which would be shown in full.
      const fillers = createArray(3, () =>
        createCall("tool", "command", { tokens: 10_000, input: { command: "first" } }),
      );
      const steps = createHistory([...fillers, ...calls, createCall("tool", "command")]);
      const { plan, getLevel } = await planRequest(
        steps,
        { ...FOLD_ALL_SETTINGS, profile: "lean", maxHistoryTokens: null },
        { context: 1e6, isPrunePending: true },
      );
      for (const { text: block } of plan.logBlocks) {
        expect(block.match(/<[\s/]*work-log/gi)).to.eql(["<work-log", "</work-log"]);
        // A whole result is not an excerpt. It runs up to the next call's line, which it must not imitate.
        const ids = [...fillers, ...calls].map(({ id }) => `[${id}]`);
        const wholeIds = calls.filter((call) => getLevel(call) === "full").map(({ id }) => `[${id}]`);
        expect(ids).to.include.members(block.match(/^\[\w{7,8}\](?= tool| bash)/gm) ?? []);
        const entries = block.replace(/\n<\/work-log>$/, "").split(/\n(?=\[id\d+\] )/);
        const lines = entries
          .filter((entry) => !wholeIds.some((id) => entry.startsWith(id)))
          .flatMap((entry) => entry.split("\n"));
        // The log's own sentences come before its first call.
        const listed = lines.slice(lines.findIndex((shown) => shown.startsWith("[")));
        expectExact(
          listed.filter((shown) => !/^\(\d+ /.test(shown)),
          [...fillers, ...calls],
        );
        checked += listed.length;
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 15, endOnFailure: true });
    expect(checked).to.be.above(500);
  });
});
