import type { InjectionToken } from "tsyringe";

export interface StoredSession {
  readonly id: string;
  /** True if OpenCode 1 stored it, and false for OpenCode 2. */
  readonly isV1: boolean;
  readonly title: string;
  readonly directory: string;
  readonly directoryExists: boolean;
  /** The host's id, which all worktrees of a repository share. */
  readonly projectId: string;
  /** The root of the repository that contains `directory`, or else `directory`. */
  readonly projectDirectory: string;
  /** For a sub-agent's session, the session that started it. */
  readonly parentId: string | undefined;
  /** For a fork, the session whose history it copied. The copied messages are older than `createdAtMs`. */
  readonly forkOriginId: string | undefined;
  readonly createdAtMs: number;
  readonly updatedAtMs: number;
}

/** A session in the format of the host's `export` command. `info` has only the fields that DCP reads. */
export interface SessionExport {
  readonly info: Record<string, unknown>;
  readonly messages: readonly Record<string, unknown>[];
}

export interface SessionFilter {
  /** Selects the sessions of the repository that contains this directory or, outside one, those under it. */
  readonly project?: string | undefined;
  readonly isV1?: boolean;
}

/** Reads the sessions of all projects without starting OpenCode. It never writes, and works while OpenCode runs. */
export interface SessionDatabase {
  /**
   * Lists sessions, including those of sub-agents, most recently updated first. Returns none if there is no
   * database, and throws a `CommandError` if it can't be read or its schema is unknown.
   */
  listSessions(filter?: SessionFilter): StoredSession[];
  /** Loads a consistent snapshot of `session`. Throws a one-line message if its rows are invalid. */
  loadSession(session: StoredSession): SessionExport;
}

export const SessionDatabase: InjectionToken<SessionDatabase> = Symbol("SessionDatabase");
