import picomatch from "picomatch/posix.js";
import { toAbsolutePath } from "../history/file-path.js";
import { MAX_GLOB_LENGTH } from "../settings/setting-declaration.js";

/** Negation is off, since "!read" would match every other tool. */
const GLOB_OPTIONS = { nonegate: true, dot: true, nocase: true };

/** Web frameworks name directories `(auth)` and `[id]`, so a pattern also matches with these characters escaped. */
const LITERAL_GLOB_CHARACTERS = /[()[\]+@!|]/g;

export type Matcher = (name: string) => boolean;

/** Matches tool names in any letter case. A script's `server.tool` also matches as `server_tool`. */
export function createToolMatcher(patterns: readonly string[]): Matcher {
  if (patterns.length === 0) return () => false;
  const names = new Set(patterns.map((pattern) => pattern.trim()));
  // picomatch throws on a very long pattern, and no provider allows such a name.
  const globs = [...names].filter(({ length }) => length <= MAX_GLOB_LENGTH);
  const matchesGlob = picomatch(globs, GLOB_OPTIONS);
  return (tool) => names.has(tool) || matchesGlob(tool) || matchesGlob(tool.replaceAll(".", "_"));
}

/** Matches absolute paths. A pattern is relative to `projectDirectory`, and a base name matches in any directory. */
export function createFileMatcher(patterns: readonly string[], projectDirectory: string): Matcher {
  if (patterns.length === 0) return () => false;
  const globs = patterns
    .map((pattern) => pattern.trim().replaceAll("\\", "/").replace(/\/$/, "/**"))
    .flatMap((glob) => [glob, glob.replaceAll(LITERAL_GLOB_CHARACTERS, "\\$&")]);
  const { name = [], path = [] } = Object.groupBy(globs, (glob) => (glob.includes("/") ? "path" : "name"));
  const matchesName = picomatch(name, GLOB_OPTIONS);
  const matchesPath = picomatch(path, GLOB_OPTIONS);
  // The directory's name may contain glob characters, so it is stripped from the path, not added to the pattern.
  const prefix = toAbsolutePath(".", projectDirectory).replace(/\/?$/, "/").toLowerCase();
  return (file) =>
    matchesName(file.slice(file.lastIndexOf("/") + 1)) ||
    matchesPath(file) ||
    (file.toLowerCase().startsWith(prefix) && matchesPath(file.slice(prefix.length)));
}
