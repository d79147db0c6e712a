import { getCallSubject } from "../history/call-subject.js";
import { toRelativePath } from "../history/file-path.js";
import type { Step, ToolCall } from "../history/transcript.js";
import type { HistoryIndex } from "../indexing/history-index.js";
import type { TokenEstimator } from "../ports/token-estimator.js";
import type { SizedCall, SizedStep } from "../projection/indexed-step.js";
import type {
  DetailLevel,
  BlockLayout,
  LogSegment,
  RetainedResult,
  StepRun,
} from "../projection/log-segment.js";
import type { AttachedFileFold, Fold, LogBlock } from "../projection/plan.js";
import { formatAttachedFile } from "./attached-files.js";
import { canAttachLogBlock } from "./log-block-placement.js";
import { formatAppendedText, formatCallLine, formatCallStatus } from "./call-line.js";
import { truncateEnd, toSingleLine, sanitizeLogLine, LOG_TAG } from "./truncation.js";
import { formatBlockHeading } from "./block-heading.js";
import { excerptCall } from "./call-excerpt.js";
import { getStepTextTokens } from "./level-sizes.js";

const LABEL_TOKENS = 20;
/** Matches the line break before text that looks like a line of the log. */
const LOG_LINE_START = /[\n\r\u0085\u2028\u2029](?=\[[a-z\d]{8}\] |you: )/g;

const EXPLANATION =
  "A work log is a record of steps that DCP took out to save space. " +
  'A call is "[id] tool subject", and "$" and ">" lines are its command. Under it, indented lines are excerpts, ' +
  'with "…" at each cut, and other text is whole.';
const RECALL_HINT =
  " To see what is hidden, cut or not listed, use dcp_recall with an id or a query rather than run it again.";
const DIFF_HEADING = "\n\nDCP: the host recorded this change:\n";
const ESCAPE_NOTICE = "(DCP escaped what looks like its own log, with \\ or &lt;.)";
const QUOTA_EXCEEDED_NOTICE =
  "(What you have fetched again doesn't all fit in the context. Work on a part at a time, and write down what you find.)";

interface RenderOptions {
  readonly offersRecall: boolean;
  /** True if the segment has the request's first block, which explains the format. */
  readonly isFirst: boolean;
  /** True if it is the first segment in which refetched text did not fit. */
  readonly reportsQuotaExceeded: boolean;
}

/** The blocks of each segment by render options, so that a cached planner session writes them only once. */
const renderedBlocks = new WeakMap<LogSegment, Map<string, readonly LogBlock[]>>();

/** Renders the text of one segment. The text depends on nothing after the segment's round, so it never changes. */
export class SegmentRenderer {
  private readonly estimator: TokenEstimator;

  constructor(
    private readonly index: HistoryIndex,
    private readonly segment: LogSegment,
    private readonly options: RenderOptions,
  ) {
    this.estimator = index.options.estimator;
  }

  renderBlocks(): readonly LogBlock[] {
    const blocksByOptions = renderedBlocks.getOrInsert(this.segment, new Map());
    return blocksByOptions.getOrInsertComputed(JSON.stringify(this.options), () => this.writeBlocks());
  }

  private writeBlocks(): LogBlock[] {
    const { blocks } = this.segment;
    return blocks.flatMap((block, blockIndex) => {
      const lines = [
        ...this.renderHeading(blockIndex),
        ...block.runs.flatMap((run) => this.renderRun(run, block)),
        ...(block === blocks.at(-1) ? this.renderFooter() : []),
      ];
      const { indexedStep, calls } = block.attachmentStep;
      const text = `<work-log>\n${lines.join("\n").replaceAll(LOG_TAG, "&lt;")}\n</work-log>`;
      const isStepText = !canAttachLogBlock(block.attachmentStep);
      return lines.length > 0
        ? [{ stepIndex: indexedStep.index, callIndex: calls.length - 1, text, isStepText }]
        : [];
    });
  }

