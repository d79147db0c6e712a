import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { SqliteSessionDatabase } from "../../src/adapters/sqlite/sqlite-session-database.js";
import { runCli } from "../support/child-process.js";
import { createTempDirectory, writeFiles } from "../support/paths.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { createReadingTask } from "./support/tasks.js";
import { createModelCost } from "./terminal/session.js";

for (const host of [V1, OLD_V1, V2]) {
  describe(`opencode-dcp replay with OpenCode ${host.version}`, function () {
    this.timeout(600_000);

    it("takes sessions, windows and prices from the host's files, or from its program", async () => {
      const { files, script } = createReadingTask(host, 12);
      const models = { model: { ...createModelLimit(100_000), cost: createModelCost(host, 3) } };
      await withSandbox(host, { files, models, caching: true }, async (sandbox) => {
        const env = await sandbox.getEnvironment([]);
        const replay = (args, options = {}) =>
          runCli(["replay", ...args], {
            cwd: sandbox.project,
            env: { ...env, PATH: sandbox.project },
            timeout: 200_000,
            ...options,
          });

        const older = await sandbox.run(script.slice(0, 1), { plugins: [] });
        const run = await sandbox.run(script, { plugins: [] });
        const database = new SqliteSessionDatabase(join(env.XDG_DATA_HOME, "opencode", "opencode.db"));
        const exported = await sandbox.export(run.sessionId);
        expect(database.loadSession(database.listSessions()[0]).messages).to.eql(
          JSON.parse(exported).messages,
        );

        const recent = await replay(["--json", "--html", "page.html"]);
        expect(recent.code, recent.stderr).to.equal(0);
        const { conversations, verdict } = JSON.parse(recent.stdout);
        expect(conversations.map(({ file }) => file)).to.eql([run.sessionId, older.sessionId]);
        expect(verdict.policy).to.equal("none");

        const [session] = conversations;
        // This provider reports no cache writes, so the host bills none.
        const prices = { cached: 0.3, fresh: 3, output: 15 };
        expect(session).to.deep.include({
          model: "mock/model",
          window: 100_000,
          outputLimit: 8_000,
          prices,
          requests: 13,
        });
        const billed =
          run.requests.reduce(
            (total, { tokens, cachedTokens }) =>
              total + cachedTokens * prices.cached + (tokens - cachedTokens) * prices.fresh,
            0,
          ) / 1e6;
        // The first request hit the older session's cached prefix.
        const initialCacheSavings = (run.requests[0].cachedTokens * (prices.fresh - prices.cached)) / 1e6;
        expect(session.policies.none.dollars).to.be.closeTo(billed + initialCacheSavings, billed * 0.02);
        expect(session.policies.none.peakPrompt).to.be.closeTo(run.last.tokens, run.last.tokens * 0.01);
        expect(recent.stdout + readFileSync(join(sandbox.project, "page.html"), "utf8")).not.to.include(
          "secret-key",
        );

        writeFiles(sandbox.project, { "saved.json": exported });
        const names = [older.sessionId, "saved.json", "ses_unknown"];
        const named = await replay([...names, "--window", "auto", "--opencode", host.binary, "--json"], {
          env,
        });
        const report = JSON.parse(named.stdout);
        expect(named.code).to.equal(1);
        expect(report.conversations.map(({ requests }) => requests)).to.eql([2, 13]);
        expect(report.conversations[1].policies).to.eql(session.policies);
        expect(named.stderr).to.match(/^opencode-dcp: ses_unknown: OpenCode has no such session/m);

        const emptyDirectory = createTempDirectory();
        const empty = await replay([], {
          cwd: emptyDirectory,
          env: { ...env, PWD: emptyDirectory },
        });
        expect(empty).to.include({ code: 1, stdout: "" });
        expect(empty.stderr).to.match(/^opencode-dcp: OpenCode has no sessions for this directory\. .*\n$/);
        expect(readdirSync(env.TMPDIR).filter((name) => name.startsWith("opencode-dcp"))).to.eql([]);
      });
    });
  });
}
