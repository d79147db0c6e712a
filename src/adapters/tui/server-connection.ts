import type { TuiRequest, TuiEvent } from "../../application/ports/tui-channel.js";
import type { Advice } from "../../application/project/advice.js";
import { encodePacket, decodePacket } from "../opencode/shared/tui-protocol.js";
import type { TuiHost } from "./tui-host.js";

/** The delay before each retry of an unanswered request. A server can be slow to start. */
const RETRY_DELAYS_MS = [500, 1_000, 3_500, 10_000, 20_000, 60_000];
const ATTEMPTS_BEFORE_MISSING = 3;

export const SERVER_MISSING: Advice = {
  brief: "The server plugin is missing",
  sentence:
    "DCP's server plugin doesn't respond, so nothing is folded; add DCP to the plugins in opencode.json, " +
    "and restart OpenCode.",
};

export const VERSION_MISMATCH: Advice = {
  brief: "The two plugins differ in version",
  sentence:
    "DCP's server plugin and TUI plugin have different versions; point opencode.json and tui.json at the " +
    "same copy, and restart OpenCode.",
};

/** The TUI plugin's end of the channel. It never waits for a response: responses arrive as events. */
export class ServerConnection {
  /** Cleared by the next packet from a server plugin of the same version. */
  error: Advice | undefined;
  private retryTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly host: TuiHost,
    private readonly onEvent: (event: TuiEvent) => void,
    private readonly onErrorChange: () => void,
  ) {
    host.onPacket((payload) => this.receivePacket(payload));
  }

  /** Repeats an idempotent `request` until the server plugin responds or the retries run out. */
  sendWithRetry(request: TuiRequest, attemptCount = 0): void {
    this.cancelRetry();
    if (attemptCount === ATTEMPTS_BEFORE_MISSING) this.setError(SERVER_MISSING);
    const delayMs = RETRY_DELAYS_MS[attemptCount];
    if (delayMs === undefined) return;
    this.retryTimer = setTimeout(() => this.sendWithRetry(request, attemptCount + 1), delayMs).unref();
    this.sendOnce(request);
  }

  /** Never throws: a failure is handled like a missing response. */
  sendOnce(request: TuiRequest): void {
    const sessionId = "sessionId" in request ? request.sessionId : undefined;
    Promise.try(() => this.host.sendPacket(encodePacket("server", request), sessionId)).catch(
      () => undefined,
    );
  }

  cancelRetry(): void {
    clearTimeout(this.retryTimer);
  }

  private receivePacket(payload: unknown): void {
    const message = decodePacket("terminal", payload);
    if (!message) return;
    this.cancelRetry();
    this.setError(message === "other-version" ? VERSION_MISMATCH : undefined);
    // The cast is safe because the sender has the same protocol version.
    if (message !== "other-version") this.onEvent(message as unknown as TuiEvent);
  }

  private setError(error: Advice | undefined): void {
    if (error === this.error) return;
    this.error = error;
    this.onErrorChange();
  }
}
