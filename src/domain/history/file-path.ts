import { isAbsolute, resolve } from "pathe";
import type { InjectionToken } from "tsyringe";

/** The base directory of the relative paths in calls and settings. */
export const ProjectDirectory: InjectionToken<string> = Symbol("ProjectDirectory");

/** Almost every path is normalized already, and `resolve` takes as long as the rest of a step. */
const NEEDS_NORMALIZING = /^(?![A-Z]:\/|\/)|\/\.{0,2}(?:\/|$)/;

/** Normalizes `file` against `directory`. Accepts POSIX and Windows paths, since history may come from either. */
export function toAbsolutePath(file: string, directory: string): string {
  const path = (isAbsolute(file) ? file : `${directory}/${file}`).replaceAll("\\", "/");
  return NEEDS_NORMALIZING.test(path) ? resolve("/", path) : path;
}

/** Returns `file` relative to `directory` if it is inside it, and otherwise absolute. */
export function toRelativePath(file: string, directory: string): string {
  const [path, root] = [toAbsolutePath(file, directory), toAbsolutePath(".", directory)];
  if (path === root) return ".";
  return path.startsWith(`${root}/`) ? path.slice(root.length + 1) : path;
}
