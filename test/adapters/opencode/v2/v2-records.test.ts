import { expect } from "chai";
import sinon from "sinon";
import { V2SessionRepository } from "../../../../src/adapters/opencode/v2/v2-session-repository.js";
import { startV2 } from "../../../support/fake-hosts.js";
import { createArray } from "../../../support/text.js";
import {
  createToolCall,
  createHookEvent,
  createReadCall,
  createShellCall,
  createHistory,
} from "../../../support/v2-messages.js";

const SECRET = "what was said";

/** Returns a history with every kind of call whose outcome is only stored, from a provider that repeats its ids. */
function createStoredHistory(steps) {
  const kinds = [
    (index) => createReadCall(`f${index}.ts`, { tokens: 3_000 }),
    (index) => createShellCall(`make ${index}`, { exit: index % 2 }, { tokens: 2_000 }),
    (index) => createShellCall(`sleep ${index}`, { exit: 0, timeout: true }),
    (index) =>
      createToolCall(
        "execute",
        { code: `${index}` },
        { metadata: { error: true, toolCalls: [{ tool: "a.b" }] } },
      ),
    (index) => createReadCall(`g${index}.ts`, { tokens: 3_000 }),
  ];
  const calls = createArray(steps, (index) => kinds[index % kinds.length](index));
  return createHistory(calls, 1).map((message, index) => ({ ...message, time: { created: index * 1_000 } }));
}

describe("OpenCode 2's cached records, when stored history is unavailable", () => {
  for (const profile of ["standard", "lean"]) {
    it(`yield byte-identical requests at every step: ${profile}`, async () => {
      const history = createStoredHistory(55);
      const [reliable, flaky] = [
        await startV2({ settings: { profile } }),
        await startV2({ settings: { profile } }),
      ];
      const sendRequest = async (host, length, isAvailable) => {
        const prefix = history.slice(0, length);
        host.context.session.context = () =>
          isAvailable ? Promise.resolve(prefix) : Promise.reject(new Error());
        const event = createHookEvent(prefix);
        await host.hooks.context(event);
        // Each host has its own directory, which the work log includes.
        return JSON.stringify(event.messages).replaceAll(host.directory, "");
      };
      let shortenedCount = 0;
      for (let length = 2; length <= history.length; length++) {
        const expected = await sendRequest(reliable, length, true);
        await sendRequest(flaky, length - 1, true);
        expect((await sendRequest(flaky, length, false)) === expected, `${length} messages`).to.equal(true);
        if (expected !== JSON.stringify(createHookEvent(history.slice(0, length)).messages)) shortenedCount++;
      }
      expect(shortenedCount).to.be.above(15);
    });
  }

  function createRepository(history) {
    const context = sinon.stub().rejects();
    context.onFirstCall().resolves(history);
    return new V2SessionRepository({ session: { context } });
  }

  it("contain no conversation text", async () => {
    const toolCalls = [{ tool: "a.b", input: SECRET }];
    const script = createToolCall("execute", { code: SECRET }, { metadata: { toolCalls, output: SECRET } });
    const history = [
      ...createHistory([[{ type: "text", text: SECRET }, script]]),
      { type: "user", text: SECRET },
    ];
    expect(JSON.stringify(await createRepository(history).loadRecords("s", "request")))
      .to.include("a.b")
      .and.not.to.include(SECRET);
  });

  it("are not used for another session or after a compaction", async () => {
    const records = createRepository(createStoredHistory(2));
    await records.loadRecords("s", "request");
    expect(await records.loadRecords("other", "request")).to.equal(undefined);
    expect(await records.loadRecords("s", "summary")).to.have.length(3);
    expect(await records.loadRecords("s", "request")).to.equal(undefined);
  });
});
