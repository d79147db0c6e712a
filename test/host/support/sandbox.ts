import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { ROOT, createTempDirectory, writeFiles } from "../../support/paths.js";
import { getRipgrepDirectory } from "./hosts.js";
import { ScriptedModel } from "./scripted-model.js";

const DEFAULT_RUN_TIMEOUT_MS = 240_000;
/** OpenCode 2's server always requires a password. */
const SERVER_PASSWORD = "sandbox";

/** The built checkout. Set DCP_PLUGIN to the directory of another build to test that one. */
export const PLUGIN_DIRECTORY = process.env.DCP_PLUGIN ?? ROOT;

/** Marks the plugin package as installed, so that OpenCode 1 doesn't fetch it into the config directory. */
export const SEEDED_CONFIG = {
  "node_modules/.keep": "",
  "package.json": JSON.stringify({ dependencies: { "@opencode-ai/plugin": "*" } }),
  "package-lock.json": JSON.stringify({ packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } } }),
};

export function createModelLimit(context, output = 8_000) {
  return { limit: { context, output } };
}

/**
 * Calls `use` with a real OpenCode that has its own home directory, project and scripted model. Options that
 * `Sandbox` doesn't use are passed to `ScriptedModel`.
 */
export async function withSandbox(host, options, use) {
  const sandbox = new Sandbox(host, options);
  await sandbox.model.listen();
  try {
    return await use(sandbox);
  } finally {
    sandbox.model.close();
  }
}

class Sandbox {
  constructor(
    host,
    {
      files = {},
      settings,
      models = { model: createModelLimit(100_000) },
      config,
      runTimeoutMs,
      ...provider
    },
  ) {
    Object.assign(this, {
      host,
      config,
      runTimeoutMs,
      home: createTempDirectory(),
      project: createTempDirectory(files),
    });
    this.model = new ScriptedModel({ models, ...provider });
    this.configDirectory = writeFiles(join(this.home, "config", "opencode"), SEEDED_CONFIG);
    this.useSettings(settings);
    mkdirSync(join(this.home, "tmp"));
  }

  /** Replaces the user's dcp.jsonc. The update check is disabled unless `settings` enables it. */
  useSettings(settings) {
    writeFiles(this.configDirectory, { "dcp.jsonc": JSON.stringify({ autoUpdate: false, ...settings }) });
  }

  useConfigDirectory(directory) {
    this.extraConfigDirectory = writeFiles(directory, SEEDED_CONFIG);
  }

  /** Runs one prompt to completion in a new process, with the model following `script`. */
  async run(script, { plugins = [PLUGIN_DIRECTORY], args = [], prompt = "Work through the files." } = {}) {
    const requests = this.model.setScript(script);
    const { stdout, stderr } = await this.#execute([...this.host.runArgs, prompt, ...args], plugins);
    const dcpLogFile = join(this.home, "data", "opencode", "log", "dcp.log");
    return {
      requests,
      last: requests.at(-1),
      rejected: requests.filter(({ rejected }) => rejected),
      compactions: requests.filter(({ isCompaction }) => isCompaction),
      finished: stdout.includes('"text":"Done."'),
      sessionId: /"sessionID":"(\w+)"/.exec(stdout)?.[1],
      log: stderr + (existsSync(dcpLogFile) ? readFileSync(dcpLogFile, "utf8") : ""),
    };
  }

  /** Runs another prompt in the session of `earlier`, in a new process. The result covers both runs. */
  async resume(earlier, script, { args = [], ...options } = {}) {
    const run = await this.run(script, { ...options, args: ["--session", earlier.sessionId, ...args] });
    const concatField = (key) => [key, [...earlier[key], ...run[key]]];
    return {
      ...run,
      ...Object.fromEntries(["requests", "rejected", "compactions"].map(concatField)),
      finished: earlier.finished && run.finished,
      firstResumedRequest: run.requests[0],
    };
  }

