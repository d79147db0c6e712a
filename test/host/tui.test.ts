import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { runCli } from "../support/child-process.js";
import { ROOT, writeFiles } from "../support/paths.js";
import { packTarball } from "../support/tarball.js";
import { createText } from "../support/text.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { EAGER, isFolded, createReadingTask, createReadWriteTask, getWorkLogLines } from "./support/tasks.js";
import { installDcp } from "./terminal/install.js";
import { withScreen } from "./terminal/screen.js";
import {
  INSTALLED,
  createModelCost,
  createSentLinePattern,
  createSubAgentCall,
  runTurn,
} from "./terminal/session.js";

/** Unless sanitized, this would clear the screen and set the window's title. */
const ESCAPE_SEQUENCE_FILE_NAME = "a\u001B[2J\u001B]0;title\u0007.ts";

/** Sends a prompt from the TUI, and returns its requests once the sidebar shows the last one. */
async function runTurnAndWaitForSidebar(screen, sandbox, script) {
  const requests = await runTurn(screen, sandbox, script);
  await screen.waitForSidebar(createSentLinePattern(requests.at(-1)));
  return requests;
}

describe("the TUI plugin", function () {
  this.timeout(600_000);

  for (const host of [V1, V2]) {
    describe(`in real OpenCode ${host.version}`, () => {
      it("finds a folded line in /dcp-log at 80×24 and pins its file, and keeps the pin in a fork", async () => {
        const { files, script } = createReadingTask(host, 4);
        for (const name of ["f0.ts", "f1.ts"]) files[name] += `\nconst needle = "${name}";`;
        await withSandbox(host, { files, settings: EAGER, caching: true }, async (sandbox) => {
          await installDcp(sandbox);
          const first = await sandbox.run(script, INSTALLED);
          await withScreen(sandbox, { ...INSTALLED, sessionId: first.sessionId }, async (screen) => {
            const duringCommands = sandbox.model.setScript([]);
            await screen.waitForSidebar("outputs folded");
            await screen.resize(80, 24);
            await screen.submitText("/dcp-log");
            await screen.waitForText("The latest request had");
            screen.pressKeys("-l", "Const Needle");
            await screen.waitForText(
              /1 of 2 results[^]*▸ read f1\.ts.*\n.*Not seen \(folded: old\).*\n.*const needle/,
            );
            screen.pressKeys("Down");
            await screen.waitForText("▸ read f0.ts");
            screen.pressKeys("Enter");
            await screen.waitForText("Pinned.");
            await screen.dismissDialog();
            await screen.resize(160, 45);
            await screen.submitText("/dcp-pin");
            await screen.waitForText(/unpin it.*\n.*f0\.ts[^]*Replies.*\n.*Done\./);
            expect(duringCommands).to.eql([]);
          });
          const { last } = await sandbox.resume(first, [], { ...INSTALLED, args: ["--fork"] });
          expect(last.outputs.map(isFolded)).to.eql([false, true, true, false]);
        });
      });

      it("shows what the provider received, across a restart, a prune, a sub-agent and a change of session @ci", async () => {
        const { files, script } = createReadingTask(host, 22);
        files[ESCAPE_SEQUENCE_FILE_NAME] = createText(4_000);
        script[1] = host.read(ESCAPE_SEQUENCE_FILE_NAME);
        await withSandbox(host, { files, caching: true }, async (sandbox) => {
          const { model } = sandbox;
          await installDcp(sandbox);
          const other = await sandbox.run(script.slice(0, 1), { ...INSTALLED, prompt: "The other one." });
          const { sessionId, last } = await sandbox.run(script.slice(0, 20), INSTALLED);
          const session = { ...INSTALLED, sessionId };
          expect(last.folded).to.equal(0);

          await withScreen(sandbox, session, async (screen) => {
            const duringCommands = model.setScript([]);
            expect(await screen.waitForSidebar(createSentLinePattern(last))).to.include("Nothing folded");
            await screen.submitText("/dcp-prune");
            await screen.waitForSidebar("at the next request");
            expect(duringCommands).to.eql([]);
          });

          const before = await withScreen(sandbox, session, async (screen) => {
            expect(await screen.waitForSidebar("at the next request"))
              .to.match(createSentLinePattern(last))
              .and.include("Nothing folded");
            const [pruned, next] = await runTurnAndWaitForSidebar(screen, sandbox, script.slice(20, 21));
            expect(pruned.folded).to.be.above(10);
            expect(next).to.include({ folded: pruned.folded, extendsPrevious: true });

            let sidebarDuringSubAgent;
            const finishSubAgent = () => (
              (sidebarDuringSubAgent = screen.getSidebarLines().join("\n")),
              "Found it."
            );
            const slowRead = host.shell("sleep 2");
            const requests = await runTurnAndWaitForSidebar(screen, sandbox, [
              createSubAgentCall(host),
              script[21],
              slowRead,
              finishSubAgent,
            ]);
            expect(requests[3].text).to.include("Child work.");
            expect(sidebarDuringSubAgent).to.include(`${pruned.folded} old outputs folded in 1 round`);
            expect(screen.getSidebarLines()).to.have.length.at.most(9);
            return screen.getSidebarLines().slice(0, 4);
          });

          await withScreen(sandbox, session, async (screen) => {
            const duringCommands = model.setScript([]);
            await screen.waitForSidebar(before[1]);
            expect(screen.getSidebarLines().slice(0, 4)).to.eql(before);

            await screen.switchSession();
            expect(await screen.waitForSidebar(createSentLinePattern(other.last))).to.include(
              "Nothing folded",
            );
            await screen.switchSession();
            await screen.waitForSidebar(before.join("\n"));

            await screen.resize(80, 24);
            await screen.submitText("/dcp");
            expect(await screen.waitForText(/Spent +no price/))
              .to.include(before[1])
              .and.include("Counting 1 sub-agent");
            await screen.scrollTo(/The lean profile would have cost/);
            await screen.scrollTo(/read .*a\uFFFD\[2J\uFFFD\]0;title\uFFFD\.ts/);
            await screen.scrollTo(/read .*f\d+\.ts +[\d,]+ +folded/);
            screen.pressKeys("End");
            await screen.waitForText(/Step \d+: you or the model asked/);
            screen.pressKeys("PPage", "Home");
            await screen.waitForText(before[1]);
            await screen.dismissDialog();
            expect(duringCommands).to.eql([]);
          });
        });
      });

      it("follows a switch of model, and at 80×24 shows the estimate for lean, applies it, shows the log and pins", async () => {
        const { files, script } = createReadWriteTask(host, 30, 2_500, 4_000);
        files["f2.ts"] = `${createText(1_200)}\n${createText(1_200, "the middle of it")}`;
        const models = {
          model: { ...createModelLimit(400_000), cost: createModelCost(host, 3) },
          small: { ...createModelLimit(240_000), cost: createModelCost(host, 1) },
        };
        await withSandbox(host, { files, models, caching: true }, async (sandbox) => {
          await installDcp(sandbox);
          const first = await sandbox.run(script.slice(0, 26), INSTALLED);
          const { last } = await sandbox.resume(first, script.slice(26), {
            ...INSTALLED,
            args: ["-m", "mock/small"],
          });
          const { sessionId } = first;
          const { stdout, stderr } = await runCli(
            ["replay", sessionId, "--opencode", host.binary, "--json"],
            {
              cwd: sandbox.project,
              env: await sandbox.getEnvironment([]),
              timeout: 200_000,
            },
          );
          const { guessed } = JSON.parse(stdout);
          expect(guessed, `OpenCode gave no list of models.\n${stderr}`).to.eql([]);

          await withScreen(sandbox, { ...INSTALLED, sessionId }, async (screen) => {
            expect(await screen.waitForSidebar("no plugin"))
              .to.match(createSentLinePattern(last))
              .and.match(new RegExp(`^${last.folded} old outputs folded`, "m"));

            await screen.resize(80, 24);
            await screen.submitText("/dcp");
            await screen.waitForText("No plugin (estimate)");
            await screen.scrollTo(/The lean profile would have cost/);
            await screen.dismissDialog();

            sandbox.useSettings({ profile: "lean" });
            const sendPrompt = async (ending) => (await runTurn(screen, sandbox, [], ending)).at(-1);
            const logged = await sendPrompt("It is lean now.");
            expect(logged.text).to.not.include("the middle of it");
            await screen.submitText("/dcp-log");
            await screen.waitForText("The latest request had");
            await screen.scrollTo(getWorkLogLines(logged)[0].slice(0, 60));
            await screen.dismissDialog();

            await screen.selectFromList("/dcp-pin", "f2.ts");
            await screen.waitForText("Pinned.");
            expect((await sendPrompt("It is pinned now.")).text).to.include("the middle of it");
          });
        });
      });

      it("from the tarball, toasts a notice, never overflows while paused, and updates after a compaction", async () => {
        const { files, script } = createReadingTask(host, 50);
        const settings = { dtc: { targetRatio: 0.4, protectRecentSteps: "four" } };
        await withSandbox(
          host,
          { files, settings, caching: true, models: { model: createModelLimit(100_000) } },
          async (sandbox) => {
            await installDcp(sandbox, packTarball().tarball);
            const { sessionId } = await sandbox.run([], INSTALLED);
            const session = { ...INSTALLED, sessionId };
            const controls = join(sandbox.home, "data", "opencode", "dcp", "controls");

            await withScreen(sandbox, session, async (screen) => {
              await screen.waitForText("dtc.protectRecentSteps");
              const duringCommands = sandbox.model.setScript([]);
              await screen.submitText("/dcp-pause");
              await screen.waitForSidebar("Paused");
              expect(duringCommands).to.eql([]);
            });

            const before = await withScreen(sandbox, session, async (screen) => {
              await screen.waitForSidebar("Paused");
              const requests = await runTurnAndWaitForSidebar(screen, sandbox, script);
              expect(requests.filter(({ rejected, isCompaction }) => rejected || isCompaction)).to.eql([]);
              const firstRound = requests.findIndex(({ folded }) => folded > 0);
              // Without the pause, the first round would start at about 45,000 tokens.
              expect(requests[firstRound - 1].tokens).to.be.above(65_000);

              await screen.submitText("/dcp-pause");
              await screen.waitForSidebar("Resumes at the next request");

              await screen.submitText("/compact");
              await screen.waitForSidebar("tokens to send");
              const { folded } = (await runTurnAndWaitForSidebar(screen, sandbox, script.slice(0, 20))).at(
                -1,
              );
              await screen.waitForSidebar(`${folded} old outputs folded`);
              expect(await screen.waitForSidebar("no plugin")).to.not.include("since the latest compaction");
              return screen.getSidebarLines().slice(0, 4).join("\n");
            });

            await withScreen(sandbox, session, async (screen) => {
              expect(await screen.waitForSidebar("tokens sent")).to.include(before);
            });
            expect(readdirSync(controls)).to.eql([`${sessionId}.json`]);
          },
        );
      });
    });
  }

  it("reports a missing server plugin", async () => {
    await withSandbox(V1, {}, async (sandbox) => {
      writeFiles(sandbox.configDirectory, { "tui.json": JSON.stringify({ plugin: [ROOT] }) });
      const { sessionId } = await sandbox.run([], { plugins: [] });
      await withScreen(sandbox, { plugins: [], sessionId }, async (screen) => {
        await screen.waitForSidebar("server plugin is missing");
        await screen.submitText("/dcp");
        await screen.waitForText("opencode.json");
      });
    });
  });

  it(`is inactive in real OpenCode ${OLD_V1.version}, where the server plugin still folds`, async () => {
    const { files, script } = createReadingTask(OLD_V1, 2);
    await withSandbox(OLD_V1, { files, settings: EAGER }, async (sandbox) => {
      await installDcp(sandbox);
      const { sessionId } = await sandbox.run([], INSTALLED);
      await withScreen(sandbox, { ...INSTALLED, sessionId }, async (screen) => {
        await screen.waitForText("Done.");
        const requests = sandbox.model.setScript([...script, "Finished."]);
        await screen.submitText("Go on.");
        expect(await screen.waitForText("Finished.")).to.not.match(/error|failed/i);
        expect(requests.at(-1).outputs.map(isFolded)).to.eql([true, false]);
      });
    });
  });
});
