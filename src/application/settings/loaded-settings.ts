import type { ConfigLayer, ConfigNotice } from "../../domain/ports/config-layers.js";
import {
  matchesRequest,
  OVERRIDE_SCOPES,
  type ModelName,
  type OverrideScope,
  type SettingsOverride,
} from "../../domain/settings/settings-override.js";
import {
  applyDefaults,
  isFoldingEnabled,
  type Profile,
  type Settings,
} from "../../domain/settings/settings.js";

/** The result of merging config layers. */
export class LoadedSettings {
  /** The settings for a request that matches no override. */
  readonly settings: Settings;
  /** The source of each setting that the user set. */
  readonly sources: ReadonlyMap<string, string>;
  /** The overrides of all layers, in ascending precedence. */
  readonly overrides: readonly (SettingsOverride & { readonly source: string })[];
  readonly notices: readonly ConfigNotice[];

  private readonly settingsByRequest = new Map<string, Settings>();
  private readonly settingsByMatches = new Map<string, Settings>();

  constructor(private readonly layers: readonly ConfigLayer[]) {
    this.settings = mergeSettings(layers);
    this.sources = new Map(
      layers.flatMap(({ source, values }) => Object.keys(values).map((key) => [key, source])),
    );
    this.overrides = layers
      .flatMap(({ source, overrides }) => overrides.map((entry) => ({ ...entry, source })))
      .toSorted((left, right) => OVERRIDE_SCOPES.indexOf(left.scope) - OVERRIDE_SCOPES.indexOf(right.scope));
    this.notices = layers.flatMap(({ notices }) => notices);
    this.settingsByMatches.set("", this.settings);
  }

  /** Returns one object for all models and agents that match the same entries, so the result can be a cache key. */
  getForModel(model: ModelName, agent?: string): Settings {
    return this.settingsByRequest.getOrInsertComputed(
      JSON.stringify([model.providerId, model.modelId, agent]),
      () => {
        const matches = this.overrides.filter((entry) => matchesRequest(entry, model, agent));
        const key = matches.map((entry) => this.overrides.indexOf(entry)).join();
        return this.settingsByMatches.getOrInsertComputed(key, () =>
          mergeSettings([...this.layers, ...matches]),
        );
      },
    );
  }

  listOverrides(scope: OverrideScope) {
    return this.overrides.filter((override) => override.scope === scope);
  }

  /** Returns the source of the last layer that sets any of `keys`. */
  findWinningSource(keys: readonly string[]): string | undefined {
    return this.layers.findLast(({ values }) => keys.some((key) => key in values))?.source;
  }

  isFoldingOnForAnyModel(): boolean {
    return [{}, ...this.overrides.map(({ values }) => values)].some((values) =>
      isFoldingEnabled({ ...this.settings, ...values }),
    );
  }

  /** Returns these settings with `profile` forced for every model and agent. */
  withProfile(profile: Profile): LoadedSettings {
    const last = { source: "profile", values: { profile }, overrides: [], notices: [] };
    const layers = this.layers.map((layer) => ({
      ...layer,
      overrides: layer.overrides.map((entry) => ({ ...entry, values: { ...entry.values, profile } })),
    }));
    return new LoadedSettings([...layers, last]);
  }
}

function mergeSettings(layers: readonly { readonly values: Partial<Settings> }[]): Settings {
  return applyDefaults(layers.reduce((merged, { values }) => ({ ...merged, ...values }), {}));
}