  async export(sessionId) {
    return (await this.#execute([...this.host.exportArgs, sessionId], [])).stdout;
  }

  /** Calls `use` with a function that posts to an OpenCode server, for operations that `run` has no flag for. */
  async serve(plugins, use) {
    const server = await this.#spawn(
      ["serve", "--print-logs", "--hostname", "127.0.0.1", "--port", String(await findFreePort())],
      plugins,
      "pipe",
    );
    const exited = once(server, "exit");
    let log = "";
    server.stderr.on("data", (data) => (log += data));
    try {
      const url = await new Promise((resolve, reject) => {
        server.stdout.on("data", (data) => /http:\/\/127\.0\.0\.1:\d+/.exec(data)?.forEach(resolve));
        void exited.then(() => reject(new Error("OpenCode server exited before listening")));
      });
      const post = async (path, body = {}) => {
        const headers = {
          "content-type": "application/json",
          authorization: `Basic ${btoa(`opencode:${SERVER_PASSWORD}`)}`,
        };
        const response = await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
        if (!response.ok) throw new Error(`POST ${path} failed: ${await response.text()}`);
        return response.status === 204 ? undefined : response.json();
      };
      return await use(post, () => log, url);
    } finally {
      server.kill("SIGKILL");
      await exited;
    }
  }

  /** Returns the host's complete environment, for a test that starts the host itself with `project` as cwd. */
  async getEnvironment(plugins = [PLUGIN_DIRECTORY]) {
    const { route, models, url } = this.model;
    const config = this.host.createConfig({ route, baseURL: `${url}/v1`, models, plugins });
    const disabledFeatures = [
      "MODELS_FETCH",
      "AUTOUPDATE",
      "DEFAULT_PLUGINS",
      "LSP_DOWNLOAD",
      "FREE_MODELS",
      "SHARE",
    ];
    const xdgDirectories = ["config", "data", "cache", "state"];
    return {
      PATH: (await getRipgrepDirectory()) + delimiter + process.env.PATH,
      PWD: this.project,
      HOME: this.home,
      TMPDIR: join(this.home, "tmp"),
      ...Object.fromEntries(
        xdgDirectories.map((name) => [`XDG_${name.toUpperCase()}_HOME`, join(this.home, name)]),
      ),
      ...Object.fromEntries(disabledFeatures.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
      ...(this.extraConfigDirectory && { OPENCODE_CONFIG_DIR: this.extraConfigDirectory }),
      // Bun's FTL JIT tier takes a fifth of a host's CPU time, and a run is too short to benefit from it.
      BUN_JSC_useFTLJIT: "0",
      ...(this.host.major === 2 && { OPENCODE_SERVER_PASSWORD: SERVER_PASSWORD }),
      npm_config_registry: this.model.url,
      OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...config, ...this.config }),
    };
  }

  async #execute(args, plugins) {
    // Uses files, because OpenCode can exit before a pipe drains.
    const files = ["stdout", "stderr"].map((name) => join(this.home, name));
    const descriptors = files.map((file) => openSync(file, "w"));
    const [code, signal] = await once(await this.#spawn(args, plugins, ...descriptors), "exit");
    descriptors.forEach((descriptor) => closeSync(descriptor));
    const [stdout, stderr] = files.map((file) => readFileSync(file, "utf8"));
    if (signal)
      throw new Error(`OpenCode exited with signal ${signal} (code ${code}):\n${stderr.slice(-2_000)}`);
    return { stdout, stderr };
  }

  async #spawn(args, plugins, stdout, stderr = stdout) {
    const env = await this.getEnvironment(plugins);
    return spawn(this.host.binary, args, {
      cwd: this.project,
      env,
      stdio: ["ignore", stdout, stderr],
      timeout: this.runTimeoutMs ?? DEFAULT_RUN_TIMEOUT_MS,
    });
  }
}

/** Returns an unused port. Given port 0, OpenCode would first try its default port. */
async function findFreePort() {
  const probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}
