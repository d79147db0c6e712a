import { expect } from "chai";
import {
  createExplicitSession,
  createModel,
  createStep,
  createTurn,
  readFile,
  repeatItems,
  writeFile,
} from "../simulation/explicit-session.js";
import { createPlugin } from "../simulation/plugins.js";
import { simulateSession } from "../simulation/simulate.js";

/** Returns a session on OpenCode 1 whose last message has `promptBytes` and is refused. */
const createPasteSession = (promptBytes) =>
  createExplicitSession({
    model: createModel(32_000, 4_000, 3.4),
    reportsOverflow: true,
    turns: [
      ...repeatItems(3, createTurn([], { promptBytes: 15_000 })),
      createTurn([]),
      createTurn([createStep(readFile(20))], { promptBytes }),
    ],
  });

for (const profile of ["standard", "lean"]) {
  describe(`user messages that don't fit, under ${profile}`, function () {
    this.timeout(60_000);

    it("sends a long paste once, unchanged, when OpenCode 1 repeats it after a refusal", async () => {
      const session = createPasteSession(52_000);
      const paste = session.turns.at(-1).text;

      const { finished, rejected, requests } = await simulateSession(session, createPlugin({ profile }));

      expect({ finished, rejected }).to.eql({ finished: true, rejected: 1 });
      for (const { blocks, storedMessages } of requests.slice(-2)) {
        expect(storedMessages.filter(({ text }) => text === paste)).to.have.length(2);
        const userTexts = blocks.filter(({ role }) => role === "user").map(({ text }) => text);
        expect(userTexts.slice(-2)).to.eql(["[DCP: this message is repeated in full below.]", paste]);
      }
    });

    it("sends a repeated paste once to the next compaction too", async () => {
      const session = createPasteSession(66_000);

      const { finished, requests } = await simulateSession(session, createPlugin({ profile }));

      expect(finished).to.equal(true);
      const { blocks, storedMessages } = requests.findLast(({ purpose }) => purpose === "compaction");
      const isPaste = ({ text }) => text === session.turns.at(-1).text;
      expect([storedMessages.filter(isPaste).length, blocks.filter(isPaste).length]).to.eql([2, 1]);
    });

    it("keeps all text and the latest images for a smaller compaction model, and marks the other images", async () => {
      const session = createExplicitSession({
        major: 2,
        model: createModel(96_000, 8_000, 4.3, { imageTokens: 1_300 }),
        compactionModel: createModel(64_000, 8_000, 3.9, { id: "compactor", imageTokens: 3_300 }),
        turns: repeatItems(40, createTurn([createStep(writeFile(20))], { image: true, promptBytes: 2_000 })),
      });

      const { finished, requests } = await simulateSession(session, createPlugin({ profile }));

      expect(finished).to.equal(true);
      const { blocks, storedMessages } = requests.find(({ purpose }) => purpose === "compaction");
      const messages = storedMessages.filter(({ role }) => role === "user");
      expect(blocks.map(({ text }) => text)).to.include.members(messages.map(({ text }) => text));
      const kinds = blocks
        .filter(({ kind, text }) => kind === "image" || text === "[DCP omitted an image here.]")
        .map(({ kind }) => kind);
      expect(kinds).to.eql([...repeatItems(messages.length - 3, "text"), ...repeatItems(3, "image")]);
    });
  });
}
