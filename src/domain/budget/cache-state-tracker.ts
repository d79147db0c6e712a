import { type Step, isSameModel, type ModelRef } from "../history/transcript.js";
import type { Budget } from "./budget-resolver.js";
import { CACHE_LIFETIME_MS } from "./model-traits.js";
import { NOISE_TOKENS, type ReportedTokens } from "./token-scale.js";

/** A working cache shows a read or a write within this many usage reports. */
const MAX_REPORTS_WITHOUT_CACHE_USE = 5;
/** Any cache misses at times, so it counts as losing the prefix only when misses exceed hits by more than this. */
const MAX_EXCESS_MISSES = 1;
/** Claude looks back 19 blocks, and a step has two to four. */
const CLAUDE_LOOK_BACK_STEPS = 5;
/** The steps that a round is expected to retain among those that it logs. */
const EXPECTED_ATTACHMENT_STEPS = 1;
/** History records only when a step started, so this is assumed for its duration. */
const STEP_DURATION_MS = 60_000;

/** Infers the state of the provider's prompt cache from history. A round costs nothing if the cache is cold. */
export class CacheStateTracker {
  private response: Step | undefined;
  /** The first user message after `response`. */
  private message: Step | undefined;
  private reportCount = 0;
  private hasRead = false;
  private hasWritten = false;
  private excessMissCount = 0;

  constructor(private readonly budget: Budget) {}

  addStep(step: Step): void {
    if (step.author === "user") {
      if (this.message?.createdAt === undefined) this.message = step;
      return;
    }
    this.response = step;
    this.message = undefined;
    if (!step.usage) return;
    if (step.usage.prompt > 0) this.reportCount++;
    this.hasRead ||= step.usage.cacheRead > 0;
    this.hasWritten ||= step.usage.cacheWrite > 0;
  }

  /** Records whether the cache served the `prefixTokens` of history that a round left unchanged for `response`. */
  recordRound({ usage }: Step, overheadTokens: ReportedTokens, prefixTokens: ReportedTokens): void {
    if (!usage?.prompt || prefixTokens < 2 * NOISE_TOKENS) return;
    this.excessMissCount += usage.cacheRead < overheadTokens + prefixTokens / 2 ? 1 : -1;
  }

  /**
   * Returns true if the prefix before a response stays cached when that response changes and `recentStepCount` steps
   * follow it. Some caches store only whole requests: `wasSent` means that no round has changed the one it answered.
   */
  keepsPrefix({ createdAt = -Infinity }: Step, wasSent: boolean, recentStepCount: number): boolean {
    const { traits } = this.budget;
    const { cacheEntryLifetimeMs = this.hasWritten ? CACHE_LIFETIME_MS.claude : undefined, lookBackSteps } =
      traits;
    const hasLostPrefix = (this.reportCount > 0 && !this.hasRead) || this.excessMissCount > MAX_EXCESS_MISSES;
    if (!(traits.keepsPrefix ?? !hasLostPrefix)) return false;
    if (cacheEntryLifetimeMs === undefined) return true;
    const now = this.message?.createdAt ?? this.response?.createdAt ?? Infinity;
    const isWithinLookBack =
      recentStepCount + EXPECTED_ATTACHMENT_STEPS <= (lookBackSteps ?? CLAUDE_LOOK_BACK_STEPS);
    return wasSent && isWithinLookBack && now - createdAt < cacheEntryLifetimeMs - STEP_DURATION_MS;
  }

  isCacheCold(model: ModelRef | undefined): boolean {
    const { traits, rules } = this.budget;
    const isUnused = this.reportCount >= MAX_REPORTS_WITHOUT_CACHE_USE && !this.hasRead && !this.hasWritten;
    if (traits.lacksCache && isUnused) return true;
    const { response, message } = this;
    if (!response || !message) return false;
    if (model && response.model && !isSameModel(model, response.model)) return true;
    if (message.agent && response.agent && message.agent !== response.agent) return true;

    // An unknown provider that reports cache writes is assumed to have a short-lived cache, like Anthropic's.
    const lifetimeMs = traits.cacheLifetimeMs ?? CACHE_LIFETIME_MS[this.hasWritten ? "claude" : "others"];
    const idleMs = (message.createdAt ?? -Infinity) - (response.createdAt ?? Infinity);
    return idleMs > lifetimeMs + (rules.cacheKeepAliveMs ?? 0);
  }
}
