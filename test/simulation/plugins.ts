import { createDcp } from "../../src/api.js";
import { createHomeEnvironment, getLogPath, runWithEnvironment } from "../support/fake-hosts.js";

/** The work log contains the project directory, so compared runs must share one. It need not exist. */
const directory = "/simulated/project";

/** Returns DCP with `settings` in its own home directory. A host calls `server` or `setup` on each start. */
export function createPlugin(settings, plugin = createDcp()) {
  const environment = createHomeEnvironment(settings);
  environment.XDG_STATE_HOME = environment.XDG_DATA_HOME;
  // The plugin reads its variables on start, and inherits none from this process.
  const runInHome = (hostConfig, start) =>
    runWithEnvironment({ ...environment, OPENCODE_CONFIG_CONTENT: JSON.stringify(hostConfig) }, start);

  return {
    logFile: getLogPath(environment),
    server: (client, hostConfig) =>
      runInHome(hostConfig, () => plugin.server({ client, directory, worktree: directory })),
    setup: (context, hostConfig) =>
      runInHome(hostConfig, () =>
        plugin.setup({ ...context, location: { directory, project: { directory } } }),
      ),
  };
}

export const NO_PLUGIN = { server: async () => ({}), setup: async () => undefined };

/** Returns a plugin that registers the tools of `plugin` and modifies no request. */
export function createToolsOnlyPlugin(plugin) {
  return {
    server: async (...input) => ({ tool: (await plugin.server(...input)).tool }),
    setup: (context, hostConfig) =>
      plugin.setup({ ...context, session: { ...context.session, hook: async () => {} } }, hostConfig),
  };
}
