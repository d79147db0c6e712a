import { inject, injectable } from "tsyringe";
import { SessionState } from "../domain/ports/session-state.js";
import { Settings } from "../domain/settings/settings.js";
import { CheckpointConfirmer } from "./checkpoint-confirmer.js";
import type { ToolResult } from "./recall/entry-page.js";
import { CallRecaller } from "./recall/call-recaller.js";
import type { PageLimit } from "./recall/text-pages.js";
import { PRUNE_TOOL, RECALL_TOOL } from "./tool-names.js";

export interface ModelTool {
  readonly name: typeof PRUNE_TOOL | typeof RECALL_TOOL;
  readonly description: string;
  /** The type of each argument. All are optional. */
  readonly parameters: Readonly<Record<string, "string" | "number">>;
  /** Never rejects: a failure is returned as text that the model can act on. */
  run(sessionId: string, args: Readonly<Record<string, unknown>>, limit?: PageLimit): Promise<ToolResult>;
}

/** The tools offered to the model. Their descriptions are short because every request includes them. */
@injectable()
export class ModelTools {
  constructor(
    @inject(Settings) private readonly settings: Settings,
    @inject(SessionState) private readonly sessions: SessionState,
    @inject(CallRecaller) private readonly recaller: CallRecaller,
    @inject(CheckpointConfirmer) private readonly confirmer: CheckpointConfirmer,
  ) {}

  listEnabledTools(): readonly ModelTool[] {
    if (!this.settings["tool.enabled"]) return [];
    const pruneTool: ModelTool = {
      name: PRUNE_TOOL,
      description:
        "Clear old tool outputs from your context. It happens by itself, so call this only when asked or when a large piece of work is finished. summary: what you found and decided. keep: paths or ids still needed, with commas.",
      parameters: { summary: "string", keep: "string" },
      run: async (sessionId, args) => {
        this.sessions.setPrunePending(sessionId, true);
        return { text: await this.confirmer.confirmCheckpoint(sessionId, args) };
      },
    };
    const recallTool: ModelTool = {
      name: RECALL_TOOL,
      description:
        "Get back cleared calls, replies or reasoning. id: one, or several with commas. lines: like 20-40. query: plain text to find.",
      parameters: { id: "string", query: "string", lines: "string", offset: "number" },
      run: (sessionId, args, limit) => this.recaller.recall(sessionId, args, limit),
    };
    return this.settings["tool.recall"] ? [pruneTool, recallTool] : [pruneTool];
  }
}