  renderAttachedFiles(): AttachedFileFold[] {
    return [...this.segment.shortenedFiles.values()].map(({ attachedFile, excerptTokens }) => ({
      stepIndex: attachedFile.step.indexedStep.index,
      fileIndex: attachedFile.step.calls.indexOf(attachedFile),
      text: formatAttachedFile(attachedFile, excerptTokens, this.estimator),
    }));
  }

  /** Returns the replacement texts for the results of retained steps. */
  renderFolds(): Fold[] {
    return [...this.segment.retainedSteps.values()].flatMap(({ step, results }) =>
      results.flatMap((result, callIndex) => {
        const text = this.renderResult(step.calls[callIndex] as SizedCall, result);
        return text === undefined ? [] : { stepIndex: step.indexedStep.index, callIndex, text };
      }),
    );
  }

  /** Lazily renders the listed steps that satisfy `isMatch`, newest first, then all folds and headings. */
  *renderMatching(isMatch: (step: Step) => boolean): Iterable<string> {
    const { blocks } = this.segment;
    for (const step of blocks.flatMap(({ runs }) => runs.flatMap(({ steps }) => steps)).reverse())
      if (isMatch(step.indexedStep.step)) yield this.renderStep(step).join("\n");
    for (const { text = "" } of this.renderFolds()) yield text;
    for (const blockIndex of blocks.keys()) yield* this.renderHeading(blockIndex);
  }

  /** Returns `undefined` if the result is sent unchanged. */
  private renderResult(sizedCall: SizedCall, result: RetainedResult): string | undefined {
    const { call, step } = sizedCall;
    const warning = this.renderStaleWarning(sizedCall);
    const diff = result.showsDiff ? DIFF_HEADING + call.getContent(step.directory) : "";
    if (!result.level)
      return diff || warning ? call.output + diff + (warning && `\n\nDCP:${warning}`) : undefined;
    const lines = this.renderContent(sizedCall, result.level);
    const recallHint = this.options.offersRecall ? " dcp_recall({id}) gives it back." : "";
    const header = `[${call.id}] Output ${lines.length > 0 ? "shortened" : "hidden"} by DCP${formatCallStatus(call)}.`;
    return [header + warning + recallHint, ...lines].join("\n") + result.appendedText + diff;
  }

  /** A heading accounts for all removed steps between the end of the previous block and the end of its own. */
  private renderHeading(blockIndex: number): string[] {
    const { levels, retainedSteps, blocks } = this.segment;
    const { toolSteps } = this.index.steps;
    const removedSteps = toolSteps
      .slice(this.getBlockEnd(blockIndex - 1), this.getBlockEnd(blockIndex))
      .filter(({ indexedStep }) => !retainedSteps.has(indexedStep));
    const unlistedSteps = removedSteps.filter((step) => levels.getStepLevel(step) === "count");
    const lines = formatBlockHeading(removedSteps, unlistedSteps, this.estimator);
    if (!this.options.isFirst || blockIndex > 0) return lines;
    const directory = toSingleLine(blocks[0]?.attachmentStep.directory ?? ".");
    const recallHint = this.options.offersRecall ? RECALL_HINT : "";
    return lines.toSpliced(1, 0, `${EXPLANATION} Paths of files start from ${directory}.${recallHint}`);
  }

  private getBlockEnd(blockIndex: number): number {
    const { blocks, levels } = this.segment;
    const block = blocks[blockIndex];
    if (!block) return levels.start;
    if (block === blocks.at(-1)) return levels.end;
    return (block.runs.at(-1)?.steps.at(-1) ?? block.attachmentStep).position + 1;
  }

