import { inject, injectable } from "tsyringe";
import { ConfigLayers } from "../../domain/ports/config-layers.js";
import { CommandConsole } from "../ports/command-console.js";
import { HostFinder } from "../ports/host-program.js";
import { Installation, type InstallOptions, type PluginKind } from "../ports/installation.js";
import { LoadedSettings } from "../settings/loaded-settings.js";
import { checkPlugins, checkSettings, formatDiagnostics, isError, throwNoHostError } from "./diagnostics.js";

/** Installs or upgrades DCP for each installed OpenCode, and reports what would still keep it from working. */
@injectable()
export class Setup {
  constructor(
    @inject(HostFinder) private readonly hostFinder: HostFinder,
    @inject(Installation) private readonly installation: Installation,
    @inject(ConfigLayers) private readonly configLayers: ConfigLayers,
    @inject(CommandConsole) private readonly output: CommandConsole,
  ) {}

  async run(program: string | undefined, { profile, project }: Omit<InstallOptions, "entries">) {
    const print = (line: string) => this.output.printLine(line);
    const hosts = await this.hostFinder.findHosts(program);
    if (hosts.length === 0) throwNoHostError(program);
    for (const host of hosts) print(`Found OpenCode ${host.version}: ${host.program}`);

    // OpenCode 2 discovers the installed copy without an entry.
    const entries: PluginKind[] = [];
    if (hosts.some((host) => host.isV1)) entries.push("server");
    if (hosts.some((host) => host.isV1 && host.supportsTuiPlugins)) entries.push("tui");
    const hasChanged = this.installation.install({ entries, profile, project }, print);

    const loaded = new LoadedSettings(this.configLayers.readLayers());
    const problems = hosts
      .flatMap((host) => checkPlugins(host, this.installation))
      .concat(checkSettings(loaded))
      .filter(({ status }) => status !== "ok");
    formatDiagnostics(problems).forEach(print);
    if (profile && loaded.settings.profile !== profile) {
      const source = loaded.sources.get("profile") ?? "the default";
      print(`In this directory, ${source} selects the ${loaded.settings.profile} profile.`);
    }
    print(hasChanged ? "DCP is installed. Restart OpenCode to load it." : "Nothing needed changing.");
    if (problems.some(isError)) print("It won't work correctly until you fix each error above.");
    print(`To check it: node "${this.installation.commandFile}" doctor`);
  }
}
