import { existsSync } from "node:fs";
import type { ConfigLayer, ConfigLayers, ConfigNotice } from "../../domain/ports/config-layers.js";
import { readEnvironment } from "../environment/environment.js";
import { getErrorMessage, replaceControlCharacters } from "../text/plain-text.js";
import { InvalidConfigError, readConfigFile } from "./config-file.js";
import { parseConfig } from "./config-parser.js";
import { getSettingsFile, searchProject, type ProjectLocation } from "./settings-search.js";

/** Reads the user's files, the `options` on the plugin's entry and the project's file, in that order. */
export class FileConfigLayers implements ConfigLayers {
  constructor(
    private readonly location: ProjectLocation,
    private readonly options?: unknown,
    private readonly environment = readEnvironment(),
  ) {}

  readLayers(): readonly ConfigLayer[] {
    const { file: projectFile, ignoredFile } = searchProject(this.environment, this.location);
    const userFiles = new Set(this.environment.configDirectories.map(getSettingsFile).filter(existsSync));
    const warning = `${ignoredFile}: OpenCode 1 ignores this file, because it is above the git worktree. Put a dcp.jsonc in the project's own .opencode.`;
    return [
      ...[...userFiles].filter((file) => file !== projectFile).map((file) => readLayer(file)),
      readLayer("the plugin's options in opencode.json", () => JSON.stringify(this.options ?? {})),
      ...(projectFile ? [readLayer(projectFile)] : []),
      ...(ignoredFile ? [createNoticeLayer("the project search", "warning", warning)] : []),
    ];
  }
}

/** Parses the file `source`, or the result of `readText`. Any failure becomes an error notice. */
export function readLayer(source: string, readText = () => readConfigFile(source)): ConfigLayer {
  try {
    return parseConfig(source, readText());
  } catch (error) {
    let cause = `it can't be read (${getErrorMessage(error)})`;
    if (error instanceof InvalidConfigError) cause = error.message;
    if (error instanceof RangeError) cause = "it is nested too deeply";
    return createNoticeLayer(source, "error", `${source}: ${cause}. All of it is ignored.`);
  }
}

function createNoticeLayer(source: string, severity: ConfigNotice["severity"], message: string): ConfigLayer {
  const notice = { severity, message: replaceControlCharacters(message) };
  return { source, values: {}, overrides: [], notices: [notice] };
}
