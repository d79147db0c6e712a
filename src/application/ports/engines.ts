import type { InjectionToken } from "tsyringe";
import type { BudgetResolver } from "../../domain/budget/budget-resolver.js";
import type { Planner } from "../../domain/planning/planner.js";
import type { ModelRef } from "../../domain/history/transcript.js";
import type { Profile, Settings } from "../../domain/settings/settings.js";

/** The domain's services, bound to one set of settings. */
export interface Engine {
  readonly settings: Settings;
  readonly budgetResolver: BudgetResolver;
  readonly planner: Planner;
}

/** Provides the engine for the settings that apply, which can differ by model, by agent and by turn. */
export interface Engines {
  /** `profile` overrides the configured profile. */
  getEngine(model: ModelRef, agent: string | undefined, sessionId: string, profile?: Profile): Engine;
}

export const Engines: InjectionToken<Engines> = Symbol("Engines");
