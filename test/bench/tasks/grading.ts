import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createTempDirectory, writeFiles } from "../../support/paths.js";
import { listParts } from "./catalog/chain.js";
import { execFileAsync, setUpProject, readTeamCalls, getTeamDirectory } from "./project.js";

const CHECK_TIMEOUT_MS = 30_000;

/** Creates the argument of a check. Serialized with the check, so it must not reference this module. */
function createCheckContext(require, calls) {
  const git = (...args) => require("node:child_process").execFileSync("git", args, { encoding: "utf8" });
  const splitLines = (text) => text.split("\n").filter(Boolean);
  return {
    assert: require("node:assert/strict"),
    loadModule: (path) => require(require("node:path").resolve(path)),
    readText: (path) => require("node:fs").readFileSync(path, "utf8"),
    listFiles: (...patterns) =>
      splitLines(git("ls-files", "--cached", "--others", ...patterns)).filter((path) =>
        require("node:fs").existsSync(path),
      ),
    listChangedFiles: () => splitLines(git("diff", "--name-only", "--relative", "start")),
    listAddedLines: (path) =>
      splitLines(git("diff", "start", "--", path)).filter((line) => /^\+(?!\+\+)/.test(line)),
    runNode: (args, env) =>
      require("node:child_process").spawnSync(process.execPath, args, { env, encoding: "utf8" }),
    calls,
  };
}

/** Returns each check's result, with a `reason` if it failed. The project's code never runs in this process. */
export async function gradeProject(task, { project, home }) {
  const tools = `(${createCheckContext})(require, ${JSON.stringify(readTeamCalls(home))})`;
  const results = [];
  const checks = listParts(task).flatMap(([directory, part]) =>
    Object.entries(part.checks).map(([name, check]) => ({ directory, name, check })),
  );
  for (const { directory, name, check } of checks) {
    const script = `try { (${check})(${tools}); console.log("passed"); } catch (error) { console.log(error.message); }`;
    const options = { cwd: join(project, directory), timeout: CHECK_TIMEOUT_MS };
    const { stdout } = await execFileAsync(process.execPath, ["-e", script], options).catch((error) => error);
    const passed = /(^|\n)passed\n$/.test(stdout);
    results.push({
      name: directory === "." ? name : `${directory}: ${name}`,
      passed,
      ...(!passed && { reason: stdout.trim().slice(0, 300) || "the check's process failed without output" }),
    });
  }
  return results;
}

/** Grades the initial project, and then the reference solution. */
export async function verifyTask(task) {
  const directories = { project: createTempDirectory(), home: createTempDirectory() };
  await setUpProject(task, directories);
  const untouched = await gradeProject(task, directories);
  for (const [directory, part] of listParts(task))
    await part.reference(createReferenceTools(join(directories.project, directory), directories.home));
  return { untouched, reference: await gradeProject(task, directories) };
}

/** Creates the argument of a task's reference solution, which works in `directory`. */
function createReferenceTools(directory, home) {
  const readText = (path) => readFileSync(join(directory, path), "utf8");
  return {
    readText,
    write: (files) => writeFiles(directory, files),
    replace(path, old, replacement) {
      const edited = readText(path).replace(old, replacement);
      if (edited === readText(path)) throw new Error(`${path} does not contain ${old}`);
      writeFileSync(join(directory, path), edited);
    },
    git: async (...args) => (await execFileAsync("git", args, { cwd: directory })).stdout,
    team: async (...words) => (await execFileAsync(join(getTeamDirectory(home), "team"), words)).stdout,
  };
}
