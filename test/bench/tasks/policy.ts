import { cpSync, existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { SEEDED_CONFIG } from "../../host/support/sandbox.js";
import { writeFiles } from "../../support/paths.js";
import { execFileAsync, installPackage } from "./project.js";
import { readJson } from "./run-store.js";

export const POLICIES = ["none", "standard", "lean", "plugin"];

/** A plugin's other peer dependencies are for its TUI, which a run never loads. */
const PEER_DEPENDENCIES = { "@opencode-ai/plugin": "1.19.3" };

/** Writes OpenCode's config directory for `policy` in `home`, and returns the plugin directories to load. */
export async function setUpPolicy(home, policy, options) {
  const directories = await installPolicy(home, policy, options);
  for (const directory of directories) await checkImport(directory, home, options.opencode);
  return directories;
}

/** Throws if the plugin can't be imported. OpenCode would skip it silently, and the run would measure no plugin. */
async function checkImport(directory, home, opencode) {
  const { exports, main = "index.js" } = readJson(join(directory, "package.json"));
  const server = exports?.["./server"];
  const entry = join(directory, server?.import ?? server?.default ?? server ?? main);
  const script = `await import(${JSON.stringify(entry)}); process.exit()`;
  // `BUN_BE_BUN` makes the executable act as its embedded Bun runtime.
  const env = { BUN_BE_BUN: "1", HOME: home };
  await execFileAsync(opencode, ["--no-install", "--eval", script], { cwd: home, env }).catch(
    ({ stderr }) => {
      throw new Error(`OpenCode can't import the plugin: ${stderr.trim().slice(-400)}`);
    },
  );
}

async function installPolicy(home, policy, { build, plugin, pluginConfig = [] }) {
  const config = writeFiles(join(home, "config", "opencode"), SEEDED_CONFIG);
  const directory = join(home, "extension");
  if (policy === "none") return [];
  if (policy === "plugin") {
    for (const file of pluginConfig) cpSync(file, join(config, basename(file)));
    return [
      existsSync(plugin) ? resolve(plugin) : await installPackage(plugin, directory, PEER_DEPENDENCIES),
    ];
  }
  writeFiles(config, { "dcp.jsonc": JSON.stringify({ autoUpdate: false, profile: policy }) });
  // Copies the build, so that it can't change during the run.
  for (const name of ["package.json", "dist"])
    cpSync(join(build, name), join(directory, name), { recursive: true });
  return [directory];
}
