import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "../../support/paths.js";

export const HOSTS_DIRECTORY = join(ROOT, "test", "host");

const PLATFORM = `${process.platform === "win32" ? "windows" : process.platform}-${process.arch}`;

/** The scripted model, as OpenCode 1 refers to it. */
export const MOCK_MODEL = { providerID: "mock", modelID: "model" };

/** Returns the directory of the ripgrep installed with the hosts. With it on PATH, they don't download one. */
export async function getRipgrepDirectory() {
  const entry = createRequire(join(HOSTS_DIRECTORY, "package.json")).resolve("@vscode/ripgrep");
  const { rgPath } = await import(pathToFileURL(entry).href);
  return dirname(rgPath);
}

function describeRelease(version, packagePrefix) {
  const alias = `opencode-${version}-${PLATFORM}`;
  const executable = process.platform === "win32" ? "opencode.exe" : "opencode";
  return {
    version,
    spec: `${alias}@npm:${packagePrefix}-${PLATFORM}@${version}`,
    binary: join(HOSTS_DIRECTORY, "node_modules", alias, "bin", executable),
  };
}

const createAddFilePatch = (path, content) => ({
  patchText: `*** Begin Patch\n*** Add File: ${path}\n${content.replaceAll(/^/gm, "+")}\n*** End Patch`,
});

const V1_DIALECT = {
  major: 1,
  shell: (command) => ({ name: "bash", input: { command, description: "Run it" } }),
  read: (filePath, page) => ({ name: "read", input: { filePath, ...page } }),
  write: (filePath, content) => ({ name: "write", input: { filePath, content } }),
  edit: (filePath, oldString, newString) => ({ name: "edit", input: { filePath, oldString, newString } }),
  patch: (path, content) => ({ name: "apply_patch", input: createAddFilePatch(path, content) }),
  createModalities: (...input) => ({ modalities: { input, output: ["text"] } }),
  createCompactionModelConfig: (model) => ({ agent: { compaction: { model: `mock/${model}` } } }),
  runArgs: ["run", "--title", "T", "--format", "json", "--print-logs"],
  exportArgs: ["export"],
  createConfig: ({ route, baseURL, models, plugins }) => ({
    model: `mock/${Object.keys(models)[0]}`,
    enabled_providers: ["mock"],
    plugin: plugins.map((plugin) => (plugin.includes("@file:") ? plugin : pathToFileURL(plugin).href)),
    permission: { "*": "allow" },
    snapshot: false,
    lsp: false,
    formatter: false,
    provider: {
      mock: { npm: route.packages[1], options: { baseURL, apiKey: "secret-key" }, models },
    },
  }),
};

/** Disables three plugins that probe local model servers on ports that the tests don't own. */
export const DISABLED_V2_PROBES = ["ollama", "lmstudio", "vllm"].map((name) => `-opencode.provider.${name}`);

const V2_DIALECT = {
  major: 2,
  shell: (command, options) => ({ name: "shell", input: { command, ...options } }),
  read: (path, page) => ({ name: "read", input: { path, ...page } }),
  write: (path, content) => ({ name: "write", input: { path, content } }),
  edit: (path, oldString, newString) => ({ name: "edit", input: { path, oldString, newString } }),
  patch: (path, content) => ({ name: "patch", input: createAddFilePatch(path, content) }),
  createModalities: (...input) => ({ capabilities: { tools: true, input, output: ["text"] } }),
  createCompactionModelConfig: (model) => ({ agents: { compaction: { model: `mock/${model}` } } }),
  runArgs: ["run", "--standalone", "--auto", "--title", "T", "--format", "json", "--print-logs"],
  exportArgs: ["session", "export", "--standalone"],
  createConfig: ({ route, baseURL, models, plugins }) => ({
    model: `mock/${Object.keys(models)[0]}`,
    snapshots: false,
    lsp: false,
    formatter: false,
    plugins: [...DISABLED_V2_PROBES, ...plugins.map((plugin) => ({ package: plugin }))],
    providers: {
      mock: {
        package: route.packages[2],
        settings: { baseURL, apiKey: "secret-key" },
        models,
      },
    },
  }),
};

export const V1 = { ...V1_DIALECT, ...describeRelease("1.19.6", "opencode") };
export const OLD_V1 = { ...V1_DIALECT, ...describeRelease("1.14.34", "opencode") };
export const V2 = { ...V2_DIALECT, ...describeRelease("2.2.5", "@opencode/cli") };
