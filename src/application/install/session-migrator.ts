import { inject, injectable, type InjectionToken } from "tsyringe";
import { UsageCalibrator } from "../../domain/budget/usage-calibrator.js";
import type { Step } from "../../domain/history/transcript.js";
import type { ModelCatalog } from "../../domain/ports/model-catalog.js";
import { TokenEstimator } from "../../domain/ports/token-estimator.js";
import { CommandError } from "../ports/command-console.js";
import type { Engine } from "../ports/engines.js";
import { SessionLoader, type HostProgram } from "../ports/host-program.js";
import type { StoredSession } from "../ports/session-database.js";
import { buildHandOverSummary } from "./hand-over-summary.js";

/** Creates an engine with the lean profile. */
export type LeanEngineFactory = (projectDirectory: string, catalog: ModelCatalog) => Engine;
export const LeanEngineFactory: InjectionToken<LeanEngineFactory> = Symbol("LeanEngineFactory");

/** Detects and migrates an OpenCode 1 session whose next request would be rejected without DCP. */
@injectable()
export class SessionMigrator {
  constructor(
    @inject(SessionLoader) private readonly loadSession: SessionLoader,
    @inject(LeanEngineFactory) private readonly createLeanEngine: LeanEngineFactory,
    @inject(TokenEstimator) private readonly estimator: TokenEstimator,
  ) {}

  /** Appends a compaction to `session` if it needs one, and returns whether it did. */
  async migrateSession(host: HostProgram, session: StoredSession): Promise<boolean> {
    const migrate = await this.prepareMigration(host, session);
    if (!migrate) return false;
    await migrate();
    // Some versions exit with 0 after a failed import.
    if (await this.prepareMigration(host, session)) throw new Error("OpenCode did not store the compaction");
    return true;
  }

  /** Returns a function that appends the compaction, or undefined if `session` needs none. */
  async prepareMigration(host: HostProgram, session: StoredSession) {
    const exported = this.loadSession(host, session);
    if (!exported.model) return undefined;
    const catalog = host.getProjectCatalog(session.directory);
    // Without the host's models no session can be judged, so this ends the command.
    const modelInfo = await catalog.getModelInfo(exported.model).catch((error: Error) => {
      throw new CommandError(`${host.program} can't list its models: ${error.message}.`);
    });

    const { budgetResolver, planner } = this.createLeanEngine(session.directory, catalog);
    const catalogEntry = await budgetResolver.lookUpModel(exported.model);
    const history = exported.translate(modelInfo);
    const { steps } = history.transcript;
    const budget = budgetResolver.resolveForHistory(catalogEntry, exported.rules, steps);
    if (typeof budget === "string") return undefined;
    const rejectsStaleThinking = budget.traits.bindsThinking && !host.enablesThinkingDrop(budget.modelInfo);
    const isRejected = rejectsStaleThinking && hasStaleThinking(steps);
    if (!isRejected && !UsageCalibrator.exceedsWindowUnfolded(steps, budget)) return undefined;
    return async () => {
      if (exported.isTurnRunning())
        throw new Error("its turn is running. Let the turn end or quit OpenCode, then run this again");
      await exported.appendCompaction(buildHandOverSummary(history, budget, planner, this.estimator));
    };
  }
}

/** Returns true if `steps` have signed thinking whose prefix differs from what the host alone would send. */
function hasStaleThinking(steps: readonly Step[]): boolean {
  if (!steps.some(({ reasoning }) => reasoning?.isEncrypted)) return false;
  const { hasShrunk } = UsageCalibrator.detectPriorFolding(steps);
  return hasShrunk || steps.some(({ thinkingRefusedBy }) => thinkingRefusedBy);
}
