import { homedir } from "node:os";
import { expect } from "chai";
import { ContentMeter } from "../../../src/adapters/opencode/shared/content-meter.js";
import { V1Translator } from "../../../src/adapters/opencode/v1/v1-translator.js";
import { V2Translator } from "../../../src/adapters/opencode/v2/v2-translator.js";
import { createArray } from "../../support/text.js";
import * as v1 from "../../support/v1-messages.js";
import * as v2 from "../../support/v2-messages.js";

const METER = new ContentMeter({ estimateTokens: (text) => text.length / 3.4 });
const HEADER = `Index: /p/a.ts\n${"=".repeat(67)}\n--- /p/a.ts\n+++ /p/a.ts\n`;
const formatDiff = (...rows) => `${HEADER}${rows.join("\n")}\n`;
const formatPatch = (...rows) => ["*** Begin Patch", ...rows, "*** End Patch"].join("\n");

/** For each host, creates a call from an input, the recorded diffs, and an output or error. */
const HOSTS = {
  "OpenCode 1"(tool, { path: filePath, ...input }, { diffs = [], output = "ok", error } = {}) {
    const files = diffs.map((patch) => ({ patch }));
    const metadata = tool === "patch" ? { files } : { filediff: files[0] };
    const state = error ? { status: "error", error } : { metadata };
    const part = v1.createToolCall(
      tool.replace("patch", "apply_patch"),
      { filePath, ...input },
      output,
      state,
    );
    return new V1Translator(METER).toSteps(v1.createResponse(part))[0].calls[0];
  },
  "OpenCode 2"(tool, input, { diffs = [], output = "ok", error } = {}) {
    const done = {
      metadata: { files: diffs.map((patch) => ({ patch })) },
      content: [{ type: "text", text: output }],
    };
    const stored = v2.createHistory([
      v2.createToolCall(tool, input, error ? { status: "error", error: { message: error } } : done),
    ]);
    return new V2Translator(METER, stored).toTranscript(v2.createHookEvent(stored).messages).steps[1]
      .calls[0];
  },
};

