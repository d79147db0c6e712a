import { estimateRequestTokens, getUnderestimatedTokens } from "./token-estimates.js";
import { getCommonPrefixLength, countTokensPerBlock, sum, countBlockTokens } from "./provider.js";
import { selectRecentSteps } from "./removable-tokens.js";
import { FOREIGN_NOTE } from "./simulated-host.js";

/** Fractions of the threshold: where a request counts as near it, and the most that the work log may then take. */
const NEAR_THRESHOLD_RATIO = 0.92;
const MAX_LOG_RATIO = 0.2;
/** An old turn retains a placeholder for its reply and a step that holds its work log. */
const OLD_TURN_TOKENS = 150;
/** A fraction of the prompt: half the minimum savings of a round, to allow for the plugin's estimation error. */
const MIN_FREED_RATIO = 0.025;

const isStepRequest = ({ purpose }) => purpose === "request";
const countPromptTokens = (blocks, model) => sum(countTokensPerBlock(blocks, model));
const hasCalls = ({ calls }) => calls?.length > 0;

/** Returns the last read of each instruction file and the last todo list in `steps`. */
function findProtectedCalls(steps) {
  const calls = steps
    .flatMap((step) => step.calls)
    .filter(({ kind }) => ["instructions", "sameInstructions", "todos"].includes(kind));
  return new Set(new Map(calls.map((call) => [call.input.filePath ?? call.input.path, call])).values());
}

const listReadPaths = (entries) =>
  entries.flatMap(({ calls = [] }) =>
    calls.filter(({ file }) => file).map(({ input }) => input.filePath ?? input.path),
  );

/** Returns true if the entries in `last` read a file that `storedMessages` reads more than once. */
function hasRepeatedRead(storedMessages, last = storedMessages) {
  const all = listReadPaths(storedMessages);
  return listReadPaths(last).some((path) => all.indexOf(path) !== all.lastIndexOf(path));
}

/** Returns the tokens of the files in context once the model has reread a file, since these may then fill the target. */
function countRefetchedTokens({ storedMessages, blocks, model }) {
  const results = hasRepeatedRead(storedMessages) ? blocks.filter(({ role }) => role === "tool") : [];
  const pages = results.flatMap(({ text }) => text.match(/(^\d+: .*\n)+/gm) ?? []);
  return sum(pages.map((text) => countBlockTokens({ text }, model)));
}

/** Returns the tokens that lean must leave unmodified in a request, computed from the documented rules alone. */
export function countProtectedTokens({ storedMessages, blocks, toBlocks, model }) {
  const steps = storedMessages.filter(
    ({ role, summary, unanswered }) => role === "assistant" && !summary && !unanswered,
  );
  const recent = new Set([
    ...selectRecentSteps(steps, "lean"),
    ...selectRecentSteps(steps.filter(hasCalls), "lean"),
  ]);
  const protectedCalls = findProtectedCalls(steps);
  const kept = storedMessages.flatMap((entry, index) => {
    if (!steps.includes(entry) || recent.has(entry)) return [entry];
    if (model.opensWithThinking && index === storedMessages.findLastIndex(({ role }) => role === "user") + 1)
      return [entry];
    const calls = entry.calls.filter((call) => protectedCalls.has(call));
    return calls.length > 0 ? [{ ...entry, calls }] : [];
  });
  const overheadTokens = blocks.filter(({ role }) => role === "system");
  const turns = storedMessages.filter(({ role }) => role === "user").length;
  return countPromptTokens([...overheadTokens, ...toBlocks(kept)], model) + turns * OLD_TURN_TOKENS;
}

/** Returns the requests that the plugin could tell were near the threshold, and that held much removable content. */
export function findNearThresholdRequests({ requests }, { usage }) {
  return requests.filter(isStepRequest).filter((request, index, all) => {
    const { tokens, threshold, model, priorCompactionCount } = request;
    if (model.hasNoLimits || tokens < threshold * NEAR_THRESHOLD_RATIO) return false;
    const last = all[index - 1];
    const isReported =
      usage === "accurate" &&
      last?.reply?.usage &&
      last.model === model &&
      last.priorCompactionCount === priorCompactionCount;
    const knownTokens = isReported
      ? tokens - Math.max(0, getUnderestimatedTokens(request))
      : Math.min(tokens, estimateRequestTokens(request));
    return (
      knownTokens >= threshold * NEAR_THRESHOLD_RATIO &&
      knownTokens - countProtectedTokens(request) - countRefetchedTokens(request) > threshold * MAX_LOG_RATIO
    );
  });
}

/** Returns each request in which the plugin modified the previous prompt, with the resulting `freedTokens`. */
export function findCacheBreaks({ requests }) {
  const answered = requests.filter(isStepRequest);
  return answered.slice(1).flatMap((request, index) => {
    const last = answered[index];
    const { model, storedMessages } = request;
    // After a compaction, a revert or a model switch, the host itself has modified the prompt.
    if (
      model !== last.model ||
      last.storedMessages.some((entry, messageIndex) => storedMessages[messageIndex] !== entry)
    )
      return [];
    const [before, after] = [last, request].map(({ blocks }) =>
      blocks.filter(({ text }) => text !== FOREIGN_NOTE),
    );
    if (getCommonPrefixLength(before, after) === before.length) return [];
    const added = storedMessages.slice(last.storedMessages.length);
    const freedTokens =
      countPromptTokens([...before, ...request.toBlocks(added)], model) - countPromptTokens(after, model);
    return [{ request, added, freedTokens }];
  });
}

/** Returns the requests that grew, or broke a warm cache for negligible savings, without a prune or a reread. */
export function findUnprofitableRounds(run, { caching }) {
  const isExempt = ({ idleMinutes, calls = [] }) =>
    idleMinutes > 5 || calls.some(({ kind }) => kind === "prune");
  return findCacheBreaks(run)
    .filter(({ request, added, freedTokens }) => {
      const { tokens, threshold } = request;
      if (hasRepeatedRead(request.storedMessages, added)) return false;
      const minFreedTokens = Math.min(threshold, tokens) * MIN_FREED_RATIO;
      return caching && !added.some(isExempt) ? freedTokens < minFreedTokens : freedTokens < -minFreedTokens;
    })
    .map(({ request }) => request);
}
