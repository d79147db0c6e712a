import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { EAGER_SETTINGS, getFoldedIndexes } from "../support/fake-hosts.js";
import { getBundleUrl, ROOT } from "../support/paths.js";
import { createHistory, createReadCalls } from "../support/v1-messages.js";

const ONE_RECENT_STEP = { protectRecentSteps: 1, protectRecentTokens: 0 };

describe("the documented package", () => {
  it("keeps its entries, command and shipped files", () => {
    const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    expect(manifest.exports).to.include.keys(".", "./server", "./package.json");
    expect(manifest.peerDependencies["@opencode-ai/plugin"]).to.equal(">=1.4.3 <2");
    expect(manifest.files).to.include.members(["config/dcp.jsonc", "dcp.schema.json"]);
    const entries = [".", "./server"].flatMap((entry) => Object.values(manifest.exports[entry]));
    for (const file of [manifest.main, manifest.bin["opencode-dcp"], ...entries])
      expect(existsSync(join(ROOT, file)), file).to.equal(true);
  });

  it("keeps its exports and the names of its types", async () => {
    const { default: plugin } = await import(getBundleUrl("index.js"));
    const { createDcp } = await import(getBundleUrl("api.js"));
    for (const { id, server, setup } of [plugin, createDcp()])
      expect([id, typeof server, typeof setup]).to.eql(["opencode-dcp", "function", "function"]);
    const words = readFileSync(join(ROOT, "dist", "api.d.ts"), "utf8").match(/\w+/g);
    expect(words).to.include.members(
      "DcpPlugin Extensions Limits Strategy StrategyView ToolOutput".split(" "),
    );
  });
});

describe("the documented plugin", () => {
  const foldWithSettings = async (settings, extensions?) => {
    const { createDcp } = await import(getBundleUrl("api.js"));
    return getFoldedIndexes(
      createHistory(createReadCalls(4, 1_300)),
      {},
      { settings, plugin: createDcp(extensions) },
    );
  };

  it("keeps what its settings do", async () => {
    for (const [dtc, folded] of [
      [{}, []],
      [EAGER_SETTINGS, [0, 1, 2]],
      [{ ...ONE_RECENT_STEP, targetRatio: 0.001 }, [0, 1, 2]],
      [{ ...EAGER_SETTINGS, protectRecentSteps: 3 }, [0]],
      [{ ...EAGER_SETTINGS, protectRecentTokens: 2_000 }, [0, 1]],
      [{ ...EAGER_SETTINGS, maxHistoryTokens: 5_000, batching: "never" }, [0]],
      [{ ...EAGER_SETTINGS, maxHistoryTokens: 5_000, batching: "always" }, [0, 1, 2]],
      [{ ...EAGER_SETTINGS, minimumSavingsTokens: 5_000 }, []],
      [{ ...EAGER_SETTINGS, protectedTools: ["read"] }, []],
    ])
      expect(await foldWithSettings({ dtc }), JSON.stringify(dtc)).to.eql(folded);
  });

  it("keeps the three extensions of createDcp", async () => {
    const views = [];
    const choose = (view) => (views.push(view), view.candidates.slice(-1));
    const dtc = { ...EAGER_SETTINGS, maxHistoryTokens: 5_000 };
    expect(await foldWithSettings({ dtc }, { strategies: [{ name: "newest", choose }] })).to.eql([2]);
    expect(views[0].candidates[0])
      .to.include({ tool: "read" })
      .and.to.include.keys("step", "input", "output", "tokens");
    expect(views[0].visible).to.have.length(4);

    const requestedModels = [];
    const limitsOf = async (model) => (requestedModels.push(model), { context: 2_000, output: 100 });
    const tokenEstimator = { estimate: (text) => text.length * 8 };
    for (const extensions of [{ modelCatalog: { limitsOf } }, { tokenEstimator }])
      expect(await foldWithSettings({ dtc: ONE_RECENT_STEP }, extensions)).to.have.length(3);
    expect(requestedModels[0]).to.include({ providerId: "p", modelId: "model" });
  });
});
