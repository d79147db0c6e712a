import picomatch from "picomatch/posix.js";
import type { SettingKey, Settings } from "./settings.js";

/** The keys that map globs to settings, in ascending precedence, with their descriptions. */
export const OVERRIDE_DESCRIPTIONS = {
  models:
    'Maps a glob over `provider/model`, such as `"anthropic/*"` or `"*claude*"`, to a `profile` and `dtc` keys. The entries that match apply over the rest, in the order written.',
  agents:
    'Maps a glob over the agent\'s name, such as `"plan"` or `"review-*"`, to a `profile` and `dtc` keys. The entries that match apply after those of `models`, in the order written.',
};

export type OverrideScope = keyof typeof OVERRIDE_DESCRIPTIONS;

export const OVERRIDE_SCOPES = Object.keys(OVERRIDE_DESCRIPTIONS) as OverrideScope[];

/** One entry of `models` or `agents`. */
export interface SettingsOverride {
  readonly scope: OverrideScope;
  readonly pattern: string;
  readonly values: Partial<Settings>;
}

export interface ModelName {
  readonly providerId: string;
  readonly modelId: string;
}

/** Returns true if an override can set `key`. The other settings are read at start-up, before any request. */
export function isOverridable(key: SettingKey): boolean {
  return key === "profile" || key.startsWith("dtc.");
}

export function matchesRequest({ scope, pattern }: SettingsOverride, model: ModelName, agent = ""): boolean {
  const name = scope === "agents" ? agent : `${model.providerId}/${model.modelId}`;
  // With `bash`, `*` also matches the slashes in a name.
  return picomatch.isMatch(name, pattern, { bash: true, dot: true, nocase: true });
}
