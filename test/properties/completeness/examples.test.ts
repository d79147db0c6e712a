import { expect } from "chai";
import { HOST_DRIVERS } from "../../support/host-drivers.js";
import { createArray } from "../../support/text.js";
import { SessionBuilder } from "./session-builder.js";
import { findStaleCopies, findUncountedSteps, findUnmarkedCuts, parseRequest } from "./violations.js";

const RULE = "\n\n[Rule: .rules/money.md] Amounts are integer cents, never floats.";

for (const host of HOST_DRIVERS) {
  describe(`what a request on ${host.name} still says`, () => {
    let session, sentMessages;
    beforeEach(() => (session = new SessionBuilder(host)));

    /** Returns the text of the session's next request, which must lack `session`'s old steps unless it is `standard`. */
    async function sendRequest({ profile = "lean", context = 200_000, isCompaction = false, dtc } = {}) {
      const plugin = await host.startPlugin({
        settings: { profile, dtc },
        limit: { context, output: 8_000 },
      });
      sentMessages = await plugin[isCompaction ? "sendCompaction" : "sendRequest"](session.history);
      const request = parseRequest(session, sentMessages);
      expect([findUncountedSteps, findStaleCopies, findUnmarkedCuts].flatMap((find) => find(request))).to.eql(
        [],
      );
      if (profile === "lean") expect(request.missingStepCount).to.be.above(0);
      return request.pieces.map(({ input = "", text }) => `${input}\n${text}`).join("\n");
    }

    it("a push, where the latest step leaves no free space", async () => {
      session.addUserMessage();
      session.addStep(session.createEdit("src/a.ts"));
      session.addStep(session.createCommand("git push", 30));
      session.addOtherReads(6);
      session.addStep(...createArray(3, (index) => session.createRead(`big${index}.ts`, 16_000)));
      expect(await sendRequest({ context: 64_000 })).to.include("git push");
    });

    it("how many steps a compaction lacks, where no result may carry a log", async () => {
      session.addUserMessage();
      for (let index = 0; index < 150; index++)
        session.addStep(
          session.createCall("question", (label) => ({ output: session.createLines(label, 400).join("\n") })),
        );
      expect(await sendRequest({ context: 32_000, isCompaction: true })).to.include("DCP's log of");
    });

    for (const [position, fileTokens] of [
      ["first", 3_000],
      ["later", 300],
    ]) {
      describe(`about a file attached to the ${position} message`, () => {
        beforeEach(() => {
          if (position === "later") {
            session.addUserMessage();
            session.addOtherReads(40);
          }
          session.addUserMessage(["src/a b.ts"], fileTokens);
        });

        it("that it is out of date, after many edits", async () => {
          for (let index = 0; index < 250; index++) session.addStep(session.createEdit("src/a b.ts"));
          session.addOtherReads(200);
          expect(await sendRequest()).to.match(
            /DCP removed the copy of src\/a b\.ts|shown before it: .*src\/a b\.ts/,
          );
        });

        it("that a command may have changed it", async () => {
          session.addStep(
            session.createCommand("sed -i s/a/b/ 'src/a b.ts'", 0, { changedFile: "src/a b.ts" }),
          );
          session.addOtherReads(330);
          expect(await sendRequest()).to.match(
            /DCP removed the copy of src\/a b\.ts|shown before it: .*src\/a b\.ts/,
          );
        });
      });
    }

    for (const command of ["cat FILE", "cat src/*.ts", "tail -n 2 FILE"]) {
      it(`that the output of "${command}" is out of date`, async () => {
        session.addUserMessage();
        const print = session.createPrint("src/a.ts", 16, command);
        session.addStep(print);
        session.addStep(session.createWrite("src/a.ts", 40_000));
        session.addOtherReads(40);
        expect(await sendRequest()).to.match(new RegExp(`may have changed|^(?![^]*${print.label})`));
      });
    }

    for (const profile of ["standard", "lean"]) {
      it(`a rule that a plugin appended to a read, under the ${profile} profile`, async () => {
        session.addUserMessage();
        session.addOtherReads(3);
        const read = session.createRead("src/money.ts", 3_000, RULE);
        session.addStep(read);
        session.addOtherReads(300);
        const text = await sendRequest({ profile });
        expect(text).to.include(RULE).and.not.include("copy1x_50");
        expect(text.includes(read.lines.at(-1))).to.equal(profile === "standard");
      });
    }

    it("only the latest of the texts that a plugin appends to every read", async () => {
      session.addUserMessage();
      for (let index = 0; index < 400; index++)
        session.addStep(
          session.createRead(
            `m${index}.ts`,
            500,
            `\n\n${session.createLines(`hint${index}`, 300).join("\n")}`,
          ),
        );
      const text = await sendRequest({ context: 64_000 });
      expect(text).to.include("hint399_18").and.not.include("hint9_18");
    });

    it("the diagnostics that followed a write", async () => {
      session.addUserMessage();
      session.addOtherReads(3);
      session.addStep(session.createWrite("src/a.ts", 200, "\n\nLSP errors detected in other files: b.ts"));
      session.addOtherReads(12, 6_000);
      expect(await sendRequest({ dtc: { maxHistoryTokens: 50_000 } })).to.include(
        "also says: LSP errors detected",
      );
    });

    for (const failure of [
      [
        "Traceback (most recent call last):",
        '  File "migrate.py", line 88, in run',
        "psycopg2.errors.UniqueViolation: key 7",
      ],
      ["TypeError: row.total is not a function", "    at migrate (migrate.js:88:3)"],
      ["thread 'main' panicked at src/main.rs:88:3:", "index out of bounds"],
    ]) {
      it(`"${failure[0]}", after the progress lines of an unknown tool`, async () => {
        session.addUserMessage();
        session.addOtherReads(4);
        const output = [...session.createLines("migrated", 36 * 16), ...failure].join("\n");
        session.addStep(session.createCall("db_migrate", () => ({ output })));
        session.addOtherReads(12, 6_000);
        const text = await sendRequest({ dtc: { maxHistoryTokens: 50_000 } });
        expect(text).to.include(failure[0]).and.include(failure.at(-1));
      });
    }

    for (const [tool, input, prefix] of [
      ["human_ask", { text: "Drop it?" }, ""],
      ["slack_send", { question: "Drop it?" }, ""],
      ["desk_requestUserInput", { text: "Drop it?" }, ""],
      ["desk_popup", { text: "Drop it?" }, "The user replied: "],
    ]) {
      it(`the user's answer through ${tool}`, async () => {
        session.addUserMessage();
        session.addOtherReads(8);
        const output = `${prefix}Do not drop the legacy_ref column`;
        session.addStep(session.createCall(tool, () => ({ input, output })));
        for (let index = 0; index < 280; index++)
          session.addStep(
            session.createCall(`service${index}_update`, (label) => ({
              output: session.createLines(label, 1_500).join("\n"),
            })),
          );
        expect(await sendRequest({ context: 400_000 })).to.include(output);
        // Tool output after the answer could pass for the user's words.
        expect(JSON.stringify(sentMessages)).to.include(`${output}"`);
      });
    }
  });
}
