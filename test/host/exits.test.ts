import { chmodSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "chai";
import { SqliteSessionDatabase } from "../../src/adapters/sqlite/sqlite-session-database.js";
import { runCli } from "../support/child-process.js";
import { createTempDirectory, writeFiles } from "../support/paths.js";
import { createText, createArray } from "../support/text.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { createModelLimit, SEEDED_CONFIG, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinished, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { LEAN, createReadWriteTask, getWorkLogLines } from "./support/tasks.js";

const WINDOW_TOKENS = 48_000;
const STEP_COUNT = 20;
const REQUEST = "Keep every file in its order.";
const WITHOUT_DCP = { plugins: [] };

/**
 * Calls `use` with a session of three times its window. Its writes alone exceed the window, and neither the standard
 * profile nor the host's compaction can shorten them.
 */
function withOversizedSession(host, options, use) {
  const { files, script } = createReadWriteTask(host, STEP_COUNT, 3_800, 3_600);
  const sandboxOptions = {
    files,
    settings: LEAN,
    models: { model: createModelLimit(WINDOW_TOKENS, 4_000) },
    caching: true,
  };
  return withSandbox(host, { ...sandboxOptions, ...options }, async (sandbox) => {
    const longRun = await sandbox.run(script, { prompt: REQUEST });
    expectFinishedWithoutCompaction(longRun);
    const exportMessages = async ({ sessionId }) => JSON.parse(await sandbox.export(sessionId)).messages;
    const before = await exportMessages(longRun);
    await use({
      sandbox,
      longRun,
      before,
      exportMessages,
      continueSession: (steps, runOptions) =>
        sandbox.run(steps, { args: ["--session", longRun.sessionId], ...runOptions }),
      runCommand: async (args, { cwd = sandbox.project, opencode = host.binary } = {}) =>
        runCli([...args.split(" "), "--opencode", opencode], {
          cwd,
          env: await sandbox.getEnvironment([]),
          timeout: 200_000,
        }),
    });
    expect((await exportMessages(longRun)).slice(0, before.length)).to.eql(before);
  });
}

/** Returns a wrapper of the host's binary that runs the `shell` command before each `import`. */
function stubImportCommand(host, shell) {
  const script = `#!/bin/sh\nif [ "$1" = import ]; then ${shell}; fi\nexec "${host.binary}" "$@"\n`;
  const file = join(createTempDirectory({ opencode: script }), "opencode");
  chmodSync(file, 0o755);
  return { opencode: file };
}

const getDatabaseFile = ({ home }) => join(home, "data", "opencode", "opencode.db");

const listDcpTempFiles = ({ home }) =>
  readdirSync(join(home, "tmp")).filter((name) => name.startsWith("opencode-dcp"));

describeOnHosts([OLD_V1, V1], "when DCP is removed from a session of three times its window", {
  "by hand: doctor names the session, and hand-over lets it continue": (host) =>
    withOversizedSession(
      host,
      {},
      async ({ sandbox, longRun, continueSession, runCommand, exportMessages }) => {
        const shortRun = await sandbox.run([host.read("f0.ts")]);
        const shortBefore = await exportMessages(shortRun);
        expect((await continueSession([], WITHOUT_DCP)).finished, "before the hand-over").to.equal(false);
        const { stdout: doctorOutput } = await runCommand("doctor");
        expect(doctorOutput)
          .to.include(`${longRun.sessionId} can't continue`)
          .and.not.to.include(shortRun.sessionId);

        const requests = sandbox.model.setScript([]);
        const { code, stdout, stderr } = await runCommand("hand-over");
        expect(code, stderr).to.equal(0);
        expect(stdout).to.include(`Handed over ${longRun.sessionId}`).and.not.to.include(shortRun.sessionId);
        const handedOver = await exportMessages(longRun);
        expect((await runCommand(`hand-over ${longRun.sessionId}`)).stdout).to.include("Nothing was changed");
        expect([await exportMessages(longRun), await exportMessages(shortRun)]).to.eql([
          handedOver,
          shortBefore,
        ]);
        expect([...requests, ...listDcpTempFiles(sandbox)]).to.eql([]);

        const run = await continueSession([host.read("f1.ts")], WITHOUT_DCP);
        expectFinishedWithoutCompaction(run);
        expect(run.last.text)
          .to.include(REQUEST)
          .and.to.match(/<work-log>[^]*out5\.ts/)
          .and.not.to.include("dcp_recall");
      },
    ),

  "by uninstall in another project: no project's plugin or config runs, and sessions keep their order": (
    host,
  ) =>
    withOversizedSession(
      host,
      { hasGenericOverflowError: true },
      async ({ sandbox, longRun, continueSession, runCommand }) => {
        const newerRun = await sandbox.run([]);
        const { project } = sandbox;
        const otherProject = (sandbox.project = createTempDirectory());
        await sandbox.run([]);
        sandbox.project = project;

        const markerFile = join(sandbox.home, "plugin-ran");
        const plugin = `import fs from "node:fs"; fs.writeFileSync(${JSON.stringify(markerFile)}, ""); export default async () => ({});`;
        for (const directory of [project, otherProject])
          writeFiles(join(directory, ".opencode"), { ...SEEDED_CONFIG, "plugins/marker.js": plugin });
        writeFiles(project, { "opencode.json": "{ broken" });
        const { code, stdout, stderr } = await runCommand("uninstall", { cwd: otherProject });
        expect([code, existsSync(markerFile)], stderr).to.eql([0, false]);
        expect(stdout.match(/Handed over \w+/g)).to.eql([`Handed over ${longRun.sessionId}`]);

        writeFiles(project, { "opencode.json": "{}" });
        const { info } = JSON.parse(await sandbox.export(longRun.sessionId));
        expect(info).to.include({ directory: project, title: "T" });
        const sessions = new SqliteSessionDatabase(getDatabaseFile(sandbox)).listSessions({ project });
        expect(sessions.map(({ id }) => id)).to.eql([newerRun.sessionId, longRun.sessionId]);
        const continued = await sandbox.run([], { ...WITHOUT_DCP, args: ["--continue"] });
        expect(continued.sessionId).not.to.equal(longRun.sessionId);
        expectFinishedWithoutCompaction(await continueSession([], WITHOUT_DCP));
        expect(existsSync(markerFile), "the plugin runs in a normal turn").to.equal(true);
      },
    ),

  "by uninstall while its turn runs: it is refused by name, nothing is removed, and the turn ends normally": (
    host,
  ) =>
    withOversizedSession(host, {}, async ({ sandbox, longRun, continueSession, runCommand }) => {
      const turn = continueSession([
        host.shell("touch started; until [ -e resume ]; do sleep 0.2; done; echo resumed"),
      ]);
      while (!existsSync(join(sandbox.project, "started")))
        if (await Promise.race([turn, sleep(200)]))
          throw new Error("The turn ended before its command started");
      await runCommand("setup");
      const refused = await runCommand("uninstall");
      writeFiles(sandbox.project, { resume: "" });
      const run = await turn;

      const installPath = join(sandbox.configDirectory, "plugins", "opencode-dcp");
      expect([refused.code, existsSync(installPath)]).to.eql([1, true]);
      expect(refused.stderr).to.match(new RegExp(`${longRun.sessionId} .* its turn is running`));
      expectFinishedWithoutCompaction(run);
      expect(run.last.outputs.at(-1)).to.include("resumed");
      expect((await runCommand("uninstall")).stdout).to.include(`Handed over ${longRun.sessionId}`);
      expect(existsSync(installPath)).to.equal(false);
    }),
});

/** Expects the session to reach a compaction under `settings`, on a provider whose rejection would end the turn. */
const createFallbackScenario = (settings) => (host) =>
  withOversizedSession(host, { hasGenericOverflowError: true }, async ({ sandbox, continueSession }) => {
    sandbox.useSettings(settings);
    // This host's retained tail can start with an assistant message, which the route rejects with or without DCP.
    if (host === OLD_V1) sandbox.config = { compaction: { tail_turns: 0 } };
    const run = await continueSession(
      createArray(18, (index) => host.write(`more${index}.ts`, createText(1_500, `more ${index}`))),
    );
    expectFinished(run);
    expect(getWorkLogLines(run.requests[0])).not.to.be.empty;
    expect(run.compactions).not.to.be.empty;
    expect(getWorkLogLines(run.last)).to.be.empty;
    expect(JSON.stringify(run.requests[0].body.tools).includes("dcp_")).to.equal(settings.enabled !== false);
  });

describeOnHosts([OLD_V1, V1, V2], "a session of three times its window continues", {
  "when DCP is disabled": createFallbackScenario({ enabled: false }),
  "from lean to standard": createFallbackScenario({ profile: "standard" }),
});

describeOnHosts([OLD_V1, V1, V2], "with DCP off for a model", {
  "a request is byte for byte as with no plugin": (host) =>
    withSandbox(
      host,
      { settings: { models: { "mock/*": { dtc: { enabled: false } } } } },
      async (sandbox) => {
        const [off, none] = [await sandbox.run([]), await sandbox.run([], WITHOUT_DCP)];
        const serializeLastRequest = ({ last, sessionId }) =>
          JSON.stringify(last.body).replaceAll(sessionId, "");
        expect(serializeLastRequest(off)).to.equal(serializeLastRequest(none));
      },
    ),
});

describeOnHosts([V1], "when a hand-over fails", {
  "the session is unchanged, no temporary file remains, and the next one succeeds": (host) =>
    withOversizedSession(
      host,
      {},
      async ({ sandbox, longRun, continueSession, runCommand, before, exportMessages }) => {
        const failed = await runCommand(
          "hand-over",
          stubImportCommand(host, 'stat -c "mode %a" "$2" >&2; exit 1'),
        );
        expect(failed.code).to.equal(1);
        expect(failed.stderr).to.match(/was not handed over: .*mode 600/);
        const interrupted = await runCommand("hand-over", stubImportCommand(host, "kill -INT $PPID; exit 1"));
        expect(interrupted).to.include({ code: null, stdout: "" });
        expect(listDcpTempFiles(sandbox)).to.eql([]);
        expect(await exportMessages(longRun)).to.eql(before);

        // Simulates a host crash before the last row is written.
        const withoutLastRow = `sed -i 's/,{[^{]*"type":"compaction"[^}]*}//' "$2"`;
        expect((await runCommand("hand-over", stubImportCommand(host, withoutLastRow))).stderr).to.include(
          "did not store",
        );
        expect((await runCommand("hand-over")).code).to.equal(0);
        expect(await exportMessages(longRun)).to.have.length(before.length + 2);
        expectFinishedWithoutCompaction(await continueSession([], WITHOUT_DCP));
      },
    ),
});

describeOnHosts([V2], "when DCP is removed from a session of three times its window", {
  "hand-over and uninstall change nothing, and the host recovers by itself": (host) =>
    withOversizedSession(
      host,
      {},
      async ({ longRun, continueSession, runCommand, before, exportMessages }) => {
        expect((await runCommand("hand-over")).stdout).to.include("nothing was changed");
        expect((await runCommand("uninstall")).code).to.equal(0);
        expect(await exportMessages(longRun)).to.eql(before);
        expect((await continueSession([], WITHOUT_DCP)).finished).to.equal(true);
      },
    ),
});
