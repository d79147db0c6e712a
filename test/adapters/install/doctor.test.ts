import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { ROOT, createTempDirectory, writeFiles } from "../../support/paths.js";
import { INSTALL_PATH, API_KEY, createModel, createPackage, UserHome } from "./user-home.js";

const V2 = { versions: ["2.2.5"] };
const formatPluginConfig = (...entries) =>
  JSON.stringify({ provider: { p: { apiKey: API_KEY } }, permission: "allow", plugin: entries });

/** Creates a home whose config lists the checkout, as after a manual install. */
const createInstalledHome = (files, options) =>
  new UserHome(
    { "opencode.json": formatPluginConfig(ROOT), "tui.json": formatPluginConfig(ROOT), ...files },
    options,
  );
const withProjectPlugins = (...entries) => ({ project: { "opencode.json": formatPluginConfig(...entries) } });

/** Returns doctor's warnings and errors as lines, after asserting the invariants of every report. */
async function listProblems(home) {
  const { code, stdout, stderr } = await home.run("doctor --json");
  expect(stdout + stderr).not.to.include(API_KEY);
  const { ok, sections } = JSON.parse(stdout);
  const problems = sections.flatMap(({ findings }) => findings).filter(({ status }) => status !== "ok");
  const hasError = problems.some(({ status }) => status === "fault");
  expect({ code, ok }).to.eql({ code: hasError ? 1 : 0, ok: !hasError });
  for (const { remedy } of problems) expect(remedy).to.match(/\w/);
  return problems.map(({ status, message }) => `${status}: ${message}`);
}

const CASES = {
  "no OpenCode": [() => createInstalledHome({}, { versions: [] }), /^fault: .*no OpenCode version/],
  "an OpenCode that is too old": [
    () => createInstalledHome({}, { versions: ["1.2.0"] }),
    /^fault: DCP needs 1\.4\.3/,
  ],
  "one with no sidebar": [() => createInstalledHome({}, { versions: ["1.14.34"] }), /^warning: .*sidebar/],
  "no install": [
    () => new UserHome({}, V2),
    /^fault: The server plugin is not/,
    /^fault: The TUI plugin is not/,
  ],
  "a missing TUI plugin": [
    () => createInstalledHome({ "tui.json": "{}" }),
    /^fault: The TUI plugin is not installed/,
  ],
  "a list that hides DCP's": [
    () => createInstalledHome({ "opencode.jsonc": formatPluginConfig() }),
    /^fault: The server plugin is not installed/,
  ],
  "nothing for a TUI plugin that OPENCODE_TUI_CONFIG lists": [
    () => {
      const OPENCODE_TUI_CONFIG = join(
        createTempDirectory({ "mine.jsonc": formatPluginConfig(ROOT) }),
        "mine.jsonc",
      );
      return createInstalledHome({ "tui.json": "{}" }, { env: { OPENCODE_TUI_CONFIG } });
    },
  ],
  "the server plugin and another pruner in the managed config": [
    () => {
      const managed = createTempDirectory({ "opencode.jsonc": formatPluginConfig(ROOT, "magic-context") });
      return createInstalledHome(
        { "opencode.json": "{}" },
        { env: { OPENCODE_TEST_MANAGED_CONFIG_DIR: managed } },
      );
    },
    /^fault: magic-context, from .*opencode\.jsonc/,
  ],
  "a stale copy": [
    () => new UserHome({ "opencode.json": formatPluginConfig(createPackage("0.0.9")) }, V2),
    /^fault: The server plugin is DCP 0\.0\.9/,
    /^fault: The TUI plugin is DCP 0\.0\.9/,
  ],
  "a newer copy": [
    () => new UserHome({ "opencode.json": formatPluginConfig(createPackage("99.0.0")) }, V2),
    /^warning: .*newer than this command/,
    /^warning: .*newer than this command/,
  ],
  "a second copy, by an address with a token": [
    () =>
      createInstalledHome(
        {},
        withProjectPlugins(`https://me:${API_KEY}@host.invalid/opencode-dcp-0.1.0.tgz?token=${API_KEY}`),
      ),
    /^fault: More than one copy/,
  ],
  "another pruner": [
    () => createInstalledHome({}, withProjectPlugins("@someone/opencode-dcp@latest", "opencode-notifier")),
    /^fault: @someone\/opencode-dcp, from .*opencode\.json, seems to be another pruner/,
  ],
  "a plugin that depends on DCP": [
    () => {
      const manifest = JSON.stringify({ name: "mine", dependencies: { "opencode-dcp": "*" } });
      return createInstalledHome({}, withProjectPlugins(createTempDirectory({ "package.json": manifest })));
    },
    /^fault: mine, from/,
  ],
  "an entry that turns DCP off": [
    () => createInstalledHome({}, { ...V2, ...withProjectPlugins("-opencode-dcp", "-other-dcp") }),
    /^fault: .*opencode\.json disables DCP/,
  ],
  "options on the entry": [
    () => createInstalledHome({ "opencode.json": formatPluginConfig([ROOT, { key: API_KEY }]) }),
    /^warning: Options on DCP's entry/,
  ],
  "a broken config": [
    () => createInstalledHome({}, { project: { "opencode.json": `{ "key": ${API_KEY} }` } }),
    /^fault: .*opencode\.json: invalid JSONC at line 1/,
  ],
  "errors in the settings": [
    () =>
      createInstalledHome({
        "dcp.jsonc": JSON.stringify({ debug: API_KEY, apiKey: API_KEY, enabled: false }),
      }),
    /^fault: .*"debug" must be/,
    /^warning: .*"apiKey"/,
    /^fault: .*dcp\.jsonc disables DCP/,
  ],
  "a model with no limits, unless it calls no tools": [
    () => {
      const imageModel = createModel("draws", 0, { capabilities: { toolcall: false } });
      return createInstalledHome({}, { models: [createModel("fine"), createModel("llama", 0), imageModel] });
    },
    /^fault: .*no limits: local\/llama\.$/,
  ],
  "OpenCode 2's default limits": [
    () => {
      const limit = { context: 200_000, output: 32_000 };
      return createInstalledHome({}, { ...V2, models: [createModel("llama", 0, { limit, cost: [] })] });
    },
    /^warning: .*200k window for: local\/llama/,
  ],
  "no models": [() => createInstalledHome({}, { models: [] }), /^warning: OpenCode listed no models/],
  "an OpenCode that is slow to start": [
    () => createInstalledHome({}, { models: "HTTP 503" }),
    /^warning: .*timed out/,
  ],
  "an OpenCode that fails": [
    () => createInstalledHome({}, { models: null }),
    /^fault: OpenCode failed to list/,
  ],
};

