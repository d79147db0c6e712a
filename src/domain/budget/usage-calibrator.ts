import { isSameModel, type ModelRef, type Step } from "../history/transcript.js";
import type { ModelInfo } from "../ports/model-catalog.js";
import { MAX_IMAGE_TOKENS } from "./model-traits.js";
import { DENSE_SCALE, getMaxUnderestimate, NOISE_TOKENS, SCALE_RANGE } from "./token-scale.js";
import type { EstimatedTokens, ReportedTokens } from "./token-scale.js";

/** The host's system text alone is longer, so a smaller report does not count a whole prompt. */
const MIN_PROMPT_TOKENS = 200;
/** After this many consecutive outliers, as cumulative counts produce, the earlier reports are discarded too. */
const MAX_OUTLIER_COUNT = 3;
/** Sparse text or fewer tools can reduce a prompt, but not this far below its history estimate. */
const FAR_BELOW_TOKENS = 8_000;
/** The weight of each scale's prior, in estimated tokens. */
const PRIOR_TOKENS = { likely: 1_000, conservative: 4_000 };

/** The limits that reported usage is compared with. */
export interface TokenLimits {
  readonly modelInfo: ModelInfo;
  /** The largest prompt that the model accepts. */
  readonly inputTokens: ReportedTokens;
  /** The prompt size at which the host compacts or, with compaction off, the provider rejects the request. */
  readonly thresholdTokens: ReportedTokens;
}

/** A linear model of prompt size: `overheadTokens + scale * historyTokens`. */
export interface TokenCalibration {
  /** Reported tokens per estimated token. */
  readonly scale: number;
  /** The scale for a request that must not overflow. */
  readonly conservativeScale: number;
  /** False if another model made the latest report. `scale` then only guards against overflow. */
  readonly isCurrentModel: boolean;
  /** The part of the prompt that is not estimated history: system text, tool definitions and media. */
  readonly overheadTokens: ReportedTokens;
  /** At least the first overhead. Sparse text lowers `overheadTokens`, which is too low once that text folds. */
  readonly conservativeOverheadTokens: ReportedTokens;
  /** How far the latest report was below the scaled history. It corrects predictions, but raises no target. */
  readonly shortfallTokens: ReportedTokens;
  /** The media and unsupported parts that the latest report included, and their share of the overhead. */
  readonly reportedUncountedPartCount: number;
  readonly uncountedTokens: ReportedTokens;
}

/** The history in the request that a step answered. */
interface SentHistory {
  readonly tokens: EstimatedTokens;
  /** The maximum error of `tokens`, where the request's folds were not computed. */
  readonly errorMarginTokens: EstimatedTokens;
  readonly unfoldedTokens: EstimatedTokens;
  /** The media and unsupported parts so far. */
  readonly uncountedPartCount: number;
}

interface UsageReport extends SentHistory {
  readonly promptTokens: ReportedTokens;
  readonly model: ModelRef;
  readonly isCurrentModel: boolean;
}

export function predictPromptTokens(
  { overheadTokens, shortfallTokens, scale }: TokenCalibration,
  historyTokens: EstimatedTokens,
): ReportedTokens {
  return Math.max(0, overheadTokens - shortfallTokens + scale * historyTokens);
}

/**
 * Infers scale, overhead and prior folding from reported usage. An instance follows the planner, which assumes that
 * each past request was folded under the current settings. The static methods test that assumption from history alone.
 */
export class UsageCalibrator {
  private currentModelScale = new ScaleAverage();
  private otherModelScale = new ScaleAverage();
  /** The latest report, even if it was an outlier, and the latest that was not. */
  private latest: UsageReport | undefined;
  private accepted: UsageReport | undefined;
  private outlierCount = 0;
  private firstOverheadTokens: ReportedTokens | undefined;
  private shortfallTokens: ReportedTokens = 0;
  private uncountedTokens: ReportedTokens = 0;

  /** `overheadTokens` is an estimate, used until the first accepted report. */
  constructor(
    private readonly budget: TokenLimits & { readonly model: ModelRef },
    private overheadTokens: ReportedTokens,
  ) {}

