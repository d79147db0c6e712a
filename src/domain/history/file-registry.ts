import { dirname, isAbsolute } from "pathe";
import { toAbsolutePath } from "./file-path.js";
import { listMatchingPathKeys, type PathKey } from "./path-key.js";
import type { FileEffect, LineRange, ToolCall } from "./transcript.js";

/** The state of a file that a call has read or changed. Only `FileStateIndex` mutates it. */
export interface KnownFile {
  readonly path: string;
  /** Whether a protection rule pins it. */
  readonly isPinned: boolean;
  /** Whether any call has changed it. */
  isChanged: boolean;
  /** The calls that have changed it, in order. */
  readonly changes: ToolCall[];
  /** The copies that make up its current content, oldest first: its latest write or pages, and each later edit. */
  readonly currentCopies: FileCopy[];
  /** The estimated size of `currentCopies`. */
  tokens: number;
  /** The copies without a `nextChange`. Paths that may be one file share it, so a change to either applies to both. */
  changeLog: { readonly unchangedCopies: FileCopy[]; isShared: boolean };
}

/** What one call contains of one file: a page, the whole content, or a change. */
export interface FileCopy {
  readonly call: ToolCall;
  readonly file: KnownFile;
  readonly kind: FileEffect["kind"];
  readonly lines: LineRange | undefined;
  /** The next call that changed the file. A request that includes this copy must include that call. */
  nextChange?: ToolCall;
  /** The step that removed it from `currentCopies`, or `Infinity`. */
  replacedAtStep: number;
}

/** Looks up known files by absolute path, by path in any letter case, or by `PathKey`. */
export class FileRegistry {
  private readonly files = new Map<string, KnownFile>();
  /** macOS and Windows ignore letter case. */
  private readonly filesByLowerCasePath = new Map<string, KnownFile>();
  private readonly filesByKey = new Map<PathKey, KnownFile[]>();
  /** They enter `filesByKey` at the next look-up, which most requests never make. */
  private readonly unindexedFiles: KnownFile[] = [];

  constructor(private readonly isPinnedPath: (path: string) => boolean) {}

  getFile(path: string): KnownFile | undefined {
    return this.files.get(toFileKey(path));
  }

  getFileIgnoringCase(path: string): KnownFile | undefined {
    return this.filesByLowerCasePath.get(path.toLowerCase());
  }

  getOrCreateFile(path: string): KnownFile {
    return this.files.getOrInsertComputed(toFileKey(path), () => {
      const caseVariant = this.getFileIgnoringCase(path);
      const changeLog = caseVariant?.changeLog ?? { unchangedCopies: [], isShared: false };
      changeLog.isShared ||= caseVariant !== undefined;
      const isPinned = this.isPinnedPath(path);
      const file = { path, isPinned, isChanged: false, changes: [], currentCopies: [], tokens: 0, changeLog };
      this.filesByLowerCasePath.set(path.toLowerCase(), file);
      this.unindexedFiles.push(file);
      return file;
    });
  }

  findFilesByKey(pathKey: PathKey): readonly KnownFile[] {
    for (const file of this.unindexedFiles.splice(0))
      for (const key of listMatchingPathKeys(file.path)) this.filesByKey.getOrInsert(key, []).push(file);
    return this.filesByKey.get(pathKey) ?? [];
  }

  /** OpenCode 2 records `path` relative to the repository's root, which is `directory` or an ancestor of it. */
  resolveSnapshotPath(path: string, directory: string): string {
    for (let root = directory; !isAbsolute(path); root = dirname(root)) {
      if (this.getFile(toAbsolutePath(path, root))) return toAbsolutePath(path, root);
      if (dirname(root) === root) break;
    }
    return toAbsolutePath(path, directory);
  }
}

/** Paths with a Windows drive letter are case-insensitive. */
function toFileKey(path: string): string {
  return path[1] === ":" ? path.toLowerCase() : path;
}
