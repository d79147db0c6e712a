// Checks the traits of every tool-calling model in the catalog that OpenCode 1 has built in.
import { expect } from "chai";
import { parseV1ModelInfo } from "../../src/adapters/opencode/v1/v1-catalog.js";
import { identifyModel } from "../../src/domain/budget/model-identity.js";
import { getModelTraits } from "../../src/domain/budget/model-traits.js";
import { V1 } from "./support/hosts.js";
import { withSandbox } from "./support/sandbox.js";

/** The versions that each family has released. */
const VERSION_RANGES = { claude: [3, 5.5], gpt: [3.5, 6.1] };

async function fetchModels() {
  const { all } = await withSandbox(V1, { config: { enabled_providers: undefined } }, (sandbox) =>
    sandbox.serve([], async (_post, _getLog, url) => (await fetch(`${url}/provider`)).json()),
  );
  const entries = all.flatMap(({ models }) => Object.values(models));
  return entries
    .filter(({ capabilities }) => capabilities.toolcall)
    .map((entry) => {
      const [model, info] = [{ providerId: entry.providerID, modelId: entry.id }, parseV1ModelInfo(entry)];
      const identityById = identifyModel(model, {});
      return { entry, identityById, ...identifyModel(model, info), ...getModelTraits(model, info) };
    });
}

describe(`the catalog of real OpenCode ${V1.version} @ci`, function () {
  this.timeout(120_000);
  let models;
  before(async () => (models = await fetchModels()));

  /** Expects that `isSelected` accepts some model, and `isCorrect` each of those. */
  function expectAll(isSelected, isCorrect) {
    const selected = models.filter(isSelected);
    expect(selected).not.to.be.empty;
    const wrong = selected.filter((model) => !isCorrect(model));
    expect(wrong.map(({ label, family, version }) => `${label}: ${family} ${version}`)).to.eql([]);
  }

  it("has over 8,000 models", () => expect(models.length).to.be.above(8_000));

  it("yields only released versions, and none for a name with no number", () => {
    expectAll(
      ({ family, entry }) =>
        family in VERSION_RANGES &&
        /^(claude|gpt)[a-z -]{1,8}\d/i.test(entry.name) &&
        !/realtime|image|live/i.test(entry.name),
      ({ family, version }) => version >= VERSION_RANGES[family][0] && version <= VERSION_RANGES[family][1],
    );
    expectAll(
      ({ entry }) => /^(claude|gpt) [a-z]+ latest$/i.test(entry.name),
      ({ version }) => version === Infinity,
    );
  });

  it("yields the same version from an id alone as from the catalog's fields", () => {
    expectAll(
      ({ identityById: { version } }) => version > 0 && version < Infinity,
      ({ identityById, version }) => identityById.version === version,
    );
  });

  it("identifies each model of a hosted family, and no open-weights model as one", () => {
    expectAll(
      ({ entry }) => entry.family?.startsWith("claude-"),
      ({ family }) => family === "claude",
    );
    expectAll(
      ({ entry }) => /^gpt-(sol|luna|terra|astra)$/.test(entry.family),
      ({ discardsReasoning }) => discardsReasoning,
    );
    expectAll(
      ({ entry }) => /qwen|gemma|llama-|gpt-oss/i.test(entry.id),
      ({ family }) => !(family in VERSION_RANGES),
    );
  });

  it("keeps the reasoning of the families that expect it back", () => {
    expectAll(
      ({ entry }) => /^(kimi|glm|grok|deepseek)/.test(entry.family),
      ({ needsReasoning }) => needsReasoning,
    );
    expectAll(
      ({ bindsThinking }) => bindsThinking,
      ({ needsReasoning }) => !needsReasoning,
    );
  });
});
