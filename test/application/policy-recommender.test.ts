import { expect } from "chai";
import { PolicyRecommender } from "../../src/application/replay/policy-recommender.js";
import { createModelSetup } from "../../src/application/replay/model-setup.js";
import { ZERO_COSTS } from "../../src/application/replay/simulated-provider.js";
import { LoadedSettings } from "../../src/application/settings/loaded-settings.js";

const FILE = { id: "config:b.jsonc", name: "the settings in b.jsonc", adoption: "copy b.jsonc" };
const INACTIVE = { foldedOutputs: 0 };

const TOTALS = {
  peakPrompt: 9_000,
  cost: 100,
  ...ZERO_COSTS,
  historyCost: 100,
  compactionCount: 0,
  foldedOutputs: 1,
  loggedSteps: 0,
  cacheBreaks: 0,
  edits: 10,
  editsWithFileInContext: 10,
  editsWithoutPriorRead: 0,
  staleRequests: 0,
  referencingSteps: 50,
  groundedSteps: 50,
  quotingEdits: 10,
  quotableEdits: 10,
};

/** Each session maps policy ids to totals. A policy that it omits gets the totals of its profile. */
function comparePolicies(sessions, { project = {}, global = {}, overrides = [], setup = {}, run = {} } = {}) {
  const loaded = new LoadedSettings([
    { source: "global.jsonc", values: global, overrides: [], notices: [] },
    { source: "project.jsonc", values: project, overrides, notices: [] },
  ]);
  const recommender = new PolicyRecommender(undefined, {
    loaded,
    userFile: "global.jsonc",
    extraPolicies: [FILE],
  });
  const baseSetup = createModelSetup({ window: 100_000 }, { providerId: "p", modelId: "m" });
  const replays = [sessions].flat().map((session, index) => {
    const totalsById = { none: INACTIVE, ...session };
    const runs = new Map(
      recommender.listPolicies().map(({ id, profile = loaded.settings.profile }) => {
        const totals = { ...TOTALS, ...(totalsById[id] ?? totalsById[profile]) };
        return [id, { totals, isFoldingOn: !totals.isOff, missedFiles: [], ...run }];
      }),
    );
    return { title: `Session ${index}`, runs, requestCount: 100, setups: [{ ...baseSetup, ...setup }] };
  });
  const { policy, recommended, findings, tradeOffs } = recommender.comparePolicies(replays);
  const parseLines = ({ lines }) => (lines.length > 0 ? JSON.parse(lines.join("\n")) : undefined);
  return {
    policy,
    text: findings.map(({ sentence }) => sentence).join(" "),
    file: recommended?.file,
    json: recommended && parseLines(recommended),
    tradeOffs: tradeOffs.map((note) => [note.sentence, parseLines(note)]),
  };
}

