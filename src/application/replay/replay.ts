import type { ModelRef } from "../../domain/history/transcript.js";
import type { DeferralReason } from "../../domain/planning/planner-session.js";
import { DEFAULT_SETTINGS, type Profile, type Settings } from "../../domain/settings/settings.js";
import type { FoldStrategy } from "../../domain/strategies/fold-strategy.js";
import { sum } from "../numbers.js";
import type { CallDisposition } from "../ports/inventory.js";
import type { RetentionCause } from "../ports/projection-report.js";
import type { LoadedSettings } from "../settings/loaded-settings.js";
import type { CalibratedSetup } from "./model-setup.js";
import { ZERO_COSTS } from "./simulated-provider.js";

/** The replay's margin of error, as a fraction of the cost with no plugin. */
export const COST_TOLERANCE = 0.05;

/** The settings and strategies that one run uses. */
export interface Policy {
  readonly id: string;
  readonly getSettings: (model: ModelRef | undefined, agent?: string) => Settings;
  readonly addedStrategies?: readonly FoldStrategy[] | undefined;
}

export const NO_PLUGIN: Policy = { id: "none", getSettings: () => ({ ...DEFAULT_SETTINGS, enabled: false }) };

export function createPolicy(id: string, loaded: LoadedSettings, changes: Partial<Settings> = {}): Policy {
  const getSettings = (model?: ModelRef, agent?: string) => ({
    ...(model ? loaded.getForModel(model, agent) : loaded.settings),
    ...changes,
  });
  return { id, getSettings };
}

/** All sizes are in provider tokens. Request numbers refer to the recorded requests, and start at 1. */
export interface Replay {
  readonly title: string;
  /** The file name or session id, if the caller has one. */
  readonly file?: string;
  readonly warnings: readonly string[];
  readonly requestCount: number;
  /** One for each model that responded, starting with the main model. */
  readonly setups: readonly [CalibratedSetup, ...CalibratedSetup[]];
  readonly calls: readonly ReplayedCall[];
  /** By policy id. Equivalent policies share one result. */
  readonly runs: ReadonlyMap<string, PolicyResult>;
}

export function getReplayName({ title, file = "untitled" }: Replay): string {
  return title || file;
}

export interface ReplayedCall {
  /** The number of the request whose response made the call. */
  readonly request: number;
  readonly tool: string;
  /** The untruncated path, command or URL. A file's path is absolute if the session's directory is known. */
  readonly subject: string;
  /** Input and output together. */
  readonly tokens: number;
}

export interface PolicyResult {
  /** `isFoldingOn`, `profile` and `target` are those of the main model. */
  readonly isFoldingOn: boolean;
  readonly profile: Profile;
  readonly target: number;
  readonly totals: Totals;
  readonly requests: readonly RequestRecord[];
  /** Parallel to `Replay.calls`. */
  readonly dispositions: readonly ReplayedDisposition[];
  readonly breakdown: PromptBreakdown | undefined;
  /** The path of a file, once for each response that used a part of it that was out of context. */
  readonly missedFiles: readonly string[];
}

export interface ReplayedDisposition {
  /** At the end of the run, or just before the compaction that removed the call. */
  readonly disposition: CallDisposition;
  /** The first request in which the call was folded or logged. */
  readonly changedAt: number | undefined;
  /** The first request after a compaction that kept the call in its tail. */
  readonly retainedAt: number | undefined;
  /** The first request after the compaction that removed the call. */
  readonly compactedAt: number | undefined;
}

export interface RequestRecord {
  readonly threshold: number;
  prompt: number;
  /** Includes an automatic compaction before the request, or a manual one after it. */
  cost: number;
  isRound: boolean;
  triggersCompaction: boolean;
}

/** The parts of the largest request that reached the threshold or came last. They add up to `promptTokens`. */
export interface PromptBreakdown {
  readonly request: number;
  readonly promptTokens: number;
  readonly overheadTokens: number;
  /** The tokens that a round would keep, largest first. */
  readonly retained: readonly { readonly cause: RetentionCause; readonly tokens: number }[];
  /** The tokens that a round could remove. `deferralReason` says why none ran. */
  readonly foldableTokens: number;
  readonly deferralReason: DeferralReason;
}

export const ZERO_TOTALS = {
  peakPrompt: 0,
  tokensSent: 0,
  cost: 0,
  ...ZERO_COSTS,
  cacheBreaks: 0,
  compactionCount: 0,
  foldedOutputs: 0,
  loggedSteps: 0,
  /** Requests sent unchanged because they had content of unknown size. */
  blockedRequests: 0,
  /** All recorded requests, and those with a copy of a file but not a later change to it. */
  requests: 0,
  staleRequests: 0,
  /** Responses that use earlier identifiers, and those whose request contained all of them. */
  referencingSteps: 0,
  groundedSteps: 0,
  /** Edits that quote earlier lines, and those whose request contained all of them. */
  quotingEdits: 0,
  quotableEdits: 0,
  /** Edits of a file that was read or written before, and those whose request still contained it. */
  edits: 0,
  editsWithFileInContext: 0,
  /** Edits of any other file, which no policy could keep in context. */
  editsWithoutPriorRead: 0,
};

export type Totals = Readonly<typeof ZERO_TOTALS>;

/** A policy's totals over one or more sessions. */
export interface PolicyTotals extends Totals {
  readonly policy: string;
  /** The cost with no plugin. `relativeCost` is `cost` divided by it. */
  readonly baselineCost: number;
  readonly relativeCost: number;
  readonly dollars: number | undefined;
}

export function sumPolicyTotals(replays: readonly Replay[], policy: string): PolicyTotals {
  const results = replays.map((replay) => getPolicyResult(replay, policy));
  const totals = { ...ZERO_TOTALS };
  for (const key of Object.keys(totals) as (keyof Totals)[])
    totals[key] = sum(results, (run) => run.totals[key]);
  totals.peakPrompt = Math.max(0, ...results.map((run) => run.totals.peakPrompt));
  const baselineCost = sum(replays, (replay) => getPolicyResult(replay, "none").totals.cost);
  const relativeCost = baselineCost > 0 ? totals.cost / baselineCost : 1;
  const setups = replays.flatMap((replay) => replay.setups);
  const isInDollars = setups.length > 0 && setups.every((setup) => setup.isInDollars);
  return {
    ...totals,
    policy,
    baselineCost,
    relativeCost,
    dollars: isInDollars ? totals.cost / 1e6 : undefined,
  };
}

export function getPolicyResult({ runs }: Replay, policy: string): PolicyResult {
  const run = runs.get(policy);
  if (!run) throw new Error(`the policy ${policy} was not replayed`);
  return run;
}
