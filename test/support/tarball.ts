import { execSync } from "node:child_process";
import { join } from "node:path";
import { ROOT, createTempDirectory } from "./paths.js";

/** Packs the built checkout. */
export function packTarball() {
  const directory = createTempDirectory();
  const output = execSync(`npm pack --json --ignore-scripts --silent --pack-destination "${directory}"`, {
    cwd: ROOT,
    encoding: "utf8",
  });
  const [{ filename, files }] = Object.values(JSON.parse(output));
  return { tarball: join(directory, filename), files: files.map(({ path }) => path) };
}

/** Installs `tarball` in a new project outside the checkout. It runs offline, so no other package is fetched. */
export function installTarball(tarball, files = {}) {
  const project = createTempDirectory({ "package.json": '{ "type": "module" }', ...files });
  execSync(`npm install --offline --ignore-scripts --no-audit "${tarball}"`, { cwd: project, stdio: "pipe" });
  return project;
}
