import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { FileConfigLayers } from "../../../src/adapters/config/file-config-layers.js";
import { readEnvironment } from "../../../src/adapters/environment/environment.js";
import { LoadedSettings } from "../../../src/application/settings/loaded-settings.js";
import { DEFAULT_SETTINGS } from "../../../src/domain/settings/settings.js";
import { createTempDirectory } from "../../support/paths.js";

function loadSettings(files, { root = createTempDirectory(files), options, host = "v2" } = {}) {
  const environment = readEnvironment({
    XDG_CONFIG_HOME: join(root, "xdg"),
    OPENCODE_CONFIG_DIR: join(root, "custom"),
  });
  const location = { host, directory: join(root, "repo", "pkg", "src") };
  const { notices, ...loaded } = new LoadedSettings(
    new FileConfigLayers(location, options, environment).readLayers(),
  );
  return { ...loaded, root, notices: notices.map(({ message }) => message) };
}

const GLOBAL = "xdg/opencode/dcp.jsonc";
const PROJECT = "repo/.opencode/dcp.jsonc";
const formatRecentSteps = (count) => JSON.stringify({ dtc: { protectRecentSteps: count } });

describe("FileConfigLayers", () => {
  it("needs no file and writes nothing, even with a read-only XDG_CONFIG_HOME", () => {
    const empty = loadSettings({});
    expect(empty).to.deep.include({ settings: DEFAULT_SETTINGS, notices: [] });
    expect(readdirSync(empty.root)).to.eql([]);

    const root = createTempDirectory({ [GLOBAL]: formatRecentSteps(7) });
    const directory = join(root, "xdg", "opencode");
    chmodSync(directory, 0o555);
    expect(loadSettings({}, { root }).settings["dtc.protectRecentSteps"]).to.equal(7);
    expect(readdirSync(directory)).to.eql(["dcp.jsonc"]);
    chmodSync(directory, 0o755);
  });

  it("defaults to ~/.config when XDG_CONFIG_HOME is unset or empty", () => {
    for (const variables of [{}, { XDG_CONFIG_HOME: "" }])
      expect(readEnvironment(variables).configDirectories.join()).to.match(/\.config.opencode$/);
  });

  it("merges by key with later layers taking precedence, and records each source", () => {
    const { settings, sources, root } = loadSettings({
      [GLOBAL]:
        '{ "debug": true, "dtc": { "targetRatio": 0.1, "protectRecentSteps": 1, "maxHistoryTokens": 5 } }',
      "custom/dcp.json": '{ "dtc": { "targetRatio": 0.2, "protectRecentSteps": 2 } }',
      [PROJECT]: '{ "dtc": { "protectRecentSteps": 3, "maxHistoryTokens": null } }',
    });
    expect(settings).to.eql({
      ...DEFAULT_SETTINGS,
      debug: true,
      "dtc.targetRatio": 0.2,
      "dtc.protectRecentSteps": 3,
    });
    expect(sources.get("dtc.targetRatio")).to.equal(join(root, "custom", "dcp.json"));
  });

  it("uses only the nearest .opencode with a settings file, and prefers dcp.jsonc to dcp.json", () => {
    const { settings } = loadSettings({
      ".opencode/dcp.jsonc": '{ "debug": true }',
      [PROJECT]: formatRecentSteps(3),
      "repo/.opencode/dcp.json": '{ "notify": false }',
      "repo/pkg/.opencode/opencode.json": "{}",
      [GLOBAL]: "{}",
      "xdg/opencode/dcp.json": '{ "enabled": false }',
    });
    expect(settings).to.eql({ ...DEFAULT_SETTINGS, "dtc.protectRecentSteps": 3 });
  });

  it("warns about a file above the worktree, which OpenCode 1 ignores", () => {
    const files = { ".opencode/dcp.jsonc": "{}", "repo/.git": "" };
    const { notices, root } = loadSettings(files, { host: "cli" });
    expect(notices).to.have.length(1);
    expect(notices[0]).to.include(`${join(root, ".opencode", "dcp.jsonc")}: OpenCode 1 ignores this file`);
  });

  it("ranks the plugin entry's options directly below the project's file, and validates them", () => {
    const options = { notify: 1, dtc: { targetRatio: 0.2, protectRecentSteps: 2 } };
    const files = { "custom/dcp.json": '{ "dtc": { "targetRatio": 0.1 } }', [PROJECT]: formatRecentSteps(3) };
    const { settings, notices } = loadSettings(files, { options });
    expect(settings).to.eql({ ...DEFAULT_SETTINGS, "dtc.targetRatio": 0.2, "dtc.protectRecentSteps": 3 });
    expect(notices).to.eql([
      `the plugin's options in opencode.json: "notify" must be true or false; the last valid value is kept.`,
    ]);
    expect(loadSettings({}, { options: "lean" }).notices[0]).to.include("must be an object");
  });

  const saved = '// mine\n{\n  "$schema": "x",\n  "dtc": { /* é */ "protectedTools": ["café",], },\n}\n';
  for (const [form, content] of Object.entries({
    "comments, trailing commas and $schema": saved,
    "a BOM and CRLF": `\uFEFF${saved.replaceAll("\n", "\r\n")}`,
    "UTF-16": Buffer.from(`\uFEFF${saved}`, "utf16le"),
    "big-endian UTF-16": Buffer.from(`\uFEFF${saved}`, "utf16le").swap16(),
    "exactly 1 MiB": saved + " ".repeat(1024 * 1024 - Buffer.byteLength(saved)),
  })) {
    it(`reads a file with ${form}`, () => {
      expect(loadSettings({ [PROJECT]: content })).to.deep.include({
        settings: { ...DEFAULT_SETTINGS, "dtc.protectedTools": ["café"] },
        notices: [],
      });
    });
  }

  it("accepts an empty or comment-only file", () => {
    for (const content of ["", "\uFEFF \r\n", "// later\n/* maybe */"])
      expect(loadSettings({ [PROJECT]: content }).notices).to.eql([]);
  });

  for (const [title, files, cause] of [
    ["invalid JSONC", { [PROJECT]: '{\r\n"debug": true\r\n"dtc": {} }' }, "line 3: comma expected"],
    ["a list", { [PROJECT]: "[]" }, "must be an object"],
    ["a file over 1 MiB", { [PROJECT]: '{ "debug": true }'.padEnd(1024 * 1024 + 1) }, "larger than 1 MiB"],
    ["an unreadable file", { [`${PROJECT}/inside`]: "" }, "can't be read"],
    ["excessive nesting", { [PROJECT]: "[".repeat(500_000) }, "nested too deeply"],
  ]) {
    it(`ignores the whole layer for ${title}, naming the file and the cause`, () => {
      const { settings, notices, root } = loadSettings({ [GLOBAL]: formatRecentSteps(7), ...files });
      expect(settings).to.eql({ ...DEFAULT_SETTINGS, "dtc.protectRecentSteps": 7 });
      expect(notices).to.have.length(1);
      expect(notices[0]).to.include(join(root, PROJECT)).and.to.include(cause);
    });
  }

  it("keeps the last valid value of an invalid key, and the rest of its file", () => {
    const { settings, notices } = loadSettings({
      [GLOBAL]: formatRecentSteps(7),
      [PROJECT]: '{ "debug": true, "tool": false, "dtc": { "protectRecentSteps": null } }',
    });
    expect(settings).to.eql({ ...DEFAULT_SETTINGS, debug: true, "dtc.protectRecentSteps": 7 });
    expect(notices[0]).to.include('"tool" must be an object');
    expect(notices[1]).to.include('dcp.jsonc: "dtc.protectRecentSteps" must be an integer from 1');
  });

  it("ignores retired keys at either level, with a migration notice", () => {
    const retired =
      "tailTurns lowWatermarkRatio driftThreshold toolOutputKeepChars mergeRuns commands compress summarize autoPrune manualMode strategies turnProtection language experimental";
    const keys = Object.fromEntries(retired.split(" ").map((key) => [key, { enabled: false }]));
    const { settings, notices } = loadSettings({ [PROJECT]: JSON.stringify({ ...keys, dtc: keys }) });
    expect(settings).to.eql(DEFAULT_SETTINGS);
    expect(notices.filter((notice) => notice.includes("is retired"))).to.have.length(28);
  });

  it("reports unknown keys without control characters, and suggests the section of a misplaced one", () => {
    const { settings, notices } = loadSettings({
      [PROJECT]:
        '{ "targetRatio": 0.1, "dtc.targetRatio": 0.1, "__proto__": { "debug": true }, "dtc": { "constructor": 1 }, "\\u001b[2J": 1 }',
    });
    expect(settings).to.eql(DEFAULT_SETTINGS);
    expect(notices.filter((notice) => notice.includes("unknown key"))).to.have.length(5);
    for (const notice of notices.slice(0, 2)) expect(notice).to.include('{ "dtc": { "targetRatio": … } }');
    expect(notices[4]).not.to.include("\u001B");
  });
});
