import { expect } from "chai";
import { createArray } from "../support/text.js";
import { V1, V2 } from "./support/hosts.js";
import { withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { EAGER, LEAN, getWorkLogLines } from "./support/tasks.js";

const createCode = (name) => createArray(30, (index) => `${name}${index}();\n`).join("");
const files = Object.fromEntries(
  ["replaced", "patched", "untouched"].map((name) => [`${name}.ts`, createCode(name)]),
);

describeOnHosts([V1, V2], "with files attached to a message", {
  async "removes or marks a copy that was replaced, and warns about one that a command changed"(host) {
    const config = { [host.major === 1 ? "snapshot" : "snapshots"]: false };
    await withSandbox(host, { files, config, settings: { ...LEAN, ...EAGER } }, async (sandbox) => {
      const script = [
        host.shell("true"),
        host.write("replaced.ts", createCode("fresh")),
        host.shell("sed -i s/patched/changed/ patched.ts"),
        ...createArray(8, () => host.shell("seq 3000")),
      ];
      const args = Object.keys(files).flatMap((file) => ["--file", file]);
      const run = await sandbox.run(script, { args, prompt: "Tidy these." });
      expectFinishedWithoutCompaction(run);
      expect(run.requests[0].text).to.include("replaced29");
      const log = getWorkLogLines(run.last).join("\n");
      // The command line of OpenCode 2 puts each file into the user's own text, which never changes.
      // The log then shows the write that replaced it.
      if (host === V2) expect(log).to.include(`write replaced.ts\n${createCode("fresh")}`);
      else
        expect(run.last.text).to.include("DCP removed the copy of replaced.ts").and.not.include("replaced29");
      expect(run.last.text).to.include("Tidy these.").and.include("untouched29");
      expect(log).to.match(/may have changed files shown before it: .*patched\.ts/);
    });
  },
});
