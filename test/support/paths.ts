import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

/** The repository root, relative to the compiled copy of this file in build/test/support. */
export const ROOT = join(dirname(fileURLToPath(import.meta.url)), "..", "..", "..");

export const getBundleUrl = (name) => pathToFileURL(join(ROOT, "dist", name)).href;

let tempRoot;

/** Creates a directory that contains `files`, a map from path to content. It is deleted when the process exits. */
export function createTempDirectory(files = {}) {
  if (!tempRoot) {
    tempRoot = realpathSync(mkdtempSync(join(tmpdir(), "dcp-")));
    process.once("exit", () => rmSync(tempRoot, { recursive: true, force: true, maxRetries: 3 }));
  }
  return writeFiles(mkdtempSync(join(tempRoot, "t")), files);
}

export function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) {
    const file = join(directory, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  }
  return directory;
}
