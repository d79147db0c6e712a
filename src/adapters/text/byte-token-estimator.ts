import { Buffer } from "node:buffer";
import type { TokenEstimator } from "../../domain/ports/token-estimator.js";

/** Fitted to the usage that providers report for code and tool output; see docs/benchmarks.md. */
export const BYTES_PER_TOKEN = 3.4;

/** Estimates from UTF-8 bytes instead of characters, which is also accurate for Chinese, Japanese and Korean. */
export class ByteTokenEstimator implements TokenEstimator {
  constructor(private readonly bytesPerToken = BYTES_PER_TOKEN) {}

  estimateTokens(text: string): number {
    return Buffer.byteLength(text) / this.bytesPerToken;
  }
}
