import type { BilledSession } from "../ports/cost-comparer.js";
import { addCostTotals, ZERO_COST_TOTALS, type CostTotals } from "../ports/cost-totals.js";
import type { ModelRecordStore } from "../ports/model-record-store.js";
import type { StoredSession } from "../ports/session-database.js";
import { listCostEntries } from "./cost-entries.js";

/** Swedish dates are YYYY-MM-DD. */
const LOCAL_DATE = new Intl.DateTimeFormat("sv");

/** The totals of one day, project, model or session. */
export interface StatsGroup {
  /** A date, a directory, a model's name or a session's id. */
  readonly key: string;
  readonly totals: CostTotals;
  /** Excludes sub-agents. */
  sessionCount: number;
}

export interface Stats {
  readonly total: StatsGroup;
  /** Oldest first. The other lists start with the highest cost. */
  readonly days: readonly StatsGroup[];
  readonly projects: readonly StatsGroup[];
  readonly models: readonly StatsGroup[];
  readonly sessions: readonly (StatsGroup & Pick<StoredSession, "title" | "projectDirectory">)[];
  readonly assumptions: readonly string[];
}

/** Returns each session that has no parent in `sessions`, followed by its sub-agents at any depth. */
export function groupWithSubAgents(sessions: readonly StoredSession[], rootId?: string): StoredSession[][] {
  const ids = new Set(sessions.map(({ id }) => id));
  const childrenById = Map.groupBy(sessions, ({ parentId }) => parentId);
  const roots = sessions.filter(({ id, parentId = "" }) => (rootId ? id === rootId : !ids.has(parentId)));
  return roots.map((root) => {
    const family = new Set([root]);
    for (const { id } of family) for (const child of childrenById.get(id) ?? []) family.add(child);
    return [...family];
  });
}

/** Sums the cost of sessions from `sinceMs` on. It keeps only figures, so a session can be released once added. */
export class StatsCollector {
  private readonly total = createGroup("total");
  private readonly days = new Map<string, StatsGroup>();
  private readonly projects = new Map<string, StatsGroup>();
  private readonly models = new Map<string, StatsGroup>();
  private readonly sessions: Stats["sessions"][number][] = [];
  private readonly assumptions = new Set<string>();

  constructor(
    private readonly records: ModelRecordStore,
    private readonly sinceMs: number,
  ) {}

  /** Adds `family`, which is the session `root` and its sub-agents. */
  addSession(root: StoredSession, family: Iterable<BilledSession>): void {
    const { id, title, projectDirectory, updatedAtMs } = root;
    const session = { ...createGroup(id), title, projectDirectory };
    const changedGroups = new Set<StatsGroup>();
    for (const member of family) {
      for (const { createdAt = updatedAtMs, modelName, totals, assumptions } of listCostEntries(
        member,
        this.records,
      )) {
        if (createdAt < this.sinceMs) continue;
        const groups = [
          this.total,
          session,
          this.days.getOrInsertComputed(LOCAL_DATE.format(createdAt), createGroup),
          this.projects.getOrInsertComputed(projectDirectory, createGroup),
          this.models.getOrInsertComputed(modelName, createGroup),
        ];
        for (const group of groups) {
          addCostTotals(group.totals, totals);
          changedGroups.add(group);
        }
        for (const assumption of assumptions) this.assumptions.add(assumption);
      }
    }
    for (const group of changedGroups) group.sessionCount++;
    if (changedGroups.size > 0) this.sessions.push(session);
  }

  getStats(): Stats {
    return {
      total: this.total,
      days: [...this.days.values()].sort((left, right) => left.key.localeCompare(right.key)),
      projects: sortByCost(this.projects.values()),
      models: sortByCost(this.models.values()),
      sessions: sortByCost(this.sessions),
      assumptions: [...this.assumptions],
    };
  }
}

function createGroup(key: string): StatsGroup {
  return { key, totals: { ...ZERO_COST_TOTALS }, sessionCount: 0 };
}

function sortByCost<Group extends StatsGroup>(groups: Iterable<Group>): Group[] {
  return [...groups].sort(
    ({ totals: left }, { totals: right }) =>
      right.spentDollars - left.spentDollars || right.spentUnits - left.spentUnits,
  );
}
