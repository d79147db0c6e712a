import type { InjectionToken } from "tsyringe";
import {
  declareInteger,
  declareGlobList,
  declareNameList,
  declareEnum,
  declareBoolean,
  declareOptionalLimit,
  declareRatio,
} from "./setting-declaration.js";

/** The first is the default. */
export const PROFILE_NAMES = ["standard", "lean"] as const;

/**
 * Every setting, keyed as the manual names it: a dot is a level of nesting in `dcp.jsonc`.
 * After a change here, `npm run settings` rewrites the schema, the examples and the manual's table.
 */
export const SETTING_DECLARATIONS = {
  enabled: declareBoolean(true, "Turns the whole plugin on or off."),
  autoUpdate: declareBoolean(
    true,
    "At start-up, ask the registry in your npm config for a newer version and report it. Installs nothing.",
  ),
  debug: declareBoolean(
    false,
    "Log statistics and reasons for each request, never conversation text or provider keys.",
  ),
  notify: declareBoolean(true, "Show notices as toasts. They are logged either way."),
  profile: declareEnum(
    PROFILE_NAMES,
    'A set of defaults. `"standard"` folds old tool outputs. `"lean"` turns old steps into a work log. A key that you set wins over it.',
  ),
  "dtc.enabled": declareBoolean(true, "Turns folding on or off. When off, the tools are withdrawn too."),
  "dtc.protectRecentSteps": declareInteger(
    4,
    1,
    "The minimum number of steps in the recent zone, which never folds.",
  ),
  "dtc.protectRecentTokens": declareInteger(16_000, 0, "The minimum number of tokens in the recent zone."),
  "dtc.targetRatio": declareRatio(
    0.7,
    "The share of the model's budget that history may fill before it folds.",
  ),
  "dtc.minimumSavingsTokens": declareInteger(
    512,
    1,
    "The tokens that a fold must save, net of the placeholder.",
  ),
  "dtc.protectedTools": declareNameList("More tools whose outputs never fold, in any letter case."),
  "dtc.protectedFiles": declareGlobList(
    "Files that stay in context as they now are, whether read or written. Relative to the project; a bare name matches in any directory.",
  ),
  "dtc.batching": declareEnum(
    ["auto", "always", "never"],
    '`"always"` folds in rounds, which keeps the provider\'s cache. `"never"` stops exactly at the target. `"auto"` uses rounds unless the model is known to have no cache.',
  ),
  "dtc.maxHistoryTokens": declareOptionalLimit(
    "A cap on the target, for very large windows. `null` lifts an earlier layer's cap.",
  ),
  "dtc.foldableTools": declareGlobList(
    'More tools whose completed text outputs may fold, such as `"webfetch"` or `"playwright_*"`.',
  ),
  "dtc.foldAroundMedia": declareBoolean(
    false,
    "Fold text although media is in the request, taking the text's estimate as a lower bound.",
  ),
  "dtc.supersededReads": declareBoolean(
    false,
    "Before the oldest outputs, fold reads that a later read covers or a later write replaced.",
  ),
  "tool.enabled": declareBoolean(true, "Give the model the tools `dcp_prune` and `dcp_recall`."),
  "tool.recall": declareBoolean(true, "Give the model `dcp_recall`, which brings back what was folded."),
};

export type SettingKey = keyof typeof SETTING_DECLARATIONS;

export type Settings = { readonly [Key in SettingKey]: (typeof SETTING_DECLARATIONS)[Key]["default"] };

export const Settings: InjectionToken<Settings> = Symbol("Settings");

export const DEFAULT_SETTINGS = Object.fromEntries(
  Object.entries(SETTING_DECLARATIONS).map(([key, declaration]) => [key, declaration.default]),
) as Settings;

export type Profile = Settings["profile"];

/** Each profile's overrides of the declared defaults. */
export const PROFILE_DEFAULTS: Readonly<Record<Profile, Partial<Settings>>> = {
  standard: {},
  // Each round rewrites the recent zone, and the work log retains the files and excerpts that a larger zone would.
  lean: { "dtc.minimumSavingsTokens": 128, "dtc.protectRecentSteps": 1, "dtc.protectRecentTokens": 500 },
};

/** Fills in the settings that `overrides` lacks from the defaults of its profile. */
export function applyDefaults(overrides: Partial<Settings>): Settings {
  const { profile = DEFAULT_SETTINGS.profile } = overrides;
  return { ...DEFAULT_SETTINGS, ...PROFILE_DEFAULTS[profile], ...overrides };
}

export const FOLDING_ENABLED = { enabled: true, "dtc.enabled": true } satisfies Partial<Settings>;

export function isFoldingEnabled(settings: Settings): boolean {
  return settings.enabled && settings["dtc.enabled"];
}
