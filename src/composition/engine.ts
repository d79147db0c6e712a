import "reflect-metadata/lite";
import { container } from "tsyringe";
import { UnbashCommandAnalyzer } from "../adapters/shell/unbash-command-analyzer.js";
import { ByteTokenEstimator } from "../adapters/text/byte-token-estimator.js";
import type { Engine, Engines } from "../application/ports/engines.js";
import type { LiveSettings } from "../application/settings/live-settings.js";
import { BudgetResolver, OutputCap } from "../domain/budget/budget-resolver.js";
import { CommandAnalyzer } from "../domain/history/command-analyzer.js";
import { ProjectDirectory } from "../domain/history/file-path.js";
import { Planner, PlannerCache } from "../domain/planning/planner.js";
import { ModelCatalog } from "../domain/ports/model-catalog.js";
import { TokenEstimator } from "../domain/ports/token-estimator.js";
import { ApprovedPlanRetentionPolicy } from "../domain/retention/approved-plan-policy.js";
import { LatestFailureRetentionPolicy } from "../domain/retention/latest-failure-policy.js";
import { NamedFileRetentionPolicy } from "../domain/retention/named-file-policy.js";
import { RefetchRetentionPolicy } from "../domain/retention/refetch-policy.js";
import { TaskDocumentRetentionPolicy } from "../domain/retention/task-document-policy.js";
import { RetentionPolicyClass } from "../domain/retention/retention-policy.js";
import { Settings } from "../domain/settings/settings.js";
import { ConsolidationStrategy } from "../domain/strategies/consolidation-strategy.js";
import { OutputFoldingStrategy } from "../domain/strategies/output-folding-strategy.js";
import { WorkLogStrategy } from "../domain/strategies/work-log-strategy.js";
import { FoldStrategy } from "../domain/strategies/fold-strategy.js";
import { RedundancyFolder } from "../domain/strategies/redundancy-folder.js";
import { SupersededReadFolder } from "../domain/strategies/superseded-read-folder.js";

export const RETENTION_POLICIES: readonly RetentionPolicyClass[] = [
  ApprovedPlanRetentionPolicy,
  TaskDocumentRetentionPolicy,
  RefetchRetentionPolicy,
  NamedFileRetentionPolicy,
  LatestFailureRetentionPolicy,
];

export interface EngineParts {
  readonly settings: Settings;
  readonly outputCap: number;
  readonly projectDirectory: string;
  readonly plannerCache?: PlannerCache;
  readonly catalog: ModelCatalog;
  readonly estimator?: TokenEstimator | undefined;
  readonly addedStrategies?: readonly FoldStrategy[] | undefined;
}

/** Binds the domain in a child container of its own. Nothing is bound in the root, which projects would share. */
export function bindEngine(parts: EngineParts): Engine {
  const scope = container
    .createChildContainer()
    .register(Settings, { useValue: parts.settings })
    .register(OutputCap, { useValue: parts.outputCap })
    .register(ProjectDirectory, { useValue: parts.projectDirectory })
    .register(PlannerCache, { useValue: parts.plannerCache ?? new PlannerCache() })
    .register(CommandAnalyzer, { useClass: UnbashCommandAnalyzer })
    .register(ModelCatalog, { useValue: parts.catalog })
    .register(ConsolidationStrategy, { useClass: OutputFoldingStrategy })
    .register(ConsolidationStrategy, { useClass: WorkLogStrategy })
    .register(TokenEstimator, { useValue: parts.estimator ?? new ByteTokenEstimator() });

  // Fold strategies run in the order in which they are bound, before `BudgetFolder`'s oldest-first pass.
  scope.register(FoldStrategy, { useClass: RedundancyFolder });
  if (parts.settings["dtc.supersededReads"]) scope.register(FoldStrategy, { useClass: SupersededReadFolder });
  for (const strategy of parts.addedStrategies ?? []) scope.register(FoldStrategy, { useValue: strategy });
  for (const Policy of RETENTION_POLICIES) scope.register(RetentionPolicyClass, { useValue: Policy });
  return {
    settings: parts.settings,
    budgetResolver: scope.resolve(BudgetResolver),
    planner: scope.resolve(Planner),
  };
}

/** Binds an engine for each set of settings when it is first needed. */
export function bindEngines(live: LiveSettings, parts: Omit<EngineParts, "settings">): Engines {
  const engines = new WeakMap<Settings, Engine>();
  return {
    getEngine(model, agent, sessionId, profile) {
      const loaded = live.getForSession(sessionId);
      const settings = (profile ? loaded.withProfile(profile) : loaded).getForModel(model, agent);
      return engines.getOrInsertComputed(settings, () => bindEngine({ ...parts, settings }));
    },
  };
}
