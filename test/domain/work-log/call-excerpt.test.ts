import { expect } from "chai";
import { ByteTokenEstimator } from "../../../src/adapters/text/byte-token-estimator.js";
import { getBriefTokens, excerptCall, getExcerptTokens } from "../../../src/domain/work-log/call-excerpt.js";
import { createCall, createCommandCall, createEditCall, createReadCall } from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const ESTIMATOR = new ByteTokenEstimator();

function excerptOutput(call, lines, getMaxTokens = getExcerptTokens) {
  const output = [lines].flat().join("\n");
  const tokens = Math.ceil(ESTIMATOR.estimateTokens(output));
  const completedCall = { ...call, output, outputTokens: tokens, inputTokens: tokens };
  return excerptCall(completedCall, "/proj", getMaxTokens(completedCall), ESTIMATOR).map((line) =>
    line.slice(4),
  );
}
const excerptCommand = (lines) => excerptOutput(createCommandCall("run | tail -200", 0), lines);

describe("excerptCall", () => {
  it("returns a short result unchanged", () => {
    const lines = ["name\tqty\tprice", "bolt\t\t5", "", 'DATA_DIR="/proj/data/db" '];
    expect(excerptCommand(lines)).to.eql(lines);
  });

  for (const name of [
    "    ✔ throws an error for case #",
    "  throws an error for case #",
    "test fails_# ... ok",
  ])
    it(`includes the totals and the failure after passing tests like "${name.trim()}"`, () => {
      const passing = createArray(30, (index) => name.replace("#", index));
      const failure = ["  1) keeps the last field:", "     AssertionError: expected 2 to equal 3"];
      const stack = createArray(10, (index) => `      at run (lib/runner.js:${index}:5)`);
      expect(
        excerptCommand([...passing, "", "  30 passing (9ms)", "  1 failing", "", ...failure, ...stack]),
      ).to.include.members(["  30 passing (9ms)", "  1 failing", failure[1]]);
    });

  const VERBS = ["Lese", "Prüfe", "Baue", "Binde", "Kopiere", "Packe"];
  for (const [createFiller, line] of [
    [(index) => `Auto-merging src/f${index}.ts`, "CONFLICT (content): Merge conflict in src/a.ts"],
    [(index) => `gcc -c teil${index}.c`, "steuer.c:41:7: Fehler: »satz« nicht deklariert"],
    [(index) => `teil${index}.c:3:1: Warnung: unbenutzt`, "steuer.c:41:7: Fehler: »satz« nicht deklariert"],
    [(index) => `${VERBS[index % 6]} Modul ${index}`, "Abbruch wegen fehlender Rechte"],
    [(index) => `Сборка модуля ${index}`, "ОШИБКА: нет места"],
    [(index) => `コンパイル中 ${index}`, "接続できませんでした"],
  ])
    it(`includes "${line}" among 120 lines like "${createFiller(0)}"`, () => {
      expect(excerptCommand(createArray(120, createFiller).toSpliced(60, 0, line))).to.include(line);
    });

  it("includes the error that follows progress output", () => {
    const progress = createArray(100, (index) => `\u001B[2K${index}% part-${"abcdefghij"[index % 10]}`);
    expect(excerptCommand([...progress, "ERROR: quota exceeded"].join("\r"))).to.include(
      "ERROR: quota exceeded",
    );
  });

  it("keeps the start of an error at the line level", () => {
    const failed = createCall("write", "change", { status: "error" });
    expect(
      excerptOutput(failed, `Permission denied. ${"Try again. ".repeat(50)}`, getBriefTokens)[0],
    ).to.match(/^Permission denied\..*…$/);
  });

  it("outlines a file by its declarations and counts the omitted lines", () => {
    const createFunction = (name) => [
      `export function ${name}() {`,
      ...createArray(30, () => "      work();"),
      "}",
      "",
    ];
    const file = ["/**", " */", 'import a from "a";', ...createFunction("parse"), ...createFunction("print")];
    const call = createReadCall("a.ts", 0, { lines: { first: 1, last: file.length } });
    const lines = excerptOutput(call, [
      ...file.map((line, index) => `${index + 1}: ${line}`),
      "",
      "(End of file)",
    ]);
    expect(lines).to.include.members(["4: export function parse() {", "37: export function print() {"]);
    expect(lines.filter((line) => /^\d+: \W*$/.test(line))).to.eql([]);
    expect(lines.at(-1)).to.equal(`… (${file.length - lines.length + 1} lines left out)`);
  });

  it("includes the lines that an edit changed, but not its context lines", () => {
    const createDiffSide = (sign, line) =>
      createArray(40, (index) => sign + (index === 20 ? line : `same(${index});`));
    expect(
      excerptOutput(createEditCall("a.ts"), [
        ...createDiffSide("-", "i < last"),
        ...createDiffSide("+", "i <= last"),
      ]),
    ).to.eql(["…", "-i < last", "…", "+i <= last", "… (78 lines left out)"]);
  });

  it("includes the lines of an edit that only moves them", () => {
    const createDiffSide = (sign) => createArray(40, (index) => `${sign}step(${index});`);
    expect(
      excerptOutput(createEditCall("a.ts"), [...createDiffSide("-"), ...createDiffSide("+").reverse()]),
    ).to.include("-step(0);");
  });

  it("includes a failure among lines that all start alike", () => {
    const lines = createArray(120, (index) => `web | served page ${index}`).toSpliced(
      60,
      0,
      "web | cannot open db",
    );
    expect(excerptCommand(lines)).to.include("web | cannot open db");
  });

  it("marks every gap, including a leading one, and counts the omitted lines once", () => {
    const passes = createArray(200, (index) => `ok ${index} adds the tax`);
    const lines = excerptOutput(createCall("bash", "command"), [
      ...passes,
      "FAIL rounds",
      ...passes,
      "Took 3 s",
    ]);
    const kept = lines.slice(0, -1).filter((line) => line !== "…");
    expect(lines.at(-1)).to.equal(`(${402 - kept.length} lines left out)`);
    expect(lines[0]).to.be.oneOf(["…", passes[0]]);
    expect(lines.slice(lines.indexOf("FAIL rounds"))).to.include("…");
  });

  it("includes a search's count and files, with the project directory elided", () => {
    const matches = createArray(40, (index) => [`/proj/src/f${index}.ts:`, "  Line 1: x"]).flat();
    expect(excerptOutput(createCall("grep", "search"), ["Found 40 matches", ...matches])).to.include.members([
      "Found 40 matches",
      "…/src/f0.ts:",
      "…/src/f3.ts:",
    ]);
  });
});
