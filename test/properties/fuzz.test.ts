import { expect } from "chai";
import * as fc from "fast-check";
import { readLayer } from "../../src/adapters/config/file-config-layers.js";
import { validateSetting } from "../../src/adapters/config/setting-validation.js";
import { parseExport } from "../../src/adapters/exports/export-parser.js";
import { createReplayer } from "../../src/composition/replay.js";
import { DEFAULT_SETTINGS } from "../../src/domain/settings/settings.js";
import { EAGER_SETTINGS, MODEL_LIMITS, startV1, startV2 } from "../support/fake-hosts.js";
import { CLEARED_PLACEHOLDER } from "../support/text.js";
import * as v1 from "../support/v1-messages.js";
import * as v2 from "../support/v2-messages.js";
import { createCorruptionArbitrary, SEEDED_RUN_OPTIONS } from "./generators.js";

const RUN_OPTIONS = { ...SEEDED_RUN_OPTIONS, numRuns: 700 };
const dtc = { ...EAGER_SETTINGS, supersededReads: true };

const V1_MESSAGES = v1.createHistory([
  v1.createPageRead("/a", 1, 40),
  [v1.createBashCall("ls", 0, 600), { type: "reasoning", text: "Hm." }],
  v1.createReadCall("b", 600),
]);
const V2_STORED = v2.createHistory([
  v2.createReadCall("a", { tokens: 600 }),
  v2.createShellCall("ls", { exit: 0 }, { tokens: 600 }),
  v2.createReadCall("b", { tokens: 600 }),
]);

/** Returns the paths at which `before` and `after` differ. */
function findDifferences(before, after, path = "") {
  if (typeof before !== "object" || typeof after !== "object" || !before || !after)
    return Object.is(before, after) ? [] : [{ path, after }];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => findDifferences(before[key], after[key], `${path}/${key}`));
}

/** Sends corrupted `requests`, and asserts that some still fold and that every change satisfies `isFold`. */
async function expectOnlyFolds(requests, send, isFold) {
  let foldedRunCount = 0;
  const property = fc.asyncProperty(requests, async (request) => {
    const before = structuredClone(request);
    await send(request);
    const changes = findDifferences(before, request);
    expect(changes.filter((change) => !isFold(change))).to.eql([]);
    if (changes.length > 0) foldedRunCount++;
  });
  await fc.assert(property, RUN_OPTIONS);
  expect(foldedRunCount).to.be.within(50, RUN_OPTIONS.numRuns - 50);
}

describe("fuzzing", () => {
  it("OpenCode 1: corrupted messages cause no exception, and no change but fold marks", async () => {
    const { transform } = await startV1({ dtc });
    await expectOnlyFolds(
      createCorruptionArbitrary(V1_MESSAGES),
      transform,
      ({ path, after }) => path.endsWith("/state/time/compacted") && after === 1,
    );
  });

  it("OpenCode 2: a corrupted event or history causes no exception, and no change but placeholders", async () => {
    const { hooks, context } = await startV2({ dtc });
    const send = ({ event, history }) => {
      context.session.context = async () => history;
      return hooks.context(event);
    };
    const requests = createCorruptionArbitrary({ event: v2.createHookEvent(V2_STORED), history: V2_STORED });
    await expectOnlyFolds(
      requests,
      send,
      ({ path, after }) => /^\/event\/.*\/result\/value$/.test(path) && after === CLEARED_PLACEHOLDER,
    );
  });

  it("no hook or tool throws on arbitrary arguments", async () => {
    const [v1Host, v2Host] = [await startV1(), await startV2()];
    const { tool, ...hooks } = v1Host.hooks;
    const tools = [...Object.values(tool), ...Object.values(v2Host.tools)].map(({ execute }) => execute);
    const entries = [...Object.values(hooks), ...Object.values(v2Host.hooks), ...tools];
    const argument = fc.oneof(
      fc.anything(),
      fc.record({
        sessionID: fc.anything(),
        messages: fc.anything(),
        offset: fc.anything({ withNullPrototype: true }),
      }),
    );
    const property = fc.asyncProperty(argument, argument, async (input, output) => {
      const outcomes = await Promise.allSettled(entries.map(async (entry) => entry(input, output)));
      expect(outcomes.filter(({ status }) => status === "rejected")).to.eql([]);
    });
    await fc.assert(property, { ...SEEDED_RUN_OPTIONS, numRuns: 150 });
  });

  it("a corrupted config yields only valid values and one-line notices", async () => {
    const config = {
      debug: true,
      dtc: { targetRatio: 0.5, protectedTools: ["a"], batching: "never" },
      tool: { recall: false },
    };
    const text = JSON.stringify(config, undefined, 1);
    const spliced = fc
      .tuple(fc.nat(text.length), fc.nat(5), fc.string({ unit: "binary" }))
      .map(([index, deleteCount, added]) => text.slice(0, index) + added + text.slice(index + deleteCount));
    const property = fc.property(
      fc.oneof(
        createCorruptionArbitrary(config).map((value) => JSON.stringify(value)),
        spliced,
        fc.json(),
      ),
      (content) => {
        const { values, notices } = readLayer("dcp.jsonc", () => content);
        for (const [key, value] of Object.entries(values))
          expect(validateSetting(key, value)).to.equal(undefined);
        for (const { message } of notices) expect(message).to.match(/^dcp\.jsonc: .+$/);
      },
    );
    await fc.assert(property, RUN_OPTIONS);
  });

  it("any foldableTools pattern starts and folds", async () => {
    const pattern = fc.string({ unit: fc.constantFrom(..."a*?[]{}()!+@|\\/^$,.-"), minLength: 1 });
    const property = fc.asyncProperty(pattern, async (glob) => {
      const host = await startV1({ dtc: { ...EAGER_SETTINGS, foldableTools: [glob] } });
      expect(
        await host.sendAndFindFolds(
          v1.createHistory([
            v1.createReadCall("a"),
            v1.createToolCall("other", {}, ""),
            v1.createReadCall("b"),
          ]),
        ),
      ).to.eql([0]);
    });
    await fc.assert(property, SEEDED_RUN_OPTIONS);
  });

  it("a corrupted export replays to finite metrics, or is rejected with a reason", async () => {
    const policies = ["standard", "lean"].map((id) => ({
      id,
      getSettings: () => ({ ...DEFAULT_SETTINGS, profile: id }),
    }));
    const options = {
      policies,
      window: MODEL_LIMITS.context,
      outputLimit: MODEL_LIMITS.output,
      cache: "recorded",
    };
    const exports = fc.oneof(
      ...[V1_MESSAGES, V2_STORED].map((messages) =>
        createCorruptionArbitrary({ info: { title: "T" }, messages }),
      ),
    );
    const property = fc.asyncProperty(exports, async (value) => {
      let recording;
      try {
        recording = parseExport(Buffer.from(JSON.stringify(value)));
      } catch (error) {
        expect(error.message).to.match(/^(not an OpenCode export|nothing to replay): /);
        return;
      }
      const { runs } = await createReplayer(32_000).replay(recording, options);
      const metrics = [...runs.values()].flatMap(({ totals }) => Object.values(totals));
      expect(metrics.filter((metric) => !(metric >= 0 && metric < Infinity))).to.eql([]);
    });
    await fc.assert(property, RUN_OPTIONS);
  });
});
