import type { InjectionToken } from "tsyringe";
import type { Profile } from "../../domain/settings/settings.js";

export const PACKAGE_NAME = "opencode-dcp";

export type PluginKind = "server" | "tui";

export interface Plugin {
  /** The config file that lists the plugin, or the path at which the host discovers it. */
  readonly source: string;
  /** The package name. The entry's own text is not kept, because a URL can contain a token. */
  readonly name: string;
  /** Undefined for a package that OpenCode downloads. */
  readonly directory?: string;
  readonly dependsOnDcp?: boolean;
  readonly hasOptions?: boolean;
}

export const isDcp = ({ name }: Plugin) => name === PACKAGE_NAME;

export interface LoadedPlugins extends Readonly<Record<PluginKind, Plugin[]>> {
  /** One message for each config file that can't be read or parsed. */
  readonly configErrors: string[];
  /** No permission gives the recall tool to the host's read-only sub-agents. */
  readonly withholdsRecall?: boolean;
}

export interface InstallOptions {
  /** The plugins that need an entry in the host's config. */
  readonly entries: readonly PluginKind[];
  readonly profile?: Profile;
  /** Writes `profile` to the project's settings file instead of the user's. */
  readonly project?: boolean;
}

/**
 * DCP's files and config entries on this machine. `install` and `uninstall` validate all changes before they
 * write, throw `CommandError`, and call `onChange` with a description of each change that they made.
 */
export interface Installation {
  /** The version of the running command. */
  readonly version: string;
  /** The path of the command in the installed copy. */
  readonly commandFile: string;
  /** Returns false if everything was already installed. */
  install(options: InstallOptions, onChange: (description: string) => void): boolean;
  uninstall(onChange: (description: string) => void): void;
  /** Returns true if `uninstall` would change a file. Throws if its validation would. */
  isInstalled(): boolean;
  /** Lists what the host would load in the working directory, according to the local config files. */
  listLoadedPlugins(isV1: boolean): LoadedPlugins;
  /** Compares the package in `directory` with the running one. Returns undefined if it has no `kind` bundle. */
  inspectBuild(
    directory: string,
    kind: PluginKind,
  ): { version: string; isSameBuild: boolean; isNewer: boolean } | undefined;
}

export const Installation: InjectionToken<Installation> = Symbol("Installation");
