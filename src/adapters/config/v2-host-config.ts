import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { up as listAncestors } from "empathic/walk";
import { getNodeValue } from "jsonc-parser";
import { DEFAULT_PAGE_LIMIT, type PageLimit } from "../../application/recall/text-pages.js";
import { readEnvironment } from "../environment/environment.js";
import { parseDurationMs } from "../opencode/shared/duration.js";
import { parsePageLimit } from "../opencode/shared/tool-execution.js";
import { isObject, toObject } from "../opencode/shared/json-guards.js";
import { parseJsoncObject, readConfigFile } from "./config-file.js";

/** The values of OpenCode 2's config that DCP needs. The plugin context doesn't expose them. */
export interface V2HostConfig {
  /** Whether automatic compaction is enabled. */
  readonly auto: boolean;
  /** The user's `compaction.buffer`, in tokens or as a share of the window from 0 to 1. */
  readonly buffer: { readonly tokens: number } | { readonly share: number } | undefined;
  /** How long the host keeps the provider's cache alive while a session is idle. */
  readonly cacheWarmingMs: number;
  /** The size at which the host truncates a tool result. */
  readonly pageLimit: PageLimit;
}

const DEFAULTS: V2HostConfig = {
  auto: true,
  buffer: undefined,
  cacheWarmingMs: 0,
  pageLimit: DEFAULT_PAGE_LIMIT,
};
/** Matches `{env:NAME}` or `{file:PATH}`, and captures the preceding key if this module reads it. */
const SUBSTITUTION_PATTERN =
  /("(?:compaction|auto|buffer|reserved|warming|duration|tool_output|max_bytes|max_lines)"\s*:\s*"?)?\{(env|file):([^{}]+)\}/g;

/** Never throws. The files contain API keys, so nothing else from them leaves this module, even in an error. */
export function readV2HostConfig(directory: string, variables: NodeJS.ProcessEnv): V2HostConfig {
  const { configDirectories, managedDirectory, readsProjectConfig } = readEnvironment(variables);
  const { OPENCODE_CONFIG, OPENCODE_CONFIG_CONTENT = "" } = variables;
  const ancestors = readsProjectConfig.v2 ? listAncestors(directory).toReversed() : [];

  const readDocument = (readText: () => string, baseDirectory: string) => {
    try {
      return parseDocument(substituteReferences(readText(), baseDirectory, variables));
    } catch {
      // The host itself reports a missing or invalid file.
      return {};
    }
  };
  const readFile = (file: string) => readDocument(() => readConfigFile(file), dirname(file));
  const readDirectory = (path: string) =>
    [join(path, "opencode.json"), join(path, "opencode.jsonc")].filter(existsSync).map(readFile);

  // In ascending precedence. In OpenCode 2, OPENCODE_CONFIG_DIR replaces the global directory.
  const documents = [
    ...configDirectories.slice(-1).flatMap(readDirectory),
    OPENCODE_CONFIG ? readFile(OPENCODE_CONFIG) : {},
    ...ancestors.flatMap(readDirectory),
    ...ancestors.flatMap((ancestor) => readDirectory(join(ancestor, ".opencode"))),
    readDocument(() => OPENCODE_CONFIG_CONTENT, directory),
    ...readDirectory(managedDirectory),
  ];
  const definedEntries = documents.flatMap(Object.entries).filter(([, value]) => value !== undefined);
  return { ...DEFAULTS, ...Object.fromEntries(definedEntries) };
}

function substituteReferences(text: string, directory: string, variables: NodeJS.ProcessEnv): string {
  return text.replaceAll(SUBSTITUTION_PATTERN, (_match, key: string | undefined, kind, name: string) =>
    // Other keys may refer to secrets, so they are not resolved. A 0 is valid both inside and outside a string.
    key ? key + (kind === "env" ? (variables[name] ?? "") : readReferencedFile(name, directory)) : "0",
  );
}

function parseDocument(text: string): Partial<V2HostConfig> {
  const root = parseJsoncObject(text);
  const { compaction, warming, tool_output } = toObject(root && getNodeValue(root));
  const { auto, buffer, reserved } = toObject(compaction);
  return {
    auto: typeof auto === "boolean" ? auto : undefined,
    buffer: parseBuffer(buffer) ?? parseBuffer(reserved),
    cacheWarmingMs: parseWarmingMs(warming),
    pageLimit: isObject(tool_output) ? parsePageLimit(tool_output) : undefined,
  };
}

function readReferencedFile(path: string, directory: string): string {
  const file = path.startsWith("~/") ? join(homedir(), path.slice(2)) : resolve(directory, path);
  return existsSync(file) ? readConfigFile(file).trim() : "";
}

function parseWarmingMs(value: unknown): number | undefined {
  if (value !== true && !isObject(value)) return value === false ? 0 : undefined;
  const { duration = "30 minutes" } = toObject(value);
  // The host ignores the whole setting if `duration` has the short form, such as "2h".
  return typeof duration === "string" && /\s/.test(duration) ? parseDurationMs(duration) : undefined;
}

function parseBuffer(value: unknown): V2HostConfig["buffer"] {
  if (typeof value === "number" && Number.isSafeInteger(value) && value >= 0) return { tokens: value };
  if (typeof value !== "string" || !/^[1-9]\d?(?:\.\d+)?%$/.test(value)) return undefined;
  return { share: Number.parseFloat(value) / 100 };
}
