import type { InjectionToken } from "tsyringe";
import type { SettingsOverride } from "../settings/settings-override.js";
import type { Settings } from "../settings/settings.js";

export interface ConfigNotice {
  /** An error is an unusable value or file. A warning is an unknown key. */
  readonly severity: "error" | "warning";
  /** Names the file, the line or key, and the cause. */
  readonly message: string;
}

export interface ConfigLayer {
  readonly source: string;
  /** Valid values only. */
  readonly values: Partial<Settings>;
  /** In file order. */
  readonly overrides: readonly SettingsOverride[];
  readonly notices: readonly ConfigNotice[];
  /** The file is empty. */
  readonly isBlank?: boolean;
}

export interface ConfigLayers {
  /** Returns the layers, lowest precedence first. Never throws: an unreadable layer has notices and no values. */
  readLayers(): readonly ConfigLayer[];
}

export const ConfigLayers: InjectionToken<ConfigLayers> = Symbol("ConfigLayers");
