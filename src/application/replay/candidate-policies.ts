import type { ModelRef } from "../../domain/history/transcript.js";
import { matchesRequest } from "../../domain/settings/settings-override.js";
import {
  FOLDING_ENABLED,
  PROFILE_NAMES,
  type Profile,
  type SettingKey,
  type Settings,
} from "../../domain/settings/settings.js";
import type { LoadedSettings } from "../settings/loaded-settings.js";
import { createPolicy, type Policy } from "./replay.js";
import { capitalize } from "./formatting.js";

/** A policy that the user could adopt. */
export interface CandidatePolicy extends Policy {
  /** `label` is a column heading, and `name` is used within a sentence. */
  readonly label: string;
  readonly name: string;
  /** Set if the policy is the user's settings under this profile. */
  readonly profile?: Profile;
  /** Set if the user supplied the policy: how to adopt it, as "put … in …". */
  readonly adoption?: string;
}

/** Returns one policy for each profile: the user's settings under that profile, with folding enabled. */
export function createProfilePolicies(loaded: LoadedSettings): CandidatePolicy[] {
  return PROFILE_NAMES.map((profile) => ({
    ...createPolicy(profile, loaded.withProfile(profile), FOLDING_ENABLED),
    label: `${capitalize(profile)} profile`,
    name: `the ${profile} profile`,
    profile,
  }));
}

/** Returns the change to `loaded` that enables `profile` for each of `models`. */
export function computeSettingsChange(
  profile: Profile,
  loaded: LoadedSettings,
  models: readonly (ModelRef | undefined)[],
) {
  const changes = Object.entries({ profile, ...FOLDING_ENABLED }).filter((change) =>
    models.some((model) => hasDifferentValue(model ? loaded.getForModel(model) : loaded.settings, change)),
  );
  const nested: Record<string, unknown> = {};
  for (const [key, value] of changes) {
    const [name = key, inner] = key.split(".");
    nested[name] = inner === undefined ? value : Object.assign(nested[name] ?? {}, { [inner]: value });
  }
  const isOverridden = loaded.overrides
    .filter((entry) => models.some((model) => model && matchesRequest(entry, model)))
    .some(({ values }) => changes.some((change) => change[0] in values && hasDifferentValue(values, change)));
  // In a layer of lower precedence the change would have no effect.
  const source = loaded.findWinningSource(changes.map(([key]) => key));
  return { lines: JSON.stringify(nested, undefined, 2).split("\n"), source, isOverridden };
}

function hasDifferentValue(settings: Partial<Settings>, [key, value]: [string, unknown]): boolean {
  return settings[key as SettingKey] !== value;
}
