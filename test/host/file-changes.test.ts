import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "chai";
import { createArray } from "../support/text.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { EAGER, LEAN, getWorkLogLines } from "./support/tasks.js";

const formatter = { squeeze: { command: ["sed", "-i", "s/;;/;/", "$FILE"], extensions: [".fmt"] } };
const createCodeBlock = (name) => createArray(30, (index) => `    ${name}${index}();\n`).join("");
const files = {
  "app/built.ts": createCodeBlock("built"),
  "app/untouched.ts": createCodeBlock("untouched"),
  "app/edited.fmt": createCodeBlock("edited"),
  "app/emptied.ts": createCodeBlock("emptied"),
  "app/long.ts": "",
  "app/build.sh": "echo more >> built.ts; : > emptied.ts",
};

describeOnHosts([OLD_V1, V1, V2], "with snapshots and a formatter, in a subdirectory of a repository", {
  async "shows each file as the host recorded it"(host) {
    const config = { formatter, [host.major === 1 ? "snapshot" : "snapshots"]: true };
    const settings = { ...LEAN, dtc: { ...EAGER.dtc, protectedFiles: ["*.ts", "*.fmt"] } };
    await withSandbox(host, { files, config, settings }, async (sandbox) => {
      // That release's snapshots record nothing when run from a subdirectory of the repository.
      const root = join(sandbox.project, host === OLD_V1 ? "app" : "");
      execFileSync(
        "sh",
        ["-c", "git init -q && git add . && git -c user.name=A -c user.email=a@b commit -qm A"],
        { cwd: root },
      );
      sandbox.project = join(sandbox.project, "app");
      const run = await sandbox.run([
        host.shell("true"),
        ...["built.ts", "untouched.ts", "edited.fmt", "emptied.ts"].map((file) => host.read(file)),
        host.read("untouched.ts", { offset: 1, limit: 3 }),
        host.edit("edited.fmt", "    edited9();", "    changed();;\n    added();"),
        host.write("long.ts", `${"x".repeat(3_000)}end\n`),
        host.read("long.ts"),
        host.shell("sh build.sh"),
        host.shell("git stash -q -- missing.ts; git apply --allow-empty /dev/null"),
        host.read("emptied.ts"),
        ...createArray(3, () => host.shell("seq 3000")),
      ]);
      expectFinishedWithoutCompaction(run);
      const log = getWorkLogLines(run.last);
      const warned = log.filter((line) => line.includes("may have changed"));
      expect(warned.map((line) => /\w+\.\w+/.exec(line)[0])).to.eql(["built.ts"]);
      expect(log).to.include.members(["-    edited9();", "+    changed();", "+    added();"]);
      expect(run.last.text).to.include("untouched29").and.include("xend").and.not.include("emptied29");
    });
  },
});

describeOnHosts([OLD_V1, V1, V2], "with snapshots off", {
  async "warns of the copies that a command may have changed, and states no deletion"(host) {
    const config = { [host.major === 1 ? "snapshot" : "snapshots"]: false };
    const settings = { ...LEAN, dtc: { ...EAGER.dtc, protectedFiles: ["*.ts"] } };
    await withSandbox(host, { files, config, settings }, async (sandbox) => {
      const run = await sandbox.run([
        host.shell("true"),
        ...["built.ts", "emptied.ts", "untouched.ts"].map((file) => host.read(`app/${file}`)),
        host.shell("cat <<'END-OF-NOTES'\nIt's done.\nEND-OF-NOTES\nsed -i s/built/made/ app/built.ts"),
        host.shell("mv app/emptied.ts app/emptied.bak && mv app/emptied.bak app/emptied.ts"),
        host.shell('echo "$(wc -l app/untouched.ts)"'),
        ...createArray(8, () => host.shell("seq 3000")),
      ]);
      expectFinishedWithoutCompaction(run);
      const log = getWorkLogLines(run.last).join("\n");
      const warnedFiles = log.match(/(?<=read app\/)\S+(?=.*may have changed)/g);
      expect(warnedFiles).to.eql(["built.ts", "emptied.ts"]);
      expect(log).to.include("untouched29").and.not.include("deleted");
    });
  },
});
