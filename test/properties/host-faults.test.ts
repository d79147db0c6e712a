import { expect } from "chai";
import { createLongSession, createShapeWithFault } from "../simulation/long-sessions.js";
import { createPlugin } from "../simulation/plugins.js";
import { getCommonPrefixLength } from "../simulation/provider.js";
import { simulateSession } from "../simulation/simulate.js";
import { FOREIGN_NOTE } from "../simulation/simulated-host.js";

const getPeakTokens = (requests) => Math.max(...requests.map(({ tokens }) => tokens));

function expectSameRequests(run, baseline) {
  expect(run.requests).to.have.length(baseline.requests.length);
  for (const [index, { blocks }] of baseline.requests.entries()) {
    const sent = run.requests[index].blocks.filter(({ text }) => text !== FOREIGN_NOTE);
    expect([sent.length, getCommonPrefixLength(blocks, sent)], `request ${index}`).to.eql([
      blocks.length,
      blocks.length,
    ]);
  }
}

for (const profile of ["standard", "lean"]) {
  for (const major of [1, 2]) {
    describe(`an oversized session on OpenCode ${major} with the ${profile} profile`, () => {
      const simulateFault = (injectedFault, traits) =>
        simulateSession(
          {
            ...createLongSession(createShapeWithFault(injectedFault, 28), { major, tokens: 6_000 }),
            ...traits,
          },
          createPlugin({ profile }),
        );

      for (const [provider, traits] of Object.entries({
        caches: {},
        "doesn't cache": { caching: false },
        "reports no usage": { usage: "zero" },
      })) {
        it(`sends the same requests if the catalog fails or is late, where the provider ${provider}`, async () => {
          const baseline = await simulateFault(undefined, traits);
          expect(baseline).to.include({ finished: true, rejected: 0 });
          for (const injectedFault of ["catalog fails", "catalog is late"])
            expectSameRequests(await simulateFault(injectedFault, traits), baseline);
        });
      }

      it("sends the same requests alongside another plugin's note", async () => {
        const run = await simulateFault("note");
        expect(run.requests.filter(({ blocks }) => blocks.at(-1).text === FOREIGN_NOTE)).to.have.length(1);
        expectSameRequests(run, await simulateFault(undefined));
      });

      for (const injectedFault of ["catalog fails", "history fails"]) {
        it(`stays within 1% of the largest accepted prompt if the ${injectedFault} just after a restart`, async () => {
          const run = await simulateFault(injectedFault, { restartsAtFault: true });
          expect(run).to.include({ finished: true, compactionCount: 0, rejected: 0 });
          const faultIndex = run.requests.findIndex((request) => request.injectedFault);
          expect(run.requests[faultIndex].tokens).to.be.at.most(
            getPeakTokens(run.requests.slice(0, faultIndex)) * 1.01,
          );
        });
      }
    });
  }

  describe(`a model without limits on OpenCode 1, with the ${profile} profile`, () => {
    const createTwoTurnShape = (steps) => ({
      steps,
      step: (call, index) => ({ text: "Next.", calls: index === steps / 2 ? [] : [call("read")] }),
    });

    it("continues an oversized session within the largest prompt accepted before", async () => {
      const session = createLongSession(createTwoTurnShape(50), { major: 1, tokens: 6_000 });
      session.turns[1].model = session.otherModel = { ...session.model, id: "local", hasNoLimits: true };
      const run = await simulateSession(session, createPlugin({ profile }));
      expect(run).to.include({ finished: true, compactionCount: 0, rejected: 0 });
      const [before, after] = [session.model, session.otherModel].map((turnModel) =>
        getPeakTokens(run.requests.filter(({ model }) => model === turnModel)),
      );
      expect(after).to.be.within(1, before);
    });

    for (const usage of ["accurate", 1, 4_096, 20_000])
      it(`receives a never-folded session unmodified, where the reported usage is ${usage}`, async () => {
        const session = createLongSession(createTwoTurnShape(28), { major: 1, model: { hasNoLimits: true } });
        const { requests } = await simulateSession({ ...session, usage }, createPlugin({ profile }));
        expect(getPeakTokens(requests)).to.be.above(75_000);
        for (const [index, { blocks }] of requests.slice(0, -1).entries())
          expect(getCommonPrefixLength(blocks, requests[index + 1].blocks)).to.equal(blocks.length);
      });
  });
}