  get calibration(): TokenCalibration {
    const { currentModelScale, accepted, overheadTokens } = this;
    const isCurrentModel = accepted?.isCurrentModel ?? false;
    // Another model's requests may have been folded, so its reports can only raise the scale.
    const minScale = isCurrentModel ? 0 : this.otherModelScale.likely;
    const conservativeScale = accepted ? Math.max(currentModelScale.conservative, minScale) : 1;
    return {
      scale: isCurrentModel ? currentModelScale.likely : conservativeScale,
      conservativeScale,
      isCurrentModel,
      overheadTokens,
      conservativeOverheadTokens: Math.max(overheadTokens, this.firstOverheadTokens ?? 0),
      shortfallTokens: this.shortfallTokens,
      reportedUncountedPartCount: accepted?.isCurrentModel ? accepted.uncountedPartCount : 0,
      uncountedTokens: isCurrentModel ? Math.min(overheadTokens, this.uncountedTokens) : 0,
    };
  }

  /** The unfolded history at the latest accepted report. */
  get lastReportedHistoryTokens(): EstimatedTokens {
    return this.accepted?.unfoldedTokens ?? -Infinity;
  }

  /** Updates the calibration from a step's usage, unless it is implausible for the `planned` history. */
  recordUsage({ usage, model = this.budget.model }: Step, planned: SentHistory): void {
    const { accepted, latest, budget } = this;
    const promptTokens = usage?.prompt ?? 0;
    const minTokens = (planned.tokens - planned.errorMarginTokens) * SCALE_RANGE.min * 0.5;
    if (promptTokens < Math.max(MIN_PROMPT_TOKENS, minTokens)) return;
    if (promptTokens === latest?.promptTokens) return;

    const isCurrentModel = isSameModel(model, budget.model);
    const report = { promptTokens, model, isCurrentModel, ...planned };
    if (!isCurrentModel || this.wasSentUnfolded(report)) {
      report.tokens = report.unfoldedTokens;
      report.errorMarginTokens = 0;
    }
    this.latest = report;
    if (isCurrentModel && promptTokens > budget.modelInfo.limits.context) return this.recordOutlier();

    if (accepted && isSameModel(model, accepted.model)) {
      // A jump in size is accepted once the next report confirms it.
      const previous = [accepted, latest].find((earlier) => earlier && this.isConsistent(report, earlier));
      if (!previous) return this.recordOutlier();
      if (isSameModel(model, previous.model)) this.updateScale(report, previous);
    }
    this.updateOverhead(report);
    this.accepted = report;
    this.outlierCount = 0;
  }

  /**
   * Detects whether past requests of `steps` were folded. `hasShrunk` means that a prompt was smaller than an earlier
   * prompt plus the steps between them, and `isFarBelowHistory` that it was also far smaller than its own history.
   * `lastRoundIndex` is the index of the response to the latest prompt that shrank, or 0.
   */
  static detectPriorFolding(steps: readonly Step[]) {
    const result = {
      historyTokens: 0,
      hasShrunk: false,
      isFarBelowHistory: false,
      maxPromptTokens: 0,
      lastRoundIndex: 0,
    };
    let [overheadTokens, firstPromptTokens, lastResponseTokens, turnReasoningTokens] = [0, 0, 0, 0];
    // The history at the minimum scale, and the most by which a prompt of `lastModel` has exceeded that.
    let [minHistoryTokens, maxExcessTokens] = [0, 0];
    let maxExcessSinceRound = 0;
    let lastModel: ModelRef | undefined;
    for (const [index, { author, tokens, reasoning, usage, model }] of steps.entries()) {
      const prompt = usage?.prompt ?? 0;
      if (prompt >= MIN_PROMPT_TOKENS)
        overheadTokens ||= Math.max(NOISE_TOKENS, prompt - result.historyTokens);
      // Folding never removes the overhead or the last response, so a smaller report counts only part of its prompt.
      if (prompt >= Math.max(MIN_PROMPT_TOKENS, overheadTokens / 2 + lastResponseTokens)) {
        firstPromptTokens ||= prompt;
        if (model && lastModel && !isSameModel(model, lastModel))
          [maxExcessTokens, maxExcessSinceRound] = [0, -Infinity];
        lastModel = model;
        // Some servers report a constant, whatever the history.
        const spreadTokens = Math.max(result.maxPromptTokens - firstPromptTokens, firstPromptTokens - prompt);
        const excessTokens = prompt - minHistoryTokens;
        if (spreadTokens > NOISE_TOKENS && excessTokens < maxExcessTokens - NOISE_TOKENS) {
          if (excessTokens < maxExcessSinceRound - NOISE_TOKENS)
            [result.lastRoundIndex, maxExcessSinceRound] = [index, excessTokens];
          result.hasShrunk = true;
          result.isFarBelowHistory ||= prompt < result.historyTokens - FAR_BELOW_TOKENS;
        }
        maxExcessTokens = Math.max(maxExcessTokens, excessTokens);
        maxExcessSinceRound = Math.max(maxExcessSinceRound, excessTokens);
        result.maxPromptTokens = Math.max(result.maxPromptTokens, prompt);
      }
      result.historyTokens += tokens;
      minHistoryTokens += tokens * SCALE_RANGE.min;
      if (reasoning && usage) turnReasoningTokens += usage.reasoning || usage.output;
      if (author === "model") lastResponseTokens = tokens;
      // Some providers drop a turn's reasoning at the next user message.
      else [minHistoryTokens, turnReasoningTokens] = [minHistoryTokens - turnReasoningTokens, 0];
    }
    return result;
  }

