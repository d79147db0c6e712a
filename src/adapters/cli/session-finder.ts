import { existsSync } from "node:fs";
import { CommandError } from "../../application/ports/command-console.js";
import type { Recording } from "../../application/ports/recording.js";
import type { SessionDatabase, StoredSession } from "../../application/ports/session-database.js";
import type { ModelCatalog } from "../../domain/ports/model-catalog.js";
import { listExportFiles, readExport, STANDARD_INPUT } from "../exports/export-files.js";
import { parseExport, toRecording } from "../exports/export-parser.js";
import { createFileCatalog } from "../opencode-program/model-files.js";
import { OpencodeProgram } from "../opencode-program/opencode-program.js";
import { toObject } from "../opencode/shared/json-guards.js";
import { describeSystemError } from "./console-output.js";

const SESSION_ID_PATTERN = /^ses_[\w-]+$/;
const DEFAULT_RECENT_SESSION_COUNT = 10;

export interface SessionSource {
  readonly name: string;
  /** The export's file. Undefined for a session in OpenCode's database. */
  readonly path?: string;
  readonly session?: StoredSession | undefined;
  /** Rejects with a one-line message. */
  readonly read: () => Promise<Recording>;
}

/** Resolves command-line arguments to sessions, and runs OpenCode only if one of them needs it. */
export class SessionFinder {
  private opencodePromise: Promise<OpencodeProgram> | undefined;

  constructor(
    private readonly database: SessionDatabase,
    private readonly program = "opencode",
  ) {}

  findRecent(count = DEFAULT_RECENT_SESSION_COUNT): SessionSource[] {
    const sessions = this.database
      .listSessions({ project: process.cwd() })
      .filter(({ parentId }) => !parentId);
    if (sessions.length > 0)
      return sessions.slice(0, count).map((session) => this.createSource(session.id, session));
    throw new CommandError(
      "OpenCode has no sessions for this directory. Run this in a project where you have used it, or name an exported file.",
    );
  }

  async findByName(name: string): Promise<SessionSource[]> {
    if (SESSION_ID_PATTERN.test(name) && !existsSync(name))
      return [
        this.createSource(
          name,
          this.database.listSessions().find(({ id }) => id === name),
        ),
      ];
    try {
      return (await listExportFiles(name)).map((path) => ({
        name: path === STANDARD_INPUT ? "standard input" : path,
        path,
        read: async () => parseExport(await readExport(path)),
      }));
    } catch (error) {
      // Defer the error, so that it is reported like that of an unreadable file.
      return [{ name, path: name, read: () => Promise.reject(error) }];
    }
  }

  /** Returns the models for a stored `session` from OpenCode's files, and runs OpenCode only for one that they lack. */
  getCatalog({ isV1, directory }: StoredSession): ModelCatalog {
    return createFileCatalog(isV1, directory, {
      getModelInfo: async (model) => (await this.getOpencode()).getModelInfo(model),
    });
  }

  getOpencode(): Promise<OpencodeProgram> {
    this.opencodePromise ??= OpencodeProgram.detect(this.program).catch((error: unknown) => {
      const cause =
        toObject(error).code === "ENOENT" ? "was not found" : `can't be used (${describeSystemError(error)})`;
      throw new CommandError(
        `${this.program} ${cause}. Name OpenCode's executable with --opencode <program>.`,
      );
    });
    return this.opencodePromise;
  }

  private createSource(id: string, session: StoredSession | undefined): SessionSource {
    const read = async () => {
      if (!session) throw new Error("OpenCode has no such session");
      return toRecording(this.database.loadSession(session));
    };
    return { name: id, session, read };
  }
}