describe("opencode-dcp doctor", () => {
  it("lists the host, both plugins and each settings file, and changes nothing", async () => {
    const project = { ".opencode/dcp.json": '{ "profile": "lean" }' };
    const home = createInstalledHome({ "dcp.jsonc": '{ "debug": true }' }, { project });
    const stamps = home.getChangeTimes();
    const { code, stdout } = await home.run("doctor");
    expect(code).to.equal(0);
    for (const text of [
      "OpenCode 1.19.5",
      "server plugin is DCP",
      "TUI plugin is DCP",
      "DCP would work here.",
    ])
      expect(stdout).to.include(text);
    expect(stdout).to.include(`${home.resolvePath("dcp.jsonc")} is in effect`);
    expect(stdout).to.match(/profile here is lean \(.*\.opencode.dcp\.json\)/);
    expect(home.getChangeTimes()).to.eql(stamps);
  });

  for (const [title, [createHome, ...expected]] of Object.entries(CASES)) {
    it(`reports ${title}`, async () => {
      const problems = await listProblems(createHome());
      expect(problems, problems.join("\n")).to.have.length(expected.length);
      expected.forEach((pattern, index) => expect(problems[index]).to.match(pattern));
    });
  }

  it("reports a missing bundle and a dangling entry, which setup then fixes", async () => {
    const home = new UserHome();
    await home.run("setup");
    rmSync(home.resolvePath(`${INSTALL_PATH}/dist/index.js`));
    writeFiles(home.configDirectory, { "tui.json": formatPluginConfig("/moved/opencode-dcp") });
    expect((await listProblems(home)).join()).to.match(/server plugin is missing.*TUI plugin is missing/);
    await home.run("setup");
    expect(await listProblems(home)).to.eql([]);
  });
});
