// Fetches the OpenCode binaries and ripgrep from npm, once.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { HOSTS_DIRECTORY, OLD_V1, V1, V2 } from "./hosts.js";

const listMissingHosts = () => [V1, OLD_V1, V2].filter(({ binary }) => !existsSync(binary));
const runNpm = (args) => execSync(`npm ${args} --ignore-scripts`, { cwd: HOSTS_DIRECTORY, stdio: "inherit" });

if (listMissingHosts().length > 0) {
  console.log("Fetching OpenCode 1.14.34, 1.19.6 and 2.2.5 (600 MB on disk, once)...");
  runNpm("ci");
}
// The lock file has only the Linux builds. Other platforms install theirs by exact version.
if (listMissingHosts().length > 0)
  runNpm(
    `install --no-save ${listMissingHosts()
      .map(({ spec }) => spec)
      .join(" ")}`,
  );
