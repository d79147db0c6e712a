import { execFile } from "node:child_process";
import { join } from "node:path";
import { ROOT, createTempDirectory } from "./paths.js";

/** Removes the command's progress lines from `stderr`, since their presence depends on the machine's speed. */
export const stripProgressLines = (stderr) =>
  stderr.replaceAll(/^(?:Replaying|Reading session) \d+ of .*\n/gm, "");

/** Runs Node with `args` and an empty home directory. Resolves for any exit code. */
export function runNode(args, { cwd = createTempDirectory(), input = "", env = {}, timeout = 25_000 } = {}) {
  const home = createTempDirectory();
  const options = {
    cwd,
    // Node would propagate its coverage variable, and the bundles are excluded from coverage.
    env: { HOME: home, USERPROFILE: home, NODE_V8_COVERAGE: "", ...env },
    maxBuffer: Infinity,
    timeout,
  };
  return new Promise((resolve) => {
    const child = execFile(process.execPath, args, options, (_error, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr: stripProgressLines(stderr) }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

export const runCli = (args, options) => runNode([join(ROOT, "dist", "cli.js"), ...args], options);
