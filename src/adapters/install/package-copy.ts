import fs from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse } from "jsonc-parser";
import validVersion from "semver/functions/valid.js";
import { PACKAGE_NAME } from "../../application/ports/installation.js";
import { readConfigFile } from "../config/config-file.js";
import { toObject, toNonEmptyString, type JsonObject } from "../opencode/shared/json-guards.js";

export function readManifest(directory: string): JsonObject {
  try {
    return toObject(parse(readConfigFile(join(directory, "package.json"))));
  } catch {
    return {};
  }
}

export const readVersion = (directory: string) =>
  validVersion(toNonEmptyString(readManifest(directory).version)) ?? "0.0.0";

/** Compares the contents of two packages, because different builds of a checkout have the same version. */
export function isSameBuild(directory: string, otherDirectory: string): boolean {
  const readBuildFiles = (root: string) =>
    ["../package.json", ...fs.readdirSync(join(root, "dist"), { recursive: true, encoding: "utf8" }).sort()]
      .map((name) => join(root, "dist", name))
      .map((file) => fs.statSync(file).isFile() && fs.readFileSync(file));
  const isPackage = ["dist", "package.json"].every((name) => fs.existsSync(join(directory, name)));
  return isPackage && isDeepStrictEqual(readBuildFiles(directory), readBuildFiles(otherDirectory));
}

/** Classifies what is at `path`. A checkout, or anything else that may contain user data, is "foreign". */
export function classifyPath(path: string): "missing" | "link" | "copy" | "foreign" {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return "missing";
  if (stats.isSymbolicLink()) return "link";
  const isCheckout = [".git", "src"].some((name) => fs.existsSync(join(path, name)));
  return readManifest(path).name === PACKAGE_NAME && !isCheckout ? "copy" : "foreign";
}

/** Replaces `target` by a rename, so a running OpenCode never sees a partial package. Follows no link there. */
export function copyPackage(source: string, target: string): void {
  fs.mkdirSync(dirname(target), { recursive: true });
  using staging = fs.mkdtempDisposableSync(join(dirname(target), ".setup-"));
  for (const name of ["dist", "package.json", "LICENSE"])
    fs.cpSync(join(source, name), join(staging.path, "new", name), { recursive: true, dereference: true });
  if (classifyPath(target) !== "missing") fs.renameSync(target, join(staging.path, "old"));
  fs.renameSync(join(staging.path, "new"), target);
}
