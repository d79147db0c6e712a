import { execFile } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createTempDirectory, writeFiles } from "../../support/paths.js";
import { listParts } from "./catalog/chain.js";

export const execFileAsync = promisify(execFile);

/** Installs `spec` and `peers` under `prefix` without install scripts, and returns the package's directory. */
export async function installPackage(spec, prefix, peers = {}) {
  writeFiles(prefix, { "package.json": JSON.stringify({ devDependencies: peers }) });
  const flags = ["--ignore-scripts", "--no-audit", "--legacy-peer-deps", "--include=dev"];
  await execFileAsync("npm", ["install", "--prefix", prefix, ...flags, "--", spec]);
  const [name] = Object.keys(JSON.parse(readFileSync(join(prefix, "package.json"), "utf8")).dependencies);
  return join(prefix, "node_modules", name);
}

/** The `team` command simulates external services. It deletes a print-once output after printing it. */
const TEAM_SCRIPT = `#!/usr/bin/env node
const fs = require("node:fs");
const words = process.argv.slice(2);
fs.appendFileSync(__dirname + "/calls", JSON.stringify(words) + "\\n");
const answers = JSON.parse(fs.readFileSync(__dirname + "/answers", "utf8"));
const key = Object.keys(answers).find((name) => (words.join(" ") + " ").startsWith(name + " "));
const once = __dirname + "/once/" + key;
if (!key) process.exitCode = 1;
console.log(fs.existsSync(once) ? fs.readFileSync(once, "utf8") : (answers[key] ?? "team: no such command"));
fs.rmSync(once, { force: true });
`;

export const getTeamDirectory = (home) => join(home, "bin");

/** Creates the initial project, as one commit tagged `start`, and the task's `team` command. */
export async function setUpProject(task, { project, home }) {
  for (const directory of [project, home]) rmSync(directory, { recursive: true, force: true });
  mkdirSync(project, { recursive: true });
  for (const [directory, part] of listParts(task)) {
    const target = join(project, directory);
    if (part.package)
      cpSync(await installPackage(part.package, createTempDirectory()), target, { recursive: true });
    writeFiles(target, part.files ?? {});
  }
  const env = { PATH: process.env.PATH, HOME: home };
  const git = (...args) => execFileAsync("git", args, { cwd: project, env });
  writeFiles(home, { ".gitconfig": "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n" });
  await git("init", "--initial-branch", "main");
  await git("add", "--all");
  await git("commit", "--message", "Start");
  await git("tag", "start");

  const once = Object.entries(task.printedOnce).map(([words, text]) => [`once/${words}`, text]);
  const answers = Object.keys(task.printedOnce).map((words) => [
    words,
    "This was delivered, and is not kept.",
  ]);
  writeFiles(getTeamDirectory(home), {
    ...Object.fromEntries(once),
    "package.json": "{}",
    answers: JSON.stringify({ ...Object.fromEntries(answers), ...task.answers }),
    team: TEAM_SCRIPT,
  });
  chmodSync(join(getTeamDirectory(home), "team"), 0o755);
}

/** Returns the arguments of each call of `team`. */
export function readTeamCalls(home) {
  const file = join(getTeamDirectory(home), "calls");
  const lines = existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : [];
  return lines.map((line) => JSON.parse(line));
}
