import { CommandError, type CommandConsole } from "../../application/ports/command-console.js";
import type { SessionDatabase } from "../../application/ports/session-database.js";
import type { CandidatePolicy } from "../../application/replay/candidate-policies.js";
import type { ConversationReplayer } from "../../application/replay/conversation-replayer.js";
import { createModelSetup } from "../../application/replay/model-setup.js";
import { PolicyRecommender, type UserConfig } from "../../application/replay/policy-recommender.js";
import { createPolicy } from "../../application/replay/replay.js";
import { LoadedSettings } from "../../application/settings/loaded-settings.js";
import type { ConfigLayer, ConfigLayers } from "../../domain/ports/config-layers.js";
import type { FoldStrategy } from "../../domain/strategies/fold-strategy.js";
import { readLayer } from "../config/file-config-layers.js";
import { EmptySessionError } from "../exports/export-parser.js";
import { renderJsonReport } from "../report/json-report.js";
import { renderHtmlReport } from "../report/page/html-report.js";
import { createReportData, type NamedReplay, type ReportData } from "../report/report-data.js";
import { renderTextReport } from "../report/text-report.js";
import { describeSystemError } from "./console-output.js";
import { assertCompatibleFlags, assertNotOverwritingInput, STANDARD_OUTPUT } from "./replay-flags.js";
import { toConditions, type ReplayFlags } from "./replay-flags.js";
import { SessionFinder } from "./session-finder.js";
import { writePage } from "./write-page.js";

interface ReplayOptions {
  /** The user's global settings file, which need not exist. */
  readonly userFile: string;
  readonly addedStrategies: readonly FoldStrategy[];
  readonly outputCap: number;
  /** The script to embed in the HTML report. */
  readonly pageScript: URL;
}

export class ReplayCommand {
  constructor(
    private readonly replayer: ConversationReplayer,
    private readonly database: SessionDatabase,
    private readonly configLayers: ConfigLayers,
    private readonly output: CommandConsole,
    private readonly options: ReplayOptions,
  ) {}

  /** Replays `names` or, by default, the recent sessions, and writes the reports. Returns false if any failed. */
  async run(names: readonly string[], flags: ReplayFlags): Promise<boolean> {
    const { html, config = [], opencode } = flags;
    assertCompatibleFlags(names, flags, this.options.outputCap);
    const recommender = new PolicyRecommender(this.replayer, this.loadUserConfig(config));
    const finder = new SessionFinder(this.database, opencode);
    const named = (await Promise.all([...new Set(names)].map((name) => finder.findByName(name)))).flat();
    const inputFiles = [...named.flatMap(({ path }) => path ?? []), ...config, opencode ?? ""];
    if (html !== undefined && html !== STANDARD_OUTPUT) assertNotOverwritingInput(html, inputFiles);

    const sources = names.length > 0 ? named : finder.findRecent(flags.recent);
    const replays: NamedReplay[] = [];
    const failures = [];
    for (const [index, { name: file, session, read }] of sources.entries()) {
      const showProgress = (done: number, total: number) => {
        const percent = Math.floor((100 * done) / total);
        this.output.showProgress(`Replaying ${index + 1} of ${sources.length}, ${percent}%: ${file}`);
      };
      try {
        showProgress(0, 1);
        // A fork's inherited history is counted with the session that it came from, unless the fork is replayed alone.
        const recording = { ...(await read()), ...(sources.length === 1 && { createdAt: undefined }) };
        const catalog =
          flags.window === "auto" ? await finder.getOpencode() : session && finder.getCatalog(session);
        const conditions = { ...toConditions(flags), catalog };
        replays.push({ ...(await recommender.replay(recording, conditions, showProgress)), file });
      } catch (error) {
        if (error instanceof CommandError) throw error;
        // An empty session is an error only if the user named it.
        if (error instanceof EmptySessionError && names.length === 0) continue;
        const cause = error instanceof RangeError ? "it is nested too deeply" : describeSystemError(error);
        this.output.printError(`${file}: ${cause}`);
        failures.push({ file, cause });
      }
    }
    this.output.clearProgress();
    if (replays.length + failures.length === 0)
      throw new CommandError("no recent session here holds a model's answer. Use OpenCode here first.");
    await this.writeReports(createReportData(replays, recommender, failures), flags);
    return failures.length === 0;
  }

  /** Loads the user's settings, with a policy to compare for each of `files` and one for the added strategies. */
  private loadUserConfig(files: readonly string[]): UserConfig {
    const { userFile, addedStrategies } = this.options;
    const loadSettings = (layers: readonly ConfigLayer[]) => {
      const loaded = new LoadedSettings(layers);
      for (const { message } of loaded.notices) this.output.printError(message);
      return loaded;
    };
    const loaded = loadSettings(this.configLayers.readLayers());
    const extraPolicies = files.map((file): CandidatePolicy => {
      const settings = loadSettings([readLayer(file)]);
      // Figures for settings other than the requested ones would mislead.
      if (settings.notices.some(({ severity }) => severity === "error"))
        throw new CommandError(`nothing was replayed, because ${file} has errors`);
      return {
        ...createPolicy(`config:${file}`, settings),
        label: file,
        name: `the settings in ${file}`,
        adoption: `put the lines of ${file} in ${userFile}, in place of your own settings`,
      };
    });
    if (addedStrategies.length > 0) {
      extraPolicies.push({
        ...createPolicy("strategies", loaded),
        addedStrategies,
        label: "Your strategies",
        name: "your settings and strategies",
        adoption: "give them to createDcp in a plugin file of your own",
      });
    }
    return { loaded, userFile, extraPolicies };
  }

  private async writeReports(report: ReportData, flags: ReplayFlags): Promise<void> {
    const { json, html } = flags;
    if (json) console.log(renderJsonReport(report, createModelSetup(toConditions(flags))));
    if (report.replays.length === 0) return;
    if (!json && html !== STANDARD_OUTPUT) console.log(renderTextReport(report, html));
    if (html !== undefined)
      await writePage(html, this.options.pageScript, (script) => renderHtmlReport(report, script));
  }
}
