import { CACHE_LIFETIME_MS, getModelTraits, type ModelTraits } from "../../domain/budget/model-traits.js";
import { NOISE_TOKENS, SCALE_RANGE } from "../../domain/budget/token-scale.js";
import { isSameModel, type ModelRef, type Step, type Usage } from "../../domain/history/transcript.js";
import { sum } from "../numbers.js";
import type { MissCause } from "../ports/cost-totals.js";
import { findMainModel, getResponseModel, type RecordedMessage } from "../ports/recording.js";
import {
  areDifferentModels,
  calibrateRecording,
  getProviderTokens,
  IMAGE_TOKENS,
} from "../replay/calibration.js";
import { formatModelName } from "../replay/model-setup.js";

/** The likely error of an estimated growth. */
const GROWTH_ERROR = { fraction: 0.25, tokens: 200 };
/** The error of a prompt's size when it is converted to another model's tokens. */
const TOKENIZER_ERROR_FRACTION = 0.15;
/** Providers cache in blocks, so reading this fraction of a prefix counts as a full hit. */
const FULL_HIT_RATIO = 0.97;

/** How a recorded prompt differs from the previous one. */
export interface PromptChange {
  /** The tokens by which the prompt would have grown with no plugin. */
  readonly growthTokens: number;
  /** The tokens that a round removed. Negative if it restored some, and 0 if there was no round. */
  readonly removedTokens: number;
  /** The tokens that the previous prompt had too, but that were not read from the cache. */
  readonly missedTokens: number;
  readonly missCause: MissCause;
}

type Response = RecordedMessage & { readonly usage: Usage };

/** Two consecutive responses that reported their prompts, and what came between their requests. */
interface Transition {
  readonly previous: Response;
  readonly response: Response;
  readonly followsCompaction: boolean;
  readonly addedSteps: readonly Step[];
  readonly addedTokens: number;
  /** How far the prompt is below the previous one plus `addedTokens`. 0 if no round can be the cause. */
  readonly shortfallTokens: number;
}

/** Detects a session's rounds from reported usage alone, so that the result doesn't depend on the current settings. */
export class PromptAnalysis {
  readonly overheadTokens: number;
  readonly scale: number;
  readonly usesCache: boolean;
  /** Has each response that reported its prompt. */
  readonly changes = new Map<RecordedMessage, PromptChange>();
  private readonly traits: ModelTraits;
  /** False for a provider that loses its whole cache at any change. */
  private readonly roundsKeepOverhead: boolean;

  constructor(messages: readonly RecordedMessage[]) {
    const model = findMainModel({ messages }) ?? { providerId: "", modelId: "" };
    this.traits = getModelTraits(model, { limits: { context: 0, output: 0 } });
    ({ overheadTokens: this.overheadTokens, scale: this.scale } = calibrateRecording(
      { messages },
      this.traits,
    ));
    this.usesCache = messages.some(({ usage }) => usage?.cacheRead);

    const transitions = this.listTransitions(messages);
    const removals = this.hasProvenRound(transitions) ? this.measureRemovals(transitions) : [];
    this.roundsKeepOverhead = transitions.some(
      ({ response }, index) => removals[index] && !this.isCold(response),
    );
    for (const [index, transition] of transitions.entries())
      this.changes.set(transition.response, this.describeChange(transition, removals[index] ?? 0));
  }

  getStepTokens(step: Step): number {
    return getProviderTokens(step, this.scale, this.traits);
  }

  /** The first response is its own `previous`, with nothing added. */
  private listTransitions(messages: readonly RecordedMessage[]): Transition[] {
    const scalesByModel = new Map<string, number>();
    const getScale = (model: ModelRef | undefined) => {
      const measureScale = () => calibrateRecording({ messages }, this.traits, model).scale;
      return model ? scalesByModel.getOrInsertComputed(formatModelName(model), measureScale) : this.scale;
    };
    // A scale from few samples is inexact, so a change of model can only lower the expected size.
    const getScaleRatio = (from: ModelRef | undefined, to: ModelRef | undefined) =>
      from && to && isSameModel(from, to) ? 1 : Math.min(1, getScale(to) / getScale(from));
    const transitions: Transition[] = [];
    let [addedSteps, followsCompaction]: [Step[], boolean] = [[], false];
    for (const response of messages) {
      followsCompaction ||= response.compaction !== undefined;
      if (hasPrompt(response)) {
        const previous = transitions.at(-1)?.response ?? response;
        const addedTokens = previous === response ? 0 : sum(addedSteps, (step) => this.getStepTokens(step));
        const previousTokens =
          previous.usage.prompt * getScaleRatio(getResponseModel(previous), getResponseModel(response));
        const missingTokens = previousTokens + addedTokens - response.usage.prompt;
        // Text that was read from the cache was not changed.
        const changeableTokens = previous.usage.prompt - response.usage.cacheRead;
        const isExtension = Math.abs(changeableTokens) < Math.max(NOISE_TOKENS, missingTokens / 2);
        const shortfallTokens =
          followsCompaction || response.followsHostPrune || isExtension ? 0 : missingTokens;
        transitions.push({ previous, response, followsCompaction, addedSteps, addedTokens, shortfallTokens });
        [addedSteps, followsCompaction] = [[], false];
      }
      addedSteps.push(...response.steps);
    }
    return transitions;
  }

