import { execSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT, createTempDirectory } from "./paths.js";

export const REPOSITORY = { type: "git", url: "git+https://git.example/owner/dcp.git" };

const BUILD_INPUTS = ["src", "config", "package.json", "tsconfig.json"];

let directory;

/** Returns a copy of the checkout, built with a repository in its manifest as the publish workflow does. */
export function getPublishedBuild() {
  if (directory) return directory;
  const copy = createTempDirectory();
  for (const name of BUILD_INPUTS) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  execSync(`npm pkg set repository.type=git "repository.url=${REPOSITORY.url}"`, { cwd: copy });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"), "junction");
  execSync("npm run -s prepare", { cwd: copy });
  return (directory = copy);
}

/** Returns the registry document of a package whose latest `version` names `repository`. */
export const createPackument = (version, repository) =>
  JSON.stringify({ "dist-tags": { latest: version }, versions: { [version]: { repository } } });
