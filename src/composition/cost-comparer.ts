// Imported first, because it loads the polyfill that the other modules' decorators need.
import { createReplayer } from "./replay.js";

import { SessionCostComparer } from "../application/cost/session-cost-comparer.js";
import type { CostComparer } from "../application/ports/cost-comparer.js";
import type { ModelRecordStore } from "../application/ports/model-record-store.js";
import type { Scheduler } from "../application/ports/scheduler.js";
import type { LoadedSettings } from "../application/settings/loaded-settings.js";
import type { EngineParts } from "./engine.js";

/** Creates a `CostComparer` for the settings in `loaded`. */
export function composeCostComparer(
  loaded: LoadedSettings,
  { addedStrategies, outputCap }: Pick<EngineParts, "addedStrategies" | "outputCap">,
  records: ModelRecordStore,
  scheduler: Scheduler,
): CostComparer {
  return new SessionCostComparer(records, createReplayer(outputCap), scheduler, { loaded, addedStrategies });
}
