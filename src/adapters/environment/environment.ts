import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { DEFAULT_OUTPUT_CAP } from "../../domain/budget/budget-resolver.js";

export type Environment = Readonly<ReturnType<typeof readEnvironment>>;

/** Derives paths and switches from OpenCode's environment `variables`. Call it for each plugin instance. */
export function readEnvironment(variables: NodeJS.ProcessEnv = process.env) {
  const { XDG_CONFIG_HOME, XDG_DATA_HOME, OPENCODE_CONFIG_DIR } = variables;
  const { OPENCODE_DISABLE_PROJECT_CONFIG, OPENCODE_CONFIG_PROJECT_DISABLE } = variables;
  const home = homedir();
  const globalDirectory = join(XDG_CONFIG_HOME || join(home, ".config"), "opencode");
  const dataDirectory = join(XDG_DATA_HOME || join(home, ".local", "share"), "opencode");
  const cap = Number(variables.OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX);
  return {
    home,
    /** The project-independent directories that can contain `dcp.jsonc`, in ascending precedence. */
    configDirectories: OPENCODE_CONFIG_DIR ? [globalDirectory, OPENCODE_CONFIG_DIR] : [globalDirectory],
    /** Whether each major version of OpenCode reads config files in the project. */
    readsProjectConfig: {
      v1: !isFlagSet(OPENCODE_DISABLE_PROJECT_CONFIG),
      v2: !isFlagSet(OPENCODE_CONFIG_PROJECT_DISABLE ?? OPENCODE_DISABLE_PROJECT_CONFIG),
    },
    /** The directory of the administrator's config, which overrides all others. */
    managedDirectory: getManagedDirectory(variables),
    databaseFile: resolve(dataDirectory, variables.OPENCODE_DB || "opencode.db"),
    logDirectory: join(dataDirectory, "log"),
    controlsDirectory: join(dataDirectory, "dcp", "controls"),
    modelsDirectory: join(dataDirectory, "dcp", "models"),
    outputCap: Number.isSafeInteger(cap) && cap > 0 ? cap : DEFAULT_OUTPUT_CAP,
  };
}

function getManagedDirectory({ ProgramData }: NodeJS.ProcessEnv): string {
  if (process.platform === "win32") return join(ProgramData || "C:\\ProgramData", "opencode");
  return process.platform === "darwin" ? "/Library/Application Support/opencode" : "/etc/opencode";
}

function isFlagSet(variable = ""): boolean {
  return /^(?:1|true)$/i.test(variable);
}
