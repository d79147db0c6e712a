import type { InjectionToken } from "tsyringe";
import type { ModelRef } from "../history/transcript.js";

export interface ModelLimits {
  readonly context: number;
  readonly input?: number | undefined;
  readonly output: number;
}

/** Prices per token, all in the same unit. */
export interface Rates {
  /** Input that is neither read from the cache nor written to it. */
  readonly input: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly output: number;
}

/** The rates for a prompt of more than `above` tokens. In a catalog, 0 means that a rate is not listed. */
export type PriceTier = Rates & { readonly above: number };

export interface ModelInfo {
  readonly limits: ModelLimits;
  /** The provider's id and then the display name, which can identify the model behind an alias. */
  readonly names?: readonly string[] | undefined;
  readonly family?: string | undefined;
  /** The catalog names a message field in which the provider takes past reasoning back. */
  readonly hasReasoningField?: boolean | undefined;
  /** The package that the host uses for the provider's protocol. */
  readonly route?: string | undefined;
  readonly prices?: readonly PriceTier[] | undefined;
  /** The input modalities, such as "text", "image" and "pdf". */
  readonly inputs?: readonly string[] | undefined;
  /** The cache lifetime that the user has requested from the provider. */
  readonly cacheLifetimeMs?: number | undefined;
}

export interface ModelCatalog {
  /** Called for every request. Resolves to undefined for an unknown `model`, and rejects if the look-up fails. */
  getModelInfo(model: ModelRef): Promise<ModelInfo | undefined>;
  /** Returns the latest result for `model` that had limits. */
  getCachedModelInfo?(model: ModelRef): ModelInfo | undefined;
}

export const ModelCatalog: InjectionToken<ModelCatalog> = Symbol("ModelCatalog");
