import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { waitForText, HISTORIES, openTui, SERVERS } from "../support/fake-tui.js";
import { createTempDirectory, writeFiles } from "../support/paths.js";
import { SESSION_ID } from "../support/v1-messages.js";

const FILE = "opencode/dcp.jsonc";
const NO_UPDATE_CHECK = { autoUpdate: false };
const FOLDS_EARLY = { dtc: { maxHistoryTokens: 30_000 } };
const formatSettings = (settings) => JSON.stringify({ ...NO_UPDATE_CHECK, ...settings });

for (const [name, start] of Object.entries(SERVERS)) {
  describe(`a saved setting on ${name}`, () => {
    const history = HISTORIES[name](16, 2_500);

    async function startWithSettings(settings) {
      const home = createTempDirectory({ [FILE]: formatSettings(settings) });
      const server = await start({ env: { XDG_CONFIG_HOME: home } });
      const tui = openTui(server);
      await tui.waitForSidebar("No request yet");
      return {
        home,
        server,
        tui,
        save: (content) => writeFiles(home, { [FILE]: content }),
        /** Starts a turn and returns the folds of its first request. */
        nextTurn: async (sessionId = SESSION_ID) => {
          await server.sendPrompt(history, sessionId);
          return server.sendRequest(history, sessionId);
        },
      };
    }

    it("applies from the next message, and not within a turn that another session's message interrupts", async () => {
      const { server, tui, save, nextTurn: runNextTurn } = await startWithSettings({});
      expect(await runNextTurn()).to.eql([]);
      save(formatSettings(FOLDS_EARLY));
      expect(await server.sendRequest(history)).to.eql([]);
      expect(await runNextTurn("ses_child")).to.not.eql([]);
      expect(await server.sendRequest(history)).to.eql([]);
      expect(await runNextTurn()).to.not.eql([]);
      const toasts = await tui.waitForToast("no restart needed: dtc.maxHistoryTokens.");
      expect(toasts.match(/New settings/g)).to.have.length(1);
    });

    const underModels = { models: { "p/*": FOLDS_EARLY } };
    for (const [mistake, before, content, cause] of [
      ["truncated JSON", FOLDS_EARLY, formatSettings(FOLDS_EARLY).slice(0, 30), "invalid JSONC at line 1"],
      ["nothing yet", FOLDS_EARLY, "", "it is empty"],
      [
        "an invalid value",
        FOLDS_EARLY,
        formatSettings({ dtc: { maxHistoryTokens: "30k" } }),
        "last valid value",
      ],
      [
        "a mistyped key",
        FOLDS_EARLY,
        formatSettings({ dtc: { maxHistoryToken: 30_000 } }),
        "maxHistoryToken",
      ],
      ["a truncated entry of `models`", underModels, '{ "models": { "p/*": {', "invalid JSONC"],
      [
        "an invalid value for a model",
        underModels,
        formatSettings({ models: { "p/*": { dtc: 7 } } }),
        "an object",
      ],
    ]) {
      it(`keeps all folds when the file contains ${mistake}, and warns once`, async () => {
        const { tui, save, nextTurn: runNextTurn } = await startWithSettings(before);
        const folded = await runNextTurn();
        expect(folded).to.not.eql([]);
        save(content);
        expect([await runNextTurn(), await runNextTurn()]).to.eql([folded, folded]);
        save(formatSettings({}));
        expect(await runNextTurn()).to.eql([]);
        const toasts = await tui.waitForToast("New settings");
        expect(toasts).to.include(cause);
        expect(toasts.match(/stays in use/g)).to.have.length(1);
      });
    }

    it("can be removed from a file that already had a retired key, or by deleting the file", async () => {
      const { home, save, nextTurn: runNextTurn } = await startWithSettings({ tailTurns: 1, ...FOLDS_EARLY });
      save(formatSettings({ tailTurns: 1 }));
      expect(await runNextTurn()).to.eql([]);
      save(formatSettings(FOLDS_EARLY));
      expect(await runNextTurn()).to.not.eql([]);
      rmSync(join(home, FILE));
      expect(await runNextTurn()).to.eql([]);
    });

    it("is found in a project file that is new", async () => {
      const { server, nextTurn: runNextTurn } = await startWithSettings({});
      writeFiles(server.directory, { ".opencode/dcp.json": formatSettings(FOLDS_EARLY) });
      expect(await runNextTurn()).to.not.eql([]);
    });

    it("turns folding off and on again", async () => {
      const { tui, save, nextTurn: runNextTurn } = await startWithSettings(FOLDS_EARLY);
      save(formatSettings({ ...FOLDS_EARLY, enabled: false }));
      expect(await runNextTurn()).to.eql([]);
      await tui.waitForSidebar('Off: "enabled" is false');
      save(formatSettings(FOLDS_EARLY));
      expect(await runNextTurn()).to.not.eql([]);
    });

    it("asks for a restart for a startup-only key, but not once the key is restored", async () => {
      const { tui, save, nextTurn: runNextTurn } = await startWithSettings({});
      save(formatSettings({ tool: { recall: false } }));
      await runNextTurn();
      save(formatSettings({ debug: true }));
      await runNextTurn();
      await tui.waitForToast("debug");
      expect(tui.toasts).to.eql([
        "Restart OpenCode to apply tool.recall.",
        "New settings, with no restart needed: debug.",
      ]);
    });

    it("logs that enabling needs a restart if DCP was disabled at startup", async () => {
      const { listLogs, logFile } = await start({ settings: { enabled: false } });
      await waitForText("restart OpenCode", () =>
        listLogs ? JSON.stringify(listLogs()) : readFileSync(logFile, "utf8"),
      );
    });
  });
}
