// The fake OpenCode 1 client and OpenCode 2 context. Unit tests stub them, and the simulated hosts drive them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createSandbox } from "sinon";
import { createDcp } from "../../src/api.js";
import { createTempDirectory } from "./paths.js";
import { findFoldedIndexes, PROVIDER_ID, SESSION_ID } from "./v1-messages.js";
import { createModelRef } from "./v2-messages.js";

/** Protects only the latest step and sets an unreachable target, so every eligible output folds. */
export const EAGER_SETTINGS = { maxHistoryTokens: 1, protectRecentSteps: 1, protectRecentTokens: 0 };

export const MODEL_LIMITS = { context: 100_000, output: 8_000 };
/** The prices of a model with no prompt cache, for which the standard profile folds exactly to the target. */
export const UNCACHED_COST = { input: 1, output: 5 };

/** Returns an OpenCode 1 client that answers from the given callbacks, which may be asynchronous. */
export function createV1Client({
  getModels,
  getMessages = () => [],
  getSession = () => ({}),
  onLog = () => {},
}) {
  return {
    config: {
      providers: async () => ({
        data: { providers: [{ id: PROVIDER_ID, key: "secret-key", models: await getModels() }] },
      }),
    },
    session: {
      messages: async (request) => ({ data: getMessages(request?.query?.limit) }),
      get: async () => ({ data: getSession() }),
      children: async () => ({ data: [] }),
    },
    app: {
      async log({ body }) {
        onLog(body);
        return {};
      },
    },
    tui: { showToast: async () => ({}) },
  };
}

/** Returns an OpenCode 2 `context`, with the `hooks` and `tools` that a plugin registers on it. */
export function createV2Host({ getModels, getMessages = () => [], events = [] }) {
  const hooks = {};
  const tools = {};
  const context = {
    model: { list: async () => ({ data: await getModels() }) },
    session: {
      hook: async (name, handler) => (hooks[name] = handler),
      context: async () => getMessages(),
      get: async () => ({}),
      list: async () => ({ data: [] }),
    },
    tool: { transform: async (edit) => edit({ add: (tool) => (tools[tool.name] = tool) }) },
    event: { subscribe: () => events },
  };
  return { hooks, tools, context };
}

/** Creates a home directory with `settings` and `autoUpdate` off by default. Returns the variables that select it. */
export function createHomeEnvironment(settings) {
  const home = createTempDirectory({
    "opencode/dcp.json": JSON.stringify({ autoUpdate: false, ...settings }),
  });
  return { XDG_CONFIG_HOME: home, XDG_DATA_HOME: home };
}

export const getLogPath = (environment) => join(environment.XDG_DATA_HOME, "opencode", "log", "dcp.log");

/** Runs `action` with `process.env` replaced by `environment`. */
export async function runWithEnvironment(environment, action) {
  const original = process.env;
  process.env = environment;
  try {
    return await action();
  } finally {
    process.env = original;
  }
}

/** Returns this process's variables without OpenCode's overrides, plus a new home directory and `env`. */
function createTestEnvironment({ settings, dtc, env }) {
  const {
    OPENCODE_CONFIG_DIR: _directory,
    OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX: _cap,
    ...rest
  } = process.env;
  return { ...rest, ...createHomeEnvironment({ dtc, ...settings }), ...env };
}

/** Replaces each of the methods `names` of `api` with a stub that calls it. */
function stubMethods(api, names = Object.keys(api)) {
  const sandbox = createSandbox();
  for (const name of names) api[name] = sandbox.stub().callsFake(api[name]);
}

/** Starts the plugin as OpenCode 1 does. Each method of the returned `client` is a stub. */
export async function startV1({
  limits = { model: MODEL_LIMITS },
  extensions,
  plugin,
  files,
  ...options
} = {}) {
  const models = Object.fromEntries(
    Object.entries(limits).map(([id, { cost = UNCACHED_COST, ...limit }]) => [id, { limit, cost }]),
  );
  const client = createV1Client({ getModels: () => models });
  for (const api of Object.values(client)) stubMethods(api);
  Object.assign(client, options.client);
  const directory = createTempDirectory(files);
  const hooks = await runWithEnvironment(createTestEnvironment(options), () =>
    (plugin ?? createDcp(extensions)).server({ client, directory }),
  );
  const transform = (messages) => hooks["experimental.chat.messages.transform"]({}, { messages });
  const listLogs = () => client.app.log.args.map(([{ body }]) => body);
  return {
    hooks,
    directory,
    client,
    listLogs,
    transform,
    /** Sends a copy of `messages`, as the host does, and returns the indexes of the folded outputs. */
    async sendAndFindFolds(messages) {
      const copy = structuredClone(messages);
      await transform(copy);
      return findFoldedIndexes(copy);
    },
    startCompaction: (sessionID = SESSION_ID) =>
      hooks["experimental.session.compacting"]({ sessionID }, { context: [] }),
    prune: (sessionID = SESSION_ID) => hooks.tool.dcp_prune.execute({}, { sessionID }),
    listToasts: () => client.tui.showToast.args.map(([{ body }]) => body.message),
    getStatistics: () => listLogs().findLast(({ message }) => message.includes("statistics")).extra,
  };
}

/** Starts the plugin as OpenCode 2 does. The model and session queries of the returned `context` are stubs. */
export async function startV2({ limit = MODEL_LIMITS, plugin = createDcp(), events, ...options } = {}) {
  const { hooks, tools, context } = createV2Host({
    getModels: () => [{ ...createModelRef(), limit, cost: [limit.cost ?? UNCACHED_COST] }],
    events,
  });
  stubMethods(context.model);
  stubMethods(context.session, ["context", "get", "list"]);
  const directory = createTempDirectory();
  context.location = { directory };
  const environment = createTestEnvironment(options);
  await runWithEnvironment(environment, () => plugin.setup(context));
  const logFile = getLogPath(environment);
  const getStatistics = () =>
    JSON.parse(
      readFileSync(logFile, "utf8")
        .match(/(?<=statistics ).*/g)
        .at(-1),
    );
  return { hooks, tools, context, directory, logFile, getStatistics };
}

/** Returns the indexes of the outputs that a new plugin instance folds in `messages`. */
export async function getFoldedIndexes(messages, dtc = EAGER_SETTINGS, options = {}) {
  return (await startV1({ dtc, ...options })).sendAndFindFolds(messages);
}

/** Returns the debug statistics that a new plugin instance logs for `messages`. */
export async function getRequestStatistics(messages, dtc = {}, options = {}) {
  const host = await startV1({ dtc, settings: { debug: true }, ...options });
  await host.sendAndFindFolds(messages);
  return host.getStatistics();
}