  /** Returns true if `steps`, less `freedTokens`, exceed `limits` and have fitted so far only by more folding. */
  static exceedsWindowUnfolded(steps: readonly Step[], limits: TokenLimits, freedTokens = 0): boolean {
    const { first, last, historyTokens, scale } = measurePromptGrowth(steps);
    const predictPrompt = (tokens: number) => first.prompt + scale * (tokens - freedTokens - first.history);
    if (predictPrompt(historyTokens) <= limits.inputTokens) return false;
    // Without usage, the only evidence is a response to a request that could not have fitted.
    if (last.prompt < NOISE_TOKENS) return predictPrompt(last.history) > limits.modelInfo.limits.context;
    return predictPrompt(last.history) > limits.thresholdTokens && this.detectPriorFolding(steps).hasShrunk;
  }

  /** Returns true if the latest report is too small for `steps` less `freedTokens`, even at the minimum scale. */
  static wasLastPromptShorter(steps: readonly Step[], freedTokens: EstimatedTokens): boolean {
    const { first, last } = measurePromptGrowth(steps);
    const minGrowthTokens = SCALE_RANGE.min * (last.history - freedTokens - first.history) - NOISE_TOKENS;
    return last.prompt >= NOISE_TOKENS && last.prompt - first.prompt < minGrowthTokens;
  }

  /** A request goes out unfolded before the plugin is installed, and while the catalog fails. */
  private wasSentUnfolded(report: UsageReport): boolean {
    const { calibration } = this;
    const { tokens, unfoldedTokens } = report;
    if (unfoldedTokens - tokens <= report.errorMarginTokens + NOISE_TOKENS) return false;
    const newPartCount = report.uncountedPartCount - calibration.reportedUncountedPartCount;
    const addedTokens = unfoldedTokens - (this.latest?.unfoldedTokens ?? unfoldedTokens);
    const margin = newPartCount * MAX_IMAGE_TOKENS + getMaxUnderestimate(addedTokens, calibration.scale);
    const midpointTokens = predictPromptTokens(calibration, (tokens + unfoldedTokens) / 2);
    // An unknown overhead explains a large prompt equally well.
    return calibration.overheadTokens > 0 && report.promptTokens > midpointTokens + margin;
  }

  /** Returns true if the change in history explains the change in prompt size from `earlier` to `report`. */
  private isConsistent(report: UsageReport, earlier: UsageReport): boolean {
    const addedTokens = report.unfoldedTokens - earlier.unfoldedTokens;
    const deltaTokens = report.tokens - earlier.tokens;
    const residual = report.promptTokens - earlier.promptTokens - this.getScale(earlier).likely * deltaTokens;
    const tolerance = Math.max(Math.abs(deltaTokens), addedTokens) + report.errorMarginTokens + NOISE_TOKENS;
    const hasNewParts = report.uncountedPartCount > earlier.uncountedPartCount;
    return residual >= -tolerance && (residual <= 2 * tolerance || hasNewParts);
  }

