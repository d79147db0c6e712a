import { expect } from "chai";
import { chooseNextStep } from "../simulation/agents/agent.js";
import { createAgentSession } from "../simulation/agents/agent-sessions.js";
import { writeFiles } from "../support/paths.js";
import { createArray } from "../support/text.js";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { LEAN, getWorkLogLines } from "./support/tasks.js";

const MAX_STEPS = 100;

/** Runs a simulated agent's turns under lean. Each of its calls is replaced by a real read. */
function runAgent(host, task) {
  const options = { settings: LEAN, caching: true, models: { model: createModelLimit(200_000, 32_000) } };
  return withSandbox(host, options, async (sandbox) => {
    const reads = [];
    const toReadCall = ({ input, file, output }) => {
      const path = file ? (input.filePath ?? input.path) : `logs/${reads.length}.log`;
      writeFiles(sandbox.project, { [path]: file ?? output });
      reads.push(path);
      return host.read(path);
    };
    let run;
    for (const { text: prompt, steps } of createAgentSession(task, { major: host.major }).turns) {
      const createReply = (request) => {
        const { failure, text = failure, calls = [] } = chooseNextStep(steps, [request.text]);
        return text.startsWith("Done.") ? "Done." : [text, ...calls.map(toReadCall)];
      };
      const script = createArray(MAX_STEPS, () => createReply);
      run = await (run
        ? sandbox.resume({ ...run, finished: true }, script, { prompt })
        : sandbox.run(script, { prompt }));
    }
    expectFinishedWithoutCompaction(run);
    return { run, reads };
  });
}

describeOnHosts([V1, V2], "with an agent that reacts under the lean profile", {
  async "gets 28 files in context at once, in at most twice the reads"(host) {
    const { reads } = await runAgent(host, {
      kind: "files",
      files: 28,
      fileTokens: 3_500,
      fetchMethod: "read",
    });
    expect(reads.length).to.be.within(28, 56);
  },

  async "completes all 30 items of an approved plan"(host) {
    const plan = { source: "an approved reply", items: 30, itemsPerTurn: 10, itemBytes: 150 };
    const { run, reads } = await runAgent(host, {
      kind: "plan",
      ...plan,
      fillerStepsPerItem: 1,
      fillerTokens: 4_000,
    });
    expect(reads).to.have.length(33);
    expect(getWorkLogLines(run.last)).not.to.be.empty;
  },
});
