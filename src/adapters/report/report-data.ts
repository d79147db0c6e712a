import type { PolicyRecommender } from "../../application/replay/policy-recommender.js";
import type { CandidatePolicy } from "../../application/replay/candidate-policies.js";
import { getPolicyResult, type Replay } from "../../application/replay/replay.js";
import { formatNumber } from "../../application/numbers.js";
import type { CacheModel } from "../../application/replay/simulated-provider.js";
import {
  formatModelName,
  type SetupParameter,
  type ModelSetup,
} from "../../application/replay/model-setup.js";

export interface NamedReplay extends Replay {
  readonly file: string;
}

export interface ReplayFailure {
  readonly file: string;
  readonly cause: string;
}

/** The input of the text, JSON and HTML reports. */
export type ReportData = ReturnType<typeof createReportData>;

export const CAVEAT =
  "Every figure is an estimate, and OpenCode's compactions are a guess at what its default settings would do. " +
  "A replay repeats what the model did, so it can't show whether the answers would have been better or worse.";

/**
 * Collects what the reports show. A policy is one configuration under which every session was replayed: no plugin
 * (id "none"), the user's current settings ("own"), those settings under each profile ("standard" and "lean"), or a
 * `--config` file. The JSON report lists all `policies`, and the tables have one column for each of `columns`.
 */
export function createReportData(
  replays: readonly NamedReplay[],
  recommender: PolicyRecommender,
  failures: readonly ReplayFailure[],
) {
  const policies = recommender.listPolicies();
  const columns = mergeCurrentProfile(policies, replays);
  const result = recommender.comparePolicies(replays);
  return { replays, result, policies, columns, user: recommender.user, failures };
}

/**
 * The user's settings usually equal one profile's policy, which would repeat their column. Returns `policies` without
 * that duplicate, and with its profile named in the label of the user's settings.
 */
function mergeCurrentProfile(policies: CandidatePolicy[], replays: readonly Replay[]): CandidatePolicy[] {
  const equalsUserSettings = ({ id }: CandidatePolicy) =>
    replays.every((replay) => getPolicyResult(replay, id) === getPolicyResult(replay, "own"));
  const profile = policies.find((policy) => policy.profile && equalsUserSettings(policy))?.profile;
  if (!profile) return policies;
  return policies
    .filter((policy) => policy.profile !== profile)
    .map((policy) =>
      policy.id === "own" ? { ...policy, profile, label: `${policy.label} (${profile})` } : policy,
    );
}

const CACHE_DESCRIPTIONS: Record<CacheModel, string> = {
  ideal: "The provider's cache never expires",
  claude: "The provider's cache expires, and is lost at a change that isn't near the end",
  recorded: "The provider's cache misses where it really did",
};

/** Returns one line for each distinct combination of window, prices and cache in `replays`. */
export function describeSetups(replays: readonly NamedReplay[]): string[] {
  return [...new Set(replays.flatMap(({ setups }) => setups.map(describeSetup)))];
}

function describeSetup(setup: ModelSetup): string {
  const { model, modelInfo, limits, prices, cache, isInDollars, guessed } = setup;
  const formatPrice = (amount: number) => `${isInDollars ? "$" : ""}${amount}`;
  const markGuess = (parameter: SetupParameter) => (guessed.includes(parameter) ? " (a guess)" : "");
  return [
    `${modelInfo && model ? `${formatModelName(model)}: window` : "Window"} ${formatNumber(limits.context)} tokens${markGuess("window")},`,
    `output limit ${formatNumber(limits.output)}${markGuess("output limit")}.`,
    `${isInDollars ? "Prices for a million tokens" : "Relative prices of a token"}${markGuess("prices")}:`,
    `cached ${formatPrice(prices.cacheRead)}, fresh ${formatPrice(prices.cacheWrite)}, output ${formatPrice(prices.output)}.`,
    `${CACHE_DESCRIPTIONS[cache]} (${guessed.includes("cache") ? "a guess: " : ""}--cache ${cache}).`,
  ].join(" ");
}
