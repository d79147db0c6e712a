import type { ModelInfo } from "../../domain/ports/model-catalog.js";
import { CommandError } from "../ports/command-console.js";
import type { HostProgram } from "../ports/host-program.js";
import type { Installation, Plugin, PluginKind } from "../ports/installation.js";
import { isDcp, PACKAGE_NAME } from "../ports/installation.js";
import type { LoadedSettings } from "../settings/loaded-settings.js";

/** Contains names, paths and versions only. File contents and OpenCode's output can contain API keys. */
export interface Diagnostic {
  readonly status: "ok" | "warning" | "error";
  readonly message: string;
  readonly suggestedFix?: string;
}

const RUN_SETUP = "Run setup.";
const FIX_FILE = "Correct the file.";
const MIN_HOST_VERSION = "1.4.3";
const PRUNER_NAME_PATTERN = /^(?!-).*(?:\bdcp\b|context.?prun|pruner|magic-context)/i;

const createDiagnostic =
  (status: Diagnostic["status"]) =>
  (message: string, suggestedFix?: string): Diagnostic => ({ status, message, suggestedFix });
const createOk = createDiagnostic("ok");
export const createWarning = createDiagnostic("warning");
export const createError = createDiagnostic("error");
export const isError = ({ status }: Diagnostic) => status === "error";

const NO_RECALL_WARNING = createWarning(
  "Read-only sub-agents, such as explore, have no permission for dcp_recall.",
  'Run setup, or end "permission" in opencode.json with "dcp_recall": "allow".',
);

export const createNoHostError = (program = "opencode") =>
  createError(`"${program} --version" prints no OpenCode version.`, "Install OpenCode, or pass --opencode.");

export function throwNoHostError(program: string | undefined): never {
  const { message, suggestedFix } = createNoHostError(program);
  throw new CommandError(`${message} ${suggestedFix}`);
}

/** Returns one indented line for each distinct diagnostic. */
export function formatDiagnostics(diagnostics: readonly Diagnostic[]): Set<string> {
  const formatLine = ({ status, message, suggestedFix = "" }: Diagnostic) =>
    `  ${status.padEnd(8)} ${message} ${suggestedFix}`.trimEnd();
  return new Set(diagnostics.map(formatLine));
}

/** Checks that `host` would load exactly one copy of DCP, of the running build, and no competing plugin. */
export function checkPlugins(host: HostProgram, installation: Installation): Diagnostic[] {
  if (host.isOlderThan(MIN_HOST_VERSION))
    return [createError(`DCP needs ${MIN_HOST_VERSION} or later.`, "Upgrade OpenCode.")];
  const { server, tui, configErrors, withholdsRecall } = installation.listLoadedPlugins(host.isV1);
  return [
    ...configErrors.map((message) => createError(message, FIX_FILE)),
    checkBuild("server", server.find(isDcp), installation),
    host.supportsTuiPlugins
      ? checkBuild("tui", tui.find(isDcp), installation)
      : createWarning("This OpenCode can't show the sidebar or /dcp.", "For those, upgrade it to 1.19 or 2."),
    ...checkDuplicates([...new Set([...server, ...tui])].filter(isDcp)),
    ...server.flatMap((plugin) => checkEntry(plugin) ?? []),
    ...(withholdsRecall && server.some(isDcp) ? [NO_RECALL_WARNING] : []),
  ];
}

function checkBuild(kind: PluginKind, plugin: Plugin | undefined, installation: Installation): Diagnostic {
  const subject = kind === "server" ? "The server plugin" : "The TUI plugin";
  if (!plugin) return createError(`${subject} is not installed.`, RUN_SETUP);
  const { directory, source } = plugin;
  if (!directory)
    return createWarning(`${subject} is a package in ${source}, which OpenCode may never update.`, RUN_SETUP);
  const build = installation.inspectBuild(directory, kind);
  if (!build) return createError(`${subject} is missing from ${directory}.`, RUN_SETUP);
  const found = `${subject} is DCP ${build.version}, in ${directory}`;
  if (build.isSameBuild) return createOk(`${found}.`);
  return build.isNewer
    ? createWarning(`${found}, which is newer than this command.`, "Use the newer command.")
    : createError(`${found}, which is not the build of this command (${installation.version}).`, RUN_SETUP);
}

function checkDuplicates(dcpPlugins: readonly Plugin[]): Diagnostic[] {
  if (new Set(dcpPlugins.map(({ directory }) => directory)).size <= 1) return [];
  const message = `More than one copy of DCP is listed: ${dcpPlugins.map(({ source }) => source).join(", ")}.`;
  return [createError(message, `${RUN_SETUP} Then remove every copy except plugins/${PACKAGE_NAME}.`)];
}

function checkEntry(plugin: Plugin): Diagnostic | undefined {
  const { name, source, dependsOnDcp, hasOptions } = plugin;
  if (name === `-${PACKAGE_NAME}`) return createError(`${source} disables DCP.`, `Remove "${name}" from it.`);
  if (isDcp(plugin) && hasOptions)
    return createWarning(`Options on DCP's entry in ${source} override your dcp.jsonc.`, "Move them there.");
  if (isDcp(plugin) || !(dependsOnDcp || PRUNER_NAME_PATTERN.test(name))) return undefined;
  return createError(`${name}, from ${source}, seems to be another pruner.`, "Keep only one: they conflict.");
}

/** Checks that each model of `host` declares its limits, from which the budget is derived. */
export async function checkModels(host: HostProgram): Promise<Diagnostic[]> {
  const models = await host.listAgentModels().catch(() => "failed" as const);
  if (models === "failed")
    return [createError("OpenCode failed to list its models.", "Start it in this directory to see why.")];
  if (!models)
    return [createWarning("OpenCode timed out listing its models, so no limits were checked.", "Try again.")];
  if (models.length === 0)
    return [createWarning("OpenCode listed no models, so no limits were checked.", "Connect a provider.")];

  const listNames = (predicate: (modelInfo: ModelInfo) => boolean) =>
    models.flatMap(([name, modelInfo]) => (predicate(modelInfo) ? name : [])).join(", ");
  const unlimited = listNames(({ limits }) => !(limits.context > 0));
  // OpenCode 2 reports these values for a model that is not in its catalog.
  const defaulted = listNames(
    ({ limits, prices }) => limits.context === 200_000 && limits.output === 32_000 && prices?.length === 0,
  );
  const fix = "Set limit.context and limit.output for each in opencode.json.";
  return [
    unlimited
      ? createError(`DCP can't shorten requests to models with no limits: ${unlimited}.`, fix)
      : createOk(`Models listed: ${models.length}, none without limits.`),
    ...(defaulted ? [createWarning(`OpenCode may be assuming a 200k window for: ${defaulted}.`, fix)] : []),
  ];
}

export function checkSettings(loaded: LoadedSettings): Diagnostic[] {
  const { settings, sources, overrides, notices } = loaded;
  const files = new Set([...sources.values(), ...overrides.map(({ source }) => source)]);
  const disablingSource = sources.get(settings.enabled ? "dtc.enabled" : "enabled");
  return [
    ...[...files].map((file) => createOk(`${file} is in effect.`)),
    ...notices.map(({ severity, message }) => createDiagnostic(severity)(message, FIX_FILE)),
    loaded.isFoldingOnForAnyModel()
      ? createOk(`The profile here is ${settings.profile} (${sources.get("profile") ?? "the default"}).`)
      : createError(`${disablingSource} disables DCP.`, 'Remove "enabled": false from it.'),
  ];
}
