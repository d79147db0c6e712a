import { inject, injectable } from "tsyringe";
import { CommandConsole, CommandError } from "../ports/command-console.js";
import { HostFinder, type HostProgram } from "../ports/host-program.js";
import { SessionDatabase, type StoredSession } from "../ports/session-database.js";
import { createError, createWarning, throwNoHostError, type Diagnostic } from "./diagnostics.js";
import { SessionMigrator } from "./session-migrator.js";

/**
 * Appends a compaction to each OpenCode 1 session that can't continue without DCP. OpenCode 2 needs none,
 * because it truncates the input of its own compaction.
 */
@injectable()
export class HandOver {
  constructor(
    @inject(HostFinder) private readonly hostFinder: HostFinder,
    @inject(SessionDatabase) private readonly database: SessionDatabase,
    @inject(SessionMigrator) private readonly migrator: SessionMigrator,
    @inject(CommandConsole) private readonly output: CommandConsole,
  ) {}

  /** Hands over `sessionId` or, by default, the current project's sessions. Returns false if any failed. */
  async run(program: string | undefined, sessionId: string | undefined): Promise<boolean> {
    const hosts = await this.hostFinder.findHosts(program);
    if (hosts.length === 0) throwNoHostError(program);
    const host = hosts.find(({ isV1 }) => isV1);
    if (!host) {
      this.output.printLine("OpenCode 2 recovers an oversized session by itself, so nothing was changed.");
      return true;
    }
    const sessions = sessionId
      ? this.database.listSessions({ isV1: true }).filter(({ id }) => id === sessionId)
      : this.listReachableSessions(".");
    if (sessionId && sessions.length === 0) throw new CommandError(`OpenCode 1 has no session ${sessionId}.`);
    const counts = await this.migrateSessions(host, sessions);
    if (counts.failed > 0) return false;
    const subject = sessionId ?? "Every session of this project";
    if (counts.migrated === 0)
      this.output.printLine(`${subject} can continue without DCP. Nothing was changed.`);
    return true;
  }

  /** Returns false if any session failed. */
  async runForAllProjects(hosts: readonly HostProgram[]): Promise<boolean> {
    const host = hosts.find(({ isV1 }) => isV1);
    return !host || (await this.migrateSessions(host, this.listReachableSessions())).failed === 0;
  }

  /** Reports the current project's sessions that need a hand-over, by id: a title is conversation text. */
  async checkSessions(host: HostProgram): Promise<Diagnostic[]> {
    const diagnostics: Diagnostic[] = [];
    try {
      for (const session of this.listReachableSessions(".")) {
        if (!(await this.migrator.prepareMigration(host, session))) continue;
        const message = `Session ${session.id} can't continue without DCP.`;
        diagnostics.push(createError(message, "Run hand-over, or setup."));
      }
    } catch {
      diagnostics.push(createWarning("This project's sessions can't be read.", "Run hand-over to see why."));
    }
    return diagnostics;
  }

  private async migrateSessions(host: HostProgram, sessions: readonly StoredSession[]) {
    const counts = { migrated: 0, failed: 0 };
    for (const [index, session] of sessions.entries()) {
      this.output.showProgress(`Checking session ${index + 1} of ${sessions.length}`);
      const name = `${session.id} (${session.title})`;
      try {
        if (!(await this.migrator.migrateSession(host, session))) continue;
        this.output.printLine(`Handed over ${name}: it now ends in a compaction, and every message is kept.`);
        counts.migrated++;
      } catch (error) {
        if (error instanceof CommandError || !(error instanceof Error)) throw error;
        this.output.printError(`${name} in ${session.directory} was not handed over: ${error.message}.`);
        counts.failed++;
      }
    }
    this.output.clearProgress();
    return counts;
  }

  /** Omits sessions whose directory no longer exists. One that is given by id moves to the working directory. */
  private listReachableSessions(project?: string): StoredSession[] {
    return this.database
      .listSessions({ isV1: true, project })
      .filter(({ directoryExists }) => directoryExists);
  }
}
