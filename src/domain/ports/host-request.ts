import type { Transcript, ModelRef } from "../history/transcript.js";
import type { Fold, LogBlock, Rearrangement } from "../projection/plan.js";
import type { ModelInfo, ModelLimits } from "./model-catalog.js";

/** How a host manages the context window, under the user's settings for that host. */
export interface HostRules {
  /** Whether output tokens are subtracted from the window. Otherwise the host requests a shorter response. */
  readonly reservesOutput: boolean;
  /** Returns the prompt size at which the host compacts, when it requests `outputTokens`. */
  readonly getThresholdTokens: (limits: ModelLimits, outputTokens: number) => number;
  /** Whether a step's new results count toward the threshold before the plugin can fold anything. */
  readonly countsNewResults: boolean;
  /** A compaction either extends the last request, or is a separate prompt that truncates each output. */
  readonly compactionInput: "last-request" | { readonly outputChars: number };
  /** How long the host keeps an idle session's cache alive. */
  readonly cacheKeepAliveMs?: number | undefined;
}

/** An ordinary request, a compaction, or a side request that reuses the session's history. */
export type RequestPurpose = "request" | "summary" | "generate";

export type Undo = () => void;

/** A host adapter's interface to one outgoing request. Each mutator changes nothing if it throws. */
export interface HostRequest {
  readonly sessionId: string | undefined;
  /** Some of its messages have a different session id from the latest response. */
  readonly hasMixedSessionIds?: boolean | undefined;
  /** The session's model. */
  readonly model: ModelRef | undefined;
  /** The name of the session's agent. */
  readonly agent: string | undefined;
  /** The model that writes the summary, if this is a compaction and the model is known. */
  readonly compactionModel?: ModelRef | undefined;
  readonly purpose: RequestPurpose;
  readonly rules: HostRules;
  /** The estimated size of system text and tool definitions, if the host exposes them. */
  readonly overheadTokens: number;
  /** Returns the history as the host will send it to `model`. */
  readTranscript(model: ModelInfo): Transcript;
  /** Resolves to whether the model can call the recall tool in this request. Never rejects. */
  offersRecall(): Promise<boolean>;
  applyFold(fold: Fold): Undo;
  /** Appends `block` to a call's result, folded or not. */
  appendLogBlock(block: LogBlock): Undo;
  /** Removes the steps, or parts of steps, that `plan` lists. */
  rearrangeSteps(plan: Rearrangement): void;
}

/** Called inside the request's error handler, since construction reads data that may be malformed. */
export type HostRequestFactory = () => HostRequest | Promise<HostRequest>;