  /** Warns about files shown before this segment or attached to a message, whose text cannot carry the warning itself. */
  private renderFooter(): string[] {
    const { staleWarnings, levels } = this.segment;
    // A retained step does not show its call ids, so the warning names files instead.
    const pathsByWarning = new Map<string, Set<string>>();
    for (const [{ call, step, copies }, laterCall] of staleWarnings) {
      if (step.position >= levels.start && step.indexedStep.step.author === "model") continue;
      const warnedPaths = pathsByWarning.getOrInsert(this.formatWarning(laterCall), new Set());
      for (const { file } of copies) warnedPaths.add(toRelativePath(file.path, step.directory));
      if (copies.length === 0) warnedPaths.add(`any in "${this.describeCall(call)}"`);
    }
    const lines = [...pathsByWarning].map(
      ([warning, paths]) => `(${warning} files shown before it: ${toSingleLine([...paths].join(", "))})`,
    );
    return this.options.reportsQuotaExceeded ? [...lines, QUOTA_EXCEEDED_NOTICE] : lines;
  }

  private renderRun({ precedingStep, steps }: StepRun, { attachmentStep, runs }: BlockLayout): string[] {
    const lines = steps.flatMap((step) => this.renderStep(step));
    const followsAttachment = precedingStep === attachmentStep.indexedStep;
    if (lines.length === 0 || (runs.length === 1 && followsAttachment)) return lines;
    if (followsAttachment) return ["(After the call above:)", ...lines];
    const when = (steps[0]?.position ?? 0) < attachmentStep.position ? "Before the call above" : "Later";
    return [`(${when}${precedingStep ? `, after ${this.describeStep(precedingStep.step)}` : ""}:)`, ...lines];
  }

  private renderStep(step: SizedStep): string[] {
    const { levels } = this.segment;
    const { texts } = step.indexedStep.step;
    const textTokens = getStepTextTokens(step, levels.getStepLevel(step));
    const text = textTokens > 0 ? truncateEnd(texts.join("\n").trim(), textTokens, this.estimator) : "";
    const textLines = text.split("\n").filter((line) => line.trim() !== "");
    const lines = textLines.length > 0 ? [`you: ${textLines.map(sanitizeLogLine).join("\n    ")}`] : [];
    for (const sizedCall of step.calls) {
      const content = this.renderContent(sizedCall, levels.getLevel(sizedCall));
      const options = { isHidden: content.length === 0, note: this.renderStaleWarning(sizedCall) };
      lines.push(
        formatCallLine(sizedCall.call, step.directory, this.estimator, options),
        ...content,
        ...formatAppendedText(sizedCall.call, this.estimator),
      );
    }
    return lines;
  }

  private renderContent(sizedCall: SizedCall, level: DetailLevel): string[] {
    const { call, step } = sizedCall;
    const maxTokens = this.segment.levels.getContentTokens(sizedCall, level);
    if (level !== "full") return excerptCall(call, step.directory, maxTokens, this.estimator);
    const text = call.getContent(step.directory).toWellFormed();
    const escaped = `\n${text}`.replaceAll(LOG_TAG, "&lt;").replaceAll(LOG_LINE_START, "$&\\").slice(1);
    return escaped === text ? [text] : [ESCAPE_NOTICE, escaped];
  }

  private renderStaleWarning(sizedCall: SizedCall): string {
    const laterCall = this.segment.staleWarnings.get(sizedCall);
    if (!laterCall) return "";
    return ` (${this.formatWarning(laterCall)} it since)`;
  }

  /** Describes `call` as well as giving its id, since the log may not list it. */
  private formatWarning(call: ToolCall): string {
    return `${this.describeCall(call)} [${call.id}] may have changed`;
  }

  private describeStep({ author, texts, calls }: Step): string {
    const call = calls.at(-1);
    if (call) return this.describeCall(call);
    return `${author === "user" ? "the user's message" : "your message"} "${this.toLabel(texts.join(" "))}"`;
  }

  private describeCall(call: ToolCall): string {
    return this.toLabel(`${call.tool} ${getCallSubject(call)}`).trim();
  }

  private toLabel(text: string): string {
    return toSingleLine(truncateEnd(text, LABEL_TOKENS, this.estimator));
  }
}
