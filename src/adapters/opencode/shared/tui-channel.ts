import { SESSION_ACTIONS } from "../../../application/ports/tui-channel.js";
import type { TuiChannel, TuiEvent, TuiRequest } from "../../../application/ports/tui-channel.js";
import { runInBackground } from "./scheduling.js";
import { encodePacket, decodePacket } from "./tui-protocol.js";
import { toNonEmptyString } from "./json-guards.js";

/** The server plugin's end of the channel to the TUI plugin. */
export class PacketChannel implements TuiChannel {
  isListening = false;

  /** `sendPacket` is the host's transport. Events are dropped until it is set. */
  constructor(public sendPacket?: (packet: string) => unknown) {}

  sendEvent(event: TuiEvent): void {
    // Deferred, because the host does synchronous work in this call and a model request may be waiting.
    if (this.isListening)
      setTimeout(() => runInBackground(() => this.sendPacket?.(encodePacket("terminal", event))));
  }

  /** Acknowledges `payload` and returns its request, or undefined if it is not a compatible DCP packet. */
  receivePacket(payload: unknown): TuiRequest | undefined {
    const message = decodePacket("server", payload);
    if (!message) return undefined;
    this.isListening = true;
    // Also sent to a TUI plugin of another version, which detects the mismatch from it.
    this.sendEvent({ type: "ack" });
    if (message === "other-version") return undefined;
    const type = SESSION_ACTIONS.find((known) => known === message.type);
    const [sessionId, pinId, text] = [message.sessionId, message.pinId, message.text].map(toNonEmptyString);
    if (message.type === "pin" && sessionId && pinId) return { type: "pin", sessionId, pinId };
    if (message.type === "search" && sessionId && text) return { type: "search", sessionId, text };
    return type && sessionId ? { type, sessionId } : { type: "hello" };
  }
}
