import { expect } from "chai";
import { createPlugin, createToolsOnlyPlugin } from "../simulation/plugins.js";
import { formatFinding, searchSessions } from "../simulation/search.js";
import { generateFaultySession } from "../simulation/session-generator.js";
import { createArray } from "../support/text.js";

const SAMPLE = createArray(40, (seed) => generateFaultySession(seed));

const TRANSFORM = "experimental.chat.messages.transform";

/** Wraps `plugin` so that every 20th request is sent unmodified. */
function createIntermittentPlugin(plugin) {
  let requests = 0;
  const wrapHook =
    (hook) =>
    async (...input) =>
      ++requests % 20 === 0 || hook(...input);
  return {
    async server(...input) {
      const hooks = await plugin.server(...input);
      return { ...hooks, [TRANSFORM]: wrapHook(hooks[TRANSFORM]) };
    },
    setup(context, hostConfig) {
      const hook = (name, handler) => context.session.hook(name, wrapHook(handler));
      return plugin.setup({ ...context, session: { ...context.session, hook } }, hostConfig);
    },
  };
}

describe("simulated sessions with and without DCP", function () {
  this.timeout(600_000);
  let totals;
  let findings;

  before(async () => ({ totals, findings } = await searchSessions(SAMPLE)));

  it("end no worse with DCP, stay clear of the threshold under lean and have no unprofitable round", () => {
    expect(findings.map(formatFinding)).to.eql([]);
  });

  for (const profile of ["standard", "lean"]) {
    it(`have fewer failures, compactions and rejections under the ${profile} profile`, () => {
      for (const [name, count] of Object.entries(totals.none)) {
        expect(totals[profile][name], name).to.be.below(count * 0.9);
      }
    });
  }
});

describe("the search", function () {
  this.timeout(600_000);
  const sessions = SAMPLE.slice(0, 12);
  const createLeanPlugin = () => createPlugin({ profile: "lean" });
  const listFaults = ({ findings }) => findings.map(({ fault }) => fault);

  it("detects a plugin that intermittently drops its folds", async () => {
    expect(
      listFaults(await searchSessions(sessions, { lean: createIntermittentPlugin(createLeanPlugin()) })),
    ).to.include.members(["more rejections", "near the threshold", "an unprofitable round"]);
  });

  it("attributes every regression of a tools-only plugin to the tool definitions", async () => {
    const { findings, dueToTools } = await searchSessions(
      createArray(20, (index) => generateFaultySession(40 + index)),
      { standard: createToolsOnlyPlugin(createLeanPlugin()) },
    );
    expect(findings).to.eql([]);
    expect(dueToTools).to.have.length.above(0);
  });
});
