import { inject, injectable } from "tsyringe";
import { CommandAnalyzer } from "../history/command-analyzer.js";
import { hasSummary } from "../history/checkpoint.js";
import { ProjectDirectory } from "../history/file-path.js";
import { FileStateIndex } from "../history/file-state-index.js";
import { PLACEHOLDER, type FoldRestriction, type ToolCall } from "../history/transcript.js";
import { TokenEstimator } from "../ports/token-estimator.js";
import { Settings } from "../settings/settings.js";
import { mayHoldUserAnswer } from "./user-answers.js";
import { createFileMatcher, createToolMatcher, type Matcher } from "./glob-matchers.js";
import { MAX_POOL_TOKENS, PinIndex, type PinSlot } from "./pin-index.js";
import { RecentZone } from "./recent-zone.js";

export type KeepReason =
  | FoldRestriction
  | "error"
  | "running"
  | "skill-or-task"
  | "question"
  | "protected-tool"
  | "unknown-tool"
  | "instructions"
  | "no-zero-exit"
  | "no-exit-status"
  | "too-small"
  | "recent"
  | "pinned"
  | "working-set"
  | "recent-failure"
  | "likely-needed"
  | "log-attachment";

/** What a pinned call adds beside its own text: its step, and the log block that follows it. */
const PINNED_STEP_TOKENS = 60;
const INSTRUCTION_FILE = /(?:^|[\\/])(?:agents|agents\.override|claude|context|skill)\.md$/i;

/** Decides what must never fold. Strategies receive only the calls that it permits. */
@injectable()
export class StepProtector {
  private readonly isProtectedTool: Matcher;
  private readonly isFoldableTool: Matcher;
  private readonly isProtectedFile: Matcher;
  private cachedPlaceholderTokens: number | undefined;

  constructor(
    @inject(Settings) private readonly settings: Settings,
    @inject(TokenEstimator) private readonly estimator: TokenEstimator,
    @inject(ProjectDirectory) readonly directory: string,
    @inject(CommandAnalyzer) private readonly commandAnalyzer: CommandAnalyzer,
  ) {
    this.isProtectedTool = createToolMatcher(settings["dtc.protectedTools"]);
    this.isFoldableTool = createToolMatcher(settings["dtc.foldableTools"]);
    this.isProtectedFile = createFileMatcher(settings["dtc.protectedFiles"], directory);
  }

  /** Computed lazily, so that a faulty estimator fails the planning of a request and not start-up. */
  get placeholderTokens(): number {
    return (this.cachedPlaceholderTokens ??= Math.ceil(this.estimator.estimateTokens(PLACEHOLDER)));
  }

  createRecentZone<Item extends { readonly originalTokens: number }>(): RecentZone<Item> {
    return new RecentZone(this.settings["dtc.protectRecentSteps"], this.settings["dtc.protectRecentTokens"]);
  }

  /** The index pins protected files, one copy of each instruction file or rule, the user's answers and the latest to-do list. */
  createPinIndex(): PinIndex {
    const isPinnedPath = (path: string) => isInstructionFile(path) || this.isProtectedFile(path);
    const fileStates = new FileStateIndex(this.directory, isPinnedPath, this.commandAnalyzer);
    return new PinIndex(fileStates, (call) => this.getPinSlot(call));
  }

  get protectsFiles(): boolean {
    return this.settings["dtc.protectedFiles"].length > 0;
  }

  /** Returns why `call` stays unmodified in every profile and at any age, if it does. */
  getRetentionReason(call: ToolCall): KeepReason | undefined {
    const { status, foldRestriction, role, tool, alias, innerTools } = call;
    if (status === "running") return status;
    if (foldRestriction === "provider-executed" || foldRestriction === "refusal") return foldRestriction;
    if (this.isProtectedTool(tool) || (alias && this.isProtectedTool(alias))) return "protected-tool";
    if (innerTools?.some(this.isProtectedTool)) return "protected-tool";
    if (role === "skill" || role === "task") return "skill-or-task";
    return role === "question" ? role : undefined;
  }

  /** Like `getRetentionReason`, for a work log. There a sub-agent's report is ranked like any other result. */
  getLogRetentionReason(call: ToolCall): KeepReason | undefined {
    const reason = this.getRetentionReason(call);
    return reason === "skill-or-task" && call.role === "task" ? undefined : reason;
  }

  /** Returns why the output of `call` never folds, or undefined if it may once it leaves the recent zone. */
  getKeepReason(call: ToolCall): KeepReason | undefined {
    const { status, role, tool, exitCode } = call;
    if (status !== "completed") return status;
    const reason = call.foldRestriction ?? this.getRetentionReason(call);
    // The user's answers fold only if `foldableTools` names the tool exactly, not by a glob.
    if (reason && !(reason === "question" && this.settings["dtc.foldableTools"].includes(tool)))
      return reason;
    if (readsInstructions(call)) return "instructions";
    if (role === "command" && exitCode !== 0)
      return exitCode === undefined ? "no-exit-status" : "no-zero-exit";
    if (role !== "command" && !this.isFoldable(call)) return "unknown-tool";
    return this.meetsMinimumSavings(call.outputTokens - this.placeholderTokens) ? undefined : "too-small";
  }

  meetsMinimumSavings(tokens: number): boolean {
    return tokens >= this.settings["dtc.minimumSavingsTokens"];
  }

  private getPinSlot(call: ToolCall): PinSlot | undefined {
    const { role, foldRestriction, appendedText = "" } = call;
    const createPool = (name: string, tokens: number) => ({
      name,
      tokens: tokens + call.inputTokens + PINNED_STEP_TOKENS,
    });
    if (role === "todo") return { key: role };
    if (role === "prune" && hasSummary(call.input)) {
      const { name, tokens } = createPool("summaries", call.outputTokens);
      // The latest summary stays at any size.
      return { key: call.id, pool: { name, tokens: Math.min(tokens, MAX_POOL_TOKENS) } };
    }
    if (foldRestriction === "loaded-instructions") return { key: appendedText || call.id };
    if (foldRestriction === "appended-text")
      return { key: appendedText, pool: createPool("rules", this.estimator.estimateTokens(appendedText)) };
    if (role !== "other") return undefined;
    // `FileStateIndex` doesn't track what an unknown tool reads.
    if (readsInstructions(call)) return { key: `${call.tool} ${call.path}` };
    return mayHoldUserAnswer(call)
      ? { key: call.id, pool: createPool("answers", call.outputTokens) }
      : undefined;
  }

  private isFoldable({ role, tool, innerTools }: ToolCall): boolean {
    if (role === "read" || role === "search" || role === "recall" || this.isFoldableTool(tool)) return true;
    return innerTools !== undefined && innerTools.length > 0 && innerTools.every(this.isFoldableTool);
  }
}

export function readsInstructions({ role, path }: ToolCall): boolean {
  return (role === "read" || role === "other") && path !== undefined && isInstructionFile(path);
}

function isInstructionFile(path: string): boolean {
  return path[path.length - 3] === "." && INSTRUCTION_FILE.test(path.slice(-20));
}
