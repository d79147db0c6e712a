import { join } from "node:path";
import { runNode } from "../../support/child-process.js";
import { ROOT } from "../../support/paths.js";
import { installTarball } from "../../support/tarball.js";

/** Runs the `opencode-dcp` command of `packageDirectory`, in the sandbox's home directory and for its host. */
export async function runDcpCommand(sandbox, [name, ...args], packageDirectory = ROOT) {
  const host = name === "uninstall" ? [] : ["--opencode", sandbox.host.binary];
  return runNode([join(packageDirectory, "dist", "cli.js"), name, ...host, ...args], {
    cwd: sandbox.project,
    env: await sandbox.getEnvironment([]),
    timeout: 240_000,
  });
}

/** Installs DCP with `setup`, from `tarball` if given and otherwise from the checkout. */
export async function installDcp(sandbox, tarball) {
  const packageDirectory = tarball ? join(installTarball(tarball), "node_modules", "opencode-dcp") : ROOT;
  const { code, stderr } = await runDcpCommand(sandbox, ["setup"], packageDirectory);
  if (code !== 0) throw new Error(stderr);
}
