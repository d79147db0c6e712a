import { expect } from "chai";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { ZERO_METER } from "../../../src/adapters/opencode/shared/stored-sessions.js";
import { V1Translator } from "../../../src/adapters/opencode/v1/v1-translator.js";
import {
  exportSession,
  V2SessionRepository,
} from "../../../src/adapters/opencode/v2/v2-session-repository.js";
import { V2Translator } from "../../../src/adapters/opencode/v2/v2-translator.js";
import { CallRecaller } from "../../../src/application/recall/call-recaller.js";
import { createTempDirectory } from "../../support/paths.js";
import { createArray } from "../../support/text.js";
import * as v1 from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const getCallIds = ({ steps }) => steps.flatMap(({ calls }) => calls).map(({ id }) => id);
const rewriteInputs = (messages) => JSON.parse(JSON.stringify(messages).replaceAll("date", "timeout 9 date"));
const forkHistory = (history) => history.map((message) => ({ ...message, id: `${message.id}_fork` }));
const recallText = async (history, args) => (await new CallRecaller(history, "/").recall("s", args)).text;

describe("a call's id on OpenCode 1", () => {
  const createDateCall = () => ({ ...v1.createBashCall("date", 0, 5), callID: "call_0" });
  const computeIds = (messages) => getCallIds(new V1Translator(ZERO_METER).toTranscript(messages));

  it("is unique among identical calls, and stable across a compaction and a plugin that rewrites inputs", () => {
    const history = v1.createHistory([
      createDateCall(),
      [createDateCall(), createDateCall()],
      createDateCall(),
    ]);
    expect(new Set(computeIds(history)).size).to.equal(4);
    expect(computeIds(rewriteInputs(history))).to.eql(computeIds(history));
    expect(computeIds(history.slice(2))).to.eql(computeIds(history).slice(1));
  });
});

describe("a call's id on OpenCode 2", () => {
  const COMPACTION = { id: "msg_summary", type: "compaction" };
  const CHECKPOINT = {
    role: "user",
    content: [{ type: "text", text: "<conversation-checkpoint>\nSo far." }],
  };
  const createSession = (providerId) =>
    v2
      .createHistory(
        createArray(4, (index) =>
          v2.createShellCall("date", { exit: 0 }, { id: providerId(index), tokens: 5 }),
        ),
      )
      .map((message, index) => ({ ...message, time: { created: index * 1_000 } }));
  const computeIds = (messages, stored) =>
    getCallIds(new V2Translator(ZERO_METER, stored).toTranscript(messages));
  const toRequestMessages = (history) => v2.createHookEvent(history).messages;
  const createRepository = (latest, exported?) =>
    new V2SessionRepository({ session: { context: async () => latest } }, {}, () => [], exported);

  const RANDOM = (index) => `toolu_01A09q90qw90lq917835lq${index}`;
  const COUNTED = (index) => `call_${index}`;
  const REPEATED = () => "call_0";

  for (const [name, providerId] of Object.entries({ RANDOM, COUNTED, REPEATED })) {
    const history = createSession(providerId);
    const computeAllIds = () => computeIds(toRequestMessages(history), history);

    it(`is unique, and stable across a fork and a plugin that rewrites inputs: ${name} provider ids`, () => {
      expect(new Set(computeAllIds()).size).to.equal(4);
      expect(computeIds(toRequestMessages(forkHistory(history)), forkHistory(history))).to.eql(
        computeAllIds(),
      );
      expect(computeIds(rewriteInputs(toRequestMessages(history)), history)).to.eql(computeAllIds());
    });

    it(`resolves to its call before and after a compaction: ${name} provider ids`, async () => {
      const [before, after] = [history.slice(0, 3), history.slice(3)];
      const printed = [
        ...computeIds(toRequestMessages(before), before),
        ...computeIds([CHECKPOINT, ...toRequestMessages(after)], after),
      ];
      // An export leaves out the response that is still running.
      const stored = createRepository([COMPACTION, ...after], async () => [...before, COMPACTION, after[0]]);
      const { entries, startsAtCompaction } = await stored.readEntries("s");
      expect(entries.flatMap(({ id, kind }) => (kind === "message" ? [] : id))).to.eql(printed);
      expect([new Set(printed).size, startsAtCompaction]).to.eql([4, false]);
    });
  }

  it("needs no stored history if the provider's ids are unique", () => {
    for (const history of [RANDOM, COUNTED].map(createSession))
      expect(computeIds(toRequestMessages(history), [])).to.eql(
        computeIds(toRequestMessages(history), history),
      );
    const history = createSession(RANDOM);
    expect(computeIds([CHECKPOINT, ...toRequestMessages(history.slice(3))], [])).to.eql(
      computeIds(toRequestMessages(history), history).slice(2),
    );
  });

  it("lists the candidate calls if provider ids repeat and the creation time was unknown", async () => {
    const history = createSession(REPEATED);
    const list = await recallText(createRepository(history), {
      id: computeIds(toRequestMessages(history), [])[2],
    });
    expect(list).to.include(computeIds(toRequestMessages(history), history)[2]);
  });
});

describe("exportSession", () => {
  const createFakeProgram = (name) => {
    const script = `#!/bin/sh\necho '{"level":"info"}'\necho "{\\"messages\\":[{\\"id\\":\\"$*\\"}]}"\n`;
    const path = join(createTempDirectory({ [name]: script }), name);
    chmodSync(path, 0o755);
    return path;
  };

  it("runs the host's executable with --standalone", async () => {
    expect(await exportSession("ses_1", createFakeProgram("opencode"))).to.eql([
      { id: "session export --standalone ses_1" },
    ]);
  });

  it("rejects if the executable only embeds OpenCode", async () => {
    expect(await exportSession("ses_1", createFakeProgram("editor")).catch(String)).to.include("embeds");
  });
});