  /** Returns true if the prompts lost more than sparse text and a provider that drops reasoning can explain. */
  private hasProvenRound(transitions: readonly Transition[]): boolean {
    let [lostTokens, reasoningTokens] = [0, 0];
    return transitions.some((transition, index) => {
      const { shortfallTokens, addedSteps, addedTokens, followsCompaction, response } = transition;
      if (followsCompaction) [lostTokens, reasoningTokens] = [0, 0];
      reasoningTokens += this.measureReasoning(addedSteps);
      // A round leaves the latest steps alone, so it changes an earlier request than the previous one.
      const earlierTokens = transitions[index - 1]?.previous.usage.prompt ?? 0;
      const maxErrorTokens = (1 - SCALE_RANGE.min) * addedTokens + getModelError(transition);
      const isPossible = shortfallTokens < 0 || response.usage.cacheRead <= earlierTokens + NOISE_TOKENS;
      if (isPossible && Math.abs(shortfallTokens) > maxErrorTokens + GROWTH_ERROR.tokens)
        lostTokens = Math.max(0, lostTokens + shortfallTokens);
      return lostTokens > reasoningTokens + maxErrorTokens + NOISE_TOKENS;
    });
  }

  /** Returns the `removedTokens` of each transition. */
  private measureRemovals(transitions: readonly Transition[]): number[] {
    let [foldedTokens, turnReasoningTokens] = [0, 0];
    return transitions.map((transition) => {
      const { shortfallTokens, addedSteps, addedTokens, previous, response } = transition;
      if (transition.followsCompaction) foldedTokens = 0;
      turnReasoningTokens += this.measureReasoning(addedSteps);
      // Some providers drop a turn's reasoning at the next user message, and the host changes its reminders there.
      const startsTurn = addedSteps.some(({ author }) => author === "user");
      const droppedTokens = startsTurn ? turnReasoningTokens : 0;
      turnReasoningTokens -= droppedTokens;
      const mayHaveNewOverhead = response.agent !== previous.agent || this.isCold(response);
      const hostTokens = mayHaveNewOverhead ? NOISE_TOKENS : GROWTH_ERROR.tokens;
      const errorTokens = GROWTH_ERROR.fraction * addedTokens + hostTokens + getModelError(transition);
      const isRestored = shortfallTokens < -errorTokens && !addedSteps.some(({ uncounted }) => uncounted);
      if (!isRestored && shortfallTokens <= errorTokens + droppedTokens) return 0;
      const removedTokens = Math.max(shortfallTokens, -foldedTokens) || 0;
      foldedTokens += removedTokens;
      return removedTokens;
    });
  }

  private measureReasoning(steps: readonly Step[]): number {
    return sum(steps, ({ reasoning, usage }) =>
      Math.max((reasoning?.tokens ?? 0) * this.scale, usage?.reasoning ?? 0),
    );
  }

  private describeChange(transition: Transition, removedTokens: number): PromptChange {
    const { previous, response, followsCompaction, addedTokens } = transition;
    const { prompt, cacheRead } = response.usage;
    const growthTokens = followsCompaction ? addedTokens : prompt - previous.usage.prompt + removedTokens;
    const oldTokens = previous === response ? 0 : Math.min(previous.usage.prompt, prompt - growthTokens);
    const missedTokens = this.usesCache && cacheRead < oldTokens * FULL_HIT_RATIO ? oldTokens - cacheRead : 0;
    const missCause = this.findHostMissCause(transition) ?? (removedTokens === 0 ? "other" : "round");
    return { growthTokens, removedTokens, missedTokens, missCause };
  }

  /** Returns the reason why the request would have missed the cache with no plugin too, if there is one. */
  private findHostMissCause(transition: Transition): MissCause | undefined {
    const { previous, response, addedSteps } = transition;
    if (transition.followsCompaction) return "compaction";
    if (hasModelChanged(transition)) return "model";
    const isCold = this.isCold(response);
    const idleMs = (response.createdAt ?? 0) - (previous.createdAt ?? Infinity);
    if (isCold && idleMs > CACHE_LIFETIME_MS.claude) return "idle";
    if (response.agent !== previous.agent) return "agent";
    const ranSubAgent = addedSteps.some(({ calls }) => calls.some(({ role }) => role === "task"));
    return isCold && (ranSubAgent || this.roundsKeepOverhead) ? "other" : undefined;
  }

  /** Returns true if even the system text and tool definitions missed the cache, which no round changes. */
  private isCold({ usage }: Response): boolean {
    return this.usesCache && usage.cacheRead < this.overheadTokens / 2;
  }
}

function hasPrompt(message: RecordedMessage): message is Response {
  return (message.usage?.prompt ?? 0) > 0;
}

function hasModelChanged({ previous, response }: Transition): boolean {
  return areDifferentModels(getResponseModel(response), getResponseModel(previous));
}

/** Returns the error that depends on the model: its tokenizer may be another, and it may not receive images. */
function getModelError(transition: Transition): number {
  const imageTokens = sum(transition.addedSteps, ({ imageCount }) => imageCount * IMAGE_TOKENS);
  const tokenizerFraction = hasModelChanged(transition) ? TOKENIZER_ERROR_FRACTION : 0;
  return imageTokens + tokenizerFraction * transition.previous.usage.prompt;
}
