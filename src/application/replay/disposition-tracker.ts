import type { ToolCall } from "../../domain/history/transcript.js";
import type { ReplayedDisposition } from "./replay.js";
import type { SimulatedSession } from "./simulated-session.js";

/** Tracks what happens to each call during one run. Each compaction closes a session. */
export class DispositionTracker {
  private readonly dispositions = new Map<ToolCall, ReplayedDisposition>();
  private readonly unmodifiedCalls = new Set<ToolCall>();
  /** The number of the request that first changed each call of the open session. */
  private readonly changeRequests = new Map<ToolCall, number>();

  /** A call in a compaction's tail is added again, since the host restores it unmodified. */
  addCalls(calls: readonly ToolCall[]): void {
    for (const call of calls) this.unmodifiedCalls.add(call);
  }

  recordRound(session: SimulatedSession, requestNumber: number): void {
    for (const call of this.unmodifiedCalls) {
      if (session.isUnmodified(call)) continue;
      this.changeRequests.set(call, requestNumber);
      this.unmodifiedCalls.delete(call);
    }
  }

  closeSession(session: SimulatedSession, compactedAt: number | undefined): void {
    for (const [call, disposition] of session.getDispositions()) {
      const changedAt = disposition.kind === "kept" ? undefined : this.changeRequests.get(call);
      const retainedAt = this.dispositions.get(call)?.compactedAt;
      this.dispositions.set(call, { disposition, changedAt, retainedAt, compactedAt });
    }
    this.unmodifiedCalls.clear();
    this.changeRequests.clear();
  }

  /** Throws unless the session of `call` is closed. */
  getDisposition(call: ToolCall): ReplayedDisposition {
    const disposition = this.dispositions.get(call);
    if (!disposition) throw new Error(`the call "${call.id}" was not replayed`);
    return disposition;
  }
}
