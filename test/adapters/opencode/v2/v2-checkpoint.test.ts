import { expect } from "chai";
import { startV2 } from "../../../support/fake-hosts.js";
import { createText } from "../../../support/text.js";
import { createHookEvent, createModelRef } from "../../../support/v2-messages.js";

const createCheckpoint = (tokens) =>
  "<conversation-checkpoint>\n<summary>\nThe gist.\n</summary>\n\n<recent-context>\n" +
  `[User]: Fix it.\n${createText(tokens)}\n[Assistant]: Nearly there.\n</recent-context>\n</conversation-checkpoint>`;

async function getSentText(text, hook = "context", compaction?) {
  const event = createHookEvent([{ id: "c", type: "user", text }]);
  event.messages[0].content.push({ type: "media" });
  const stored = compaction ? [{ id: "c", type: "compaction", model: createModelRef(), ...compaction }] : [];
  const { hooks, context } = await startV2();
  context.session.context.resolves(stored);
  await hooks[hook](event);
  return event.messages[0].content[0].text;
}

describe("an OpenCode 2 checkpoint that quotes the latest turn", () => {
  it("is sent unchanged if it fits, as is a user message that only contains one", async () => {
    for (const text of [createCheckpoint(30_000), `Look:\n${createCheckpoint(90_000)}`])
      expect(await getSentText(text)).to.equal(text);
  });

  it("has an oversized quotation truncated in the middle, identically for each request purpose", async () => {
    const text = await getSentText(createCheckpoint(200_000));
    expect(text.length / 3.4).to.be.within(12_000, 13_000);
    expect(text).to.match(/The gist[^]*Fix it[^]*DCP left out[^]*Nearly there\.\n<\/recent-context>/);
    expect(await getSentText(createCheckpoint(200_000), "compaction")).to.equal(text);
  });

  const createCompaction = (input, fields = {}) => ({
    reason: "auto",
    tokens: { input, output: 500, reasoning: 0, cache: { read: 0, write: 0 } },
    ...fields,
  });

  it("is truncated to fit the compaction's prompt if only a refusal explains that compaction", async () => {
    const checkpoint = createCheckpoint(20_000);
    const text = await getSentText(checkpoint, "context", createCompaction(15_000));
    expect(text.length / 3.4).to.be.within(6_000, 6_100);
    expect(await getSentText(checkpoint, "generate", createCompaction(15_000))).to.equal(text);
    expect((await getSentText(checkpoint, "context", createCompaction(300))).length / 3.4).to.be.within(
      4_800,
      4_900,
    );
  });

  it("stays whole after a compaction at the threshold, on request, by another model or without usage", async () => {
    const checkpoint = createCheckpoint(20_000);
    for (const compaction of [
      createCompaction(30_000),
      createCompaction(15_000, { reason: "manual" }),
      createCompaction(15_000, { model: createModelRef("small") }),
      createCompaction(0),
    ])
      expect(await getSentText(checkpoint, "context", compaction)).to.equal(checkpoint);
  });
});
