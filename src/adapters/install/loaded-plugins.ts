import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { up as listAncestors } from "empathic/walk";
import { findNodeAtLocation } from "jsonc-parser";
import { PACKAGE_NAME, type LoadedPlugins, type Plugin } from "../../application/ports/installation.js";
import { findWorktree } from "../config/settings-search.js";
import { readEnvironment } from "../environment/environment.js";
import { toNonEmptyString, toObject } from "../opencode/shared/json-guards.js";
import { ConfigDocument } from "./config-document.js";
import { readManifest } from "./package-copy.js";
import { findRecallAction } from "./recall-permission.js";

/** The host's config file names, in ascending precedence. */
export const CONFIG_FILES = {
  server: ["opencode.json", "opencode.jsonc"],
  v1Global: ["config.json", "opencode.json", "opencode.jsonc"],
  tui: ["tui.json", "tui.jsonc"],
} as const;

/** Mirrors the config lookup of OpenCode 1 or 2 in `directory`. `documents` are in ascending precedence. */
export function readHostConfig(isV1: boolean, directory: string) {
  const { home, configDirectories, managedDirectory, readsProjectConfig } = readEnvironment();
  const { OPENCODE_CONFIG, OPENCODE_CONFIG_CONTENT = "" } = process.env;
  const managed = (isV1 && process.env.OPENCODE_TEST_MANAGED_CONFIG_DIR) || managedDirectory;
  const searchRoot = isV1 ? findWorktree(directory) : undefined;
  const ancestors = readsProjectConfig[isV1 ? "v1" : "v2"]
    ? listAncestors(directory, { last: searchRoot }).toReversed()
    : [];
  const [global = ".", ...others] = new Set([
    ...(isV1 ? [...configDirectories, join(home, ".opencode")] : configDirectories.slice(-1)),
    ...ancestors.map((ancestor) => join(ancestor, ".opencode")),
  ]);

  const globalDocuments = readDocuments([global], isV1 ? CONFIG_FILES.v1Global : CONFIG_FILES.server);
  const localDocuments = [
    ...readOptionalFile(OPENCODE_CONFIG),
    ...readDocuments([...ancestors, ...others], CONFIG_FILES.server),
    new ConfigDocument("OPENCODE_CONFIG_CONTENT", OPENCODE_CONFIG_CONTENT),
    ...readDocuments([managed], CONFIG_FILES.server),
  ];
  const documents = [...globalDocuments, ...localDocuments];
  return { directories: [global, ...others], ancestors, globalDocuments, localDocuments, documents };
}

/** Mirrors the plugin lookup of OpenCode 1 or 2 in the working directory. */
export function listLoadedPlugins(isV1: boolean): LoadedPlugins {
  const config = readHostConfig(isV1, ".");
  const { directories, ancestors, globalDocuments, localDocuments, documents: serverDocuments } = config;
  const discovered = directories.flatMap(discoverPlugins);
  if (!isV1) {
    const plugins = [...discovered, ...serverDocuments.flatMap((document) => listPluginEntries(document))];
    return { server: plugins, tui: plugins, configErrors: listReadErrors(serverDocuments) };
  }

  const listV1Entries = (documents: ConfigDocument[]) =>
    documents.flatMap((document) => listPluginEntries(document, ["plugin"]));
  const lastGlobalList = globalDocuments.filter((document) => document.findValue("plugin")).slice(-1);
  const scripts = discovered.filter(({ source }) => /\.[jt]s$/.test(source));
  const tuiDocuments = [
    ...readDocuments([...directories, ...ancestors], CONFIG_FILES.tui),
    ...readOptionalFile(process.env.OPENCODE_TUI_CONFIG),
  ];
  return {
    server: [...listV1Entries([...lastGlobalList, ...localDocuments]), ...scripts],
    tui: listV1Entries(tuiDocuments),
    withholdsRecall: (findRecallAction(serverDocuments) ?? "deny") === "deny",
    configErrors: listReadErrors([...serverDocuments, ...tuiDocuments]),
  };
}

const readOptionalFile = (file: string | undefined) => (file ? [new ConfigDocument(resolve(file))] : []);

/** Reads those of `names` that exist in each of `directories`. */
export function readDocuments(directories: readonly string[], names: readonly string[]): ConfigDocument[] {
  const files = directories.flatMap((directory) => names.map((name) => join(directory, name)));
  return files.map((file) => new ConfigDocument(file)).filter(({ exists }) => exists);
}

function listReadErrors(documents: readonly ConfigDocument[]): string[] {
  return documents.flatMap(({ file, readError }) => (readError ? `${file}: ${readError}.` : []));
}

/** Lists the entries under `keys`, with their nodes. Each is `spec`, `[spec, options]` or `{ package, options }`. */
export function listPluginEntries(document: ConfigDocument, keys = ["plugin", "plugins"]) {
  const items = keys.flatMap((key) => document.findValue(key)?.children ?? []);
  return items.flatMap((item) => {
    const spec = findNodeAtLocation(item, [0]) ?? findNodeAtLocation(item, ["package"]) ?? item;
    if (spec.type !== "string") return [];
    const hasOptions = (item.children?.length ?? 0) > 1;
    return { ...resolvePlugin(String(spec.value), document.file), hasOptions, item, spec };
  });
}

function discoverPlugins(configDirectory: string): Plugin[] {
  return [join(configDirectory, "plugin"), join(configDirectory, "plugins")]
    .filter((directory) => existsSync(`${directory}/`))
    .flatMap((directory) => readdirSync(directory).map((name) => join(directory, name)))
    .map((path) => resolvePlugin(path, path));
}

function resolvePlugin(spec: string, source: string): Plugin {
  const path = parseLocalPath(spec);
  if (path === undefined || path.endsWith(".tgz")) return { source, name: parsePackageName(spec) };
  const packagePath = resolve(dirname(source), path.replace(/[\\/]dist[\\/](?:index|tui)\.js$/, ""));
  const { name, dependencies } = readManifest(packagePath);
  return {
    source,
    name: toNonEmptyString(name) ?? basename(packagePath),
    directory: existsSync(packagePath) ? realpathSync(packagePath) : packagePath,
    dependsOnDcp: PACKAGE_NAME in toObject(dependencies),
  };
}

/** Parses "name", "name@anything", or a URL that ends in the name of a repository or tarball. */
function parsePackageName(spec: string): string {
  const [name] = /^(?!git@)(?:@[\w.-]+\/)?[\w.-]+(?=@|$)/.exec(spec) ?? [];
  return name ?? basename(spec.split(/[?#]/)[0] ?? "").replace(/(?:\.git|(?:-\d.*)?\.tgz)$/, "");
}

function parseLocalPath(spec: string): string | undefined {
  try {
    return fileURLToPath(spec);
  } catch {
    return spec.startsWith(".") || isAbsolute(spec) ? spec : undefined;
  }
}
