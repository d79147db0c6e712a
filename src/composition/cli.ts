// Imported first: decorators need its polyfill while the other modules load.
import { createReplayer } from "./replay.js";
import { composeCostComparer } from "./cost-comparer.js";
import { bindEngine } from "./engine.js";

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { container } from "tsyringe";
import { StdioConsole } from "../adapters/cli/console-output.js";
import { CliProgram } from "../adapters/cli/program.js";
import { ReplayCommand } from "../adapters/cli/replay-command.js";
import { StatsCommand } from "../adapters/cli/stats-command.js";
import { FileConfigLayers } from "../adapters/config/file-config-layers.js";
import { getSettingsFile } from "../adapters/config/settings-search.js";
import { readEnvironment } from "../adapters/environment/environment.js";
import { FileInstallation } from "../adapters/install/file-installation.js";
import { FileModelRecordStore } from "../adapters/models/file-model-record-store.js";
import { findHosts } from "../adapters/opencode-program/opencode-program.js";
import { V1SessionExport } from "../adapters/opencode-program/v1-session-export.js";
import { V1DatabaseFile } from "../adapters/sqlite/v1-database-file.js";
import { SqliteSessionDatabase } from "../adapters/sqlite/sqlite-session-database.js";
import { ByteTokenEstimator } from "../adapters/text/byte-token-estimator.js";
import type { Strategy } from "../application/extensions.js";
import { LeanEngineFactory } from "../application/install/session-migrator.js";
import { CommandConsole } from "../application/ports/command-console.js";
import { HostFinder, SessionLoader } from "../application/ports/host-program.js";
import { Installation } from "../application/ports/installation.js";
import type { Reporter } from "../application/ports/reporter.js";
import { SessionDatabase } from "../application/ports/session-database.js";
import { CustomStrategyAdapter } from "../application/project/custom-strategy-adapter.js";
import { LoadedSettings } from "../application/settings/loaded-settings.js";
import { ConfigLayers } from "../domain/ports/config-layers.js";
import { TokenEstimator } from "../domain/ports/token-estimator.js";
import { applyDefaults } from "../domain/settings/settings.js";

/** Runs `opencode-dcp` and returns its exit code. `bundleUrl` is that of a bundle in the package's `dist`. */
export function runCommand(args: readonly string[], bundleUrl: string, strategies: readonly Strategy[] = []) {
  const { outputCap, configDirectories, databaseFile, modelsDirectory } = readEnvironment();
  const output = new StdioConsole();
  const reporter: Reporter = { log: (_level, message) => output.printError(message), showToast: () => {} };
  const configLayers = new FileConfigLayers({ host: "cli" });
  const database = new SqliteSessionDatabase(databaseFile);
  const addedStrategies = strategies.map((strategy) => new CustomStrategyAdapter(strategy, reporter));
  const pageScript = new URL("report-page.js", bundleUrl);
  const replay = new ReplayCommand(createReplayer(outputCap), database, configLayers, output, {
    userFile: getSettingsFile(configDirectories[0] ?? "."),
    addedStrategies,
    outputCap,
    pageScript,
  });
  const records = new FileModelRecordStore(modelsDirectory);
  const createComparer = (directory: string) => {
    const loaded = new LoadedSettings(new FileConfigLayers({ host: "cli", directory }).readLayers());
    const scheduler = { yieldToEventLoop: () => Promise.resolve() };
    return composeCostComparer(loaded, { addedStrategies, outputCap }, records, scheduler);
  };
  const stats = new StatsCommand(database, records, output, { createComparer, databaseFile, pageScript });
  // If OPENCODE_CONFIG_DIR is set, it is the only directory that both hosts read.
  const configDirectory = resolve(configDirectories.at(-1) ?? ".");
  const installation = new FileInstallation(fileURLToPath(new URL("..", bundleUrl)), configDirectory);
  // Hand-over uses the defaults, because the user's settings may be missing or invalid by then.
  const settings = applyDefaults({ profile: "lean" });

  return container
    .createChildContainer()
    .register(CommandConsole, { useValue: output })
    .register(ConfigLayers, { useValue: configLayers })
    .register(HostFinder, { useValue: { findHosts } })
    .register(Installation, { useValue: installation })
    .register(SessionDatabase, { useValue: database })
    .register(TokenEstimator, { useClass: ByteTokenEstimator })
    .register<LeanEngineFactory>(LeanEngineFactory, {
      useValue: (projectDirectory, catalog) => bindEngine({ settings, outputCap, projectDirectory, catalog }),
    })
    .register<SessionLoader>(SessionLoader, {
      useValue: (host, session) =>
        new V1SessionExport(session, database.loadSession(session), host, new V1DatabaseFile(databaseFile)),
    })
    .register(ReplayCommand, { useValue: replay })
    .register(StatsCommand, { useValue: stats })
    .resolve(CliProgram)
    .run(args);
}
