// Imported first, because the decorators in other modules need its reflect-metadata polyfill.
import { bindEngines, type EngineParts } from "./engine.js";

import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import QuickLRU from "quick-lru";
import { container, Lifecycle, type DependencyContainer } from "tsyringe";
import { FileConfigLayers } from "../adapters/config/file-config-layers.js";
import { readV2HostConfig } from "../adapters/config/v2-host-config.js";
import { FileControlStore } from "../adapters/controls/file-control-store.js";
import { readEnvironment } from "../adapters/environment/environment.js";
import { MemorySessionState, MAX_SESSIONS } from "../adapters/memory/memory-session-state.js";
import { FileModelRecordStore } from "../adapters/models/file-model-record-store.js";
import { ContentMeter } from "../adapters/opencode/shared/content-meter.js";
import { TimeoutModelCatalog } from "../adapters/opencode/shared/model-catalog.js";
import { TimeSliceScheduler } from "../adapters/opencode/shared/scheduling.js";
import { PacketChannel } from "../adapters/opencode/shared/tui-channel.js";
import { createV1Event } from "../adapters/opencode/shared/tui-protocol.js";
import { V1Catalog } from "../adapters/opencode/v1/v1-catalog.js";
import { V1Hooks } from "../adapters/opencode/v1/v1-hooks.js";
import { V1Reporter } from "../adapters/opencode/v1/v1-reporter.js";
import { V1Host } from "../adapters/opencode/v1/v1-host.js";
import { V1SessionRepository } from "../adapters/opencode/v1/v1-session-repository.js";
import { V2Catalog } from "../adapters/opencode/v2/v2-catalog.js";
import { isV2Context } from "../adapters/opencode/v2/v2-context.js";
import { V2Hooks } from "../adapters/opencode/v2/v2-hooks.js";
import { V2SessionRepository } from "../adapters/opencode/v2/v2-session-repository.js";
import { V2Reporter } from "../adapters/opencode/v2/v2-reporter.js";
import { V2Host } from "../adapters/opencode/v2/v2-request.js";
import { NpmReleaseFeed } from "../adapters/registry/npm-release-feed.js";
import { ByteTokenEstimator } from "../adapters/text/byte-token-estimator.js";
import type { DcpPlugin, Extensions } from "../application/extensions.js";
import { ModelTools } from "../application/model-tools.js";
import { LatestRequestCache } from "../application/monitor/session-status-store.js";
import { Notifier } from "../application/notifier.js";
import { CostComparer } from "../application/ports/cost-comparer.js";
import { ControlStore } from "../application/ports/control-store.js";
import { Engines } from "../application/ports/engines.js";
import { ModelRecordStore } from "../application/ports/model-record-store.js";
import { Scheduler } from "../application/ports/scheduler.js";
import { ReleaseFeed } from "../application/ports/release-feed.js";
import { Reporter } from "../application/ports/reporter.js";
import { SessionRepository } from "../application/ports/session-repository.js";
import { TuiChannel, type LatestRequest } from "../application/ports/tui-channel.js";
import { ControlTracker } from "../application/project/control-tracker.js";
import { CustomStrategyAdapter } from "../application/project/custom-strategy-adapter.js";
import { LiveSettings } from "../application/settings/live-settings.js";
import type { LoadedSettings } from "../application/settings/loaded-settings.js";
import { ProjectDirectory } from "../domain/history/file-path.js";
import { PlannerCache } from "../domain/planning/planner.js";
import type { ConfigLayers } from "../domain/ports/config-layers.js";
import type { ModelCatalog } from "../domain/ports/model-catalog.js";
import { SessionState } from "../domain/ports/session-state.js";
import { Settings } from "../domain/settings/settings.js";

interface HostAdapters {
  readonly directory: string;
  readonly layers: ConfigLayers;
  readonly catalog: ModelCatalog;
  readonly reporter: Reporter;
  readonly channel: TuiChannel;
}

