import { existsSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import isBefore from "semver/functions/lt.js";
import manifest from "../../../package.json" with { type: "json" };
import { CommandError } from "../../application/ports/command-console.js";
import type { Installation, InstallOptions, PluginKind } from "../../application/ports/installation.js";
import { isDcp, PACKAGE_NAME } from "../../application/ports/installation.js";
import { describeSystemError } from "../cli/console-output.js";
import { findProjectSettingsFile, getSettingsFile } from "../config/settings-search.js";
import { ConfigDocument } from "./config-document.js";
import { CONFIG_FILES, listLoadedPlugins, listPluginEntries, readDocuments } from "./loaded-plugins.js";
import { classifyPath, copyPackage, isSameBuild, readVersion } from "./package-copy.js";
import { addRecallPermission, findRecallAction, removeRecallPermission } from "./recall-permission.js";

/** The installed copy, relative to the config directory. */
const INSTALL_PATH = `./plugins/${PACKAGE_NAME}`;

interface FileChange {
  readonly path: string;
  readonly description: string;
  readonly apply: () => void;
}

/**
 * Copies the package into OpenCode's config directory and edits the config files there. OpenCode's installers are
 * unsuitable: version 1's rejects a byte order mark, reformats the file, writes in place and never updates a
 * package, and version 2's accepts neither a directory nor a tarball.
 */
export class FileInstallation implements Installation {
  readonly version = manifest.version;
  readonly commandFile: string;
  readonly listLoadedPlugins = listLoadedPlugins;
  private readonly installDirectory: string;

  constructor(
    /** The running package. It may be in a cache, so no config entry may point at it. */
    private readonly packageDirectory: string,
    private readonly configDirectory: string,
  ) {
    this.installDirectory = join(configDirectory, INSTALL_PATH);
    this.commandFile = join(this.installDirectory, "dist", "cli.js");
  }

  install({ entries, profile, project }: InstallOptions, onChange: (description: string) => void): boolean {
    const documents = this.readHostDocuments();
    const edited = Object.values(documents).flat();
    // Existing entries keep their position and options. An edit shifts the offsets, so search again after each.
    for (const document of edited)
      for (let entry; (entry = listDcpEntries(document).find(({ spec }) => spec.value !== INSTALL_PATH));)
        document.replacePluginSpec(entry.spec, INSTALL_PATH);

    for (const kind of entries) {
      // In OpenCode 1 the last file's "plugin" list replaces those of the others.
      const document =
        documents[kind].findLast((candidate) => candidate.findValue("plugin")) ??
        documents[kind].at(-1) ??
        new ConfigDocument(join(this.configDirectory, CONFIG_FILES[kind][0]));
      if (!listPluginEntries(document, ["plugin"]).some(({ spec }) => spec.value === INSTALL_PATH))
        document.addPlugin(INSTALL_PATH);
      // Any rule of the user's that matches the tool already decides.
      if (kind === "server" && findRecallAction(documents.server) === undefined)
        addRecallPermission(document);
      edited.push(document);
    }
    if (profile) {
      const file = project ? findProjectSettingsFile(process.cwd()) : getSettingsFile(this.configDirectory);
      const settings = new ConfigDocument(file);
      settings.setProperty("profile", JSON.stringify(profile));
      edited.push(settings);
    }
    const changes = [...this.planCopy(), ...planSaves(edited)];
    applyChanges(changes, onChange);
    return changes.length > 0;
  }

  uninstall(onChange: (description: string) => void): void {
    applyChanges(this.planUninstall(), onChange);
  }

  isInstalled(): boolean {
    return this.planUninstall().length > 0;
  }

  inspectBuild(directory: string, kind: PluginKind) {
    if (!existsSync(join(directory, "dist", kind === "server" ? "index.js" : "tui.js"))) return undefined;
    const version = readVersion(directory);
    const isNewer = isBefore(this.version, version);
    return { version, isNewer, isSameBuild: isSameBuild(directory, this.packageDirectory) };
  }

  private planCopy(): FileChange[] {
    const path = this.installDirectory;
    const pathKind = classifyPath(path);
    if (pathKind !== "link" && isSameBuild(path, this.packageDirectory)) return [];
    if (pathKind === "foreign")
      throw new CommandError(`${path} is not a copy that setup may replace. Move it. Nothing was changed.`);
    const replaced = pathKind === "missing" ? "" : `, replacing a ${pathKind} (${readVersion(path)})`;
    const description = `installed DCP ${this.version}${replaced}`;
    return [{ path, description, apply: () => copyPackage(this.packageDirectory, path) }];
  }

  private planUninstall(): FileChange[] {
    const documents = Object.values(this.readHostDocuments()).flat();
    documents.forEach(removeRecallPermission);
    for (const document of documents)
      for (let entry; (entry = listDcpEntries(document)[0]);) document.removePlugin(entry.item, INSTALL_PATH);

    const path = this.installDirectory;
    if (["missing", "foreign"].includes(classifyPath(path))) return planSaves(documents);
    const apply = () => {
      rmSync(path, { recursive: true });
      const parent = dirname(path);
      if (classifyPath(parent) !== "link" && readdirSync(parent).length === 0) rmdirSync(parent);
    };
    return [...planSaves(documents), { path, description: "deleted", apply }];
  }

  private readHostDocuments() {
    return {
      server: readDocuments([this.configDirectory], CONFIG_FILES.v1Global),
      tui: readDocuments([this.configDirectory], CONFIG_FILES.tui),
      // OpenCode 2 copies the entries of tui.json into cli.json when it first starts.
      cli: readDocuments([this.configDirectory], ["cli.json"]),
    };
  }
}

const listDcpEntries = (document: ConfigDocument) => listPluginEntries(document).filter(isDcp);

/** Returns a change for each edited document. Throws if any document is unreadable or can't be saved. */
function planSaves(documents: readonly ConfigDocument[]): FileChange[] {
  return [...new Set(documents)].flatMap((document) => {
    const description = [...document.changes].join(", and ");
    const error = document.findSaveError();
    const advice = document.readError
      ? ""
      : ` Make the change manually (${description}), and run this again.`;
    if (error) throw new CommandError(`${document.file}: ${error}. Nothing was changed.${advice}`);
    return description ? [{ path: document.file, description, apply: () => document.save() }] : [];
  });
}

function applyChanges(changes: readonly FileChange[], onChange: (description: string) => void): void {
  for (const { path, description, apply } of changes) {
    try {
      apply();
    } catch (error) {
      throw new CommandError(`${path} can't be written: ${describeSystemError(error)}. Fix that, and retry.`);
    }
    onChange(`${path}: ${description}`);
  }
}
