import type { InjectionToken } from "tsyringe";
import type { PathKey } from "./path-key.js";

/** A part of a call that is not proven to be read-only. */
export interface SideEffect {
  /** The program or tool, and then its first arguments. Similar calls share a prefix. */
  readonly signature: readonly string[];
  /** `local` is a check or a file operation, and `external` changes a repository or a server. */
  readonly scope: "local" | "external" | "unknown";
}

/** What a call may have done, judged from its input. It never establishes that a write took place. */
export interface CallAnalysis {
  /** Empty if and only if the call is proven to be read-only. */
  readonly sideEffects: readonly SideEffect[];
  /** The origin of the text that it prints, if that is a file or a server. */
  readonly source: "file" | "server" | undefined;
  /** The operands of its read-only programs. */
  readonly read: readonly PathKey[];
  /** The targets of its redirections and file operations. */
  readonly written: readonly PathKey[];
  /** Whether it may also write any file of the project, and any in `mentioned`. */
  readonly mayWriteAnyFile: boolean;
  /** The paths in its input that can be outside the project. */
  readonly mentioned: readonly PathKey[];
}

export interface CommandAnalyzer {
  /** Analyzes a shell `command` that starts in `directory`. Never throws: what it can't parse is not proven. */
  analyzeCommand(command: string, directory: string): CallAnalysis;
}

export const CommandAnalyzer: InjectionToken<CommandAnalyzer> = Symbol("CommandAnalyzer");