describe("PolicyRecommender", () => {
  it("describes the current settings, then the recommendation and its lines for the settings file", () => {
    const result = comparePolicies({
      none: { compactionCount: 2 },
      standard: { compactionCount: 1 },
      lean: { cost: 80 },
    });
    expect(result).to.deep.include({ policy: "lean", file: "global.jsonc", json: { profile: "lean" } });
    expect(result.text).to.match(
      /^With your settings, input costs about the same as with no plugin, .*from 2 to 1.*advised.*With the lean profile, input costs 20% less than with no plugin, .*from 2 to 0/,
    );
  });

  it("measures context loss relative to no plugin, like cost", () => {
    const { policy, text } = comparePolicies({
      none: { groundedSteps: 40 },
      lean: { cost: 80, groundedSteps: 45 },
    });
    expect(policy).to.equal("lean");
    expect(text).not.to.match(/sees less|trade|with your settings/);
  });

  it("names and explains the worst session despite an overall saving", () => {
    const sessions = [{ lean: { cost: 50 } }, { lean: { cost: 120, historyCost: 90, roundsCost: 30 } }];
    expect(comparePolicies(sessions).text).to.match(
      /15% less.*worst session, "Session 1", costs 20% more: \+30% for rewriting after rounds and -10% for reading history\./,
    );
  });

  it("recommends pinning the three files that were missed most often", () => {
    const getText = (missedFiles) =>
      comparePolicies({ standard: { groundedSteps: 41 } }, { run: { missedFiles } }).text;
    expect(getText([..."abbcccdddd"])).to.include(
      "missed d (4 steps), c (3 steps) and b (2 steps), which /dcp-pin",
    );
    expect(getText([])).to.include("no file to pin");
  });

  for (const [difference, session] of Object.entries({
    "4 points of cost": { standard: { cost: 84 }, lean: { cost: 80 } },
    "one compaction in 30": {
      none: { compactionCount: 40 },
      standard: { compactionCount: 30 },
      lean: { compactionCount: 29 },
    },
    "one edit out of context": { standard: { cost: 80, editsWithFileInContext: 9 }, lean: { cost: 80 } },
  })) {
    it(`recommends nothing on a difference of ${difference}`, () => {
      const result = comparePolicies(session);
      expect(result).to.deep.include({ policy: "own", json: undefined, tradeOffs: [] });
      expect(result.text).to.include("nothing that you need to change");
    });
  }

  it("claims no saving that is within its error", () => {
    const { policy, text } = comparePolicies({ standard: { cost: 97 }, lean: { cost: 96 } });
    expect(policy).to.equal("none");
    expect(text).to.include("about the same as with no plugin (3% less, which is within the replay's error)");
  });

  for (const [loss, totals] of Object.entries({
    "2 of 50 steps using a name no longer in context (4%; 0 with no plugin)": { groundedSteps: 48 },
    "2 of 10 edits quoting lines no longer in context (20%; 0 with no plugin)": { quotableEdits: 8 },
    "3 of 10 edits of a file no longer in context (30%; 0 with no plugin)": { editsWithFileInContext: 7 },
    "compactions go from 0 to 1": { compactionCount: 1 },
  })) {
    it(`offers a saving only as a trade-off if it causes: ${loss}`, () => {
      const { json, tradeOffs } = comparePolicies({ lean: { cost: 60, ...totals } });
      expect([json, tradeOffs.length]).to.eql([undefined, 1]);
      expect(tradeOffs[0][0])
        .to.include("a trade-off")
        .and.include("40% less than with no plugin")
        .and.include(loss);
      expect(tradeOffs[0][1]).to.eql({ profile: "lean" });
    });
  }

  it("recommends fewer compactions only if they cost no more", () => {
    const compareAtCost = (cost) =>
      comparePolicies({ none: { compactionCount: 1 }, standard: { compactionCount: 1 }, lean: { cost } });
    expect(compareAtCost(104)).to.deep.include({ policy: "lean", tradeOffs: [] });
    expect([compareAtCost(110).policy, compareAtCost(110).tradeOffs[0][1]]).to.eql([
      "own",
      { profile: "lean" },
    ]);
  });

  it("attributes an existing tuning to the user's settings, and reports its trade-off", () => {
    const tuned = { cost: 103, groundedSteps: 45 };
    const project = { profile: "lean", "dtc.protectRecentTokens": 4_000 };
    const { text } = comparePolicies(
      { none: { compactionCount: 2 }, standard: { compactionCount: 2 }, lean: tuned },
      { project },
    );
    expect(text).to.match(/^With your settings.*3% more.*sees less.*that is a trade-off/);
    expect(text).not.to.include("lean profile");
  });

  it("never recommends disabling DCP, but does recommend the standard profile", () => {
    expect(comparePolicies({ standard: { cost: 120 }, lean: { cost: 130 } })).to.deep.include({
      json: undefined,
      tradeOffs: [],
    });
    const off = { standard: { cost: 120 }, lean: { cost: 130 }, [FILE.id]: { ...INACTIVE, isOff: true } };
    expect(comparePolicies(off).text).not.to.include("b.jsonc");
    const { json } = comparePolicies(
      { standard: INACTIVE, lean: { cost: 130 } },
      { project: { profile: "lean" } },
    );
    expect(json).to.eql({ profile: "standard" });
  });

  it("offers nothing that shows an outdated file, whatever it saves", () => {
    expect(comparePolicies({ lean: { cost: 10, staleRequests: 1 } })).to.deep.include({
      json: undefined,
      tradeOffs: [],
    });
  });

  it("explains why nothing was shortened, with the history size and the target", () => {
    const breakdown = {
      promptTokens: 126_653,
      overheadTokens: 20_000,
      retained: [
        { cause: "no-zero-exit", tokens: 90_000 },
        { cause: "error", tokens: 10 },
      ],
      deferralReason: "under-target",
    };
    const getText = (changes, sessions = { standard: INACTIVE }) =>
      comparePolicies(sessions, { run: { isFoldingOn: true, target: 117_600, breakdown, ...changes } }).text;
    expect(getText({})).to.match(
      /^Your settings shorten nothing.*history of 106,653 tokens never passed its target of 117,600/,
    );
    expect(getText({ breakdown: { ...breakdown, deferralReason: "too-little" } })).to.include(
      "largest part is failed commands",
    );
    for (const [field, name] of [
      ["foldableTokens", "old work"],
      ["overheadTokens", "system text"],
    ])
      expect(
        getText({ breakdown: { ...breakdown, deferralReason: "too-little", [field]: 95_000 } }),
      ).to.match(new RegExp(`largest part is ${name}.*, followed by failed commands`));
    expect(getText({ profile: "lean" })).not.to.include("117,600");
    expect(getText({ isFoldingOn: false }, [{ standard: INACTIVE }, { standard: INACTIVE }])).to.match(
      /2 sessions.*DCP is off/,
    );
  });

  it("targets the file that sets the keys, and enables folding if it is disabled", () => {
    expect(
      comparePolicies({ own: {}, lean: { cost: 80 } }, { project: { enabled: false, "dtc.enabled": false } }),
    ).to.deep.include({
      file: "project.jsonc",
      json: { profile: "lean", enabled: true, dtc: { enabled: true } },
    });
  });

  it("warns if a `models` entry would override the recommendation", () => {
    const overrides = [{ scope: "models", pattern: "*", values: { profile: "standard" } }];
    expect(comparePolicies({ lean: { cost: 80 } }, { overrides }).text).to.include('under "models"');
  });

  it("recommends nothing that is already set, for all models or for this one", () => {
    for (const options of [
      { project: { profile: "lean", enabled: false } },
      {
        project: { enabled: false },
        overrides: [{ scope: "models", pattern: "p/*", values: { profile: "lean" } }],
      },
    ])
      expect(comparePolicies({ own: {}, lean: { cost: 80 } }, options).json).to.eql({ enabled: true });
  });

  it("names the file of highest precedence that sets any of the keys", () => {
    const options = { global: { profile: "standard" }, project: { enabled: false } };
    expect(comparePolicies({ lean: { cost: 60 } }, options).file).to.equal("project.jsonc");
  });

  it("marks a guessed window", () => {
    expect(comparePolicies({}, { setup: createModelSetup({}) }).text).to.match(
      /200,000 tokens is a guess\. .*--window/,
    );
    expect(comparePolicies({}).text).not.to.include("guess");
  });

  it("warns of a window that is too small, whether or not a profile helps", () => {
    const smallWindow = {
      none: { compactionCount: 71 },
      standard: { compactionCount: 71 },
      lean: { compactionCount: 71 },
    };
    expect(comparePolicies(smallWindow).text).to.match(
      /The window is too small:.*71 compactions in 100 requests/,
    );
    expect(comparePolicies([{ ...smallWindow, lean: { compactionCount: 9 } }, {}]).text).to.match(
      /too small in 1 of.*advised/,
    );
    expect(comparePolicies({ none: { compactionCount: 4 } }).text).not.to.include("too small");
  });

  it("recommends a compared file that does best", () => {
    const { policy, text } = comparePolicies({ lean: { cost: 80 }, [FILE.id]: { cost: 70 } });
    expect(policy).to.equal(FILE.id);
    expect(text).to.match(/With the settings in b\.jsonc.*To switch, copy b\.jsonc\.$/);
  });
});
