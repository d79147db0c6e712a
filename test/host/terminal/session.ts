import { formatNumber } from "../../../src/application/numbers.js";

/** Run options for when DCP is installed in the home directory, so the config names no plugin. */
export const INSTALLED = { plugins: [] };

export const createSentLinePattern = ({ tokens }) => new RegExp(`^${formatNumber(tokens)} tokens sent$`, "m");

export const createModelCost = ({ major }, input) => ({
  input,
  output: 5 * input,
  ...(major === 1
    ? { cache_read: input / 10, cache_write: input * 1.25 }
    : { cache: { read: input / 10, write: input * 1.25 } }),
});

export const createSubAgentCall = ({ major }) => ({
  name: major === 1 ? "task" : "subagent",
  input: { description: "Look", prompt: "Child work.", [major === 1 ? "subagent_type" : "agent"]: "general" },
});

/** Sends a prompt from the TUI, waits for `ending`, and returns the turn's requests. */
export async function runTurn(screen, { model }, script, ending = `Ended at ${Date.now()}.`) {
  const requests = model.setScript([...script, ending]);
  await screen.submitText("Go on.");
  await screen.waitForText(ending);
  return requests;
}
