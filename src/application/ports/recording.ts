import type { Step, Usage, ModelRef } from "../../domain/history/transcript.js";
import type { HostRules } from "../../domain/ports/host-request.js";

/** An exported conversation, with its original compaction summaries and folds removed. */
export interface Recording {
  readonly title: string;
  /** The base directory of its relative paths, if the export has one. */
  readonly directory: string | undefined;
  /** Caveats about its measurements, as complete sentences. */
  readonly warnings: readonly string[];
  readonly rules: HostRules;
  readonly messages: readonly RecordedMessage[];
  /** When the session was created, if it is known. See `isInherited`. */
  readonly createdAt?: number | undefined;
}

export interface RecordedMessage {
  /** A response represents one request, which contained all earlier messages. */
  readonly isResponse: boolean;
  /** The usage that the provider reported for that request. */
  readonly usage?: Usage | undefined;
  /** The dollars that the host billed for a response or a compaction. */
  readonly cost?: number | undefined;
  readonly createdAt?: number | undefined;
  /** The name of the agent that responded. */
  readonly agent?: string | undefined;
  /** True if the host's own pruning cleared outputs since the previous response. */
  readonly followsHostPrune?: boolean;
  /** Set on a compaction, which has no steps. A manual compaction is repeated in every replay. */
  readonly compaction?: { readonly isManual: boolean; readonly usage: Usage | undefined };
  readonly steps: readonly Step[];
}

/** Returns true if a fork copied `message` from the session that was billed for it. A copy keeps its timestamp. */
export function isInherited(message: RecordedMessage, session: Pick<Recording, "createdAt">): boolean {
  return (message.createdAt ?? Infinity) < (session.createdAt ?? -Infinity);
}

export function getResponseModel({ isResponse, steps }: RecordedMessage): ModelRef | undefined {
  return isResponse ? steps[0]?.model : undefined;
}

/** Returns the model with the most responses. */
export function findMainModel({ messages }: Pick<Recording, "messages">): ModelRef | undefined {
  return findMostFrequent(messages.flatMap((message) => getResponseModel(message) ?? []));
}

/** Returns the agent with the most responses. */
export function findMainAgent({ messages }: Pick<Recording, "messages">): string | undefined {
  return findMostFrequent(messages.flatMap(({ agent }) => agent ?? []));
}

function findMostFrequent<Value>(values: readonly Value[]): Value | undefined {
  const groups = [...Map.groupBy(values, (value) => JSON.stringify(value)).values()];
  return groups.toSorted((left, right) => right.length - left.length)[0]?.[0];
}
