import { findLikelyCause } from "./regression-causes.js";
import { createPlugin, NO_PLUGIN, createToolsOnlyPlugin } from "./plugins.js";
import { simulateSession } from "./simulate.js";
import { findNearThresholdRequests, findUnprofitableRounds } from "./lean-invariants.js";

/** The ways in which a session can end worse than without a plugin, most severe first. */
export const REGRESSIONS = ["unfinished", "more rejections", "more compactions"];

/** Properties that hold regardless of the control run. Each returns the requests that violate it. */
const COMMON_PROPERTIES = {
  "invalid request format": ({ requests }) => requests.filter(({ violatedRule }) => violatedRule),
};
export const PROPERTIES = {
  standard: COMMON_PROPERTIES,
  lean: {
    ...COMMON_PROPERTIES,
    "near the threshold": findNearThresholdRequests,
    "an unprofitable round": findUnprofitableRounds,
  },
};

export const formatFinding = ({ seed, profile, fault }) => `${seed}, ${profile}: ${fault}`;

const createProfilePlugins = () => ({ standard: createPlugin({}), lean: createPlugin({ profile: "lean" }) });

function classifyRegression(run, control) {
  if (!control.finished) return undefined;
  if (!run.finished) return "unfinished";
  if (run.rejected > control.rejected) return "more rejections";
  return run.compactionCount > control.compactionCount ? "more compactions" : undefined;
}

/** Returns true if `session` ends as badly as `run` with only the tools of `plugin` registered. */
async function isDueToTools(session, plugin, run) {
  const toolsOnlyRun = await simulateSession(session, createToolsOnlyPlugin(plugin));
  const countReplies = ({ requests }) => requests.filter(({ reply }) => reply).length;
  return toolsOnlyRun.finished
    ? !classifyRegression(run, toolsOnlyRun)
    : !run.finished && countReplies(run) >= countReplies(toolsOnlyRun);
}

/**
 * Runs each of `sessions` without a plugin and with each of `plugins`, which are keyed by profile. Returns `totals` for
 * each, and `findings`: one for each run that ended worse and for each violated property. Regressions caused only by
 * the size of the tool definitions are returned separately, in `dueToTools`.
 */
export async function searchSessions(sessions, plugins = createProfilePlugins()) {
  const totals = {};
  const findings = [];
  const dueToTools = [];
  const addToTotals = (name, { finished, compactionCount, rejected }) => {
    const total = (totals[name] ??= { unfinished: 0, compactionCount: 0, rejected: 0 });
    total.unfinished += Number(!finished);
    total.compactionCount += compactionCount;
    total.rejected += rejected;
  };
  for (const session of sessions) {
    const { seed } = session;
    const control = await simulateSession(session, NO_PLUGIN);
    addToTotals("none", control);
    for (const [profile, plugin] of Object.entries(plugins)) {
      const run = await simulateSession(session, plugin);
      addToTotals(profile, run);
      for (const [fault, findViolations] of Object.entries(PROPERTIES[profile])) {
        const requests = findViolations(run, session).map((request) => run.requests.indexOf(request));
        if (requests.length > 0) findings.push({ seed, profile, fault, requests });
      }
      const regression = classifyRegression(run, control);
      if (!regression) continue;
      const finding = { seed, profile, fault: regression };
      if (await isDueToTools(session, plugin, run)) dueToTools.push(finding);
      else
        findings.push({
          ...finding,
          likelyCause: findLikelyCause({ session, profile, run, control, regression }),
        });
    }
  }
  return { totals, findings, dueToTools };
}