  /** Takes a sample only if nothing but appended text separates the two requests. */
  private updateScale(report: UsageReport, earlier: UsageReport): void {
    const estimated = report.unfoldedTokens - earlier.unfoldedTokens;
    const reported = report.promptTokens - earlier.promptTokens;
    if (report.errorMarginTokens !== 0 || report.uncountedPartCount > earlier.uncountedPartCount) return;
    if (estimated > 0 && reported > 0 && Math.abs(report.tokens - earlier.tokens - estimated) < 1)
      this.getScale(report).addSample(reported, estimated);
  }

  private updateOverhead(report: UsageReport): void {
    const { promptTokens, tokens, errorMarginTokens, uncountedPartCount, isCurrentModel } = report;
    const { accepted } = this;
    const scale = this.getScale(report).likely;
    const minOverhead = Math.max(0, promptTokens - scale * tokens);
    // Folds that were not computed can overshoot their goal, so the shorter prompt does not imply less overhead.
    const maxOverhead = minOverhead + scale * errorMarginTokens;
    const overhead = Math.max(minOverhead, Math.min(this.overheadTokens, maxOverhead));
    if (isCurrentModel && accepted?.isCurrentModel && uncountedPartCount > accepted.uncountedPartCount)
      this.uncountedTokens += Math.max(0, overhead - this.overheadTokens);
    this.firstOverheadTokens ??= overhead;
    // Another model's requests were folded to its own limits, so only its first report measures overhead.
    this.overheadTokens = isCurrentModel ? overhead : this.firstOverheadTokens;
    const shortfall = Math.max(0, scale * (tokens - errorMarginTokens) - promptTokens);
    this.shortfallTokens = isCurrentModel ? shortfall : 0;
  }

  private recordOutlier(): void {
    if (++this.outlierCount !== MAX_OUTLIER_COUNT) return;
    this.currentModelScale = new ScaleAverage();
    this.otherModelScale = new ScaleAverage();
    this.shortfallTokens = 0;
    this.overheadTokens = this.firstOverheadTokens ?? this.overheadTokens;
  }

  private getScale({ isCurrentModel }: UsageReport): ScaleAverage {
    return isCurrentModel ? this.currentModelScale : this.otherModelScale;
  }
}

/** Returns the first and last reported prompt sizes, each with its history size, and the scale between rounds. */
function measurePromptGrowth(steps: readonly Step[]) {
  const average = new ScaleAverage();
  const none = { prompt: 0, history: 0 };
  let [first, last, history] = [none, none, 0];
  for (const { author, usage, tokens } of steps) {
    const prompt = usage?.prompt ?? 0;
    if (prompt >= NOISE_TOKENS) {
      const [reported, estimated] = [prompt - last.prompt, history - last.history];
      last = { prompt, history };
      if (first === none) first = last;
      else if (reported >= estimated * SCALE_RANGE.min) average.addSample(reported, estimated);
    } else if (author === "model" && first === none) last = { prompt, history };
    history += tokens;
  }
  return { first, last, historyTokens: history, scale: average.likely };
}

/** The weighted mean scale of prompt growth, under two priors: 1 for `likely`, and dense text for `conservative`. */
class ScaleAverage {
  private readonly neutral = { reported: PRIOR_TOKENS.likely, estimated: PRIOR_TOKENS.likely };
  private readonly dense = {
    reported: DENSE_SCALE * PRIOR_TOKENS.conservative,
    estimated: PRIOR_TOKENS.conservative,
  };

  get likely(): number {
    return Math.max(SCALE_RANGE.min, this.neutral.reported / this.neutral.estimated);
  }

  get conservative(): number {
    return Math.max(this.likely, this.dense.reported / this.dense.estimated);
  }

  addSample(reported: ReportedTokens, estimated: EstimatedTokens): void {
    const growthTokens = Math.min(reported, estimated * SCALE_RANGE.max);
    this.neutral.reported += growthTokens;
    this.neutral.estimated += estimated;
    // Such a prompt lost content that the planner doesn't know of, so it is no evidence of sparse text.
    if (growthTokens < estimated * SCALE_RANGE.min) return;
    this.dense.reported += growthTokens;
    this.dense.estimated += estimated;
  }
}
