import { inject, injectable } from "tsyringe";
import { ConfigLayers } from "../../domain/ports/config-layers.js";
import { HostFinder } from "../ports/host-program.js";
import { Installation, isDcp } from "../ports/installation.js";
import { LoadedSettings } from "../settings/loaded-settings.js";
import { checkModels, checkPlugins, checkSettings, createNoHostError, isError } from "./diagnostics.js";
import { HandOver } from "./hand-over.js";

/** Checks whether DCP would work in the working directory. Changes nothing. */
@injectable()
export class Doctor {
  constructor(
    @inject(HostFinder) private readonly hostFinder: HostFinder,
    @inject(Installation) private readonly installation: Installation,
    @inject(ConfigLayers) private readonly configLayers: ConfigLayers,
    @inject(HandOver) private readonly handOver: HandOver,
  ) {}

  /** Returns a section of diagnostics for each host and one for the settings. `ok` is false on any error. */
  async run(program: string | undefined) {
    const hosts = await this.hostFinder.findHosts(program);
    const sections = [];
    if (hosts.length === 0) sections.push({ subject: "OpenCode", diagnostics: [createNoHostError(program)] });
    for (const host of hosts) {
      const diagnostics = [...checkPlugins(host, this.installation), ...(await checkModels(host))];
      if (host.isV1 && !this.installation.listLoadedPlugins(true).server.some(isDcp))
        diagnostics.push(...(await this.handOver.checkSessions(host)));
      sections.push({ subject: `OpenCode ${host.version} (${host.program})`, diagnostics });
    }
    const loaded = new LoadedSettings(this.configLayers.readLayers());
    sections.push({ subject: "Settings", diagnostics: checkSettings(loaded) });
    return { ok: !sections.some(({ diagnostics }) => diagnostics.some(isError)), sections, loaded };
  }
}
