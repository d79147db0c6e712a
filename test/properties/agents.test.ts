import { expect } from "chai";
import { searchAgents } from "../simulation/agents/agent-search.js";
import { createAgentSession, generateAgentSession } from "../simulation/agents/agent-sessions.js";
import { SIDE_EFFECTS } from "../simulation/agents/side-effect-task.js";
import { FETCH_METHODS } from "../simulation/agents/file-set-task.js";
import { PLAN_SOURCES } from "../simulation/agents/plan-task.js";
import { createPlugin, NO_PLUGIN } from "../simulation/plugins.js";
import { simulateSession } from "../simulation/simulate.js";
import { createArray } from "../support/text.js";

const SMALL_WINDOW = { model: { id: "main", limit: { context: 48_000, output: 8_000 }, bytesPerToken: 3.5 } };

const FILE_SET_TASK = { kind: "files", files: 28, fileTokens: 3_500, fetchMethod: "read" };
const PLAN_TASK = {
  kind: "plan",
  items: 30,
  itemBytes: 150,
  fillerStepsPerItem: 2,
  itemsPerTurn: 3,
  fillerTokens: 1_500,
};
const SIDE_EFFECT_TASK = {
  kind: "sideEffect",
  fillerStepsBefore: 3,
  fillerStepsAfter: 60,
  fillerTokens: 1_500,
};

/** Returns a session for each key of `choices`, assigned to `task[key]`. The host version alternates. */
const createVariants = (task, key, choices, traits) =>
  Object.keys(choices).map((choice, index) => [
    choice,
    createAgentSession({ ...task, [key]: choice }, { ...traits, major: 1 + (index % 2) }),
  ]);

async function expectNoFault(sessions) {
  const results = await searchAgents(sessions, createPlugin({ profile: "lean" }));
  expect(results, "agents that finish with no plugin").not.to.be.empty;
  expect(results.filter(({ fault }) => fault).map(({ line }) => line)).to.eql([]);
}

describe("a reactive agent under the lean profile", () => {
  for (const [fetchMethod, session] of createVariants(FILE_SET_TASK, "fetchMethod", FETCH_METHODS))
    it(`gets 28 files in context at once by ${fetchMethod}`, () => expectNoFault([session]));

  for (const [source, session] of createVariants(PLAN_TASK, "source", PLAN_SOURCES))
    it(`completes a plan from ${source}`, () => expectNoFault([session]));

  for (const [sideEffect, session] of createVariants(
    SIDE_EFFECT_TASK,
    "sideEffect",
    SIDE_EFFECTS,
    SMALL_WINDOW,
  ))
    it(`doesn't repeat ${sideEffect}`, () => expectNoFault([session]));

  it("finishes on any host and window", () => expectNoFault(createArray(12, generateAgentSession)));
});

describe("a reactive agent with a plugin that keeps only the last ten steps", () => {
  const transform = async (_input, { messages }) => void messages.splice(1, messages.length - 11);
  const truncatingPlugin = { server: async () => ({ "experimental.chat.messages.transform": transform }) };

  for (const [task, failure] of [
    [{ ...FILE_SET_TASK, files: 12 }, /refetch loop/],
    [{ ...PLAN_TASK, source: "an approved reply" }, /of the plan was out of context/],
    [{ ...SIDE_EFFECT_TASK, sideEffect: "an issue" }, /repeated the side effect/],
  ]) {
    it(`fails its ${task.kind} task, which it completes without a plugin`, async () => {
      expect((await simulateSession(createAgentSession(task), truncatingPlugin)).failure).to.match(failure);
      expect(await simulateSession(createAgentSession(task), NO_PLUGIN)).to.include({ finished: true });
    });
  }
});
