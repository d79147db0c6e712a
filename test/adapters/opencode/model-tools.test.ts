import { expect } from "chai";
import { ByteTokenEstimator } from "../../../src/adapters/text/byte-token-estimator.js";
import { EAGER_SETTINGS, startV1, startV2 } from "../../support/fake-hosts.js";
import * as v1 from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const CONTEXT = { sessionID: v1.SESSION_ID };
const IMAGE = "data:image/png;base64,AAAA";
const LEAN = { settings: { profile: "lean" }, dtc: EAGER_SETTINGS };

const extractLogIds = (request) =>
  [...JSON.stringify(request).matchAll(/\\n\[(\w+)\] /g)].map(([, id]) => id);

describe("the model's tools", () => {
  it("take under 300 tokens together, since every request has them, and require no argument", async () => {
    const { tools } = await startV2();
    const definitions = Object.values(tools).map(({ name, description, input }) => ({
      type: "function",
      function: { name, description, parameters: input },
    }));
    expect(new ByteTokenEstimator().estimateTokens(JSON.stringify(definitions))).to.be.below(300);
    for (const [name, { args }] of Object.entries((await startV1()).hooks.tool)) {
      expect(tools[name].input).not.to.have.property("required");
      expect(args).to.have.keys(Object.keys(tools[name].input.properties));
      for (const schema of Object.values(args)) expect(schema.safeParse(undefined).success).to.equal(true);
    }
    expect(tools.dcp_prune.input.properties).to.eql({
      summary: { type: "string" },
      keep: { type: "string" },
    });
  });

  describe("dcp_prune", () => {
    const CLEARED = "Eligible old outputs will be cleared before your next step.";

    it("has a summary that recall can find", async () => {
      const host = await startV1();
      const checkpoint = v1.createToolCall("dcp_prune", { summary: "Tax comes last." }, CLEARED);
      host.client.session.messages.resolves({ data: v1.createHistory([checkpoint]) });
      expect(await host.hooks.tool.dcp_recall.execute({ query: "tax" }, CONTEXT)).to.include(
        "Tax comes last.",
      );
    });

    it("names what will stay, and the entries of keep that match nothing", async () => {
      const host = await startV1();
      const checkpoint = v1.createToolCall("dcp_prune", { keep: "a.ts" }, CLEARED);
      host.client.session.messages.resolves({
        data: v1.createHistory([v1.createReadCall("a.ts"), checkpoint]),
      });
      const prune = (input) => host.hooks.tool.dcp_prune.execute(input, CONTEXT);
      expect(await prune({ summary: "Done.", keep: " ./a.ts, b.ts,,zzzz " })).to.equal(
        `${CLEARED} Your summary stays. Kept in full: ./a.ts. Matched no file or id in your context: b.ts, zzzz. Carry on.`,
      );
      expect(await prune({ summary: "Done." })).to.include("Kept in full: a.ts.");
      for (const input of [{}, undefined, { summary: " ", keep: "" }, { summary: 7, keep: null }])
        expect(await prune(input)).to.equal(`${CLEARED} Carry on.`);
      host.client.session.messages.rejects(new Error("down"));
      expect(await prune({ keep: "a.ts" })).to.include("could not be checked");
    });
  });

  describe("on OpenCode 1", () => {
    it("recall each of a step's parallel calls by its id in the work log", async () => {
      const host = await startV1(LEAN);
      const calls = ["one", "two"].map((word) => ({
        ...v1.createToolCall("bash", { command: "date" }, word.repeat(10_000)),
        callID: "call_0",
      }));
      const data = v1.createHistory([v1.createBashCall("true", 0, 1), calls, v1.createReadCall("a.ts")]);
      host.client.session.messages.resolves({ data });
      const request = structuredClone(data);
      await host.transform(request);
      const answers = await Promise.all(
        extractLogIds(request).map((id) => host.hooks.tool.dcp_recall.execute({ id }, CONTEXT)),
      );
      expect(answers.map((answer) => answer.split("\n\n")[1])).to.eql(calls.map(({ state }) => state.output));
    });

    it("attach a recalled image", async () => {
      const host = await startV1();
      const attachments = [{ type: "file", mime: "image/png", url: IMAGE, filename: "a.png" }];
      host.client.session.messages.resolves({
        data: v1.createHistory([v1.createReadCall("a.png", 5, { attachments })]),
      });
      const answer = await host.hooks.tool.dcp_recall.execute({ query: "a.png" }, CONTEXT);
      expect(answer.attachments).to.eql(attachments);
    });
  });

  describe("on OpenCode 2", () => {
    async function recallContent(history, args) {
      const host = await startV2();
      host.context.session.context.resolves(history);
      return (await host.tools.dcp_recall.execute(args, CONTEXT)).content;
    }

    it("recall each of a step's parallel calls by its id in the work log", async () => {
      const host = await startV2(LEAN);
      const outputs = ["one", "two"].map((word) => word.repeat(10_000));
      const calls = outputs.map((text) =>
        v2.createShellCall("date", { exit: 0 }, { content: [{ type: "text", text }] }),
      );
      const history = v2.createHistory([
        v2.createShellCall("true", { exit: 0 }, { tokens: 1, id: "first" }),
        calls,
        v2.createReadCall("a.ts"),
      ]);
      host.context.session.context.resolves(history);
      const event = v2.createHookEvent(history);
      await host.hooks.context(event);
      const answers = await Promise.all(extractLogIds(event).map((id) => recallContent(history, { id })));
      expect(answers.map((answer) => answer.split("\n\n")[1])).to.eql(outputs);
    });

    it("recall an error as text, and an image as a file", async () => {
      const file = { type: "file", mime: "image/png", uri: IMAGE, name: "a.png" };
      const history = v2.createHistory([
        v2.createReadCall("gone.ts", {
          status: "error",
          error: { type: "tool", message: 'No "gone.ts"' },
          content: undefined,
        }),
        v2.createReadCall("a.png", { content: [{ type: "text", text: "Image read" }, file] }),
      ]);
      expect(await recallContent(history, { query: "gone.ts" })).to.match(
        /^Stored error[^]*\n\nNo "gone\.ts"$/,
      );
      const [{ text }, ...files] = await recallContent(history, { query: "a.png" });
      expect(text).to.match(/\n\nImage read$/);
      expect(files).to.eql([file]);
    });

    it("report missing history only if the messages before a compaction can't be loaded", async () => {
      const history = v2.createHistory(v2.createReadCalls(1));
      for (const args of [{ query: "older" }, { id: "abcd1234" }]) {
        expect(await recallContent([{ type: "compaction" }, ...history], args)).to.include("did not give");
        expect(await recallContent(history, args)).not.to.include("did not give");
      }
    });

    it("offer recall, but not prune, wherever read is offered", async () => {
      const { tools } = await startV2();
      expect([tools.dcp_recall, tools.dcp_prune].map(({ options }) => options.permission)).to.eql([
        "read",
        undefined,
      ]);
    });
  });
});
