import type { ConfigLayer, ConfigLayers, ConfigNotice } from "../../domain/ports/config-layers.js";
import type { SettingKey } from "../../domain/settings/settings.js";
import { OVERRIDE_SCOPES, type SettingsOverride } from "../../domain/settings/settings-override.js";
import { LoadedSettings } from "./loaded-settings.js";

/** May evict a session, which then gets the latest settings. */
interface SessionSettingsCache {
  get(sessionId: string): LoadedSettings | undefined;
  set(sessionId: string, loaded: LoadedSettings): unknown;
}

/** The changes to the settings files since the previous reload. */
export interface SettingsChange {
  readonly applied: readonly string[];
  readonly requiringRestart: readonly string[];
  readonly notices: readonly ConfigNotice[];
}

/** Both hosts request a plugin's tools once, and the update check runs at startup. */
const STARTUP_ONLY_KEYS: Set<string> = new Set<SettingKey>(["autoUpdate", "tool.enabled", "tool.recall"]);

/** Reloads the settings files while the plugin runs. */
export class LiveSettings {
  latest: LoadedSettings;
  readonly initial: LoadedSettings;
  private savedLayers: readonly ConfigLayer[];
  private effectiveLayers: readonly ConfigLayer[];

  constructor(
    private readonly layers: ConfigLayers,
    private readonly sessions: SessionSettingsCache,
  ) {
    this.savedLayers = this.effectiveLayers = layers.readLayers();
    this.latest = this.initial = new LoadedSettings(this.savedLayers);
  }

  /** Returns the settings that the current turn of `sessionId` began with, regardless of later reloads. */
  getForSession(sessionId: string): LoadedSettings {
    return this.sessions.get(sessionId) ?? this.latest;
  }

  beginTurn(sessionId: string): void {
    this.sessions.set(sessionId, this.latest);
  }

  /** Reads the layers again. Returns undefined if none changed. */
  reload(): SettingsChange | undefined {
    const savedLayers = this.layers.readLayers();
    if (isJsonEqual(savedLayers, this.savedLayers)) return undefined;
    const before = this.latest;
    const notices: ConfigNotice[] = [];
    this.savedLayers = savedLayers;
    this.effectiveLayers = savedLayers.map((layer) => {
      const previous = this.effectiveLayers.find(({ source }) => source === layer.source);
      const newNotices = findNewNotices(layer, previous);
      notices.push(...newNotices);
      if (newNotices.length === 0 || !previous || !hasSettings(previous)) return layer;
      const message = "What that file set before stays in use until it is fixed.";
      notices.push({ severity: "warning", message });
      return mergeLayers(previous, layer);
    });
    this.latest = new LoadedSettings(this.effectiveLayers);

    const changed = listChangedKeys(before, this.latest);
    const sinceStart = listChangedKeys(this.initial, this.latest);
    return {
      applied: changed.filter((key) => !STARTUP_ONLY_KEYS.has(key)),
      requiringRestart: changed.filter((key) => STARTUP_ONLY_KEYS.has(key) && sinceStart.includes(key)),
      notices,
    };
  }
}

/** Returns the notices that `previous` lacks. A blank file gets one, since editors truncate before they write. */
function findNewNotices(layer: ConfigLayer, previous: ConfigLayer | undefined): ConfigNotice[] {
  if (layer.isBlank && previous && hasSettings(previous))
    return [{ severity: "warning", message: `${layer.source}: it is empty. For the defaults, write {}.` }];
  const known = new Set(previous?.notices.map(({ message }) => message));
  return layer.notices.filter(({ message }) => !known.has(message));
}

function hasSettings({ values, overrides }: ConfigLayer): boolean {
  return Object.keys(values).length + overrides.length > 0;
}

/** Applies `layer` over `previous`, so that a typo can't remove a setting that an oversized session needs. */
function mergeLayers(previous: ConfigLayer, layer: ConfigLayer): ConfigLayer {
  const overrides = new Map<string, SettingsOverride>();
  for (const override of [...previous.overrides, ...layer.overrides]) {
    const key = `${override.scope}.${override.pattern}`;
    overrides.set(key, { ...override, values: { ...overrides.get(key)?.values, ...override.values } });
  }
  return { ...previous, values: { ...previous.values, ...layer.values }, overrides: [...overrides.values()] };
}

function listChangedKeys(before: LoadedSettings, after: LoadedSettings): string[] {
  const isSetByUser = (key: SettingKey) => before.sources.has(key) || after.sources.has(key);
  const keys = (Object.keys(after.settings) as SettingKey[])
    .filter(isSetByUser)
    .filter((key) => !isJsonEqual(before.settings[key], after.settings[key]));
  const scopes = OVERRIDE_SCOPES.filter(
    (scope) => !isJsonEqual(before.listOverrides(scope), after.listOverrides(scope)),
  );
  return [...keys, ...scopes];
}

function isJsonEqual(left: unknown, right: unknown): boolean {
  return JSON.stringify(left) === JSON.stringify(right);
}
