import type { TokenEstimator } from "../../../domain/ports/token-estimator.js";
import { isObject, requireString } from "./json-guards.js";
import type { ModelInfo } from "../../../domain/ports/model-catalog.js";

/** Provider framing around a call and its result: the name, the id twice, and delimiters. */
const CALL_FRAMING_TOKENS = 24;
/** Quotes, a colon or a comma. */
const JSON_PUNCTUATION_TOKENS = 1;

/** The MIME types of file and directory mentions, whose content is sent as text. */
export const TEXT_MIME_TYPES = new Set<unknown>(["text/plain", "application/x-directory"]);

export type MediaFilter = (mime: unknown) => boolean;

/** Estimates the size of host content in whole tokens. */
export class ContentMeter {
  constructor(private readonly estimator: TokenEstimator) {}

  measureText(value: unknown): number {
    return toTokenCount(this.estimator.estimateTokens(requireString(value)));
  }

  measureCall(input: unknown): number {
    return CALL_FRAMING_TOKENS + this.measureJson(input);
  }

  measureJson(value: unknown): number {
    return toTokenCount(this.sumJsonTokens(value));
  }

  /** Traverses `value`, since serialising it would copy every written file on every request. */
  private sumJsonTokens(value: unknown): number {
    if (typeof value === "string") return JSON_PUNCTUATION_TOKENS + this.estimator.estimateTokens(value);
    let tokens = JSON_PUNCTUATION_TOKENS;
    if (Array.isArray(value)) for (const item of value) tokens += this.sumJsonTokens(item);
    else if (isObject(value))
      for (const key in value) tokens += this.sumJsonTokens(key) + this.sumJsonTokens(value[key]);
    else tokens += this.estimator.estimateTokens(String(value));
    return tokens;
  }
}

/** Validates and rounds up `tokens`. A custom estimator's NaN would fail every comparison and fold everything. */
function toTokenCount(tokens: number): number {
  if (tokens >= 0 && tokens < Infinity) return Math.ceil(tokens);
  throw new RangeError(`A token estimate must be finite and non-negative, got ${tokens}`);
}

/** Returns a predicate for the MIME types that a model accepts. It accepts all if `inputs` is unknown. */
export function createMediaFilter({ inputs }: Pick<ModelInfo, "inputs">): MediaFilter {
  return (mime) => {
    const kind = mime === "application/pdf" ? "pdf" : /^(image|audio|video)\//.exec(String(mime))?.[1];
    return !inputs || !kind || inputs.includes(kind);
  };
}

export function countImages(mimeTypes: readonly unknown[]): number {
  return mimeTypes.filter((mime) => String(mime).startsWith("image/")).length;
}
