import { applyDefaults } from "../../src/domain/settings/settings.js";
import { estimateTextTokens } from "./token-estimates.js";
import { createCallBlock, sum, countBlockTokens } from "./provider.js";

/** Allows for the plugin's different estimate of framing and reasoning. */
const ESTIMATE_TOLERANCE = 1.05;
const MIN_OUTPUT_TOKENS = 600;

/** The call kinds whose output each profile removes. Lean also removes the input. */
const STANDARD_KINDS = ["read", "grep", "command"];
const REMOVABLE_KINDS = {
  standard: STANDARD_KINDS,
  lean: [...STANDARD_KINDS, "failingTest", "write", "edit", "webfetch", "mcp"],
};

const formatInput = ({ id, tool, input }) => createCallBlock(id, tool, input).text;

const estimateStepTokens = ({ text, calls }) =>
  estimateTextTokens(text) +
  sum(calls.map((call) => estimateTextTokens(call.output) + estimateTextTokens(formatInput(call))));

/** Returns the `steps` that `profile` protects as recent. */
export function selectRecentSteps(steps, profile) {
  const { "dtc.protectRecentSteps": minStepCount, "dtc.protectRecentTokens": tokens } = applyDefaults({
    profile,
  });
  const recent = [];
  for (const step of steps.toReversed()) {
    if (recent.length >= minStepCount && sum(recent.map(estimateStepTokens)) >= tokens * ESTIMATE_TOLERANCE)
      break;
    recent.push(step);
  }
  return recent;
}

/**
 * Returns the tokens in a request that `profile` could have removed, computed from the documented rules alone.
 * Each text counts for at most its estimate, since the plugin cannot tell that one text is denser than the rest.
 */
export function countRemovableTokens({ storedMessages, blocks, model }, profile) {
  const toolSteps = storedMessages.filter(({ calls }) => calls?.length > 0);
  const recent = selectRecentSteps(toolSteps, profile);
  const steps = toolSteps.slice(0, toolSteps.length - recent.length);

  const listRemovableTexts = ({ calls }) =>
    calls
      .filter(({ kind }) => REMOVABLE_KINDS[profile].includes(kind))
      .flatMap((call) => (profile === "lean" ? [formatInput(call), call.output] : [call.output]))
      .filter((text) => estimateTextTokens(text) >= MIN_OUTPUT_TOKENS);
  const sent = blocks.map(({ text }) => text);
  const removeFromSent = (text) => sent.includes(text) && sent.splice(sent.indexOf(text), 1);
  // A file that was read twice has the same text both times.
  for (const text of recent.flatMap(listRemovableTexts)) removeFromSent(text);
  return sum(
    steps
      .flatMap(listRemovableTexts)
      .filter(removeFromSent)
      .map((text) => Math.min(estimateTextTokens(text), countBlockTokens({ text }, model))),
  );
}
