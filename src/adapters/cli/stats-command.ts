import { groupWithSubAgents, StatsCollector } from "../../application/cost/stats-collector.js";
import { CommandError, type CommandConsole } from "../../application/ports/command-console.js";
import type { BilledSession, CostComparer } from "../../application/ports/cost-comparer.js";
import type { ModelRecordStore } from "../../application/ports/model-record-store.js";
import type { SessionDatabase, StoredSession } from "../../application/ports/session-database.js";
import { EmptySessionError, toRecording } from "../exports/export-parser.js";
import { parseSessionInfo } from "../opencode/shared/stored-sessions.js";
import { renderStatsPage } from "../report/page/stats-page.js";
import { renderStatsJson, renderStatsText, type StatsReport } from "../report/stats-report.js";
import { describeSystemError, UsageError } from "./console-output.js";
import { assertNotOverwritingInput, assertSingleOutput, STANDARD_OUTPUT } from "./replay-flags.js";
import { writePage } from "./write-page.js";

export interface StatsFlags {
  /** The start of the period, in milliseconds since the epoch. */
  readonly since?: number;
  readonly project?: boolean;
  readonly json?: boolean;
  readonly html?: string;
}

interface StatsOptions {
  /** Returns a comparer with the settings of the project `directory`. */
  readonly createComparer: (directory: string) => CostComparer;
  readonly databaseFile: string;
  /** The script to embed in the HTML report. */
  readonly pageScript: URL;
}

export class StatsCommand {
  constructor(
    private readonly database: SessionDatabase,
    private readonly records: ModelRecordStore,
    private readonly output: CommandConsole,
    private readonly options: StatsOptions,
  ) {}

  /** Reports on `sessionId` or, by default, on all sessions. Returns false if any was unreadable. */
  async run(sessionId: string | undefined, flags: StatsFlags): Promise<boolean> {
    const { json, html, project } = flags;
    assertSingleOutput(flags);
    if (project && sessionId !== undefined)
      throw new UsageError("give --project or name a session, not both");
    if (html !== undefined && html !== STANDARD_OUTPUT)
      assertNotOverwritingInput(html, [this.options.databaseFile]);

    const report = await this.createReport(sessionId, flags);
    if (json) console.log(renderStatsJson(report));
    else if (html !== STANDARD_OUTPUT) console.log(renderStatsText(report));
    if (html !== undefined)
      await writePage(html, this.options.pageScript, (script) => renderStatsPage(report, script));
    return report.failures.length === 0;
  }

  private async createReport(
    sessionId: string | undefined,
    { since, project }: StatsFlags,
  ): Promise<StatsReport> {
    const stored = this.database.listSessions({ project: project ? process.cwd() : undefined });
    const families = groupWithSubAgents(stored, sessionId);
    if (sessionId !== undefined && families.length === 0)
      throw new CommandError(`${sessionId}: OpenCode has no such session`);

    const collector = new StatsCollector(this.records, since ?? -Infinity);
    const failures: StatsReport["failures"] = [];
    let leanRelativeCost: number | undefined;
    for (const [index, family] of families.entries()) {
      this.output.showProgress(`Reading session ${index + 1} of ${families.length}`);
      const [root] = family as [StoredSession];
      const sessions = family
        .filter(({ updatedAtMs }) => updatedAtMs >= (since ?? -Infinity))
        .flatMap((session) => this.loadSession(session, session !== root, failures) ?? []);
      collector.addSession(root, sessions);
      if (sessionId !== undefined && since === undefined)
        ({ leanRelativeCost } = await this.options
          .createComparer(root.directory)
          .estimateCost(sessions, true));
    }
    this.output.clearProgress();
    return {
      ...collector.getStats(),
      since,
      isSingleSession: sessionId !== undefined,
      leanRelativeCost,
      failures,
    };
  }

  /** Returns undefined if `session` has no response, or is unreadable, which is added to `failures`. */
  private loadSession(
    session: StoredSession,
    isSubAgent: boolean,
    failures: StatsReport["failures"],
  ): BilledSession | undefined {
    const { id, directory } = session;
    try {
      const exported = this.database.loadSession(session);
      return {
        ...toRecording(exported),
        directory,
        isSubAgent,
        isPartial: false,
        hostCost: parseSessionInfo(exported.info).cost,
      };
    } catch (error) {
      if (error instanceof EmptySessionError) return undefined;
      const cause = describeSystemError(error);
      this.output.printError(`${id} was skipped: ${cause}`);
      failures.push({ session: id, cause });
      return undefined;
    }
  }
}
