// The public types. This file has no imports, so that its declarations can ship alone.

/** A tool call as an added strategy sees it: a frozen copy. */
export interface ToolOutput {
  /** The tool name, as the host spells it. */
  readonly tool: string;
  /** The step number: equal for parallel calls, and greater for later ones. */
  readonly step: number;
  readonly input: unknown;
  readonly output: string;
  /** The estimated size of `output`. */
  readonly tokens: number;
}

export interface StrategyView {
  /** The outputs that may fold, oldest first. */
  readonly candidates: readonly ToolOutput[];
  /** Every unfolded call from the oldest candidate's step on, protected ones included, oldest first. */
  readonly visible: readonly ToolOutput[];
}

export interface Strategy {
  readonly name: string;
  /**
   * Returns the candidates to fold before the oldest ones, in order. Only as many fold as needed, and any other
   * value is ignored. It must be deterministic in `view`, or rounds invalidate the provider cache.
   */
  choose(view: StrategyView): readonly ToolOutput[];
}

export interface Limits {
  readonly context: number;
  readonly input?: number | undefined;
  readonly output: number;
}

export interface Extensions {
  /** Applied in this order, after the built-in strategies and before oldest-first. */
  readonly strategies?: readonly Strategy[];
  /** Replaces the host's catalog. It times out after 2 seconds; `undefined` means an unknown model. */
  readonly modelCatalog?: {
    limitsOf(model: { readonly providerId: string; readonly modelId: string }): Promise<Limits | undefined>;
  };
  /** Replaces the byte count. It runs on every string of every request. */
  readonly tokenEstimator?: { estimate(text: string): number };
}

/** What OpenCode loads: version 1 calls `server`, and version 2 calls `setup`. */
export interface DcpPlugin {
  readonly id: string;
  readonly server: (input: object, options?: object) => Promise<object>;
  readonly setup: (context: object) => Promise<(() => void) | undefined>;
}
