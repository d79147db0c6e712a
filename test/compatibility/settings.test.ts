import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect } from "chai";
import { parse } from "jsonc-parser";
import { runCli } from "../support/child-process.js";
import { ROOT, createTempDirectory } from "../support/paths.js";

/** Each setting, with its default and another valid value. */
const SETTINGS = {
  enabled: [true, false],
  autoUpdate: [true, false],
  debug: [false, true],
  notify: [true, false],
  "dtc.enabled": [true, false],
  "dtc.protectRecentSteps": [4, Number.MAX_SAFE_INTEGER],
  "dtc.protectRecentTokens": [16_000, 0],
  "dtc.targetRatio": [0.7, 1],
  "dtc.minimumSavingsTokens": [512, 1],
  "dtc.protectedTools": [[], ["bash", "my_tool"]],
  "dtc.batching": ["auto", "never"],
  "dtc.maxHistoryTokens": [null, 1],
  "dtc.foldableTools": [[], ["playwright_*"]],
  "dtc.foldAroundMedia": [false, true],
  "dtc.supersededReads": [false, true],
  "tool.enabled": [true, false],
  "tool.recall": [true, false],
};

const getColumn = (index) =>
  Object.fromEntries(Object.entries(SETTINGS).map(([key, row]) => [key, row[index]]));
const readText = (...path) => readFileSync(join(ROOT, ...path), "utf8");
const readFixture = (name) => readText("test", "compatibility", "stored", name);

/** Returns the values that `opencode-dcp config` prints, and asserts that it prints no warning or error. */
async function getEffectiveSettings(files, getVariables = (_directory) => ({})) {
  const cwd = createTempDirectory(files);
  const { code, stdout } = await runCli(["config"], { cwd, env: getVariables(cwd) });
  expect(code).to.equal(0);
  expect(stdout).not.to.match(/^(warning|error): /m);
  const rows = [...stdout.matchAll(/^│ ([a-z][\w.]*) +│ (.+?) +│/gm)];
  return Object.fromEntries(rows.map(([, key, value]) => [key, JSON.parse(value)]));
}

async function loadSettings(text) {
  const accepts = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(readText("dcp.schema.json")));
  expect(accepts(parse(text)), JSON.stringify(accepts.errors)).to.equal(true);
  return getEffectiveSettings({ ".opencode/dcp.jsonc": text });
}

describe("the settings of format 1", () => {
  it("keep their defaults, with no file and with a saved copy of the example", async () => {
    expect(await getEffectiveSettings({})).to.deep.include(getColumn(0));
    expect(await loadSettings(readFixture("dcp-1.jsonc"))).to.deep.include(getColumn(0));
  });

  it("can each be set", async () => {
    const file = { dtc: {}, tool: {} };
    for (const [key, value] of Object.entries(getColumn(1))) {
      const [name, section] = key.split(".").toReversed();
      (section ? file[section] : file)[name] = value;
    }
    expect(await loadSettings(JSON.stringify(file))).to.deep.include(getColumn(1));
  });

  it("load from a saved copy of the economy preset", async () => {
    expect(await loadSettings(readFixture("dcp-1-economy.jsonc"))).to.deep.include({
      ...getColumn(0),
      "dtc.maxHistoryTokens": 50_000,
      "dtc.foldableTools": ["webfetch", "websearch*"],
      "dtc.foldAroundMedia": true,
      "dtc.supersededReads": true,
    });
  });

  it("come from the same three locations, in the same order", async () => {
    const files = {
      "xdg/opencode/dcp.jsonc": '{ "debug": true, "dtc": { "targetRatio": 0.1, "protectRecentSteps": 1 } }',
      "custom/dcp.json": '{ "dtc": { "targetRatio": 0.2, "protectRecentSteps": 2 } }',
      ".opencode/dcp.jsonc": '{ "dtc": { "protectRecentSteps": 3 } }',
    };
    const getVariables = (cwd) => ({
      XDG_CONFIG_HOME: join(cwd, "xdg"),
      OPENCODE_CONFIG_DIR: join(cwd, "custom"),
    });
    expect(await getEffectiveSettings(files, getVariables)).to.include({
      debug: true,
      "dtc.targetRatio": 0.2,
      "dtc.protectRecentSteps": 3,
    });
  });
});
