import type { FoldStrategy } from "../../domain/strategies/fold-strategy.js";
import type { Recording } from "../ports/recording.js";
import type { LoadedSettings } from "../settings/loaded-settings.js";
import { computeSettingsChange, createProfilePolicies, type CandidatePolicy } from "./candidate-policies.js";
import { hasMoreContextLoss } from "./context-loss.js";
import type { ConversationReplayer, ProgressCallback } from "./conversation-replayer.js";
import {
  describeEffect,
  describeGuessedWindow,
  describeInactivity,
  describeSmallWindow,
} from "./findings.js";
import type { ReplayConditions } from "./model-setup.js";
import {
  COST_TOLERANCE,
  NO_PLUGIN,
  createPolicy,
  getPolicyResult,
  sumPolicyTotals,
  type PolicyTotals,
  type Replay,
} from "./replay.js";

export interface UserConfig {
  readonly loaded: LoadedSettings;
  /** The global settings file, which need not exist. */
  readonly userFile: string;
  /** The strategies that the plugin runs with, whatever its settings. */
  readonly addedStrategies?: readonly FoldStrategy[] | undefined;
  /** Further policies that the user asked to compare. */
  readonly extraPolicies?: readonly CandidatePolicy[];
}

/** A policy that is better than the user's settings in some metric. `lines` go in `file` to adopt it. */
interface Recommendation {
  readonly policy: string;
  /** True if it is worse in another metric, so that it is offered but not recommended. */
  readonly hasTradeOff: boolean;
  readonly effect: string;
  readonly instruction: string;
  readonly file?: string;
  readonly lines: readonly string[];
}

/** A paragraph of the verdict, and the lines of a settings file that it recommends. */
export interface Finding {
  readonly sentence: string;
  readonly lines: readonly string[];
  /** The id of the policy whose effect it describes, if any. */
  readonly policy?: string;
}

export interface ComparisonResult {
  /** The id of `recommended`, or else `own`, or `none` if nothing is better than no plugin. */
  readonly policy: string;
  readonly recommended: Recommendation | undefined;
  readonly recommendations: readonly Recommendation[];
  /** The effect of the user's settings, any warnings, and the advice. */
  readonly findings: readonly Finding[];
  readonly tradeOffs: readonly Finding[];
}

const RECOMMENDED = "A change is advised, since it does better than your settings.";
const TRADE_OFF = "Another choice gains in one way and loses in another, so it is a trade-off.";

/** Replays sessions under each policy available to the user, and recommends one. */
export class PolicyRecommender {
  constructor(
    private readonly replayer: ConversationReplayer,
    readonly user: UserConfig,
  ) {}

  /** Returns every policy to compare, starting with no plugin and the user's own settings. */
  listPolicies(): CandidatePolicy[] {
    const { loaded, addedStrategies, extraPolicies = [] } = this.user;
    const ownPolicy = { ...createPolicy("own", loaded), label: "Your settings", name: "your settings" };
    return [
      { ...NO_PLUGIN, label: "No plugin", name: "no plugin" },
      ...[ownPolicy, ...createProfilePolicies(loaded)].map((policy) => ({
        ...policy,
        addedStrategies,
      })),
      ...extraPolicies,
    ];
  }

  replay(recording: Recording, conditions: ReplayConditions, onProgress?: ProgressCallback): Promise<Replay> {
    return this.replayer.replay(recording, { ...conditions, policies: this.listPolicies() }, onProgress);
  }

