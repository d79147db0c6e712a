import { setImmediate as settled } from "node:timers/promises";
import { expect } from "chai";
import { createV1Client, EAGER_SETTINGS, MODEL_LIMITS, startV1 } from "../support/fake-hosts.js";
import {
  findFoldedIndexes,
  createHistory,
  assignSessionId,
  createReadCalls,
} from "../support/v1-messages.js";

/** Has no stubs, since a stub retains the arguments of every call. */
const client = createV1Client({ getModels: () => ({ model: { limit: MODEL_LIMITS } }) });

async function measureHeapBytes() {
  await settled();
  gc();
  return process.memoryUsage().heapUsed;
}

describe("memory", () => {
  it("stays flat over 4,000 sessions in one instance, none of which affects the next", async () => {
    const host = await startV1({ dtc: EAGER_SETTINGS, client });
    const messages = createHistory(createReadCalls(2));
    const runSessions = async (from, to) => {
      for (let index = from; index < to; index++) {
        const id = `ses_${index}`.padEnd(1_500, "x");
        await host.startCompaction(id);
        expect(await host.sendAndFindFolds(assignSessionId(id, messages))).to.eql([]);
        expect(await host.sendAndFindFolds(assignSessionId(id, messages))).to.eql([0]);
        await host.prune(id);
      }
      return measureHeapBytes();
    };
    const baselineBytes = await runSessions(0, 2_000);
    // Keeping every session would take over 3 MB.
    expect((await runSessions(2_000, 4_000)) - baselineBytes).to.be.below(1_000_000);
  });

  it("holds no part of a host's request after it", async () => {
    const host = await startV1({ dtc: EAGER_SETTINGS, client });
    const state = await (async () => {
      const messages = createHistory(createReadCalls(3));
      await host.transform(messages);
      expect(findFoldedIndexes(messages)).to.eql([0, 1]);
      return new WeakRef(messages[1].parts[1].state);
    })();
    await measureHeapBytes();
    expect(state.deref()).to.equal(undefined);
  });
});
