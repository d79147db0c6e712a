import { Command, CommanderError } from "commander";
import { inject, injectable } from "tsyringe";
import manifest from "../../../package.json" with { type: "json" };
import { formatDiagnostics } from "../../application/install/diagnostics.js";
import { Doctor } from "../../application/install/doctor.js";
import { HandOver } from "../../application/install/hand-over.js";
import { Setup } from "../../application/install/setup.js";
import { Uninstall } from "../../application/install/uninstall.js";
import { CommandConsole, CommandError } from "../../application/ports/command-console.js";
import { CACHE_MODELS } from "../../application/replay/simulated-provider.js";
import { LoadedSettings } from "../../application/settings/loaded-settings.js";
import { ConfigLayers } from "../../domain/ports/config-layers.js";
import { PROFILE_NAMES, type Profile } from "../../domain/settings/settings.js";
import { replaceControlCharacters } from "../text/plain-text.js";
import { printSettings } from "./config-command.js";
import { describeSystemError, UsageError } from "./console-output.js";
import * as parsers from "./option-parsers.js";
import { ReplayCommand } from "./replay-command.js";
import type { ReplayFlags } from "./replay-flags.js";
import { StatsCommand, type StatsFlags } from "./stats-command.js";

const EXIT_CODES = { success: 0, failure: 1, usageError: 2 };

const EXAMPLES = `
Examples:
  opencode-dcp setup --profile lean         install or upgrade DCP, and use the lean profile
  opencode-dcp stats --since 7d             what you spent and saved this week
  opencode-dcp replay                       compare the profiles on this project's recent sessions
  opencode-dcp replay --html report.html    the same, with an HTML report
  opencode-dcp replay ses_123               one session
  opencode-dcp replay exports --window 128k --output-limit 16k --json
  opencode-dcp replay --config a.jsonc --config b.jsonc
  opencode-dcp config

Exit codes: 0 success, 1 a session or file could not be used or doctor found an error, 2 invalid usage.`;

type Flags<Others = object> = Others & { readonly opencode?: string };

/** Parses the command line and calls the use case of its subcommand. */
@injectable()
export class CliProgram {
  private hasSucceeded = true;

  constructor(
    @inject(Setup) private readonly setup: Setup,
    @inject(Doctor) private readonly doctor: Doctor,
    @inject(Uninstall) private readonly uninstall: Uninstall,
    @inject(HandOver) private readonly handOver: HandOver,
    @inject(ReplayCommand) private readonly replay: ReplayCommand,
    @inject(StatsCommand) private readonly stats: StatsCommand,
    @inject(ConfigLayers) private readonly configLayers: ConfigLayers,
    @inject(CommandConsole) private readonly output: CommandConsole,
  ) {}

  /** Returns the exit code. */
  async run(args: readonly string[]): Promise<number> {
    try {
      await this.defineCommands().parseAsync(args, { from: "user" });
      return this.hasSucceeded ? EXIT_CODES.success : EXIT_CODES.failure;
    } catch (error) {
      if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_CODES.usageError;
      if (error instanceof CommandError) this.output.printError(error.message);
      else if (error instanceof Error && "path" in error)
        this.output.printError(`${String(error.path)}: ${describeSystemError(error)}`);
      else throw error;
      return error instanceof UsageError ? EXIT_CODES.usageError : EXIT_CODES.failure;
    }
  }

