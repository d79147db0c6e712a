import type { KeepReason } from "../../domain/protection/step-protector.js";
import type { DetailLevel } from "../../domain/projection/log-segment.js";

/** What a request does with one tool call. */
export type CallDisposition =
  | { readonly kind: "folded"; readonly strategy: string }
  /** `reason` says why the level is `full`. */
  | { readonly kind: "logged"; readonly level: DetailLevel; readonly reason?: KeepReason | undefined }
  | { readonly kind: "kept"; readonly reason: KeepReason | "blocked" | "not-needed" };

/**
 * What a request does with any item. A text is `unchanged`, `shortened` or `removed`. An item can also be too `new` for
 * the request, `compacted`, or a pinned file that is `unread`. It is `unknown` if the request can't be planned.
 */
export type ItemDisposition =
  CallDisposition | "unchanged" | "shortened" | "removed" | "new" | "compacted" | "unread" | "unknown";

export interface ContextShare {
  readonly label: string;
  readonly tokens: number;
}

export interface ListedCall {
  readonly name: string;
  /** The size of the unfolded input and result. */
  readonly tokens: number;
  readonly disposition: CallDisposition;
}

export interface RefetchCounts {
  readonly recallCount: number;
  /** Reads of unchanged lines that the model had seen and a round had removed from context. */
  readonly rereadCount: number;
}

/** The contents of a request. It names paths and commands, so it is built only on demand and never logged. */
export interface Inventory {
  /** The parts of the request as sent, largest first. */
  readonly shares: readonly ContextShare[];
  readonly largestCalls: readonly ListedCall[];
  /** Includes pins that take effect at the next request. */
  readonly pinnedCalls: readonly ListedCall[];
  readonly refetchCounts: RefetchCounts;
}
