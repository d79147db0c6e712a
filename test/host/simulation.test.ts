import { expect } from "chai";
import { createPlugin, NO_PLUGIN } from "../simulation/plugins.js";
import { sum } from "../simulation/provider.js";
import { generateSession } from "../simulation/session-generator.js";
import { simulateSession } from "../simulation/simulate.js";
import { V1, V2 } from "./support/hosts.js";
import { withSandbox } from "./support/sandbox.js";

/** The scripted model measures a request as JSON, which is longer than its text by this factor. */
const JSON_ESCAPE_FACTOR = 1.014;

/** Generates a session that the scripted model supports: one token density, no reasoning, no text beside a call. */
function generateScriptableSession(
  seed,
  { major },
  { window, bytesPerToken, compactionWindow, newTurn, lengthInWindows },
) {
  const createModel = (id, context) => ({
    id,
    limit: { context, output: 8_000 },
    bytesPerToken: bytesPerToken / JSON_ESCAPE_FACTOR,
  });
  const session = generateSession(seed, {
    major,
    model: createModel("model", window),
    otherModel: undefined,
    compactionModel: compactionWindow && createModel("writer", compactionWindow),
    reservedTokens: undefined,
    caching: true,
    usage: "accurate",
    reportsOverflow: true,
    lengthInWindows,
    maxSteps: 80,
    typicalLines: 110,
    callWeights: { read: 6, command: 1, failingTest: 1 },
    probabilities: { newTurn, parallel: 0.15 },
    compactionBytes: 60,
  });
  for (const step of session.turns.flatMap(({ steps }) => steps))
    step.text = step.calls.length ? "" : "Done.";
  return session;
}

function collectFiles({ turns }) {
  const calls = turns.flatMap(({ steps }) => steps.flatMap((step) => step.calls));
  return Object.fromEntries(
    calls.map(({ input, file, output }) =>
      file ? [input.filePath ?? input.path, file] : [/cat (\S+);/.exec(input.command)[1], output],
    ),
  );
}

/** Runs `session` on a real host, and returns its requests and whether it finished. */
function runOnHost(host, session, { plugins, settings }) {
  const { model, compactionModel } = session;
  const options = {
    files: collectFiles(session),
    settings,
    models: Object.fromEntries(
      [model, compactionModel].filter(Boolean).map(({ id, limit }) => [id, { limit }]),
    ),
    config: compactionModel && { agent: { compaction: { model: "mock/writer" } } },
    caching: true,
    bytesPerToken: model.bytesPerToken * JSON_ESCAPE_FACTOR,
  };
  const toScriptedCall = ({ tool, input }) =>
    tool === "read" ? { name: tool, input } : host.shell(input.command);
  return withSandbox(host, options, async (sandbox) => {
    const requests = [];
    let run;
    for (const { text, steps } of session.turns) {
      const script = steps.slice(0, -1).map(({ calls }) => calls.map(toScriptedCall));
      run = await sandbox.run(script, {
        plugins,
        prompt: text,
        args: run ? ["--session", run.sessionId] : [],
      });
      requests.push(...run.requests);
      if (!run.finished) break;
    }
    return { requests, finished: run.finished };
  });
}

/** Encodes each request as "r" for a step or "s" for a compaction, in upper case if it was rejected. */
const encodeRequestSequence = ({ requests }) =>
  requests
    .map(({ purpose, isCompaction = purpose === "compaction", rejected }) => {
      const letter = isCompaction ? "s" : "r";
      return rejected ? letter.toUpperCase() : letter;
    })
    .join("");

/** In these cases no request is so close to a threshold that a few tokens would change the request sequence. */
const CASES = [
  { seed: 12, profile: "lean", window: 64_000, bytesPerToken: 3.6, newTurn: 0, lengthInWindows: 2 },
  { seed: 41, profile: "lean", window: 40_000, bytesPerToken: 2.4, newTurn: 0.04, lengthInWindows: 2.5 },
  {
    seed: 27,
    profile: "standard",
    window: 100_000,
    bytesPerToken: 3,
    newTurn: 0.03,
    lengthInWindows: 1.5,
    compactionWindow: 32_000,
  },
];

const listStepRequests = ({ requests }) =>
  requests.filter(({ purpose, isCompaction }) => !isCompaction && purpose !== "compaction");

/** Sets the overhead from the first request of `real`, since the system prompt differs between machines. */
const withMeasuredOverhead = (real, session) => ({
  ...session,
  overheadTokens: Math.round(
    real.requests[0].tokens - session.turns[0].text.length / session.model.bytesPerToken,
  ),
});

function expectSameSequence(simulated, real) {
  expect(encodeRequestSequence(simulated)).to.equal(encodeRequestSequence(real));
  expect(simulated.finished).to.equal(real.finished);
}

const getMeanStepTokens = (run) =>
  sum(listStepRequests(run).map(({ tokens }) => tokens)) / listStepRequests(run).length;

describe("the simulated hosts", function () {
  this.timeout(600_000);

  for (const host of [V1, V2]) {
    for (const { seed, profile, ...traits } of CASES) {
      it(`follow OpenCode ${host.version} on seed ${seed}, without DCP and with the ${profile} profile`, async () => {
        const script = generateScriptableSession(seed, host, traits);
        const control = await runOnHost(host, script, { plugins: [] });
        const session = withMeasuredOverhead(control, script);
        expect(encodeRequestSequence(control)).to.include("s");
        const plain = await simulateSession(session, NO_PLUGIN);
        expectSameSequence(plain, control);
        for (const [index, { tokens }] of listStepRequests(control).entries()) {
          expect(listStepRequests(plain)[index].tokens / tokens, `step ${index}`).to.be.closeTo(1, 0.06);
        }

        const real = await runOnHost(host, session, { settings: { profile } });
        const simulated = await simulateSession(session, createPlugin({ profile }));
        expectSameSequence(simulated, real);
        // A few tokens can move a round by a step, so single prompts may differ.
        expect(getMeanStepTokens(simulated) / getMeanStepTokens(real)).to.be.closeTo(1, 0.08);
      });
    }
  }
});
