// The two kinds of model connector. Each returns the config and environment that OpenCode needs to reach the model.
import { appendFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { ChatCompletions } from "../../host/support/routes/chat-completions.js";
import { createTempDirectory } from "../../support/paths.js";
import { checkModel, runOpenCode } from "../opencode-process.js";
import { CommandDriver } from "./model-driver/command-driver.js";
import { FileDriver } from "./model-driver/file-driver.js";
import { startProviderServer } from "./model-driver/server.js";

/** These variables would change what is measured. */
const EXCLUDED_VARIABLE_PATTERN = /^OPENCODE_(CONFIG|PURE|PERMISSION|DISABLE_AUTOCOMPACT|EXPERIMENTAL)/;

const toModelLimit = ({ window, outputLimit }) => ({ context: window, output: outputLimit });

export const createDriverConnector = (options) => async (run) => {
  const recordExchange = (shown, reply) =>
    appendFileSync(run.resolvePath("transcript.txt"), `${shown}\n\n######## reply ########\n${reply}\n`);
  const driver = options.command
    ? new CommandDriver(options.command, recordExchange)
    : new FileDriver(run.store, run.name, recordExchange);
  const { url, ...server } = await startProviderServer(driver, options.window);
  const models = { model: { limit: toModelLimit(options) } };
  const config = options.host.createConfig({
    route: ChatCompletions,
    baseURL: `${url}/v1`,
    models,
    plugins: [],
  });
  // A run waits for a fresh model for as long as that takes.
  const settings = config.provider?.mock.options ?? config.providers.mock.settings;
  Object.assign(settings, { timeout: false, headerTimeout: false, chunkTimeout: false });
  const env = {
    TZ: process.env.TZ,
    npm_config_registry: url,
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    OPENCODE_DISABLE_FREE_MODELS: "1",
  };
  return { config, env, ...server };
};

/** Uses the user's credentials and settings for one provider, but none of their plugins or instructions. */
export async function createProviderConnector(options) {
  const { model, opencode: binary, host } = options;
  if (host.major !== 1)
    throw new Error(
      "--model needs OpenCode 1, since OpenCode 2 keeps logins in its session database: use --command or --seat",
    );
  const [provider, id] = model.split(/\/(.*)/);
  const cwd = createTempDirectory();
  const scratch = { PWD: cwd, OPENCODE_PURE: "1", OPENCODE_DB: join(cwd, "opencode.db") };
  const program = { binary, cwd, env: { ...process.env, ...scratch } };
  await checkModel(program, model);
  const providerConfig = JSON.parse(await runOpenCode(program, ["debug", "config"])).provider?.[provider];
  // Without this, an input limit from the catalog would take precedence over the window.
  const limit = { ...toModelLimit(options), input: options.window };
  const models = { [id]: { ...providerConfig?.models?.[id], limit } };
  const inherited = Object.entries(process.env).filter(([name]) => !EXCLUDED_VARIABLE_PATTERN.test(name));
  const env = {
    XDG_DATA_HOME: join(homedir(), ".local", "share"),
    XDG_CACHE_HOME: join(homedir(), ".cache"),
    ...Object.fromEntries(inherited),
  };
  return () => ({
    config: { model, provider: { [provider]: { ...providerConfig, models } } },
    env,
    close() {},
  });
}
