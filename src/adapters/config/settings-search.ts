import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { up as findUp } from "empathic/find";
import { up as listAncestors } from "empathic/walk";
import type { Environment } from "../environment/environment.js";

export interface ProjectLocation {
  /** Whose search to mirror. "cli" uses OpenCode 2's, and also reports a file that OpenCode 1 ignores. */
  readonly host: "v1" | "v2" | "cli";
  readonly directory?: string;
  readonly worktree?: string;
}

/**
 * Finds the settings file of the nearest `.opencode` that the host reads. OpenCode 2 searches all ancestors.
 * OpenCode 1 stops at the worktree, but reads `~/.opencode` even if project config is disabled. `ignoredFile`
 * is a nearer file that OpenCode 1 skips.
 */
export function searchProject(
  { home, readsProjectConfig }: Environment,
  { host, directory = process.cwd(), worktree }: ProjectLocation,
): { file?: string; ignoredFile?: string } {
  const ancestors = listAncestors(directory);
  const nearestFile = findNearestSettingsFile(ancestors);
  const v2File = readsProjectConfig.v2 ? nearestFile : undefined;
  if (host === "v2") return { file: v2File };

  const last = host === "cli" ? findWorktree(directory) : worktree;
  const searched = readsProjectConfig.v1 ? listAncestors(directory, { last }) : [];
  const v1File = findNearestSettingsFile([...searched, ...ancestors.filter((path) => path === home)]);
  const ignoredFile = readsProjectConfig.v1 && nearestFile !== v1File ? nearestFile : undefined;
  return { file: host === "v1" ? v1File : v2File, ignoredFile };
}

/** Returns the repository's nearest settings file or, if it has none, the path for one at its root. */
export function findProjectSettingsFile(directory: string): string {
  const root = findWorktree(directory) ?? directory;
  const existingFile = findNearestSettingsFile(listAncestors(directory, { last: root }));
  return existingFile ?? getSettingsFile(join(root, ".opencode"));
}

/** Returns the settings file in `directory`, which need not exist. `dcp.jsonc` takes precedence. */
export function getSettingsFile(directory: string): string {
  const defaultFile = resolve(directory, "dcp.jsonc");
  return [defaultFile, resolve(directory, "dcp.json")].find(existsSync) ?? defaultFile;
}

export function findWorktree(directory: string): string | undefined {
  const gitPath = findUp(".git", { cwd: directory });
  return gitPath && dirname(gitPath);
}

function findNearestSettingsFile(directories: readonly string[]): string | undefined {
  return directories.map((directory) => getSettingsFile(join(directory, ".opencode"))).find(existsSync);
}
