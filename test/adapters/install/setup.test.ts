import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "chai";
import { parse } from "jsonc-parser";
import { ROOT, createTempDirectory, writeFiles } from "../../support/paths.js";
import { INSTALL_PATH, API_KEY, createPackage, UserHome } from "./user-home.js";

const formatPluginConfig = (...entries) => JSON.stringify({ permission: "allow", plugin: entries });

async function expectSuccess(home, args, from) {
  const { code, stdout, stderr } = await home.run(args, from);
  expect({ code, stderr }).to.eql({ code: 0, stderr: "" });
  return stdout;
}

async function expectFailureWithoutChanges(home, args, cause) {
  const before = home.getChangeTimes();
  const { code, stderr } = await home.run(args);
  expect(code).to.equal(1);
  expect(stderr).to.match(cause).and.not.to.include(API_KEY);
  expect(home.getChangeTimes()).to.eql(before);
}

describe("opencode-dcp setup and uninstall", () => {
  for (const [versions, editedFiles] of [
    [["1.19.5"], ["opencode.json", "tui.json"]],
    [["1.14.34"], ["opencode.json"]],
    [["2.2.5"], []],
    [
      ["2.2.5", "1.19.5"],
      ["opencode.json", "tui.json"],
    ],
  ]) {
    it(`with OpenCode ${versions.join(" and ")}: prints each change, is idempotent, and reverts`, async () => {
      const home = new UserHome({}, { versions });
      const output = await expectSuccess(home, "setup --profile lean");
      expect(home.listFiles()).to.have.members(["plugins", "dcp.jsonc", ...editedFiles]);
      for (const name of [INSTALL_PATH, "dcp.jsonc", ...editedFiles])
        expect(output).to.include(`${home.resolvePath(name)}: `);
      for (const name of editedFiles) expect(JSON.parse(home.readFile(name)).plugin).to.eql([INSTALL_PATH]);

      const changeTimes = home.getChangeTimes();
      expect(await expectSuccess(home, "setup --profile lean")).to.include("Nothing needed changing.");
      expect(home.getChangeTimes()).to.eql(changeTimes);

      expect(await expectSuccess(home, "uninstall", home.resolvePath(INSTALL_PATH))).to.include(
        "DCP is removed",
      );
      expect(home.listFiles()).to.eql(["dcp.jsonc"]);
      expect(JSON.parse(home.readFile("dcp.jsonc"))).to.eql({ profile: "lean" });
    });
  }

  for (const [text, expected] of [
    ["// Nothing yet.", { dcp_recall: "allow" }],
    ['{ "permission": {} }', { dcp_recall: "allow" }],
    ['{\n  "permission": {\n    "bash": "ask" // Mine.\n  }\n}', { dcp_recall: "allow", bash: "ask" }],
    ['{ "permission": "allow" }', "allow"],
    ['{ "permission": { "*": "ask" } }', { "*": "ask" }],
    ['{ "permission": { "dcp_*": "deny" } }', { "dcp_*": "deny" }],
  ]) {
    it(`permits recall unless a rule covers it, and restores ${JSON.stringify(text)}`, async () => {
      const home = new UserHome({ "opencode.jsonc": text });
      const hasWarning = (await expectSuccess(home, "setup")).includes("no permission for dcp_recall");
      expect(parse(home.readFile("opencode.jsonc")).permission).to.eql(expected);
      expect(hasWarning).to.equal(text.includes("deny"));
      await expectSuccess(home, "uninstall");
      expect(home.readFile("opencode.jsonc")).to.equal(text);
    });
  }

  it("adds the permission for recall to an earlier install, about which doctor warns", async () => {
    const home = new UserHome();
    await expectSuccess(home, "setup");
    writeFiles(home.configDirectory, { "opencode.json": JSON.stringify({ plugin: [INSTALL_PATH] }) });
    expect(await expectSuccess(home, "doctor")).to.match(/warning .*explore.*dcp_recall/);
    expect(await expectSuccess(home, "setup")).to.include("allowed dcp_recall");
    expect(await expectSuccess(home, "doctor")).not.to.include("dcp_recall");
  });

  it("follows a symlink into dotfiles, and restores the user's text and mode", async () => {
    const text = '\uFEFF// Mine.\r\n{\r\n\t"plugin": ["other",], /* Too. */\r\n}';
    const real = join(createTempDirectory({ "open code.jsonc": text }), "open code.jsonc");
    chmodSync(real, 0o600);
    const home = new UserHome({ "tui.jsonc": "// Nothing yet.", "plugins/mine.js": "" });
    symlinkSync(real, home.resolvePath("opencode.jsonc"));

    await expectSuccess(home, "setup");
    expect(readFileSync(real, "utf8")).to.equal(
      text
        .replace("[", `["${INSTALL_PATH}", `)
        .replace("\t", '\t"permission": { "dcp_recall": "allow" },\r\n\t'),
    );
    await expectSuccess(home, "uninstall");
    expect(home.listFiles()).to.have.members(["opencode.jsonc", "tui.jsonc", "plugins"]);
    expect([readFileSync(real, "utf8"), home.readFile("tui.jsonc")]).to.eql([text, "// Nothing yet."]);
    expect(lstatSync(home.resolvePath("opencode.jsonc")).isSymbolicLink()).to.equal(true);
    expect(statSync(real).mode & 0o777).to.equal(0o600);
  });

  it("changes only the profile in the user's settings, and reports a project's override", async () => {
    const text = '{\n  "debug": true,\n  "profile": /* For now. */ "standard",\n}\n';
    const project = { ".opencode/dcp.jsonc": '{ "profile": "standard" }' };
    const home = new UserHome({ "dcp.json": text }, { project });
    expect(await expectSuccess(home, "setup --profile lean")).to.match(
      /\.opencode.dcp\.jsonc selects the standard/,
    );
    expect(home.readFile("dcp.json")).to.equal(text.replace("standard", "lean"));
    expect(home.listFiles()).not.to.include("dcp.jsonc");
  });

  describe("with --project", () => {
    const SETUP = "setup --project --profile lean";

    it("writes only the profile to the repository's root, from any subdirectory", async () => {
      const home = new UserHome({}, { project: { "src/a.ts": "" } });
      const root = home.project;
      home.project = join(root, "src");
      await expectSuccess(home, SETUP);
      expect(readdirSync(join(root, ".opencode"))).to.eql(["dcp.jsonc"]);
      expect(JSON.parse(readFileSync(join(root, ".opencode/dcp.jsonc"), "utf8"))).to.eql({ profile: "lean" });
      expect(home.listFiles()).to.have.members(["plugins", "opencode.json", "tui.json"]);
      expect(await expectSuccess(home, SETUP)).to.include("Nothing needed changing.");
    });

    it("edits the file that is in effect, and keeps its text", async () => {
      const text = '// Ours.\r\n{ "profile": "standard", }';
      const home = new UserHome({}, { project: { "app/.opencode/dcp.json": text } });
      home.project = join(home.project, "app");
      await expectSuccess(home, SETUP);
      const saved = readFileSync(join(home.project, ".opencode/dcp.json"), "utf8");
      expect(saved).to.equal(text.replace("standard", "lean"));
    });

    it("requires --profile", async () => {
      const home = new UserHome();
      const { code, stderr } = await home.run("setup --project");
      expect([code, existsSync(home.configDirectory)]).to.eql([2, false]);
      expect(stderr).to.include("--project needs --profile");
    });
  });

  it("adds to the list that OpenCode 1 uses, so that none of the user's plugins is shadowed", async () => {
    const home = new UserHome({ "opencode.json": formatPluginConfig("other"), "opencode.jsonc": "{}" });
    await expectSuccess(home, "setup");
    expect(JSON.parse(home.readFile("opencode.json")).plugin).to.eql([INSTALL_PATH, "other"]);
    expect(home.readFile("opencode.jsonc")).to.equal("{}");
  });

  it("installs into OPENCODE_CONFIG_DIR", async () => {
    const directory = createTempDirectory();
    const home = new UserHome({}, { env: { OPENCODE_CONFIG_DIR: directory } });
    await expectSuccess(home, "setup");
    expect(existsSync(join(directory, INSTALL_PATH, "dist", "index.js"))).to.equal(true);
    expect(existsSync(home.configDirectory)).to.equal(false);
  });

  describe("over an earlier install", () => {
    it("points every kind of entry at its copy, and keeps options and other packages", async () => {
      const dcpSpecs = [
        ROOT,
        pathToFileURL(join(ROOT, "dist", "index.js")).href,
        "/moved/away/opencode-dcp",
        "opencode-dcp",
        "opencode-dcp@file:/tmp/opencode-dcp-0.1.0.tgz",
        "/tmp/opencode-dcp-0.1.0.tgz",
        "git+file:///src/opencode-dcp.git#v0.1.0",
      ];
      const otherSpecs = ["@someone/opencode-dcp@latest", "opencode-dcp-extras", "./mine.js"];
      const formatConfig = (entries, spec) =>
        JSON.stringify({
          permission: "allow",
          plugin: [...entries, [spec, { debug: true }]],
          plugins: [{ package: spec }],
        });
      const home = new UserHome({
        "opencode.json": formatConfig([...dcpSpecs, ...otherSpecs], ROOT),
        "tui.json": formatPluginConfig(ROOT),
      });
      const output = await expectSuccess(home, "setup");
      expect(home.readFile("opencode.json")).to.equal(
        formatConfig([...dcpSpecs.map(() => INSTALL_PATH), ...otherSpecs], INSTALL_PATH),
      );
      expect(home.readFile("tui.json")).to.equal(formatPluginConfig(INSTALL_PATH));
      expect(output).to.include("@someone/opencode-dcp, from").and.to.include("fix each error above");

      await expectSuccess(home, "uninstall");
      expect(JSON.parse(home.readFile("opencode.json"))).to.eql({
        permission: "allow",
        plugin: otherSpecs,
        plugins: [],
      });
    });

    it("replaces a link to a clone, and leaves the clone", async () => {
      const [home, clone] = [new UserHome({}, { versions: ["2.2.5"] }), createPackage("0.0.9")];
      mkdirSync(home.resolvePath("plugins"), { recursive: true });
      symlinkSync(clone, home.resolvePath(INSTALL_PATH));
      expect(await expectSuccess(home, "setup")).to.include("replacing a link (0.0.9)");
      await expectSuccess(home, "uninstall");
      expect(existsSync(join(clone, "dist", "index.js"))).to.equal(true);
    });

    it("completely replaces another build of the same version", async () => {
      const home = new UserHome();
      await expectSuccess(home, "setup");
      writeFiles(home.resolvePath(INSTALL_PATH), { "dist/index.js": "// Old.", "dist/chunks/old.js": "" });
      expect(await expectSuccess(home, "setup")).to.include("replacing a copy");
      expect(home.readFile(`${INSTALL_PATH}/dist/index.js`)).to.equal(
        readFileSync(join(ROOT, "dist", "index.js"), "utf8"),
      );
      expect(existsSync(home.resolvePath(`${INSTALL_PATH}/dist/chunks/old.js`))).to.equal(false);
    });

    it("never replaces or deletes a checkout at the install path", async () => {
      const home = new UserHome({ [`${INSTALL_PATH}/src/work.ts`]: "" }, { versions: ["2.2.5"] });
      createPackage("0.0.9", home.resolvePath(INSTALL_PATH));
      await expectFailureWithoutChanges(home, "setup", /is not a copy that setup may replace/);
      expect(await expectSuccess(home, "uninstall")).to.include(
        `${home.resolvePath(INSTALL_PATH)} still loads DCP`,
      );
      expect(home.readFile(`${INSTALL_PATH}/src/work.ts`)).to.equal("");
    });
  });

  describe("fails without changes", () => {
    for (const [name, content, cause] of [
      [
        "opencode.json",
        `{\n"apiKey": "${API_KEY}"\n"b": 1}`,
        /opencode\.json: invalid JSONC at line 3: comma expected/,
      ],
      ["opencode.json", '{ "plugin": "other" }', /"plugin" must be a list/],
      ["tui.json", "[]", /tui\.json: the top level must be an object/],
      ["dcp.jsonc", Buffer.from("\uFEFF{}", "utf16le"), /dcp\.jsonc: it is not saved as UTF-8/],
      ["opencode.jsonc", Buffer.from("{} // é", "latin1"), /not saved as UTF-8/],
      ["plugins", "", /^opencode-dcp: .*plugins.*: not a directory$/m],
    ]) {
      it(`for ${cause.source}`, () =>
        expectFailureWithoutChanges(new UserHome({ [name]: content }), "setup --profile lean", cause));
    }

    it("for a read-only file, unless that needs no change", async () => {
      const home = new UserHome({ "opencode.json": formatPluginConfig(INSTALL_PATH), "tui.json": "{}" });
      for (const name of home.listFiles()) chmodSync(home.resolvePath(name), 0o444);
      await expectFailureWithoutChanges(
        home,
        "setup",
        /tui\.json: it is read-only\..*added "\.\/plugins\/opencode-dcp"/,
      );
      chmodSync(home.resolvePath("tui.json"), 0o644);
      await expectSuccess(home, "setup");
      await expectFailureWithoutChanges(home, "uninstall", /opencode\.json: it is read-only/);
    });

    it("with no OpenCode", async () => {
      await expectFailureWithoutChanges(
        new UserHome({ "dcp.json": "" }, { versions: [] }),
        "setup",
        /Install OpenCode/,
      );
      await expectFailureWithoutChanges(
        new UserHome({ "dcp.json": "" }),
        "setup --opencode typo",
        /"typo --version"/,
      );
    });
  });
});
