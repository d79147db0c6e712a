import { expect } from "chai";
import { MOCK_MODEL, V1, V2 } from "./support/hosts.js";
import { createModelLimit, PLUGIN_DIRECTORY, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinished } from "./support/scenarios.js";
import {
  computeRunMetrics,
  EAGER,
  LEAN,
  PRUNE_CALL,
  createReadingTask,
  getWorkLogLines,
  isFolded,
} from "./support/tasks.js";

const getLastFoldCounts = (count, { requests }) => requests.slice(-count).map(({ folded }) => folded);

describeOnHosts([V1, V2], "after dcp_prune", {
  async "breaks a cache once, and keeps the folds across a restart"(host) {
    const { files, script } = createReadingTask(host, 14);
    await withSandbox(host, { files, caching: true }, async (sandbox) => {
      const first = await sandbox.run([...script, PRUNE_CALL, host.read("f0.ts")]);
      const run = await sandbox.resume(first, [host.read("f1.ts")]);
      expect(getLastFoldCounts(5, run)).to.eql([0, 7, 7, 7, 7]);
      expect(computeRunMetrics(run).cacheBreaks).to.equal(1);
    });
  },
});

describeOnHosts([V1, V2], "with settings for an agent", {
  async "applies them to that agent alone, and lets an oversized session change agents"(host) {
    const { files, script } = createReadingTask(host, 30);
    const settings = { dtc: { enabled: false }, agents: { "bu*": { ...LEAN, dtc: { enabled: true } } } };
    const options = { files, settings, caching: true, models: { model: createModelLimit(60_000) } };
    await withSandbox(host, options, async (sandbox) => {
      const args = ["--agent", "plan"];
      const planned = await sandbox.run(script.slice(0, 2), { args });
      expect(JSON.stringify(planned.last.body.tools)).not.to.include("dcp_prune");
      const built = await sandbox.run(script);
      expect(getWorkLogLines(built.last)).not.to.be.empty;
      expectFinished(await sandbox.resume(built, script.slice(0, 3), { args }));
    });
  },
});

/** Each host's HTTP API, as the desktop app and editors use it. `prompt` and `compact` resolve once the session is idle. */
const createApi = (host, post) =>
  host.major === 1
    ? {
        create: async () => (await post("/session", { title: "T" })).id,
        fork: async (id) => (await post(`/session/${id}/fork`)).id,
        prompt: (id, text) => post(`/session/${id}/message`, { parts: [{ type: "text", text }] }),
        compact: (id) => post(`/session/${id}/summarize`, MOCK_MODEL),
      }
    : {
        create: async () => (await post("/api/session", { title: "T" })).data.id,
        fork: async (id) => (await post(`/api/session/${id}/fork`)).data.id,
        prompt: (id, text) =>
          post(`/api/session/${id}/prompt`, { text }).then(() =>
            post(`/api/experimental/session/${id}/wait`),
          ),
        compact: (id) =>
          post(`/api/session/${id}/compact`).then(() => post(`/api/experimental/session/${id}/wait`)),
      };

describeOnHosts([V1, V2], "with a typed command", {
  async "pins and prunes through `opencode run`, also in a fork"(host) {
    const { files, script } = createReadingTask(host, 12);
    await withSandbox(host, { files, caching: true }, async (sandbox) => {
      const listFoldedIndexes = ({ last }) =>
        last.outputs.flatMap((output, index) => (isFolded(output) ? index : []));
      const pinned = await sandbox.run(script, { prompt: "/dcp-pin f1.ts" });
      expect(listFoldedIndexes(pinned)).to.eql([]);
      const pruned = await sandbox.resume(pinned, [], { prompt: "/dcp-prune" });
      expect(listFoldedIndexes(pruned)).to.eql([0, 2, 3, 4]);
      expect(listFoldedIndexes(await sandbox.resume(pruned, [], { args: ["--fork"] }))).to.eql([0, 2, 3, 4]);
    });
  },

  async "keeps a pin and a pause through `opencode serve`, across a compaction and a fork"(host) {
    const { files, script } = createReadingTask(host, 4);
    await withSandbox(host, { files, settings: EAGER, caching: true }, (sandbox) =>
      sandbox.serve([PLUGIN_DIRECTORY], async (post) => {
        const api = createApi(host, post);
        const readAfter = async (id, text) => {
          const requests = sandbox.model.setScript(script);
          await api.prompt(id, text);
          return requests.at(-1).outputs.slice(-4).map(isFolded);
        };
        const id = await api.create();
        expect(await readAfter(id, "/dcp-pin f1.ts")).to.eql([true, false, true, false]);
        expect(await readAfter(id, "/dcp-pause")).to.eql([false, false, false, false]);
        await api.prompt(id, "Go on.");
        await api.compact(id);
        const forkId = await api.fork(id);
        expect(await readAfter(forkId, "Go on.")).to.eql([false, false, false, false]);
        expect(await readAfter(forkId, "/dcp-pause")).to.eql([true, false, true, false]);
        expect(await readAfter(id, "Go on.")).to.eql([false, false, false, false]);
      }),
    );
  },
});

describeOnHosts([V1, V2], "after a checkpoint", {
  async "keeps the summary and the listed file under either profile, also in a fork"(host) {
    const { files, script } = createReadingTask(host, 7);
    const checkpoint = {
      ...PRUNE_CALL,
      input: { summary: "The fault is in f4.", keep: "f4.ts, missing.ts" },
    };
    const standard = { dtc: { protectRecentSteps: 1, protectRecentTokens: 500 } };
    for (const settings of [standard, LEAN]) {
      await withSandbox(host, { files, settings, caching: true }, async (sandbox) => {
        const first = await sandbox.run([...script, checkpoint]);
        const fork = await sandbox.resume(first, [], { args: ["--fork"] });
        expectFinished(fork);
        for (const { text } of [first.last, fork.last]) {
          expect(text).to.include("Kept in full: f4.ts. Matched no file or id in your context: missing.ts.");
          expect([...new Set(text.match(/(?<=\/\/ file )\d/g))]).to.eql(["4", "6"]);
        }
        expect(JSON.stringify(fork.last.body)).to.include("The fault is in f4.");
      });
    }
  },
});
