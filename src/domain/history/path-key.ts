import { isAbsolute } from "pathe";
import { toAbsolutePath } from "./file-path.js";

/**
 * A lower-case key for a set of files, so that a few map look-ups find every access to a file. `/a/b` is that file
 * or directory, `/a/*.ts` every such file under `/a`, and `b/c.ts` any path with that suffix.
 */
export type PathKey = string;

const UP_TO_VARIABLE = /^.*(?:[$%*?{}]|^~)[^/]*(?:\/|$)/;
const GLOB_TAIL = /(?:^|\/)[^/]*[*?{].*/;
const EXTERNAL_PATH = /(?<![\w.:/\\-])(?:[a-z]:|~|\.\.|\$\w+|node_modules)?[\\/][^\s"'`:;,()<>|&]+/gi;

/** Returns the key for a command's argument `word`. `directory` is undefined if the working directory is unknown. */
export function toPathKey(word: string, directory: string | undefined): PathKey {
  const path = word.replaceAll("\\", "/");
  const isKnown = !/[$%]|^~/.test(path) && (directory !== undefined || isAbsolute(path));
  if (!isKnown) return toSuffixKey(path.replace(UP_TO_VARIABLE, ""));
  if (!GLOB_TAIL.test(path)) return toAbsolutePath(path, directory ?? "").toLowerCase();
  const name = path.replace(UP_TO_VARIABLE, "");
  if (name) return toSuffixKey(name);
  const start = toAbsolutePath(path.replace(GLOB_TAIL, ""), directory ?? "");
  return (start + toExtensionGlob(path)).toLowerCase();
}

/** Returns the keys of the paths in `text` that a project's own key may not cover. */
export function extractExternalPathKeys(text: string): PathKey[] {
  return Array.from(new Set(text.match(EXTERNAL_PATH)), (path) => toPathKey(path, undefined));
}

function toSuffixKey(path: string): PathKey {
  return path
    .replaceAll("\\", "/")
    .replace(/^(?:\.{0,2}\/)+/, "")
    .toLowerCase();
}

/** Returns every key whose set contains `file`. A project's directory does not contain its `node_modules`. */
export function listMatchingPathKeys(file: string): PathKey[] {
  const path = file.toLowerCase();
  const [keys, extensionGlob] = [[path], toExtensionGlob(path)];
  const start = path.lastIndexOf("/node_modules/") + 1;
  for (let index = path.indexOf("/", start); index >= 0; index = path.indexOf("/", index + 1))
    keys.push(path.slice(index + 1), path.slice(0, index), path.slice(0, index) + extensionGlob);
  return keys.filter(Boolean);
}

function toExtensionGlob(path: string): string {
  return /\.\w+$/.exec(path)?.[0].replace(/^/, "/*") ?? "";
}