  private defineCommands(): Command {
    const program = new Command("opencode-dcp")
      .description("Set up dynamic context pruning for OpenCode, and measure it on your own sessions.")
      .version(manifest.version)
      .addHelpText("afterAll", EXAMPLES)
      // Commander's messages echo the arguments, which can contain control characters.
      .configureOutput({
        outputError: (text, write) =>
          write(`${replaceControlCharacters(text.trim().replace("\n(", " ("))}\n`),
      })
      .exitOverride();
    const addCommand = (name: string, description: string) =>
      program
        .command(name)
        .description(description)
        .option("--opencode <program>", "the executable to run (default: from PATH)", parsers.parseFileName);

    addCommand("setup", "install or upgrade DCP, and print what changed")
      .addOption(parsers.createChoiceOption("--profile <name>", "also select a profile", PROFILE_NAMES))
      .option("--project", "write the profile to this project's dcp.jsonc instead of your own")
      .action((flags: Flags<{ profile?: Profile; project?: boolean }>) => {
        if (flags.project && !flags.profile) throw new UsageError("--project needs --profile.");
        return this.setup.run(flags.opencode, flags);
      });

    addCommand("doctor", "check whether DCP would work in this directory, and suggest fixes")
      .option("--json", "print JSON for a bug report, without API keys or conversation text")
      .action((flags: Flags<{ json?: boolean }>) => this.runDoctor(flags));

    addCommand("uninstall", "hand over all sessions, remove what setup added, and keep your settings")
      .option("--no-hand-over", "leave all sessions unchanged")
      .action((flags: Flags<{ handOver: boolean }>) => this.uninstall.run(flags.opencode, flags.handOver));

    addCommand("hand-over", "add a compaction to sessions that need DCP; calls no model and deletes nothing")
      .argument("[session]", "a session id (default: this project's sessions)")
      .action(async (sessionId: string | undefined, flags: Flags) => {
        this.hasSucceeded = await this.handOver.run(flags.opencode, sessionId);
      });

    program
      .command("stats")
      .description("print what sessions spent, and the estimate with no plugin")
      .argument("[session]", "a session id (default: the sessions of all projects)")
      .option(
        "--since <time>",
        "only the requests since then, such as 7d or 2027-01-31",
        parsers.parseStartTime,
      )
      .option("--project", "only the sessions of this project")
      .option("--json", "print JSON for scripts")
      .option("--html <file>", "also write an HTML report; - prints it", parsers.parseOutputName)
      .action(async (sessionId: string | undefined, flags: StatsFlags) => {
        this.hasSucceeded = await this.stats.run(sessionId, flags);
      });

    const replay = addCommand("replay", "replay sessions with and without DCP, and recommend a profile");
    addReplayOptions(replay).action(async (names: string[], flags: ReplayFlags) => {
      this.hasSucceeded = await this.replay.run(names, flags);
    });

    program
      .command("config")
      .description("print each setting in effect here, its source file, and every notice")
      .action(() => {
        this.hasSucceeded = printSettings(new LoadedSettings(this.configLayers.readLayers()));
      });
    return program;
  }

  private async runDoctor({ opencode, json }: Flags<{ json?: boolean }>): Promise<void> {
    const report = await this.doctor.run(opencode);
    this.hasSucceeded = report.ok;
    if (json) return console.log(formatDoctorJson(report));
    for (const { subject, diagnostics } of report.sections)
      for (const line of [subject, ...formatDiagnostics(diagnostics)]) this.output.printLine(line);
    this.output.printLine(report.ok ? "DCP would work here." : "DCP would not work correctly here.");
  }
}

function addReplayOptions(command: Command): Command {
  const { collectFileNames, parseOutputName, parsePrice, parseSessionCount, parseTokenCount } = parsers;
  const cacheHelp = "the provider's cache (default: as recorded, or ideal for a file)";
  const windowHelp = "the context window, or auto to ask OpenCode (default: auto, or 200k for a file)";
  return command
    .argument("[sessions...]", "session ids, exports, directories, or - for stdin (default: recent sessions)")
    .option("--html <file>", "also write an HTML report; - prints it", parseOutputName)
    .option("--json", "print JSON for scripts")
    .option("--config <file>", "also compare this dcp.jsonc; repeatable", collectFileNames)
    .option("--recent <count>", "the number of recent sessions (default: 10)", parseSessionCount)
    .option("--window <tokens>", windowHelp, parsers.parseWindowSize)
    .option("--output-limit <tokens>", "the output limit (default: the model's, or 32k)", parseTokenCount)
    .addOption(parsers.createChoiceOption("--cache <kind>", cacheHelp, CACHE_MODELS))
    .option("--price-cached <price>", "per cached input token (default: the model's, or 0.1)", parsePrice)
    .option("--price-fresh <price>", "per uncached input token (default: the model's, or 1.25)", parsePrice)
    .option("--price-output <price>", "per output token (default: the model's, or 5)", parsePrice);
}

/** Maps the report to the documented fields of `doctor --json`. */
function formatDoctorJson({ ok, sections, loaded }: Awaited<ReturnType<Doctor["run"]>>): string {
  const report = {
    version: manifest.version,
    system: `${process.platform} ${process.arch}, Node ${process.versions.node}`,
    ok,
    sections: sections.map(({ subject, diagnostics }) => ({
      subject,
      findings: diagnostics.map(({ status, message, suggestedFix }) => ({
        status: status === "error" ? "fault" : status,
        message,
        remedy: suggestedFix,
      })),
    })),
    settings: loaded.settings,
    models: loaded.listOverrides("models"),
    agents: loaded.listOverrides("agents"),
  };
  return JSON.stringify(report, null, 2);
}