  comparePolicies(replays: readonly Replay[]): ComparisonResult {
    const [baseline, own] = [sumPolicyTotals(replays, "none"), sumPolicyTotals(replays, "own")];
    const recommendations = this.findRecommendations(replays, own, baseline);
    const recommended = recommendations.findLast(({ hasTradeOff }) => !hasTradeOff);
    const tradeOffs = recommendations.filter(({ hasTradeOff }) => hasTradeOff);
    const inactivity = describeInactivity(replays);
    const ownFinding: Finding = inactivity
      ? { sentence: inactivity, lines: [] }
      : {
          sentence: describeEffect(replays, "own", "your settings") + describeTradeOff(own, baseline),
          lines: [],
          policy: "own",
        };
    const sentences = [
      describeSmallWindow(replays),
      describeGuessedWindow(replays),
      !recommended &&
        `No other settings that were replayed do clearly better${tradeOffs.length > 0 ? " in every way" : ""}, so there is nothing that you need to change.`,
    ];
    const notes = [ownFinding, ...sentences.flatMap((sentence) => (sentence ? { sentence, lines: [] } : []))];
    return {
      policy:
        recommended?.policy ?? (isWorse(baseline, own, baseline) || tradeOffs.length > 0 ? "own" : "none"),
      recommended,
      recommendations,
      findings: recommended ? [...notes, toNote(RECOMMENDED, recommended)] : notes,
      tradeOffs: tradeOffs.map((tradeOff) => toNote(TRADE_OFF, tradeOff)),
    };
  }

  /** Returns the policies that improve on `own` and on every earlier recommendation, with the trade-offs last. */
  private findRecommendations(replays: readonly Replay[], own: PolicyTotals, baseline: PolicyTotals) {
    // Disabling DCP is never recommended: an oversized session depends on its folds, and the standard profile leaves
    // other sessions unchanged. No saving justifies a stale file either.
    const candidates = this.listPolicies()
      .slice(2)
      .filter(({ id }) => replays.every((replay) => getPolicyResult(replay, id).isFoldingOn))
      .map((policy) => ({ policy, totals: sumPolicyTotals(replays, policy.id) }))
      .filter(({ totals }) => totals.staleRequests <= baseline.staleRequests);
    const incumbents = [own];
    const recommendations: Recommendation[] = [];
    for (const hasTradeOff of [false, true]) {
      for (const { policy, totals } of candidates) {
        const isEligible = hasTradeOff
          ? isWorse(baseline, totals, baseline)
          : !incumbents.some((other) => isWorse(totals, other, baseline));
        if (!isEligible || !incumbents.every((other) => isWorse(other, totals, baseline))) continue;
        incumbents.push(totals);
        const caveat = hasTradeOff ? "" : describeTradeOff(totals, baseline);
        const effect = describeEffect(replays, policy.id, policy.name) + caveat;
        recommendations.push({
          policy: policy.id,
          hasTradeOff,
          effect,
          ...this.describeAdoption(policy, replays),
        });
      }
    }
    return recommendations;
  }

  private describeAdoption({ profile, adoption }: CandidatePolicy, replays: readonly Replay[]) {
    if (!profile) return { instruction: `${adoption}.`, lines: [] };
    const models = replays.flatMap(({ setups }) => setups.map(({ model }) => model));
    const { lines, source, isOverridden } = computeSettingsChange(profile, this.user.loaded, models);
    const file = source ?? this.user.userFile;
    const overrideNote = isOverridden ? 'take out what says otherwise under "models", and ' : "";
    return { instruction: `${overrideNote}put this in ${file}:`, file, lines };
  }
}

/** Returns true if `totals` is worse than `other` in cost, compactions or context loss, beyond the replay's error. */
function isWorse(totals: PolicyTotals, other: PolicyTotals, baseline: PolicyTotals): boolean {
  return (
    totals.relativeCost - other.relativeCost > COST_TOLERANCE ||
    totals.compactionCount - other.compactionCount > COST_TOLERANCE * totals.compactionCount ||
    hasMoreContextLoss(totals, other, baseline)
  );
}

function describeTradeOff(totals: PolicyTotals, baseline: PolicyTotals): string {
  const isTradeOff = isWorse(totals, baseline, baseline) && isWorse(baseline, totals, baseline);
  return isTradeOff ? " Against no plugin, that is a trade-off." : "";
}

function toNote(opening: string, { policy, effect, instruction, lines }: Recommendation): Finding {
  return { sentence: `${opening} ${effect} To switch, ${instruction}`, lines, policy };
}
