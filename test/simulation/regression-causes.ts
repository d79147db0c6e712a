import { estimateRequestTokens, getUnderestimatedTokens } from "./token-estimates.js";
import { sum, countBlockTokens, getContextWindow } from "./provider.js";
import { countRemovableTokens } from "./removable-tokens.js";

/** A round near the threshold frees at least 5% of it. The remainder allows for the plugin's estimation error. */
const MIN_ROUND_SAVINGS_RATIO = 0.08;
/** The minimum fraction of the threshold that the plugin reserves for the next step. */
const HEADROOM_RATIO = 0.1;

const isStepRequest = ({ purpose }) => purpose === "request";
const hadNothingToRemove = (request, profile) =>
  countRemovableTokens(request, profile) < request.threshold * MIN_ROUND_SAVINGS_RATIO;

/**
 * Predicates for the causes of a rejection that the plugin cannot prevent. Each receives the `request`, the
 * `earlier` step requests, the `session` and the `profile`.
 */
const REJECTION_CAUSES = {
  "retained content exceeded the window in one step": ({ request, earlier, profile }) => {
    // The request after a compaction must fit, unless the host retains the step that was too large.
    const last = earlier.at(-1);
    const grew = !last || last.rejected || request.storedMessages.at(-1).role !== "checkpoint";
    return isStepRequest(request) && grew && hadNothingToRemove(request, profile);
  },

  "no usage report had covered the dense text": ({ request, earlier, session }) => {
    const followsCompaction =
      isStepRequest(request) && earlier.at(-1)?.priorCompactionCount < request.priorCompactionCount;
    return (
      (session.usage !== "accurate" || followsCompaction) &&
      estimateRequestTokens(request) < getContextWindow(request.model) * 0.9
    );
  },

  "a step was far denser than those before it": ({ request, earlier }) => {
    const last = earlier.at(-1);
    if (!isStepRequest(request) || last?.model !== request.model || last.rejected) return false;
    return request.tokens - getUnderestimatedTokens(request) < request.threshold;
  },

  "the user messages alone exceeded the compaction model's window": ({ request }) => {
    const kept = request.blocks.filter(
      ({ role, text }) => role === "system" || (role === "user" && !text.startsWith("<work-log>")),
    );
    return (
      request.purpose === "compaction" &&
      sum(kept.map((block) => countBlockTokens(block, request.model))) > getContextWindow(request.model) * 0.9
    );
  },
};

/** Returns true if no plugin could have prevented the compaction `request`. */
function isCompactionUnavoidable({ request, earlier, session, profile }) {
  const last = earlier.at(-1);
  const isAfterSwitch = request.sessionModel !== last.model;
  // A single step that crosses the whole headroom cannot be anticipated.
  const wasBelowHeadroom = last.tokens < last.threshold * (1 - HEADROOM_RATIO);
  return (
    last.rejected ||
    isAfterSwitch ||
    wasBelowHeadroom ||
    session.usage !== "accurate" ||
    hadNothingToRemove(last, profile)
  );
}

/** Returns the likely cause of `run` ending worse than `control`. It is a diagnostic hint and suppresses no finding. */
export function findLikelyCause({ session, profile, run, control, regression }) {
  const events = run.requests.map((request, index) => {
    const earlier = run.requests.slice(0, index).filter(({ purpose }) => purpose === "request");
    return { request, earlier, session, profile };
  });
  if (regression === "more compactions") {
    if (!events.filter(({ request }) => request.purpose === "compaction").every(isCompactionUnavoidable))
      return undefined;
    const countStoredCompactions = ({ history }) =>
      history.filter(({ role, summary }) => summary || role === "checkpoint").length;
    return countStoredCompactions(run) <= countStoredCompactions(control)
      ? "a revert undid a compaction"
      : "compactions occurred at other steps and freed less";
  }

  const rejections = events.filter(({ request }) => request.rejected);
  const causes = (regression === "unfinished" ? [findFatalEvent(events)] : rejections).map((event) =>
    Object.keys(REJECTION_CAUSES).find((name) => event.request.rejected && REJECTION_CAUSES[name](event)),
  );
  // Of several causes, report the last in `REJECTION_CAUSES`, which is the rarest.
  return causes.every(Boolean)
    ? Object.keys(REJECTION_CAUSES).findLast((name) => causes.includes(name))
    : undefined;
}

/** Returns the rejection that ended the session or started an endless compaction loop. */
function findFatalEvent(events) {
  const last = events.at(-1);
  const sinceReply = events.slice(events.findLastIndex(({ request }) => request.reply) + 1);
  return last.request.rejected ? last : (sinceReply.find(({ request }) => request.rejected) ?? last);
}
