import { existsSync } from "node:fs";
import { isAbsolute, relative, sep } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { CommandError } from "../../application/ports/command-console.js";
import type { SessionDatabase, SessionExport } from "../../application/ports/session-database.js";
import type { SessionFilter, StoredSession } from "../../application/ports/session-database.js";
import { findWorktree } from "../config/settings-search.js";
import { toNonEmptyString, type JsonObject } from "../opencode/shared/json-guards.js";
import { getErrorMessage } from "../text/plain-text.js";
import { parseColumn, V1_SCHEMA, V2_SCHEMA, type SessionSchema } from "./session-schemas.js";

export const BUSY_TIMEOUT_MS = 5_000;

/** OpenCode 1 assigns this project id to the sessions of every directory outside a repository. */
const GLOBAL_PROJECT_ID = "global";

/** Reads OpenCode's database `file`. Only the command may import this, since the plugins run in Bun. */
export class SqliteSessionDatabase implements SessionDatabase {
  private readonly repositoryRoots = new Map<string, string | undefined>();

  constructor(private readonly file: string) {}

  listSessions({ project, isV1 }: SessionFilter = {}): StoredSession[] {
    const sessions = this.readSessions()
      .filter((session) => isV1 === undefined || session.isV1 === isV1)
      .toSorted((left, right) => right.updatedAtMs - left.updatedAtMs);
    // OpenCode 2 copies the sessions of OpenCode 1 under the same ids.
    const latestCopies = [...Map.groupBy(sessions, ({ id }) => id).values()].flatMap(
      ([first]) => first ?? [],
    );
    return project === undefined ? latestCopies : this.selectProject(latestCopies, project);
  }

  loadSession({ id, isV1 }: StoredSession): SessionExport {
    const schema = isV1 ? V1_SCHEMA : V2_SCHEMA;
    using database = this.openSnapshot();
    // The oldest hosts have no `cost` column.
    const row = database.prepare(`select * from ${schema.table} where id = ?`).get(id);
    if (!row) throw new Error("it has been deleted");
    const { title, directory, revert, cost, time_created: created } = row;
    const partRows = Map.groupBy(database.prepare(schema.partsQuery).all(id), (part) => part.message_id);
    const messageRows = database.prepare(schema.messagesQuery).all(id);
    return {
      info: {
        id,
        title,
        directory,
        cost,
        time: { created },
        revert: revert ? parseColumn(revert) : undefined,
      },
      messages: messageRows.map((message) => schema.toMessage(message, partRows.get(message.id) ?? [])),
    };
  }

  private readSessions(): StoredSession[] {
    if (!existsSync(this.file)) return [];
    try {
      using database = this.openSnapshot();
      const findTable = database.prepare("select name from sqlite_schema where name = ?");
      const schemas = [V1_SCHEMA, V2_SCHEMA].filter(({ table }) => findTable.get(table));
      if (schemas.length === 0) throw new Error("no such table: session");
      return schemas.flatMap((schema) => {
        // Preparing a query validates its tables and columns.
        for (const query of [schema.messagesQuery, schema.partsQuery]) database.prepare(query);
        const rows = database.prepare(schema.sessionsQuery).all();
        return rows.map((row) => this.toStoredSession(row, schema));
      });
    } catch (error) {
      const cause = getErrorMessage(error);
      const problem = cause.startsWith("no such")
        ? "has a schema that this version of DCP doesn't know"
        : "can't be read";
      throw new CommandError(`OpenCode's database ${this.file} ${problem} (${cause}). Nothing was changed.`);
    }
  }

  /** Opens a read transaction, which ends when the connection is disposed. */
  private openSnapshot(): DatabaseSync {
    const database = new DatabaseSync(this.file, { readOnly: true, timeout: BUSY_TIMEOUT_MS });
    database.exec("begin");
    return database;
  }

  private toStoredSession(row: JsonObject, { isV1 }: SessionSchema): StoredSession {
    const directory = String(row.directory);
    return {
      id: String(row.id),
      isV1,
      title: toNonEmptyString(row.title) ?? "",
      directory,
      directoryExists: existsSync(directory),
      projectId: String(row.project_id),
      projectDirectory: this.findRepositoryRoot(directory) ?? directory,
      parentId: toNonEmptyString(row.parent_id),
      forkOriginId: toNonEmptyString(row.fork_session_id),
      createdAtMs: Number(row.time_created),
      updatedAtMs: Number(row.time_updated),
    };
  }

  private selectProject(sessions: readonly StoredSession[], project: string): StoredSession[] {
    const root = this.findRepositoryRoot(project);
    const isLocal = ({ directory }: StoredSession) =>
      this.findRepositoryRoot(directory) === root && isWithin(root ?? project, directory);
    const projectIds = new Set(sessions.filter(isLocal).map(({ projectId }) => projectId));
    projectIds.delete(GLOBAL_PROJECT_ID);
    return sessions.filter((session) => isLocal(session) || projectIds.has(session.projectId));
  }

  private findRepositoryRoot(directory: string): string | undefined {
    return this.repositoryRoots.getOrInsertComputed(directory, findWorktree);
  }
}

function isWithin(parent: string, directory: string): boolean {
  const path = relative(parent, directory);
  return path.split(sep)[0] !== ".." && !isAbsolute(path);
}
