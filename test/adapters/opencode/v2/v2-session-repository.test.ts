import { expect } from "chai";
import { stub } from "sinon";
import { ZERO_METER } from "../../../../src/adapters/opencode/shared/stored-sessions.js";
import { V2SessionRepository } from "../../../../src/adapters/opencode/v2/v2-session-repository.js";

const model = { providerID: "p", id: "model" };
const createResponse = (id) => ({ id, type: "assistant", model, content: [{ type: "text", text: "Done." }] });
const createCompaction = (id) => ({ id, type: "compaction", model, summary: "So far." });

function createRepository(session, exported = stub().rejects()) {
  const host = { get: async () => ({}), list: async () => ({ data: [] }), ...session };
  return new V2SessionRepository({ session: host }, { meter: ZERO_METER }, () => [], exported);
}

describe("V2SessionRepository", () => {
  it("loads the messages before the latest compaction, with one export for each compaction", async () => {
    const all = [createResponse("a"), createResponse("b"), createCompaction("s"), createResponse("c")];
    const context = async () => all.slice(all.findLastIndex(({ type }) => type === "compaction"));
    const exported = stub().callsFake(async () => [...all]);
    const sessions = createRepository({ context }, exported);
    const addAndReload = async (...added) => {
      all.push(...added);
      const { messages, isPartial } = await (await sessions.loadSession("ses_1")).loadRecordings();
      return [messages.filter(({ isResponse }) => isResponse).length, isPartial, exported.callCount];
    };
    expect(await addAndReload()).to.eql([3, false, 1]);
    expect(await addAndReload(createResponse("d"))).to.eql([4, false, 1]);
    expect(await addAndReload(createCompaction("t"), createResponse("e"))).to.eql([5, false, 2]);
    exported.rejects(new Error("gone"));
    expect(await addAndReload(createCompaction("u"), createResponse("f"))).to.eql([1, true, 3]);
  });

  it("starts at the previous compaction when an undo reverts the latest", async () => {
    const createResponseWithUsage = (id, input) => ({ ...createResponse(id), tokens: { input } });
    const all = [
      createResponseWithUsage("a", 1),
      createCompaction("s"),
      createResponseWithUsage("b", 2),
      createResponseWithUsage("c", 3),
      createCompaction("t"),
      createResponseWithUsage("d", 4),
    ];
    const get = async () => ({ revert: { messageID: "c" } });
    const saved = await createRepository(
      { context: async () => all.slice(4), get },
      async () => all,
    ).loadSession("ses_1");
    const { steps } = (await saved.openNextRequest()).readTranscript({});
    expect([saved.latestRequest.reportedPromptTokens, steps.map(({ id }) => id)]).to.eql([2, ["s", "b"]]);
  });

  it("returns the host's cost for the session and for sub-agents at any depth", async () => {
    const [children, costs] = [
      { root: ["a", "b"], a: ["c"] },
      { root: 8, a: 4, b: 2, c: 1 },
    ];
    const sessions = createRepository({
      context: async ({ sessionID }) => [createResponse(sessionID)],
      get: async ({ sessionID }) => ({ cost: costs[sessionID] }),
      list: async ({ parentID }) => ({ data: (children[parentID] ?? []).map((id) => ({ id })) }),
    });
    const { hostCost, subAgents } = await (await sessions.loadSession("root")).loadRecordings();
    expect([hostCost, ...subAgents.map((child) => child.hostCost)]).to.eql([8, 4, 2, 1]);
  });
});
