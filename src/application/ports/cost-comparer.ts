import type { InjectionToken } from "tsyringe";
import type { HostRules } from "../../domain/ports/host-request.js";
import type { CostEstimate } from "./cost-totals.js";
import type { RecordedSession } from "./session-repository.js";

/** A recorded session with what its estimate needs of the host. */
export interface BilledSession extends RecordedSession {
  readonly rules: HostRules;
  readonly directory: string;
  readonly isSubAgent: boolean;
}

/** Compares what `sessions`, a session and its sub-agents, spent with an estimate of their cost with no plugin. */
export interface CostComparer {
  /** `includesLean` asks for `leanRelativeCost`, which takes a replay. */
  estimateCost(sessions: readonly BilledSession[], includesLean: boolean): Promise<CostEstimate>;
}

export const CostComparer: InjectionToken<CostComparer> = Symbol("CostComparer");
