import { expect } from "chai";
import { parseExport } from "../../../src/adapters/exports/export-parser.js";
import { findMainModel } from "../../../src/application/ports/recording.js";
import {
  createHistory,
  createReadCall,
  createReadCalls,
  createUserMessage,
} from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const parseStepTokens = (content) =>
  parseExport(Buffer.from(content)).messages.map(({ steps }) => steps.map(({ tokens }) => tokens));

describe("parseExport", () => {
  for (const [host, messages] of Object.entries({
    1: createHistory([createReadCall("日本語.ts"), ...createReadCalls(2)]),
    2: v2.createHistory([v2.createReadCall("日本語.ts"), v2.createReadCall("b")]),
  })) {
    const clean = JSON.stringify({ info: { title: "T" }, messages }, undefined, 2);
    const banner = `Exporting session: ses_123abc\n${clean}\n`;
    for (const [form, content] of Object.entries({
      "the banner": banner,
      "a banner without a line break": `Exporting session: ses_123abc${clean}`,
      "log lines on top": `[info] starting {now}\n${banner}`,
      "a plugin's tag on top": `[@org/plugin] loaded\n[ 50%] { a: 1 }\n{ ready: true }\n${banner}`,
      "JSON log lines on top": `{"level":30}\n[]\n[{"level":30}] done\n{\n  "messages": [1]\n}\n${banner}`,
      "colour codes": `\u001B[0m\u001B]0;title\u0007\n\u001B[93m${clean}\u001B[0m`,
      "log lines below": `${banner}[info] done {ok}\n{"level":30,"msg":"bye"}\n`,
      "a BOM and CRLF": `\uFEFF${banner.replaceAll("\n", "\r\n")}`,
      "PowerShell's UTF-16": Buffer.from(`\uFEFF${banner.replaceAll("\n", "\r\n")}`, "utf16le"),
      "redacted ids": clean.replaceAll(/"(id|callID|sessionID)": "\w+"/g, '"$1": "REDACTED"'),
      "the HTTP API's wrapper": `{"data":${clean}}`,
      "a wrapped array": JSON.stringify({ data: messages, cursor: {} }),
      "a bare array": JSON.stringify(messages),
    })) {
      it(`parses an OpenCode ${host} export with ${form} like a clean one`, () => {
        expect(parseStepTokens(clean).flat().at(-1)).to.be.above(1_000);
        expect(parseStepTokens(content)).to.eql(parseStepTokens(clean));
      });
    }

    it(`reports an OpenCode ${host} export that is truncated at any offset`, () => {
      for (let length = 1; length < clean.length; length += 7)
        expect(() => parseStepTokens(clean.slice(0, length)), `${length}`).to.throw("truncated");
    });
  }

  it("marks an OpenCode 2 message of an unknown type as uncounted", () => {
    const messages = v2.createHistory(v2.createReadCalls(2));
    messages[1].type = "Assistant";
    expect(parseExport(Buffer.from(JSON.stringify(messages))).messages[1].steps[0].uncounted).to.equal(
      "unfamiliar-content",
    );
  });

  it("selects the model with the most responses", () => {
    const createModelHistory = (modelID, count) =>
      createHistory(createReadCalls(count), { providerID: "p", modelID });
    const model = findMainModel(
      parseExport(
        Buffer.from(
          JSON.stringify([
            ...createModelHistory("a", 1),
            ...createModelHistory("b", 3),
            ...createModelHistory("c", 2),
          ]),
        ),
      ),
    );
    expect(model).to.eql({ providerId: "p", modelId: "b" });
  });

  it("warns only about a sanitized export", () => {
    const messages = createHistory(createReadCalls(2), { cached: 1 });
    const parseWarnings = (title) =>
      parseExport(Buffer.from(JSON.stringify({ info: { title }, messages }))).warnings;
    expect(parseWarnings("Task")).to.eql([]);
    expect(parseWarnings("[redacted:session-title:ses_1]")[0]).to.include("--sanitize");
  });

  for (const [content, cause] of [
    [" \n", "it is empty"],
    ["# Notes", "holds no JSON object"],
    ['{ "name": "pkg" }', "no list of messages"],
    ['{ "messages": [{ "role": "user", "content": "hi" }] }', "entry 1 is not an OpenCode message"],
    [JSON.stringify([createUserMessage(), null]), "entry 2 is not an OpenCode message"],
    ["[]", "no messages"],
    [JSON.stringify([createUserMessage()]), "no model response"],
    ['{ "messages": [\n oops ] }', /^its JSON is invalid [^\n]+ by its id instead$/],
    [`${JSON.stringify(createHistory(createReadCalls(1)))}\n`.repeat(2), "more than one export"],
  ]) {
    it(`throws: ${cause}`, () => expect(() => parseStepTokens(content)).to.throw(cause));
  }
});
