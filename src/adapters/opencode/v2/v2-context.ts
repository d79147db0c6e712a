import type { V2_RPC } from "../shared/tui-protocol.js";
import { toObject } from "../shared/json-guards.js";

/** The part of OpenCode 2's plugin context that DCP uses, declared here so that no V2 package is needed. */
export interface V2Context {
  readonly location?: { readonly directory?: string };
  readonly options?: unknown;
  readonly model: { list(): Promise<unknown> };
  readonly session: {
    hook(
      name: "context" | "compaction" | "generate",
      handler: (event: unknown) => Promise<void>,
    ): Promise<unknown>;
    context(input: { sessionID: string }): Promise<unknown>;
    get(input: { sessionID: string }): Promise<unknown>;
    list(input: { parentID: string; limit: number }): Promise<{ readonly data?: unknown }>;
  };
  readonly tool: { transform(edit: (tools: { add(tool: object): void }) => void): Promise<unknown> };
  readonly rpc: {
    register(
      definition: typeof V2_RPC,
      methods: { send(input: { packet: string }): Promise<null> },
    ): Promise<{ events: { emit(name: "packet", data: { packet: string }): Promise<void> } }>;
  };
  readonly event: {
    subscribe(options: { types: string[]; signal: AbortSignal }): AsyncIterable<unknown>;
  };
}

/** OpenCode 1.19 has an early V2 loader that also calls `setup`, with a context that has no session hooks. */
export function isV2Context(context: unknown): context is V2Context {
  return typeof toObject(toObject(context).session).hook === "function";
}
