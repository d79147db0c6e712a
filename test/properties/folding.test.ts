import { expect } from "chai";
import * as fc from "fast-check";
import { TextMap } from "../../src/domain/strategies/text-map.js";
import { getFoldedIndexes, startV1 } from "../support/fake-hosts.js";
import { findFoldedIndexes, listToolParts, stringifyWithoutFoldMarks } from "../support/v1-messages.js";
import { conversationArbitrary, settingsArbitrary, SEEDED_RUN_OPTIONS } from "./generators.js";

/** Runs `check` on arbitrary conversations, and asserts that most runs fold something, so that it is not vacuous. */
async function checkAllConversations(check, numRuns = 60) {
  let foldedRunCount = 0;
  const property = fc.asyncProperty(
    conversationArbitrary,
    settingsArbitrary,
    fc.nat(),
    async (messages, dtc, randomInteger) => {
      const folded = await check(structuredClone(messages), dtc, randomInteger);
      if (folded.length > 0) foldedRunCount++;
    },
  );
  await fc.assert(property, { ...SEEDED_RUN_OPTIONS, numRuns });
  expect(foldedRunCount).to.be.above(numRuns / 2);
}

describe("properties of folding", () => {
  it("only the marker ever changes", () =>
    checkAllConversations(async (messages, dtc) => {
      const original = JSON.stringify(messages);
      await (await startV1({ dtc })).transform(messages);
      expect(stringifyWithoutFoldMarks(messages)).to.equal(original);
      return findFoldedIndexes(messages);
    }));

  it("nothing protected, small or recent folds, even after a prune", () =>
    checkAllConversations(async (messages, dtc, randomInteger) => {
      const host = await startV1({ dtc });
      if (randomInteger % 2) await host.prune();
      await host.transform(messages);
      for (const { state } of listToolParts(messages).filter(({ state }) => state.time.compacted)) {
        expect(state.title).to.equal("eligible");
        expect(state.output.length).to.be.above(1_700);
      }
      const toolSteps = messages.filter((message) => listToolParts([message]).length > 0);
      expect(findFoldedIndexes(toolSteps.slice(-dtc.protectRecentSteps))).to.eql([]);
      return findFoldedIndexes(messages);
    }));

  it("a commit is all or nothing", () =>
    checkAllConversations(async (messages, dtc, randomInteger) => {
      const planned = await getFoldedIndexes(messages, dtc);
      const parts = listToolParts(messages);
      const frozenIndex = randomInteger % parts.length;
      Object.freeze(parts[frozenIndex]?.state.time);
      await (await startV1({ dtc })).transform(messages);
      expect(findFoldedIndexes(messages)).to.eql(planned.includes(frozenIndex) ? [] : planned);
      return planned;
    }));

  it("the same input gives the same folds, from a used instance or a new one", () =>
    checkAllConversations(async (messages, dtc, randomInteger) => {
      const used = await startV1({ dtc });
      await used.sendAndFindFolds(messages.slice(0, randomInteger % messages.length));
      const folded = await used.sendAndFindFolds(messages);
      expect(await used.sendAndFindFolds(messages)).to.eql(folded);
      expect(await getFoldedIndexes(messages, dtc)).to.eql(folded);
      return folded;
    }));

  it("no round undoes a fold, and each starts above the target and frees at least a quarter of it", () =>
    checkAllConversations(async (messages, dtc) => {
      const host = await startV1({ dtc: { ...dtc, batching: "always" }, settings: { debug: true } });
      let previous = { folded: [], saved: 0 };
      for (let length = 1; length <= messages.length; length++) {
        const folded = await host.sendAndFindFolds(messages.slice(0, length));
        const { estimatedBefore, estimatedAfter, target } = host.getStatistics();
        const saved = estimatedBefore - estimatedAfter;
        expect(folded).to.include.members(previous.folded);
        if (folded.length > previous.folded.length) {
          expect(estimatedBefore - previous.saved).to.be.above(target);
          expect(saved - previous.saved).to.be.at.least(target / 4);
        }
        previous = { folded, saved };
      }
      return previous.folded;
    }, 25));

  it("TextMap agrees with a native Map", () => {
    const entry = fc.tuple(
      fc.constantFrom("g", "h"),
      fc.string({ unit: fc.constantFrom("a", "b", "語"), maxLength: 12 }),
    );
    const property = fc.property(fc.array(entry, { maxLength: 300, size: "max" }), (entries) => {
      const [map, native] = [new TextMap(), new Map()];
      for (const [index, [group, text]] of [...entries, ...entries].entries()) {
        if (!native.has(group + text)) native.set(group + text, index);
        expect(map.getOrInsert(group, text, index)).to.equal(native.get(group + text));
      }
    });
    return fc.assert(property, SEEDED_RUN_OPTIONS);
  });
});
