import { injectable } from "tsyringe";
import type { HostRequest, Undo } from "../ports/host-request.js";
import type { Plan } from "../projection/plan.js";

/** The only code that applies a plan. */
@injectable()
export class ProjectionCommitter {
  /** Applies all of `plan`, or leaves `request` unchanged and returns false. */
  commit(plan: Plan, request: Pick<HostRequest, "applyFold" | "appendLogBlock" | "rearrangeSteps">): boolean {
    const undoSteps: Undo[] = [];
    try {
      for (const fold of plan.folds) undoSteps.push(request.applyFold(fold));
      for (const block of plan.logBlocks) undoSteps.push(request.appendLogBlock(block));
      const { folds: _folds, logBlocks: _logBlocks, ...rearrangement } = plan;
      if (Object.values(rearrangement).some(({ length }) => length > 0)) request.rearrangeSteps(plan);
      return true;
    } catch {
      for (const undo of undoSteps.toReversed()) undo();
      return false;
    }
  }
}
