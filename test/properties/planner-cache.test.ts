import { expect } from "chai";
import sinon from "sinon";
import { PlannerCache } from "../../src/domain/planning/planner-cache.js";
import { PlannerSession } from "../../src/domain/planning/planner-session.js";
import { createPlugin } from "../simulation/plugins.js";
import { generateFaultySession } from "../simulation/session-generator.js";
import { simulateSession } from "../simulation/simulate.js";
import { startV1 } from "../support/fake-hosts.js";
import { writeFiles } from "../support/paths.js";
import { createArray } from "../support/text.js";
import { createHistory, createReadCalls, SESSION_ID } from "../support/v1-messages.js";

const TRANSFORM = "experimental.chat.messages.transform";

/** Wraps `plugin` so that every 13th request has a same-length edit by another plugin, and every 17th is a fork's. */
function addInterference(plugin) {
  let requestCount = 0;
  const interfere = (texts, owners) => {
    const part = ++requestCount % 13 === 0 ? texts[requestCount % texts.length] : undefined;
    if (part) part.text = part.text.toUpperCase();
    if (requestCount % 17 === 0) for (const owner of owners) owner.sessionID = "ses_fork";
  };
  const isText = ({ type }) => type === "text";
  return {
    async server(...input) {
      const hooks = await plugin.server(...input);
      const transform = (hookInput, { messages }) => {
        const infos = messages.map(({ info }) => info).filter(({ sessionID }) => sessionID);
        interfere(
          messages.flatMap(({ parts }) => parts.filter(isText)),
          infos,
        );
        return hooks[TRANSFORM](hookInput, { messages });
      };
      return { ...hooks, [TRANSFORM]: transform };
    },
    setup(context, hostConfig) {
      const hook = (name, handler) =>
        context.session.hook(name, (event) => {
          interfere(
            event.messages.flatMap(({ content }) => content.filter(isText)),
            [event],
          );
          return handler(event);
        });
      return plugin.setup({ ...context, session: { ...context.session, hook } }, hostConfig);
    },
  };
}

/** Returns the texts of each request of the session for `seed`, whose settings change at its 40th request. */
async function listRequestTexts(seed, profile) {
  const plugin = createPlugin({ profile });
  let requestCount = 0;
  const settings = JSON.stringify({ autoUpdate: false, profile, dtc: { targetRatio: 0.5 } });
  const watch = () => ++requestCount === 40 && writeFiles(plugin.home, { "opencode/dcp.json": settings });
  const { requests } = await simulateSession(generateFaultySession(seed), addInterference(plugin), { watch });
  return requests.map(({ blocks }) => blocks.map(({ text }) => text));
}

describe("PlannerCache", () => {
  afterEach(() => sinon.restore());

  for (const profile of ["standard", "lean"]) {
    it(`changes no request through reverts, forks, new settings and another plugin's edits, under ${profile}`, async () => {
      for (const seed of createArray(16, (index) => index)) {
        const warmRequests = await listRequestTexts(seed, profile);
        const { resumeSession } = Object.getOwnPropertyDescriptors(PlannerCache.prototype);
        sinon.replace(PlannerCache.prototype, "resumeSession", (...input) =>
          resumeSession.value.apply(new PlannerCache(), input),
        );
        const coldRequests = await listRequestTexts(seed, profile);
        sinon.restore();
        expect(warmRequests, `seed ${seed}`).to.have.length(coldRequests.length);
        for (const [index, texts] of warmRequests.entries())
          expect(texts, `seed ${seed}, request ${index}`).to.eql(coldRequests[index]);
      }
    });
  }

  describe("plans", () => {
    const messages = createHistory(createReadCalls(120), { cached: 1 });
    /** Returns the number of steps that the planner processes for a request of the first `length` messages. */
    async function countPlannedSteps(host, length, editRequest = () => {}) {
      const request = structuredClone(messages.slice(0, length));
      editRequest(request);
      const spy = sinon.spy(PlannerSession.prototype, "appendStep");
      await host.transform(request);
      spy.restore();
      return spy.callCount;
    }

    for (const profile of ["standard", "lean"]) {
      it(`only the new step, and all steps after an edit or a revert, under ${profile}`, async () => {
        const host = await startV1({ settings: { profile } });
        const editOutput = (request) =>
          void (request[5].parts[1].state.output = request[5].parts[1].state.output.toUpperCase());
        expect(await countPlannedSteps(host, 100)).to.equal(100);
        expect(await countPlannedSteps(host, 101)).to.equal(1);
        expect(await countPlannedSteps(host, 102, editOutput)).to.equal(102);
        expect(await countPlannedSteps(host, 50, editOutput)).to.equal(50);
      });
    }

    it("all steps again after the session was deleted", async () => {
      const host = await startV1();
      await countPlannedSteps(host, 100);
      await host.hooks.event({
        event: { type: "session.deleted", properties: { info: { id: SESSION_ID } } },
      });
      expect(await countPlannedSteps(host, 101)).to.equal(101);
    });
  });

  it("evicts the least recently used session above its size limit", () => {
    const cache = new PlannerCache(50_000);
    const resumesSession = (sessionId) => {
      const emptySession = { appendStep: sinon.stub() };
      return (
        cache.resumeSession(sessionId, "", [{ texts: ["x".repeat(10_000)] }], () => emptySession) !==
        emptySession
      );
    };
    expect(["a", "b", "a", "c", "a", "b"].map(resumesSession)).to.eql([
      false,
      false,
      true,
      false,
      true,
      false,
    ]);
  });
});
