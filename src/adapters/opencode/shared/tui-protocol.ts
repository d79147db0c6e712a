// The protocol between the server plugin and the TUI plugin. Each message is one string, opaque to the host.
import { isObject, type JsonObject } from "./json-guards.js";
import type { LogLevel } from "../../../application/ports/reporter.js";
import { toPrintableLines } from "../../text/plain-text.js";

/** Increment when a message format changes: the two plugins can come from different installations. */
const PROTOCOL_VERSION = 5;

type Recipient = "server" | "terminal";

const getPacketPrefix = (recipient: Recipient) => `opencode-dcp/to-${recipient} `;

export function encodePacket(recipient: Recipient, message: object): string {
  return getPacketPrefix(recipient) + JSON.stringify({ version: PROTOCOL_VERSION, ...message });
}

/** Returns undefined if `payload` is not a packet for `recipient`: OpenCode 1's own commands use the same event. */
export function decodePacket(
  recipient: Recipient,
  payload: unknown,
): JsonObject | "other-version" | undefined {
  const prefix = getPacketPrefix(recipient);
  if (typeof payload !== "string" || !payload.startsWith(prefix)) return undefined;
  try {
    const message: unknown = JSON.parse(payload.slice(prefix.length));
    if (!isObject(message)) return undefined;
    return message.version === PROTOCOL_VERSION ? message : "other-version";
  } catch {
    return undefined;
  }
}

/** OpenCode 1 has no channel for plugins, but both plugins can publish and receive this event. */
export const V1_EVENT = "tui.command.execute";

export function createV1Event(command: string) {
  return { type: V1_EVENT, properties: { command } } as const;
}

const PACKET_SCHEMA = { type: "object", properties: { packet: { type: "string" } }, required: ["packet"] };

/** OpenCode 2's channel: a method to the server plugin, and an event to the TUI plugin. */
export const V2_RPC = {
  id: "opencode-dcp",
  methods: { send: { input: PACKET_SCHEMA, output: { type: "null" } } },
  events: { packet: { schema: PACKET_SCHEMA } },
};

const TOAST_DURATION_MS = 10_000;

/** Returns a toast for either host. `message` is sanitised, since it can quote a settings key or a model name. */
export function createToast(level: LogLevel, message: string) {
  return {
    title: "DCP",
    message: toPrintableLines(message),
    variant: level === "warn" ? "warning" : "info",
    duration: TOAST_DURATION_MS,
  } as const;
}
