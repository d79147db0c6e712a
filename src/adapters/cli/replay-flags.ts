import { fstatSync, statSync, type BigIntStats } from "node:fs";
import { DEFAULT_PRICES, type Prices } from "../../domain/budget/prices.js";
import { GUESSED_LIMITS, type ReplayConditions } from "../../application/replay/model-setup.js";
import type { CacheModel } from "../../application/replay/simulated-provider.js";
import { STANDARD_INPUT } from "../exports/export-files.js";
import { UsageError } from "./console-output.js";

export const STANDARD_OUTPUT = "-";

/** The flags as given, without defaults: those depend on each session's source. */
export interface ReplayFlags {
  readonly html?: string;
  readonly json?: boolean;
  readonly config?: readonly string[];
  readonly recent?: number;
  readonly opencode?: string;
  readonly window?: number | "auto";
  readonly outputLimit?: number;
  readonly cache?: CacheModel;
  readonly priceCached?: number;
  readonly priceFresh?: number;
  readonly priceOutput?: number;
}

export function toConditions(flags: ReplayFlags): ReplayConditions {
  const { window, outputLimit, cache } = flags;
  return { window: window === "auto" ? undefined : window, outputLimit, cache, prices: toPrices(flags) };
}

/** Any price flag replaces all of the model's prices, because the prices must share one unit. */
function toPrices({ priceCached, priceFresh, priceOutput }: ReplayFlags): Prices | undefined {
  if ((priceCached ?? priceFresh ?? priceOutput) === undefined) return undefined;
  return {
    cacheRead: priceCached ?? DEFAULT_PRICES.cacheRead,
    cacheWrite: priceFresh ?? DEFAULT_PRICES.cacheWrite,
    input: priceFresh ?? DEFAULT_PRICES.input,
    output: priceOutput ?? DEFAULT_PRICES.output,
  };
}

export function assertCompatibleFlags(names: readonly string[], flags: ReplayFlags, outputCap: number): void {
  const { window = GUESSED_LIMITS.context, outputLimit = GUESSED_LIMITS.output } = flags;
  if (flags.window !== undefined && window !== "auto" && window <= Math.min(outputLimit, outputCap))
    throw new UsageError(`--window (${window}) must be larger than --output-limit (${outputLimit})`);
  if (flags.priceCached === 0 && flags.priceFresh === 0)
    throw new UsageError("with --price-cached and --price-fresh both 0 there is no cost to compare");
  assertSingleOutput(flags);
  if (flags.recent !== undefined && names.length > 0)
    throw new UsageError("give --recent or name the sessions, not both");
}

export function assertSingleOutput({ json, html }: Pick<ReplayFlags, "json" | "html">): void {
  if (json && html === STANDARD_OUTPUT)
    throw new UsageError("--json and --html - can't share standard output");
}

/** Throws if `output` is the same file as one of `inputs`, through any path or link. */
export function assertNotOverwritingInput(output: string, inputs: readonly string[]): void {
  const target = statRegularFile(output);
  if (!target) return;
  const isTarget = (input: BigIntStats | undefined) => input?.dev === target.dev && input.ino === target.ino;
  // In `replay --html a.json` the report's name was omitted, and a.json was meant as the input.
  if (inputs.map(statRegularFile).some(isTarget) || /\.jsonc?$/i.test(output))
    throw new UsageError(`--html would overwrite ${output}. Use another name, such as report.html.`);
}

function statRegularFile(path: string): BigIntStats | undefined {
  try {
    const stats = path === STANDARD_INPUT ? fstatSync(0, { bigint: true }) : statSync(path, { bigint: true });
    return stats.isFile() ? stats : undefined;
  } catch {
    // The later read or write reports the error.
    return undefined;
  }
}
