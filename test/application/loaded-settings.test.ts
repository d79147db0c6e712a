import { expect } from "chai";
import { parseConfig } from "../../src/adapters/config/config-parser.js";
import { LoadedSettings } from "../../src/application/settings/loaded-settings.js";
import { DEFAULT_SETTINGS } from "../../src/domain/settings/settings.js";

const loadSettings = (...files) =>
  new LoadedSettings(files.map((file, index) => parseConfig(`file ${index}`, JSON.stringify(file))));

function parseModelName(name) {
  const [providerId, ...rest] = name.split("/");
  return { providerId, modelId: rest.join("/") };
}

const SAVINGS = "dtc.minimumSavingsTokens";
const LEAN = {
  ...DEFAULT_SETTINGS,
  profile: "lean",
  [SAVINGS]: 128,
  "dtc.protectRecentSteps": 1,
  "dtc.protectRecentTokens": 500,
};
const ANY_MODEL = parseModelName("p/m");

describe("a profile", () => {
  it("is a set of defaults", () => {
    expect(loadSettings({ profile: "lean" }).settings).to.eql(LEAN);
    expect(loadSettings({ profile: "lean" }, { profile: "standard" }).settings).to.eql(DEFAULT_SETTINGS);
  });

  it("is overridden by a key that the user set, even in an earlier layer", () => {
    const userSettings = { dtc: { minimumSavingsTokens: 512 } };
    expect(loadSettings(userSettings, { profile: "lean" }).settings[SAVINGS]).to.equal(512);
    expect(
      loadSettings(userSettings, { models: { "*": { profile: "lean" } } }).getForModel(ANY_MODEL)[SAVINGS],
    ).to.equal(512);
  });

  it("applies its defaults only to the models that select it", () => {
    expect(loadSettings({ models: { "p/*": { profile: "lean" } } }).getForModel(ANY_MODEL)).to.eql(LEAN);
    const loaded = loadSettings({ profile: "lean", models: { "p/*": { profile: "standard" } } });
    expect(loaded.getForModel(ANY_MODEL)).to.eql(DEFAULT_SETTINGS);
  });

  it("can be replaced for a comparison, which keeps the other settings", () => {
    const loaded = loadSettings({ debug: true, models: { "p/*": { profile: "standard" } } }).withProfile(
      "lean",
    );
    for (const settings of [loaded.settings, loaded.getForModel(ANY_MODEL)])
      expect(settings).to.eql({ ...LEAN, debug: true });
  });
});

describe("models", () => {
  for (const [pattern, matches] of Object.entries({
    "openrouter/*": true,
    "*claude*": true,
    "*": true,
    " OpenRouter/Anthropic/Claude-4.5 ": true,
    "{openai,openrouter}/*": true,
    "anthropic/*": false,
    "*/claude": false,
    "*/claude-4x5": false,
    "*[(": false,
  })) {
    it(`"${pattern}" ${matches ? "matches" : "doesn't match"} an id with a slash in it`, () => {
      const loaded = loadSettings({ models: { [pattern]: { profile: "lean" } } });
      const { profile } = loaded.getForModel(parseModelName("openrouter/anthropic/claude-4.5"));
      expect(profile).to.equal(matches ? "lean" : "standard");
    });
  }

  it("apply over every layer's other keys, in the order written", () => {
    const loaded = loadSettings(
      {
        models: {
          "*": { dtc: { targetRatio: 0.1 } },
          "p/*": { dtc: { targetRatio: 0.2, batching: "never" } },
        },
      },
      { dtc: { batching: "always" }, models: { "*": { dtc: { targetRatio: 0.3 } } } },
    );
    expect(loaded.getForModel(ANY_MODEL)).to.include({ "dtc.targetRatio": 0.3, "dtc.batching": "never" });
  });

  it("return one object for each set of matching entries", () => {
    const loaded = loadSettings({
      models: { "p/*": { profile: "lean" }, "*/big": { dtc: { targetRatio: 0.2 } } },
    });
    expect(loaded.getForModel(parseModelName("p/a"))).to.equal(loaded.getForModel(parseModelName("p/b")));
    expect(loaded.getForModel(parseModelName("p/a"))).not.to.equal(
      loaded.getForModel(parseModelName("p/big")),
    );
    expect(loaded.getForModel(parseModelName("q/a"))).to.equal(loaded.settings);
  });

  it("can turn folding on for one model, unless the plugin is off", () => {
    const off = { dtc: { enabled: false } };
    const models = { "p/*": { dtc: { enabled: true } } };
    expect(loadSettings(off).isFoldingOnForAnyModel()).to.equal(false);
    expect(loadSettings({ ...off, models }).isFoldingOnForAnyModel()).to.equal(true);
    expect(loadSettings({ models: { "p/*": off } }).isFoldingOnForAnyModel()).to.equal(true);
    expect(loadSettings({ enabled: false, models }).isFoldingOnForAnyModel()).to.equal(false);
  });

  it("keep the valid keys of an entry, and report the others", () => {
    const loaded = loadSettings({
      models: { "p/*": { profile: "lean", debug: true, dtc: { targetRatio: 7 } }, "gpt-5": {} },
    });
    expect(loaded.getForModel(ANY_MODEL)).to.eql(LEAN);
    const [debug, ratio, bare] = loaded.notices.map(({ message }) => message);
    expect(debug).to.include('"models.p/*.debug" is ignored; only "profile" and "dtc"');
    expect(ratio).to.include('"models.p/*.dtc.targetRatio" must be a number');
    expect(bare).to.include('such as "*/gpt-5"');
  });
});

describe("entries of agents", () => {
  it("apply to matching agents only, in any letter case", () => {
    const loaded = loadSettings({ agents: { "review-*": { profile: "lean" } } });
    expect(loaded.notices).to.eql([]);
    expect(loaded.getForModel(ANY_MODEL, "Review-api")).to.eql(LEAN);
    for (const agent of ["build", "", undefined])
      expect(loaded.getForModel(ANY_MODEL, agent)).to.equal(loaded.settings);
  });

  it("apply after those of models, whatever the order of keys and files", () => {
    const agents = { plan: { dtc: { targetRatio: 0.2 } } };
    const models = { "p/*": { profile: "lean", dtc: { targetRatio: 0.5 } } };
    for (const loaded of [loadSettings({ agents, models }), loadSettings({ agents }, { models })])
      expect(loaded.getForModel(ANY_MODEL, "plan")).to.include({ profile: "lean", "dtc.targetRatio": 0.2 });
  });

  it("can turn folding on for one agent, and yield to a forced profile", () => {
    const loaded = loadSettings({
      dtc: { enabled: false },
      agents: { plan: { profile: "lean", dtc: { enabled: true } } },
    });
    expect(loaded.isFoldingOnForAnyModel()).to.equal(true);
    expect(loaded.withProfile("standard").getForModel(ANY_MODEL, "plan")).to.eql(DEFAULT_SETTINGS);
  });
});
