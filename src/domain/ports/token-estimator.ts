import type { InjectionToken } from "tsyringe";

export interface TokenEstimator {
  /** Called for every string of every request, so it must be fast. May return a fraction. */
  estimateTokens(text: string): number;
}

export const TokenEstimator: InjectionToken<TokenEstimator> = Symbol("TokenEstimator");
