import { expect } from "chai";
import sinon from "sinon";
import { EAGER_SETTINGS, startV1 } from "../support/fake-hosts.js";
import { createText, createArray } from "../support/text.js";
import {
  createBashCall,
  createHistory,
  assignSessionId,
  createReadCalls,
  SESSION_ID,
  createToolCall,
  createUserMessage,
} from "../support/v1-messages.js";

const withImage = (count) => [
  createUserMessage("Look.", { parts: [{ type: "file", mime: "image/png" }] }),
  ...createHistory(createReadCalls(count)),
];

async function collectToasts(requests, options = {}) {
  const host = await startV1(options);
  for (const messages of requests) await host.sendAndFindFolds(messages);
  return host.listToasts();
}

describe("ProjectionExplainer", () => {
  it("toasts the first fold of each session once, with its count and savings", async () => {
    const messages = createHistory(createReadCalls(70));
    const toasts = await collectToasts([
      createHistory(createReadCalls(3)),
      messages,
      messages,
      assignSessionId("other", messages),
    ]);
    expect(toasts).to.have.length(2);
    expect(toasts[0]).to.match(/^Folded 9 old tool outputs in what is sent.*dcp_recall/);
  });

  it("doesn't mention recall when it is off", async () => {
    const [toast] = await collectToasts([createHistory(createReadCalls(2))], {
      dtc: EAGER_SETTINGS,
      settings: { tool: { recall: false } },
    });
    expect(toast).to.include("Folded 1 old tool output in").and.not.to.include("dcp_recall");
  });

  it("toasts once which setting a model without limits needs", async () => {
    const toasts = await collectToasts(
      createArray(3, () => createHistory(createReadCalls(2))),
      { limits: { model: { context: 0, output: 0 } } },
    );
    expect(toasts).to.have.length(1);
    expect(toasts[0]).to.include("p/model").and.to.include("limit.context");
  });

  it("mentions media only once it blocks folding", async () => {
    expect(await collectToasts([withImage(3)])).to.eql([]);
    const toasts = await collectToasts([withImage(70), withImage(71)]);
    expect(toasts).to.have.length(1);
    expect(toasts[0]).to.include("dtc.foldAroundMedia");
  });

  it("toasts once what keeps history over the target", async () => {
    const toasts = await collectToasts(
      createArray(2, () => createHistory(createArray(70, () => createBashCall("test", 1)))),
    );
    expect(toasts).to.have.length(1);
    expect(toasts[0]).to.include("failed commands").and.to.include("/dcp");
  });

  it("doesn't recommend the lean profile when it is in use", async () => {
    const writes = createArray(2, () =>
      createToolCall("write", { filePath: "a.ts", content: createText(40_000) }, "ok"),
    );
    const [toast] = await collectToasts([createHistory(writes)], { settings: { profile: "lean" } });
    expect(toast).to.include("the latest steps").and.not.to.include("lean");
  });

  it("warns once if the model refetches more than fits, and not otherwise", async () => {
    const collectWarnings = async (files) => {
      const messages = createHistory(createArray(4, () => createReadCalls(files, 3_500)).flat());
      const requests = createArray(4, (index) => messages.slice(0, messages.length + index - 3));
      const toasts = await collectToasts(requests, { settings: { profile: "lean" } });
      return toasts.filter((toast) => toast.includes("more than fits"));
    };
    expect(await collectWarnings(40)).to.have.length(1);
    expect(await collectWarnings(12)).to.eql([]);
  });

  it("logs instead of toasting when notify is off", async () => {
    const host = await startV1({ settings: { notify: false, tailTurns: 1 } });
    await host.sendAndFindFolds(createHistory(createReadCalls(70)));
    expect(host.listToasts()).to.eql([]);
    expect(host.listLogs().map(({ level }) => level)).to.eql(["warn", "info"]);
  });

  it("logs statistics only with debug, and nothing of the conversation or the catalog", async () => {
    const quiet = await startV1();
    await quiet.sendAndFindFolds(createHistory(createReadCalls(3)));
    expect(quiet.listLogs()).to.eql([]);

    const host = await startV1({ settings: { debug: true } });
    await host.sendAndFindFolds(createHistory(createReadCalls(70)));
    const { estimatedBefore } = host.getStatistics();
    expect(host.getStatistics()).to.include({
      sessionID: SESSION_ID,
      purpose: "request",
      foldedTools: 9,
      redundantTools: 0,
      estimatedBefore,
      estimatedAfter: estimatedBefore - 8_910,
      target: 64_400,
      reason: undefined,
    });
    expect(JSON.stringify(host.listLogs())).not.to.match(/secret-key|f0\.ts|items\.reduce/);
  });

  it("logs an error once without debug, and omits the error's text", async () => {
    const host = await startV1({
      client: { config: { providers: sinon.stub().rejects(new Error("secret-key")) } },
    });
    for (const messages of createArray(2, () => createHistory(createReadCalls(2))))
      await host.sendAndFindFolds(messages);
    expect(host.listLogs().map(({ extra }) => extra.reason)).to.eql(["catalog-unavailable"]);
    expect(JSON.stringify(host.listLogs())).not.to.include("secret-key");
  });
});
