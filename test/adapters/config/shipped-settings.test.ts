import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect } from "chai";
import { parseConfig } from "../../../src/adapters/config/config-parser.js";
import { validateSetting } from "../../../src/adapters/config/setting-validation.js";
import { DEFAULT_SETTINGS } from "../../../src/domain/settings/settings.js";
import { runNode } from "../../support/child-process.js";
import { ROOT, createTempDirectory } from "../../support/paths.js";

const readProjectFile = (file) => readFileSync(join(ROOT, file), "utf8");

const EXAMPLES = ["config/dcp.jsonc", "README.md", "README.zh-CN.md"];

const schema = JSON.parse(readProjectFile("dcp.schema.json"));
const { $schema: _pointer, models: _models, agents: _agents, ...sections } = schema.properties;
const schemaEntries = Object.entries(sections).flatMap(([key, entry]) =>
  entry.properties
    ? Object.entries(entry.properties).map(([name, inner]) => [`${key}.${name}`, inner])
    : [[key, entry]],
);

describe("the shipped settings", () => {
  it("have the runtime's defaults and a description in the schema", () => {
    expect(Object.fromEntries(schemaEntries.map(([key, entry]) => [key, entry.default]))).to.eql(
      DEFAULT_SETTINGS,
    );
    for (const [key, { description }] of schemaEntries) expect(description, key).to.have.length.above(20);
  });

  it("are valid for the schema exactly when they are for the runtime", () => {
    const numbers = [-1, 0, 0.5, 1, 1.5, 512, Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER + 1];
    const samples = [
      ...numbers,
      true,
      false,
      null,
      "",
      "4",
      "true",
      "auto",
      "always",
      "never",
      {},
      [],
      ["a"],
      ["a", " "],
      [1],
      [["a"]],
      [null],
      ["a".repeat(257)],
    ];
    for (const [key, entry] of schemaEntries) {
      const accepts = new Ajv({ allowUnionTypes: true }).compile(entry);
      for (const value of samples)
        expect(validateSetting(key, value) === undefined, `${key}: ${JSON.stringify(value)}`).to.equal(
          accepts(value),
        );
    }
  });

  it("agree with the runtime on what an entry of models or agents may contain", () => {
    const accepts = new Ajv({ allowUnionTypes: true }).compile(schema);
    for (const [entries, valid] of [
      [{ "a/*": { profile: "lean", dtc: { targetRatio: 0.5, maxHistoryTokens: null } } }, true],
      [{ "a/*": {} }, true],
      [{ "a/*": { profile: "thin" } }, false],
      [{ "a/*": { dtc: { targetRatio: 2 } } }, false],
      [{ "a/*": { debug: true } }, false],
      [{ "a/*": { tool: { recall: false } } }, false],
      [{ "a/*": { models: {} } }, false],
      [{ "a/*": "lean" }, false],
      [{ " ": {} }, false],
      [{ ["*".repeat(257)]: {} }, false],
      [[], false],
    ]) {
      for (const settings of [{ models: entries }, { agents: entries }]) {
        const text = JSON.stringify(settings);
        expect([accepts(settings), parseConfig("f", text).notices.length === 0], text).to.eql([valid, valid]);
      }
    }
  });

  for (const file of EXAMPLES) {
    it(`are the defaults in ${file}`, () => {
      const example = file.endsWith(".md")
        ? /```jsonc\n(\/\/ dcp\.jsonc[^]*?)```/.exec(readProjectFile(file))[1]
        : readProjectFile(file);
      expect(parseConfig(file, example)).to.deep.include({ values: DEFAULT_SETTINGS, notices: [] });
    });
  }

  it("match the output of `npm run settings`, whose --check lists each stale file", async () => {
    const runCheck = (cwd) => runNode([join(ROOT, "config", "settings-files.js"), "--check"], { cwd });
    expect(await runCheck(ROOT)).to.eql({ code: 0, stdout: "", stderr: "" });

    const generated = ["dcp.schema.json", ...EXAMPLES, "docs/configuration.md"];
    const stale = generated.map((file) => [file, readProjectFile(file).replaceAll("16000", "15000")]);
    const { code, stdout } = await runCheck(
      createTempDirectory({
        ".prettierrc.json": readProjectFile(".prettierrc.json"),
        ...Object.fromEntries(stale),
      }),
    );
    expect(code).to.equal(1);
    expect(stdout.match(/^\S+(?= is stale)/gm)).to.eql(generated);
  });
});
