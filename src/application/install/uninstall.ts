import { inject, injectable } from "tsyringe";
import { CommandConsole, CommandError } from "../ports/command-console.js";
import { HostFinder } from "../ports/host-program.js";
import { Installation, isDcp } from "../ports/installation.js";
import { throwNoHostError } from "./diagnostics.js";
import { HandOver } from "./hand-over.js";

const QUESTION = "Add a compaction to each session that can't continue without DCP, and remove DCP?";

/** Hands over the sessions of all projects, then removes what `Setup` added. Keeps the user's settings. */
@injectable()
export class Uninstall {
  constructor(
    @inject(HostFinder) private readonly hostFinder: HostFinder,
    @inject(Installation) private readonly installation: Installation,
    @inject(HandOver) private readonly handOver: HandOver,
    @inject(CommandConsole) private readonly output: CommandConsole,
  ) {}

  async run(program: string | undefined, shouldHandOver: boolean): Promise<void> {
    const print = (line: string) => this.output.printLine(line);
    const isInstalled = this.installation.isInstalled();
    if (isInstalled && !(await this.output.confirm(QUESTION))) return;
    if (shouldHandOver) {
      const hosts = await this.hostFinder.findHosts(program);
      if (hosts.length === 0 && program) throwNoHostError(program);
      if (hosts.length === 0) print("No OpenCode was found, so no session was checked. Run hand-over later.");
      const hasSucceeded = await this.handOver.runForAllProjects(hosts).catch((error: unknown) => {
        if (!(error instanceof CommandError)) throw error;
        this.output.printError(error.message);
      });
      if (!hasSucceeded)
        throw new CommandError("DCP was not removed. Fix that and retry, or add --no-hand-over.");
    }
    if (isInstalled) {
      this.installation.uninstall(print);
      print("DCP is removed, and your settings are kept. Restart OpenCode.");
    } else print("Nothing that setup installs was found.");

    const remaining = [true, false]
      .map((isV1) => this.installation.listLoadedPlugins(isV1))
      .flatMap(({ server, tui }) => [...server, ...tui].filter(isDcp));
    for (const source of new Set(remaining.map(({ source }) => source)))
      print(`${source} still loads DCP. Setup did not add it, so remove it manually.`);
  }
}
