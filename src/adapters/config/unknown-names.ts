import getEditDistance from "damerau-levenshtein";
import { SETTING_DECLARATIONS, type SettingKey } from "../../domain/settings/settings.js";
import { OVERRIDE_SCOPES } from "../../domain/settings/settings-override.js";

const RETIRED_KEYS =
  `tailTurns lowWatermarkRatio driftThreshold toolOutputKeepChars mergeRuns commands compress
  summarize autoPrune manualMode strategies turnProtection language experimental`.split(/\s+/);

/** Other pruners also read `dcp.jsonc`. Maps their keys, at any depth, to the closest setting. */
const EQUIVALENT_KEYS = new Map<string, SettingKey | "models">([
  ["pruneNotification", "notify"],
  ["pruneNotificationType", "notify"],
  ["protectedFilePatterns", "dtc.protectedFiles"],
  ["protectedTools", "dtc.protectedTools"],
  ["maxContextLimit", "dtc.maxHistoryTokens"],
  ["contextLimit", "dtc.maxHistoryTokens"],
  ["modelMaxLimits", "models"],
  ["modelLimits", "models"],
  ["tailTurns", "dtc.protectRecentSteps"],
  ["turnProtection", "dtc.protectRecentSteps"],
  ["lowWatermarkRatio", "dtc.targetRatio"],
  ["driftThreshold", "dtc.batching"],
  ["autoPrune", "dtc.enabled"],
  ["manualMode", "dtc.enabled"],
  ["supersedeWrites", "profile"],
  ["purgeErrors", "profile"],
]);

const KNOWN_KEYS = [...Object.keys(SETTING_DECLARATIONS), "dtc", "tool", ...OVERRIDE_SCOPES];

/** The tools of OpenCode 1, OpenCode 2 and DCP. */
const BUILT_IN_TOOLS = `read grep glob bash shell edit write patch apply_patch lsp webfetch websearch
  task subagent skill question todowrite execute dcp_prune dcp_recall`.split(/\s+/);

/** Explains why the key `name` is ignored and what to write instead. `nestedNames` are the keys in its value. */
export function explainUnknownKey(name: string, section: string | undefined, nestedNames: string[]): string {
  const isRetired = RETIRED_KEYS.includes(name) && section !== "tool";
  const reason = isRetired
    ? "is retired and ignored; nothing is migrated from it, so remove it"
    : "is an unknown key and is ignored";

  const suggestedKey = isRetired ? undefined : suggestSettingKey(name, section);
  const advice = [...new Set(suggestedKey ? nestedNames : [name, ...nestedNames])].flatMap((foreignKey) => {
    const key = EQUIVALENT_KEYS.get(foreignKey);
    return key ? `for "${foreignKey}" the nearest setting is ${formatNestedKey(key)}` : [];
  });
  if (suggestedKey && advice.length === 0) advice.push(`write it as ${formatNestedKey(suggestedKey)}`);
  return [reason, ...advice].join("; ");
}

/** Returns the setting that `name` is if it is misspelled, dotted or in the wrong section. */
function suggestSettingKey(name: string, section: string | undefined): string | undefined {
  const stripSection = (key: string) => key.slice(key.indexOf(".") + 1);
  const nearest = findNearestName(name, [...KNOWN_KEYS, ...KNOWN_KEYS.map(stripSection)]);
  const candidates = KNOWN_KEYS.filter((key) => key === nearest || stripSection(key) === nearest);
  return candidates.find((key) => key === `${section}.${nearest}`) ?? candidates[0];
}

function formatNestedKey(key: string): string {
  return key.split(".").reduceRight((inner, part) => `{ "${part}": ${inner} }`, "…");
}

/** Returns the built-in tool that `entry` misspells. Any other name may belong to a plugin or an MCP server. */
export function suggestToolName(entry: string): string | undefined {
  const name = entry.trim().toLowerCase();
  const isGlob = /[*?[{]/.test(name);
  return isGlob || BUILT_IN_TOOLS.includes(name) ? undefined : findNearestName(name, BUILT_IN_TOOLS);
}

/** Returns the closest of `names` within a small, case-insensitive edit distance of `input`. */
function findNearestName(input: string, names: readonly string[]): string | undefined {
  const maxDistance = input.length < 8 ? 1 : 2;
  const [nearest] = names
    // The edit distance takes quadratic time, and a key can be as long as its file.
    .filter((name) => Math.abs(name.length - input.length) <= maxDistance)
    .map((name) => ({ name, distance: getEditDistance(input.toLowerCase(), name.toLowerCase()).steps }))
    .filter(({ distance }) => distance <= maxDistance)
    .toSorted((left, right) => left.distance - right.distance);
  return nearest?.name;
}
