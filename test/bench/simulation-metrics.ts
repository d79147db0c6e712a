import { MAX_STEP_RATIO, searchAgents } from "../simulation/agents/agent-search.js";
import { generateAgentSession } from "../simulation/agents/agent-sessions.js";
import { createPlugin } from "../simulation/plugins.js";
import { sum } from "../simulation/provider.js";
import { REGRESSIONS, PROPERTIES, searchSessions } from "../simulation/search.js";
import { generateFaultySession } from "../simulation/session-generator.js";

const MAX_LISTED_SEEDS = 12;

const COUNTS = {
  unfinished: "sessions that don't finish",
  compactionCount: "compactions",
  rejected: "rejected requests",
};

function* generateSessions(generateSession, { firstSeed, seeds }) {
  for (let index = 0; index < seeds; index++) yield generateSession(firstSeed + index);
}

function createFindingsRow(name, findings, max) {
  const seeds = findings.slice(0, MAX_LISTED_SEEDS).map(({ seed }) => seed);
  return { name, value: findings.length, note: seeds.length > 0 ? `(${seeds.join(", ")})` : "", max };
}

/** Compares agents under lean with no plugin on the seeds in `range`. Prints a line for each agent that fails. */
export async function measureAgents(range) {
  const results = await searchAgents(
    generateSessions(generateAgentSession, range),
    createPlugin({ profile: "lean" }),
  );
  for (const { fault, line } of results) if (fault) console.log(line);
  const unfinished = results.filter(({ finished }) => !finished);
  // Excludes unfinished agents, whose low step counts would improve the ratio.
  const done = results.filter(({ finished }) => finished);
  const getStepRatio = (list) =>
    sum(list.map(({ steps }) => steps)) / sum(list.map(({ controlSteps }) => controlSteps));
  const slowest = done.reduce((worst, result) =>
    getStepRatio([result]) > getStepRatio([worst]) ? result : worst,
  );
  return [
    { name: "Agents that finish with no plugin", value: results.length },
    createFindingsRow("Of those, unfinished under lean", unfinished, 0),
    { name: "Steps against no plugin, in all", value: getStepRatio(done), max: MAX_STEP_RATIO.overall },
    ...[...new Set(done.map(({ kind }) => kind))].map((name) => ({
      name: `Steps against no plugin, ${name}`,
      value: getStepRatio(done.filter(({ kind }) => kind === name)),
    })),
    {
      name: "Steps against no plugin, at worst",
      value: getStepRatio([slowest]),
      note: `(${slowest.seed})`,
      max: MAX_STEP_RATIO.perSession,
    },
  ];
}

export async function measureSimulatedSessions(range) {
  const { totals, findings, dueToTools } = await searchSessions(
    generateSessions(generateFaultySession, range),
  );
  return Object.entries(PROPERTIES).flatMap(([profile, properties]) => {
    const filterFindings = (list, fault) =>
      list.filter((found) => found.profile === profile && found.fault === fault);
    const regressions = REGRESSIONS.flatMap((regression) => filterFindings(findings, regression));
    const causes = new Set(regressions.map(({ likelyCause }) => likelyCause));
    return [
      ...Object.entries(COUNTS).map(([key, name]) => ({
        name: `${profile}: ${name}`,
        value: totals[profile][key],
        note: `(${totals.none[key]} without)`,
        max: totals.none[key],
      })),
      ...REGRESSIONS.map((regression) => ({
        name: `${profile}: ${regression}, through the tools' definitions alone`,
        value: filterFindings(dueToTools, regression).length,
      })),
      ...REGRESSIONS.map((regression) =>
        createFindingsRow(
          `${profile}: ${regression}, otherwise`,
          filterFindings(findings, regression),
          regression === "unfinished" ? 0 : undefined,
        ),
      ),
      ...[...causes].map((cause) =>
        createFindingsRow(
          `${profile}: of those, ${cause ?? "no likely cause"}`,
          regressions.filter(({ likelyCause }) => likelyCause === cause),
        ),
      ),
      ...Object.keys(properties).map((fault) =>
        createFindingsRow(`${profile}: ${fault}`, filterFindings(findings, fault), 0),
      ),
    ];
  });
}