export function composePlugin(extensions: Extensions): DcpPlugin {
  return {
    id: "opencode-dcp",

    server(input, options): Promise<Hooks> {
      const { client, worktree } = input as PluginInput;
      const directory = (input as Partial<PluginInput>).directory ?? process.cwd();
      const scope = createPluginContainer(extensions, {
        directory,
        layers: new FileConfigLayers({ host: "v1", directory, worktree }, options),
        catalog: new V1Catalog(client),
        reporter: new V1Reporter(client),
        channel: new PacketChannel((packet) => client.tui.publish({ body: createV1Event(packet) })),
      });
      const host = new V1Host(client, scope.resolve(Settings), scope.resolve(ContentMeter));
      scope.register(V1Host, { useValue: host });
      scope.register(SessionRepository, { useValue: new V1SessionRepository(client, host) });
      return Promise.resolve(scope.resolve(V1Hooks).createHooks());
    },

    async setup(context) {
      if (!isV2Context(context)) return undefined;
      const directory = context.location?.directory ?? process.cwd();
      const layers = new FileConfigLayers({ host: "v2", directory }, context.options);
      const catalog = new V2Catalog(context);
      const channel = new PacketChannel();
      const reporter = new V2Reporter(readEnvironment().logDirectory, channel);
      const scope = createPluginContainer(extensions, { directory, layers, catalog, reporter, channel });
      const variables = { ...process.env };
      const host = new V2Host(() => readV2HostConfig(directory, variables), scope.resolve(ContentMeter));
      const listTools = () => scope.resolve(ModelTools).listEnabledTools();
      return scope
        .register(V2Host, { useValue: host })
        .register(V2Catalog, { useValue: catalog })
        .register(SessionRepository, { useValue: new V2SessionRepository(context, host, listTools) })
        .resolve(V2Hooks)
        .registerHooks(context);
    },
  };
}

/** Binds one plugin instance without calling the host. It runs even if DCP is disabled: a session may need its folds. */
function createPluginContainer(extensions: Extensions, host: HostAdapters): DependencyContainer {
  const { reporter } = host;
  const liveSettings = new LiveSettings(
    host.layers,
    new QuickLRU<string, LoadedSettings>({ maxSize: MAX_SESSIONS }),
  );
  const catalog = extensions.modelCatalog ? toModelCatalog(extensions.modelCatalog) : host.catalog;
  const { tokenEstimator } = extensions;
  const estimator = tokenEstimator
    ? { estimateTokens: (text: string) => tokenEstimator.estimate(text) }
    : new ByteTokenEstimator();
  const environment = readEnvironment();
  const plannerCache = new PlannerCache();
  const parts: Omit<EngineParts, "settings"> = {
    outputCap: environment.outputCap,
    projectDirectory: host.directory,
    catalog: new TimeoutModelCatalog(catalog),
    estimator,
    plannerCache,
    addedStrategies: extensions.strategies?.map((strategy) => new CustomStrategyAdapter(strategy, reporter)),
  };

  const { settings } = liveSettings.initial;
  const hasTools = settings["tool.enabled"] && liveSettings.initial.isFoldingOnForAnyModel();
  const scope = container
    .createChildContainer()
    .register(Settings, { useValue: { ...settings, "tool.enabled": hasTools } })
    .register(LiveSettings, { useValue: liveSettings })
    .register(Engines, { useValue: bindEngines(liveSettings, parts) })
    .register(Reporter, { useValue: reporter })
    .register(ProjectDirectory, { useValue: host.directory })
    .register(SessionState, { useValue: new MemorySessionState() })
    .register(PlannerCache, { useValue: plannerCache })
    .register(TuiChannel, { useValue: host.channel })
    .register(Scheduler, { useValue: new TimeSliceScheduler() })
    .register(LatestRequestCache, {
      useValue: new QuickLRU<string, LatestRequest>({ maxSize: MAX_SESSIONS }),
    })
    .register(ReleaseFeed, { useValue: new NpmReleaseFeed() })
    .register(Notifier, { useClass: Notifier }, { lifecycle: Lifecycle.ContainerScoped })
    .register(ControlTracker, { useClass: ControlTracker }, { lifecycle: Lifecycle.ContainerScoped })
    .register(ContentMeter, { useValue: new ContentMeter(estimator) });

  const notifier = scope.resolve(Notifier);
  const controls = new FileControlStore(environment.controlsDirectory, (message) =>
    notifier.notify("warn", message),
  );
  const records = new FileModelRecordStore(environment.modelsDirectory);
  const comparer: CostComparer = {
    async estimateCost(sessions, includesLean) {
      // Imported lazily, since only the TUI plugin needs it.
      const { composeCostComparer } = await import("./cost-comparer.js");
      const loaded = composeCostComparer(liveSettings.latest, parts, records, scope.resolve(Scheduler));
      return loaded.estimateCost(sessions, includesLean);
    },
  };
  scope
    .register(ControlStore, { useValue: controls })
    .register(ModelRecordStore, { useValue: records })
    .register(CostComparer, { useValue: comparer });

  notifier.announceStartup();
  return scope;
}

function toModelCatalog(catalog: NonNullable<Extensions["modelCatalog"]>): ModelCatalog {
  return {
    async getModelInfo(model) {
      const limits = await catalog.limitsOf(model);
      return limits && { limits };
    },
  };
}
