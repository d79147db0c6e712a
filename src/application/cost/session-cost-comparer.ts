import type { ModelRef } from "../../domain/history/transcript.js";
import { FOLDING_ENABLED } from "../../domain/settings/settings.js";
import type { FoldStrategy } from "../../domain/strategies/fold-strategy.js";
import type { BilledSession, CostComparer } from "../ports/cost-comparer.js";
import { addCostTotals, ZERO_COST_TOTALS, type CostEstimate } from "../ports/cost-totals.js";
import type { ModelRecordStore } from "../ports/model-record-store.js";
import { findMainAgent, findMainModel } from "../ports/recording.js";
import type { Scheduler } from "../ports/scheduler.js";
import type { ConversationReplayer } from "../replay/conversation-replayer.js";
import { createPolicy, NO_PLUGIN, sumPolicyTotals } from "../replay/replay.js";
import type { LoadedSettings } from "../settings/loaded-settings.js";
import { listCostEntries } from "./cost-entries.js";

/** The source of one session's figures in the sidebar, `/dcp` and `stats`. */
export class SessionCostComparer implements CostComparer {
  constructor(
    private readonly records: ModelRecordStore,
    private readonly replayer: ConversationReplayer,
    private readonly scheduler: Scheduler,
    private readonly user: { loaded: LoadedSettings; addedStrategies?: readonly FoldStrategy[] | undefined },
  ) {}

  async estimateCost(sessions: readonly BilledSession[], includesLean: boolean): Promise<CostEstimate> {
    const totals = { ...ZERO_COST_TOTALS };
    const assumptions = new Set<string>();
    for (const session of sessions) {
      await this.scheduler.yieldToEventLoop();
      for (const entry of listCostEntries(session, this.records)) {
        addCostTotals(totals, entry.totals);
        for (const assumption of entry.assumptions) assumptions.add(assumption);
      }
    }
    const needsLean = includesLean && sessions[0] && this.mayUseLean(sessions[0]);
    return {
      totals,
      subAgentCount: sessions.filter(({ isSubAgent }) => isSubAgent).length,
      isPartial: sessions.some(({ isPartial }) => isPartial),
      assumptions: [...assumptions],
      leanRelativeCost: needsLean ? await this.replayLean(sessions, totals.outputUnits) : undefined,
    };
  }

  /** Returns true if the session's main model has the standard profile, and the limits that a replay needs. */
  private mayUseLean(session: BilledSession): boolean {
    const model = findMainModel(session);
    if (!model || !this.records.readRecord(model, session.directory)) return false;
    return this.user.loaded.getForModel(model, findMainAgent(session)).profile === "standard";
  }

  /** Returns lean's cost relative to no plugin. A replay prices only input, so `outputUnits` is added to both. */
  private async replayLean(sessions: readonly BilledSession[], outputUnits: number): Promise<number> {
    const { loaded, addedStrategies } = this.user;
    const lean = { ...createPolicy("lean", loaded.withProfile("lean"), FOLDING_ENABLED), addedStrategies };
    const replays = await Array.fromAsync(sessions, (session) => {
      const getModelInfo = (model: ModelRef) =>
        Promise.resolve(this.records.readRecord(model, session.directory));
      const options = { catalog: { getModelInfo }, policies: [NO_PLUGIN, lean] };
      return this.replayer.replay({ ...session, title: "", warnings: [] }, options, () =>
        this.scheduler.yieldToEventLoop(),
      );
    });
    const { cost, baselineCost } = sumPolicyTotals(replays, lean.id);
    return baselineCost > 0 ? (cost + outputUnits) / (baselineCost + outputUnits) : 1;
  }
}
