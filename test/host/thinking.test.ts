import { expect } from "chai";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { AnthropicMessages } from "./support/routes/anthropic-messages.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinished, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { computeRunMetrics, PRUNE_CALL, createReadingTask } from "./support/tasks.js";

const STEP_COUNT = 48;

const createSandboxOptions = (files, profile, modelId, model) => ({
  files,
  settings: { profile },
  route: AnthropicMessages,
  models: { [modelId]: { ...createModelLimit(70_000), ...model } },
  caching: true,
  thinkingTokens: 150,
});

/** Runs several rounds, one of them requested, with a restart between them. The model reasons at every step. */
function runThinkingSession(host, profile, modelId, model = {}) {
  const { files, script } = createReadingTask(host, STEP_COUNT);
  return withSandbox(host, createSandboxOptions(files, profile, modelId, model), async (sandbox) => {
    const first = await sandbox.run(script.slice(0, 28));
    const run = await sandbox.resume(first, [...script.slice(28, 40), PRUNE_CALL, ...script.slice(40)]);
    expectFinishedWithoutCompaction(run);
    expect(computeRunMetrics(first).cacheBreaks, "rounds before the restart").to.be.at.least(1);
    expect(computeRunMetrics(run).cacheBreaks).to.be.within(3, 10);
    return run;
  });
}

/** Expects that no invalidated thinking is sent, and that no further thinking is omitted between rounds. */
async function expectInvalidatedThinkingOmitted(host, profile, { modelId, model, dropsInvalidated }) {
  const { requests } = await runThinkingSession(host, profile, modelId, model);
  for (const [index, request] of requests.entries()) {
    expect(request, `request ${index}`).to.include({ dropsInvalidated, invalidatedThoughtCount: 0 });
    if (index > 0 && request.extendsPrevious)
      expect(request.thoughts, `request ${index}`).to.eql([
        ...requests[index - 1].thoughts,
        `Thought ${index}.`,
      ]);
  }
}

/** Expects the provider to reject the next prompt, and the one after it to send only newly generated thinking. */
async function expectOneRejection(sandbox, sessionId, script) {
  const args = ["--session", sessionId];
  const rejectedRun = await sandbox.run(script, { args });
  expect(rejectedRun.requests.map(({ violations }) => violations[0])).to.eql([
    "thinking is not bound to a different conversation",
  ]);
  const run = await sandbox.run(script, { args });
  expectFinishedWithoutCompaction(run);
  expect(run.requests[0].thoughts).to.be.empty;
  expect(run.requests.flatMap(({ thoughts }) => thoughts)).not.to.be.empty;
  return run;
}

/** Runs `script` with different tool definitions from later runs, as happens at an upgrade. */
async function runWithOtherTools(sandbox, script, profile) {
  sandbox.useSettings({ tool: { recall: false } });
  const run = await sandbox.run(script);
  sandbox.useSettings({ profile });
  return run;
}

/** Changes the tools in a session that already exceeds its window. */
function expectRecoveryAfterChange(host, profile, { modelId, model }) {
  const { files, script } = createReadingTask(host, STEP_COUNT);
  return withSandbox(host, createSandboxOptions(files, profile, modelId, model), async (sandbox) => {
    const before = await runWithOtherTools(sandbox, script.slice(0, 28), profile);
    expectFinishedWithoutCompaction(before);
    const changed = await expectOneRejection(sandbox, before.sessionId, script.slice(28, 44));
    expect(computeRunMetrics(changed).cacheBreaks, "rounds after the rejection").to.be.within(1, 6);

    // A rejection is the same under either profile, so only one profile tests a second rejection.
    if (profile === "lean") return;
    sandbox.useSettings({ profile, dtc: { protectedFiles: ["f0.ts"] } });
    await expectOneRejection(sandbox, before.sessionId, script.slice(44));
  });
}

/** A change of tools, a fork with other settings, and disabling DCP each invalidate all earlier thinking. */
function expectNoRejection(host, { modelId, model }) {
  const { files, script } = createReadingTask(host, 8);
  return withSandbox(host, createSandboxOptions(files, "lean", modelId, model), async (sandbox) => {
    let { sessionId } = await runWithOtherTools(sandbox, script.slice(0, 2), "lean");
    for (const [settings, ...args] of [
      [{ profile: "lean" }],
      [{ tool: { recall: false } }, "--fork"],
      [{ enabled: false }],
    ]) {
      sandbox.useSettings(settings);
      const run = await sandbox.run(script.slice(2, 3), { args: ["--session", sessionId, ...args] });
      expectFinishedWithoutCompaction(run);
      expect(run.requests[0].dropsInvalidated).to.equal(true);
      expect(run.requests[0].invalidatedThoughtCount).to.be.above(0);
      ({ sessionId } = run);
    }
  });
}

const DROP_BLOCK_FROM_DCP_ONLY = new Map([
  [V1, { modelId: "claude-mythos-5-1" }],
  [V2, { modelId: "team-claude-opus-5-5", model: { name: "Claude Opus 5.5" } }],
]);

describeOnHosts([V1, V2], "with Claude's thinking, where only DCP asks for drop_block", {
  "no request is rejected": (host) => expectNoRejection(host, DROP_BLOCK_FROM_DCP_ONLY.get(host)),
});

const WITH_DROP_BLOCK = { modelId: "claude-opus-5-5", dropsInvalidated: true };
const WITHOUT_DROP_BLOCK = new Map([
  [OLD_V1, { modelId: "claude-opus-5-5" }],
  [V1, { modelId: "claude-opus-5-5", model: { options: { thinking: { blockBinding: false } } } }],
  [V2, { modelId: "claude-opus-5-5", model: { compatibility: { supportsThinkingBlockBinding: false } } }],
]);

for (const profile of ["standard", "lean"]) {
  describeOnHosts([OLD_V1, V1, V2], `with Claude's thinking and the ${profile} profile`, {
    "omits the thinking that a round invalidates, where nothing can send drop_block": (host) =>
      expectInvalidatedThinkingOmitted(host, profile, {
        ...WITHOUT_DROP_BLOCK.get(host),
        dropsInvalidated: false,
      }),
  });

  describeOnHosts([V1, V2], `with Claude's thinking and the ${profile} profile`, {
    "leaves the provider nothing to drop, where the host sends drop_block": (host) =>
      expectInvalidatedThinkingOmitted(host, profile, WITH_DROP_BLOCK),

    "continues after a change of its tools or settings in mid-session": (host) =>
      expectRecoveryAfterChange(host, profile, WITHOUT_DROP_BLOCK.get(host)),
  });
}

describeOnHosts(
  [V2],
  "with Claude's thinking, where a compaction is the first request after a change of its tools",
  {
    async "continues after that request is rejected"(host) {
      const { files, script } = createReadingTask(host, 14);
      const { modelId, model } = WITHOUT_DROP_BLOCK.get(host);
      await withSandbox(host, createSandboxOptions(files, "standard", modelId, model), async (sandbox) => {
        const { sessionId } = await runWithOtherTools(sandbox, script, "standard");
        sandbox.config = { compaction: { buffer: 35_000 } };
        const args = ["--session", sessionId];
        const rejectedRun = await sandbox.run([], { args });
        expect(rejectedRun.rejected).to.eql(rejectedRun.compactions).and.to.have.length(1);
        const run = await sandbox.run([], { args });
        expectFinished(run);
        expect(run.compactions).to.have.length(1);
      });
    },
  },
);
