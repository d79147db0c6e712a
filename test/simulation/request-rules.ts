/** Returns true if user and assistant roles alternate. Like Mistral's chat templates, it skips calls and results. */
function hasAlternatingRoles(blocks) {
  const toolSteps = new Set(
    blocks.filter(({ kind }) => kind === "call").map(({ messageIndex }) => messageIndex),
  );
  const counted = blocks.filter(
    ({ role, messageIndex }) => role === "user" || (role === "assistant" && !toolSteps.has(messageIndex)),
  );
  const roles = new Map(counted.map(({ messageIndex, role }) => [messageIndex, role]));
  return [...roles.values()].every((role, index) => role === (index % 2 ? "assistant" : "user"));
}

function opensWithThinking(blocks) {
  const opening = blocks[blocks.findLastIndex(({ role }) => role === "user") + 1];
  return !opening || opening.kind === "reasoning";
}

/** A model with one of these flags rejects a request that fails the corresponding check. */
const FORMAT_RULES = {
  alternates: [hasAlternatingRoles, "roles don't alternate"],
  opensWithThinking: [opensWithThinking, "the turn doesn't open with thinking"],
};

/** Returns the format rule that a request violates, if any. Violations that the host itself causes are ignored. */
export function findViolatedRule({ purpose, model, blocks, storedMessages, toBlocks, injectedFault }) {
  // Another plugin's note is a user message, for which DCP is not responsible.
  if (purpose !== "request" || injectedFault === "note") return undefined;
  const violated = Object.entries(FORMAT_RULES).find(
    ([key, [isSatisfied]]) => model[key] && !isSatisfied(blocks) && isSatisfied(toBlocks(storedMessages)),
  );
  return violated?.[1][1];
}
