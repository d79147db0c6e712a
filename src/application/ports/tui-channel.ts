import type { InjectionToken } from "tsyringe";
import type { CostEstimate } from "./cost-totals.js";
import type { Inventory, ItemDisposition, ListedCall } from "./inventory.js";
import type { ProjectionReport } from "./projection-report.js";
import type { LogLevel } from "./reporter.js";

export interface LatestRequest {
  readonly report: ProjectionReport;
  /** The provider's count for the latest sent request, or 0 until it is reported. */
  readonly reportedPromptTokens: number;
  /** True if no request has been sent since the last compaction, or none with the current settings. */
  readonly isForecast: boolean;
}

export interface SessionStatus {
  /** Absent in an empty session. */
  readonly latest?: LatestRequest | undefined;
  /** The user's commands, which take effect at the next request. */
  readonly isPaused: boolean;
  readonly isPruneRequested: boolean;
}

/** A text sent in place of a result, a reply or whole steps. `location` describes its position. */
export interface Replacement {
  readonly location: string;
  readonly text: string;
}

export interface PinChoice extends Omit<ListedCall, "disposition"> {
  readonly pinId: string;
  readonly group: "pinned" | "file" | "reply" | "result";
  readonly disposition: ItemDisposition;
}

export interface SearchMatch {
  readonly name: string;
  readonly excerpt: string;
  /** How much of the item the latest request had. Undefined if that request came before it, or is unknown. */
  readonly visibility: "full" | "part" | "none" | undefined;
  readonly disposition: ItemDisposition;
  /** Undefined if the item can't be pinned. */
  readonly pinId: string | undefined;
  readonly isPinned: boolean;
}

export interface SearchResult {
  /** The best of `matchCount` matches. */
  readonly matches: readonly SearchMatch[];
  readonly matchCount: number;
  /** True if the history before the latest compaction could not be searched. */
  readonly startsAtCompaction: boolean;
}

/** Dialog content, computed on demand. It can arrive in several events. */
export interface SessionDetails {
  readonly inventory?: Inventory;
  readonly comparison?: CostEstimate | "unavailable";
  readonly replacements?: readonly Replacement[];
  /** True if `replacements` are those of the next request instead of the latest. */
  readonly isForecast?: boolean;
}

export const SESSION_ACTIONS = ["watch", "estimate", "inspect", "log", "choices", "prune", "pause"] as const;

/** From the TUI plugin to the server plugin. `pause` and `pin` toggle their state. */
export type TuiRequest =
  | { readonly type: "hello" }
  | { readonly type: (typeof SESSION_ACTIONS)[number]; readonly sessionId: string }
  | { readonly type: "search"; readonly sessionId: string; readonly text: string }
  | { readonly type: "pin"; readonly sessionId: string; readonly pinId: string };

/** From the server plugin to the TUI plugin. Every request gets an immediate `ack`. */
export type TuiEvent =
  | { readonly type: "ack" }
  | { readonly type: "toast"; readonly level: LogLevel; readonly message: string }
  | { readonly type: "status"; readonly sessionId: string; readonly status: SessionStatus }
  | { readonly type: "estimate"; readonly sessionId: string; readonly estimate: CostEstimate | undefined }
  | { readonly type: "details"; readonly sessionId: string; readonly details: SessionDetails }
  | {
      readonly type: "matches";
      readonly sessionId: string;
      readonly text: string;
      readonly result: SearchResult | "unavailable";
    }
  | { readonly type: "choices"; readonly sessionId: string; readonly choices: readonly PinChoice[] };

/** The server plugin's channel to the TUI plugin. */
export interface TuiChannel {
  /** False until the first request from a TUI, and so always under `opencode run`. */
  readonly isListening: boolean;
  /** Returns immediately and never throws. Does nothing unless `isListening`. */
  sendEvent(event: TuiEvent): void;
}

export const TuiChannel: InjectionToken<TuiChannel> = Symbol("TuiChannel");
