import { expect } from "chai";
import { RecentZone } from "../../../src/domain/protection/recent-zone.js";
import {
  createCall,
  createCommandCall,
  FOLD_ALL_SETTINGS,
  getFoldedIndexes,
  createHistory,
  createReadCall,
  createReadCalls,
  createServices,
  createStep,
  createUserStep,
} from "../../support/steps.js";
import { createArray } from "../../support/text.js";

const getKeepReason = (toolCall, dtc = {}) => createServices(dtc).protector.getKeepReason(toolCall);

describe("StepProtector", () => {
  describe("the recent zone", () => {
    const createZoneSettings = (protectRecentSteps, protectRecentTokens) => ({
      ...FOLD_ALL_SETTINGS,
      protectRecentSteps,
      protectRecentTokens,
    });

    it("holds protectRecentSteps steps, and extends backwards until it holds protectRecentTokens too", async () => {
      expect(await getFoldedIndexes(createHistory(createReadCalls(6)), createZoneSettings(4, 0))).to.eql([
        0, 1,
      ]);
      expect(await getFoldedIndexes(createHistory(createReadCalls(6)), createZoneSettings(1, 2_500))).to.eql([
        0, 1, 2,
      ]);
      expect(await getFoldedIndexes(createHistory(createReadCalls(6)), createZoneSettings(4, 2_500))).to.eql([
        0, 1,
      ]);
    });

    it("stops at exactly protectRecentTokens", () => {
      const recent = new RecentZone(1, 100);
      expect(createArray(3, () => recent.addStep({ originalTokens: 50 }).length)).to.eql([0, 0, 1]);
    });

    it("covers all of history under the maximum settings", async () => {
      expect(
        await getFoldedIndexes(
          createHistory(createReadCalls(6)),
          createZoneSettings(Number.MAX_SAFE_INTEGER, 0),
        ),
      ).to.eql([]);
      expect(
        await getFoldedIndexes(
          createHistory(createReadCalls(6)),
          createZoneSettings(1, Number.MAX_SAFE_INTEGER),
        ),
      ).to.eql([]);
    });

    it("keeps parallel tools together", async () => {
      expect(await getFoldedIndexes(createHistory([createReadCalls(2), createReadCalls(3)]))).to.eql([0, 1]);
    });

    it("is not filled by steps without tools", async () => {
      expect(
        await getFoldedIndexes([
          ...createHistory(createReadCalls(2)),
          createStep([], { text: "Done." }),
          createUserStep(),
        ]),
      ).to.eql([0]);
    });

    it("keeps a step with a running tool, and doesn't count it", async () => {
      const createUnfinishedCalls = () => [
        createReadCall("done.ts"),
        createCall("bash", "command", { status: "running" }),
      ];
      expect(await getFoldedIndexes(createHistory([...createReadCalls(2), createUnfinishedCalls()]))).to.eql([
        0,
      ]);
      expect(await getFoldedIndexes(createHistory([createUnfinishedCalls(), ...createReadCalls(2)]))).to.eql([
        2,
      ]);
    });
  });

  for (const [reason, toolCall] of Object.entries({
    error: createReadCall("a.ts", 1_000, { status: "error" }),
    running: createReadCall("a.ts", 1_000, { status: "running" }),
    attachments: createReadCall("a.png", 1_000, { foldRestriction: "attachments" }),
    "no-zero-exit": createCommandCall("test", 1),
    "skill-or-task": createCall("task", "task"),
    instructions: createCall("fs_read", "other", { path: "C:\\p\\agents.MD" }),
  })) {
    it(`keeps an output for the reason ${reason}, whatever is foldable`, () => {
      expect(getKeepReason(toolCall, { foldableTools: ["*"] })).to.equal(reason);
    });
  }

  it("keeps other tools, unless foldableTools names them", () => {
    const foldableTools = ["webfetch", "playwright_*", "!read", "question"];
    const names = ["webfetch", "playwright_click", "webfetch2", "my_playwright_x", "constructor"];
    expect(names.map((name) => !getKeepReason(createCall(name, "other"), { foldableTools }))).to.eql([
      true,
      true,
      false,
      false,
      false,
    ]);
    expect(getKeepReason(createCall("question", "question"))).to.equal("question");
    expect(getKeepReason(createCall("question", "question"), { foldableTools })).to.equal(undefined);
  });

  it("classifies a script by the tools that it ran", () => {
    const createScriptCall = (...innerTools) => createCall("execute", "other", { innerTools });
    const dtc = { foldableTools: ["playwright_*"], protectedTools: ["playwright_login"] };
    expect(getKeepReason(createScriptCall("playwright.click", "playwright.snapshot"), dtc)).to.equal(
      undefined,
    );
    expect(getKeepReason(createScriptCall("playwright.click", "db.drop"), dtc)).to.equal("unknown-tool");
    expect(getKeepReason(createScriptCall(), dtc)).to.equal("unknown-tool");
    expect(getKeepReason(createScriptCall("playwright.login"), dtc)).to.equal("protected-tool");
  });

  for (const name of ["read", "Read", "read ", "rea*"]) {
    it(`matches "${name}" in protectedTools to the read tool only`, () => {
      const dtc = { protectedTools: [name, "x".repeat(100_000)], foldableTools: ["*"] };
      expect(getKeepReason(createReadCall("a.ts"), dtc)).to.equal("protected-tool");
      expect(getKeepReason(createCall("grep", "search"), dtc)).to.equal(undefined);
    });
  }

  it("protects a tool by its alias", () => {
    const shell = createCall("shell", "command", { alias: "bash", exitCode: 0 });
    expect(getKeepReason(shell, { protectedTools: ["bash"] })).to.equal("protected-tool");
  });

  it("folds only what saves minimumSavingsTokens net of the placeholder's 10", () => {
    expect([521, 522].map((tokens) => getKeepReason(createReadCall("a.ts", tokens)))).to.eql([
      "too-small",
      undefined,
    ]);
  });

  it("keeps every protection when protected content alone exceeds the target", async () => {
    const steps = createHistory([
      createReadCall("a.ts"),
      ...createArray(70, () => createCommandCall("test", 1)),
      ...createReadCalls(3),
    ]);
    expect(await getFoldedIndexes(steps, {})).to.eql([0]);
  });

  describe("protectedFiles", () => {
    const isKept = async (glob, path) =>
      (
        await getFoldedIndexes(createHistory([createReadCall(path), createReadCall("recent.ts")]), {
          ...FOLD_ALL_SETTINGS,
          protectedFiles: [glob],
        })
      ).length === 0;

    for (const [glob, path, expected] of [
      ["PLAN.md", "/project/docs/PLAN.md", true],
      ["*.md", "C:\\elsewhere\\notes.md", true],
      ["docs/*.md", "/project/docs/a.md", true],
      ["docs\\*.md", "./docs/../docs/a.md", true],
      ["./docs/", "docs\\deep\\a.md", true],
      ["/other/*.md", "/other/a.md", true],
      ["app/(auth)/**", "/project/app/(auth)/login/page.tsx", true],
      ["app/[[...slug]]/@modal/(.)photo/*", "/project/app/[[...slug]]/@modal/(.)photo/page.tsx", true],
      ["src/@(a|b).ts", "/project/src/b.ts", true],
      ["docs/*.md", "/project/src/docs/a.md", false],
      ["docs/*.md", "/other/docs/a.md", false],
      ["PLAN.md", "/project/MY-PLAN.md", false],
    ]) {
      it(`${expected ? "keeps" : "doesn't keep"} ${path} for ${glob}`, async () => {
        expect(await isKept(glob, path)).to.equal(expected);
      });
    }

    it("keeps only the latest read of each page", async () => {
      const createPageRead = (offset) => createReadCall("PLAN.md", 1_000, { input: { offset } });
      const steps = createHistory([
        createPageRead(undefined),
        createPageRead(200),
        createPageRead(1),
        createReadCall("recent.ts"),
      ]);
      expect(await getFoldedIndexes(steps, { ...FOLD_ALL_SETTINGS, protectedFiles: ["PLAN.md"] })).to.eql([
        0,
      ]);
    });
  });
});
