import { appendFileSync, existsSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { createTempDirectory } from "../support/paths.js";
import { installTarball, packTarball } from "../support/tarball.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { EAGER, isFolded, createReadingTask } from "./support/tasks.js";
import { runDcpCommand } from "./terminal/install.js";
import { INSTALLED } from "./terminal/session.js";

async function expectSuccess(running) {
  const { code, stdout, stderr } = await running;
  expect(code, stdout + stderr).to.equal(0);
  return stdout;
}

describeOnHosts([V1, OLD_V1, V2], "in an empty home", {
  "uses the lean profile after one setup, and doctor agrees @ci-2"(host) {
    const { files, script } = createReadingTask(host, 10, 4_000);
    return withSandbox(host, { files, models: { model: createModelLimit(48_000) } }, async (sandbox) => {
      // The sandbox's own settings only disable the update check.
      renameSync(sandbox.configDirectory, join(sandbox.project, ".opencode"));
      await expectSuccess(runDcpCommand(sandbox, ["setup", "--profile", "lean"]));

      const run = await sandbox.run(script, INSTALLED);
      expectFinishedWithoutCompaction(run);
      expect(run.last.text).to.include("<work-log>");
      expect(await expectSuccess(runDcpCommand(sandbox, ["doctor", "--json"])))
        .to.include("Models listed: 1,")
        .and.to.include("The profile here is lean")
        .and.not.to.include("secret-key");
    });
  },
});

describeOnHosts([V1, V2], "with a tarball that it installed itself", {
  "loads a newer tarball after setup, once, through a config that links into dotfiles @ci-1"(host) {
    const { tarball } = packTarball();
    const newer = join(installTarball(tarball), "node_modules", "opencode-dcp");
    const loads = join(createTempDirectory(), "loads");
    const recordLoadScript = `require("node:fs").appendFileSync(${JSON.stringify(loads)}, "newer\\n");`;
    appendFileSync(join(newer, "dist", "index.js"), recordLoadScript);

    const createConfigText = (entry) =>
      `\uFEFF{\r\n\t"$schema": "https://opencode.ai/config.json",\r\n\t// Mine.\r\n\t"plugin": [${entry}],\r\n}\r\n`;
    const dotfiles = createTempDirectory({
      "my config": createConfigText(JSON.stringify(`opencode-dcp@file:${tarball}`)),
    });
    const { files, script } = createReadingTask(host, 2);
    return withSandbox(host, { files, settings: EAGER }, async (sandbox) => {
      const runAndListFolds = async () => (await sandbox.run(script, INSTALLED)).last.outputs.map(isFolded);
      symlinkSync(join(dotfiles, "my config"), join(sandbox.configDirectory, "opencode.jsonc"));
      expect(await runAndListFolds()).to.eql([true, false]);
      expect(existsSync(loads)).to.equal(false);

      await expectSuccess(runDcpCommand(sandbox, ["setup"], newer));
      expect(await runAndListFolds()).to.eql([true, false]);
      expect(readFileSync(loads, "utf8")).to.equal("newer\n");

      await expectSuccess(runDcpCommand(sandbox, ["uninstall"], newer));
      expect(readFileSync(join(dotfiles, "my config"), "utf8")).to.equal(createConfigText(""));
    });
  },
});
