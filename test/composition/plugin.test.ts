import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "chai";
import { bindEngine } from "../../src/composition/engine.js";
import { DEFAULT_SETTINGS } from "../../src/domain/settings/settings.js";
import { EAGER_SETTINGS, getFoldedIndexes } from "../support/fake-hosts.js";
import { getBundleUrl, ROOT, createTempDirectory } from "../support/paths.js";
import { createBashCall, createHistory, createReadCall, createReadCalls } from "../support/v1-messages.js";

describe("composition", () => {
  it("binds the fold strategies in order", () => {
    const settings = { ...DEFAULT_SETTINGS, "dtc.supersededReads": true };
    const parts = {
      settings,
      catalog: {},
      outputCap: 1,
      projectDirectory: "/p",
      addedStrategies: [{ name: "added" }],
    };
    const [outputFolding] = bindEngine(parts).planner.strategies;
    const { strategies } = outputFolding.budgetFolder;
    expect(strategies.map(({ name }) => name)).to.eql(["redundant", "superseded", "added"]);
  });

  it("builds a bundle whose only export is the plugin, and which folds", async () => {
    const bundle = await import(getBundleUrl("index.js"));
    expect(Object.keys(bundle)).to.eql(["default"]);
    expect(bundle.default).to.have.all.keys("id", "server", "setup");
    expect(
      await getFoldedIndexes(createHistory(createReadCalls(3)), EAGER_SETTINGS, { plugin: bundle.default }),
    ).to.eql([0, 1]);
  });

  it("runs the example in ARCHITECTURE.md", async () => {
    const [, example] = /```js\n([^]*?)```/.exec(readFileSync(join(ROOT, "ARCHITECTURE.md"), "utf8"));
    const directory = createTempDirectory({
      "mine.mjs": example.replace('"opencode-dcp"', JSON.stringify(getBundleUrl("api.js"))),
    });
    const { default: plugin } = await import(pathToFileURL(join(directory, "mine.mjs")).href);
    const messages = createHistory([
      createReadCall("a.ts"),
      createBashCall("npm install", 0),
      createBashCall("npm install", 1),
      createReadCall("b.ts"),
    ]);
    const dtc = { ...EAGER_SETTINGS, maxHistoryTokens: 4_000 };
    expect(await getFoldedIndexes(messages, dtc)).to.eql([0]);
    expect(await getFoldedIndexes(messages, dtc, { plugin })).to.eql([1]);
  });
});
