import { SimulatedV1 } from "./simulated-v1.js";
import { SimulatedV2 } from "./simulated-v2.js";

export function createSimulatedHost(session, plugin, options) {
  return new (session.major === 1 ? SimulatedV1 : SimulatedV2)(session, plugin, options);
}

/** Runs `session` with `plugin` to its end or its first failed turn. */
export const simulateSession = (session, plugin, options) =>
  createSimulatedHost(session, plugin, options).run();
