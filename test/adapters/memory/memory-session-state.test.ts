import { expect } from "chai";
import { MemorySessionState, MAX_SESSIONS } from "../../../src/adapters/memory/memory-session-state.js";

describe("MemorySessionState", () => {
  it("evicts the least recently used session when it is full", () => {
    const state = new MemorySessionState();
    for (let index = 0; index < 3 * MAX_SESSIONS; index++) {
      state.setPrunePending(`s${index}`, true);
      state.markFirstOccurrence("s0", "topic");
    }
    const last = `s${3 * MAX_SESSIONS - 1}`;
    expect(["s0", "s1", last].map((id) => state.isPrunePending(id))).to.eql([true, false, true]);
  });
});
