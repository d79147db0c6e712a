import { expect } from "chai";
import { parseConfig } from "../../../src/adapters/config/config-parser.js";

const parseSettings = (settings) => parseConfig("f", JSON.stringify(settings));
const listNotices = (settings) => parseSettings(settings).notices.map(({ message }) => message);

describe("parseConfig", () => {
  for (const [settings, ...advice] of [
    [{ pruneNotification: "off" }, '{ "notify": … }'],
    [{ protectedFilePatterns: ["*.md"] }, '{ "dtc": { "protectedFiles": … } }'],
    [
      { compress: { maxContextLimit: 1, modelMaxLimits: {} } },
      "is retired",
      '"maxHistoryTokens"',
      '"models"',
    ],
    [{ tools: { settings: { protectedTools: [] } } }, '{ "dtc": { "protectedTools": … } }'],
    [{ dtc: { tailTurns: 2 } }, "is retired", '"protectRecentSteps"'],
    [{ profil: "lean" }, 'write it as { "profile": … }'],
    [{ model: {} }, 'write it as { "models": … }'],
    [{ dcp: {} }, "is ignored."],
    [{ dct: {} }, 'write it as { "dtc": … }'],
    [{ enabeld: true }, 'write it as { "enabled": … }'],
    [{ tool: { enabeld: true } }, 'write it as { "tool": { "enabled": … } }'],
    [{ dtc: { target_ratio: 1 } }, 'write it as { "dtc": { "targetRatio": … } }'],
    [{ dtc: { profile: "lean" } }, 'write it as { "profile": … }'],
    [{ protectedTools: [] }, 'write it as { "dtc": { "protectedTools": … } }'],
    [{ models: { "*": { targetRatio: 1 } } }, '"models.*.targetRatio"', '{ "dtc": { "targetRatio": … } }'],
    [{ dtc: { protectedTools: ["raed"] } }, '"dtc.protectedTools" has "raed"', 'did you mean "read"?'],
    [{ models: { "*": { dtc: { foldableTools: ["Web_Fetch"] } } } }, 'did you mean "webfetch"?'],
  ]) {
    it(`reports one warning with a suggestion for ${JSON.stringify(settings)}`, () => {
      expect(parseSettings(settings).notices.map(({ severity }) => severity)).to.eql(["warning"]);
      for (const fragment of advice) expect(listNotices(settings)[0]).to.include(fragment);
    });
  }

  it("suggests nothing for a key of any length that resembles no setting", () => {
    for (const key of ["colour", "", "x".repeat(900_000)])
      expect(listNotices({ [key]: 1 })[0]).to.match(/is an unknown key and is ignored\.$/);
  });

  it("accepts built-in tools in any letter case, globs and other tools, and keeps every entry", () => {
    const protectedTools = ["Read", "read ", "rea*", "shell", "github_search", "list"];
    expect(listNotices({ dtc: { protectedTools, protectedFiles: ["raed"] } })).to.eql([]);
    expect(parseSettings({ dtc: { protectedTools: ["reads"] } }).values).to.eql({
      "dtc.protectedTools": ["reads"],
    });
  });
});
