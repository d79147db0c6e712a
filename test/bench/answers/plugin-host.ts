import { pathToFileURL } from "node:url";
import { createTempDirectory } from "../../support/paths.js";

export const RECALL_TOOL_NAME = "dcp_recall";

/** Starts the built plugin at `entry` as OpenCode 1 does, in a session whose stored messages are `history`. */
export async function startPlugin({ entry, profile, offersRecall }, { directory, limit }, history, log = []) {
  const { default: plugin } = await import(pathToFileURL(entry).href);
  const client = createFakeClient({ directory, limit, offersRecall, history, log });
  const hooks = await withSettings({ autoUpdate: false, profile }, () =>
    plugin.server({ client, directory, worktree: directory }),
  );
  await hooks.config?.({});
  return hooks;
}

/** Calls `start` with `settings` in an isolated environment. The plugin reads its variables only at startup. */
async function withSettings(settings, start) {
  const home = createTempDirectory({ "opencode/dcp.json": JSON.stringify(settings) });
  const original = process.env;
  const directoryVariables = { HOME: home, XDG_CONFIG_HOME: home, XDG_DATA_HOME: home, XDG_STATE_HOME: home };
  process.env = { ...directoryVariables, OPENCODE_DISABLE_PROJECT_CONFIG: "1" };
  try {
    return await start();
  } finally {
    process.env = original;
  }
}

function createFakeClient({ directory, limit, offersRecall, history, log }) {
  const createEndpoint = (data) => async (request) => ({ data: data(request) });
  const permission = [
    { permission: RECALL_TOOL_NAME, pattern: "*", action: offersRecall ? "allow" : "deny" },
  ];
  const listProviders = () => {
    const used = history.map(({ info }) => info.model ?? info);
    const models = Object.fromEntries(used.map(({ modelID: id }) => [id, { id, limit, api: { id } }]));
    return {
      providers: [...new Set(used.map(({ providerID }) => providerID))].map((id) => ({ id, models })),
    };
  };
  return {
    config: { get: createEndpoint(() => ({})), providers: createEndpoint(listProviders) },
    app: { agents: createEndpoint(() => []), log: async ({ body }) => log.push(body) },
    session: {
      get: createEndpoint(({ path }) => ({ id: path.id, directory, permission })),
      messages: createEndpoint(({ query }) => structuredClone(history.slice(-(query?.limit ?? Infinity)))),
    },
    tui: { showToast: createEndpoint(() => true), publish: createEndpoint(() => true) },
  };
}