for (const [host, createCall] of Object.entries(HOSTS)) {
  describe(`a file change on ${host}`, () => {
    const createEdit = (oldString, newString, diff?, rest?) =>
      createCall("edit", { path: "a.ts", oldString, newString, ...rest }, { diffs: diff && [diff] });

    it("formats an edit as a diff, with each unchanged line once", () => {
      const lines = createArray(30, (index) => `line ${index}`);
      const call = createEdit(lines.join("\n"), lines.with(10, "ten").toSpliced(20, 1).join("\n"));
      const same = lines.map((line) => ` ${line}`);
      expect(call.getContent().split("\n")).to.eql(
        same.with(20, "-line 20").toSpliced(10, 1, "-line 10", "+ten"),
      );
      expect(call.changeTokens).to.be.within(METER.measureText(call.getContent()), call.inputTokens - 30);
    });

    it("keeps the input's indentation if the recorded diff differs only by stripped indentation", () => {
      for (const [call, content] of [
        [
          createEdit(
            "    a();",
            "    b();\n    c();",
            formatDiff("@@ -4,2 +4,3 @@", " x();", "-a();", "+b();", "+c();"),
          ),
          "-    a();\n+    b();\n+    c();",
        ],
        [createEdit("8", "90", formatDiff("@@ -4,1 +4,1 @@", "-x = 8;\r", "+x = 90;\r")), "-8\n+90"],
        [
          createEdit("a", "bb", formatDiff("@@ -1,2 +1,2 @@", "-a(a)", "-[a]", "+bb(bb)", "+[bb]"), {
            replaceAll: true,
          }),
          "@@ every occurrence\n-a\n+bb",
        ],
      ])
        expect([call.getContent(), call.differsFromInput]).to.eql([content, false]);
    });

    it("shows the line that a fuzzy match deleted, with the file's indentation", () => {
      const diff = formatDiff("@@ -7,4 +7,3 @@", " if (a) {", "-  one();", "-  two();", "+  uno();", " }");
      const call = createEdit("  if (a) {\n    one();\n  }", "  if (a) {\n    uno();\n  }", diff);
      expect(call.getContent()).to.equal(
        "@@ line 7\n   if (a) {\n-    one();\n-    two();\n+    uno();\n   }",
      );
      expect(call.differsFromInput).to.equal(true);
    });

    it("shows and measures a formatter's changes", () => {
      const quoted = createEdit("a('x')", "b('x')", formatDiff("@@ -1,1 +1,1 @@", "-a('x')", '+b("x")'));
      expect(quoted.getContent()).to.match(/^@@ line 1 \(indentation .*\)\n-a\('x'\)\n\+b\("x"\)$/);
      const rows = createArray(200, (index) => [`-let  v${index}`, `+let v${index}`]).flat();
      const whole = createEdit("v0", "w0", formatDiff("@@ -1,200 +1,200 @@", ...rows));
      expect(whole.changeTokens).to.equal(METER.measureText(whole.getContent()));
    });

    it("uses the recorded diff for an unknown input format, or else the input, marked as uncertain", () => {
      const input = { path: "a.ts", edits: [{ at: "4#f1", text: "new" }] };
      const recorded = createCall("edit", input, { diffs: [formatDiff("@@ -4,1 +4,1 @@", "-old", "+new")] });
      expect(recorded.getContent()).to.match(/\n-old\n\+new$/);
      expect(recorded.getFileEffects()).to.eql([{ kind: "edit", file: "a.ts" }]);
      expect(createCall("edit", input).getContent()).to.include('"text":"new"');
      expect(createCall("edit", input).getFileEffects()[0].isUncertain).to.equal(true);
    });

    it("formats a patch with relative paths and each file's recorded diff", () => {
      const createSections = (from, added) =>
        [
          [`*** Update File: ${from}a.ts`, `*** Move to: ${from}b.ts`, "@@", '-"/p/x"', '+"/p/y"'],
          [`*** Add File: ${from}c.ts`, added, "*** Delete File: /other/d.ts"],
        ].flat();
      const diffs = [
        formatDiff("@@ -1,1 +1,1 @@", '-"/p/x"', '+"/p/y"'),
        formatDiff("@@ -0,0 +1,1 @@", "+a b"),
        formatDiff("@@ -1,1 +0,0 @@", "-d"),
      ];
      const call = createCall(
        "patch",
        { patchText: formatPatch(...createSections("/p/", "+a    b")) },
        { diffs },
      );
      expect(call.getContent("/p")).to.equal(formatPatch(...createSections("", "+a b")));
    });

    it("parses every patch header that a host accepts, but none within file content", () => {
      const patchText = formatPatch(
        " *** Update File:a.ts\r",
        "@@",
        " *** Add File: quoted",
        "+*** Add File: added",
        "  *** Delete File: b.ts",
      );
      expect(
        createCall("patch", { patchText })
          .getFileEffects()
          .map(({ file }) => file),
      ).to.eql(["a.ts", "b.ts"]);
    });

    it("marks a failed change as uncertain only if it may have started writing", () => {
      const input = { path: "a.ts", oldString: "a", newString: "b" };
      const patch = { patchText: formatPatch("*** Delete File: a.ts") };
      const isUncertain = (tool, args, error) =>
        createCall(tool, args, { error }).getFileEffects()[0].isUncertain;
      expect(
        isUncertain("patch", patch, "Failed to write b: EEXIST. Completed before failure: a.ts"),
      ).to.equal(true);
      expect(isUncertain("edit", input, "Tool execution aborted")).to.equal(true);
      expect(isUncertain("patch", patch, "patch verification failed: no hunks found")).to.equal(undefined);
      expect(isUncertain("edit", input, "Could not find oldString in abort.ts.")).to.equal(undefined);
    });

    it("parses a read of an empty file, and expands ~ in its path", () => {
      const output = host.endsWith("1")
        ? `<path>${homedir()}/a.ts</path>\n<type>file</type>\n<content>\n\n\n(End of file - total 0 lines)\n</content>`
        : "Read file ~/a.ts, 0 lines";
      const call = createCall("read", { path: "~/a.ts" }, { output });
      expect(call.getLineRange()).to.include({ first: 1, endsFile: true });
      expect(call.getFileEffects()).to.eql([{ kind: "read", file: `${homedir()}/a.ts` }]);
    });
  });
}
