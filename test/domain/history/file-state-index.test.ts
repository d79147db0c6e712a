import { expect } from "chai";
import { UnbashCommandAnalyzer } from "../../../src/adapters/shell/unbash-command-analyzer.js";
import { FileStateIndex } from "../../../src/domain/history/file-state-index.js";
import { toPathKey } from "../../../src/domain/history/path-key.js";
import {
  createCall,
  createCommandCall,
  createEditCall,
  createReadCall,
  createStep,
  createWriteCall,
} from "../../support/steps.js";

const createPageRead = (first, last, rest = {}) =>
  createReadCall("a", 100, { lines: { first, last, truncated: false, endsFile: false, ...rest } });
const createTruncatedRead = () => ({
  ...createPageRead(1, 1, { endsFile: true }),
  output: "1: x... (line truncated to 2000 chars)",
});
const createPatchCall = (...effects) => createCall("patch", "change", { effects });

function createIndex(steps) {
  const fileStates = new FileStateIndex("/project", undefined, new UnbashCommandAnalyzer());
  for (const calls of steps) fileStates.addStep(createStep(calls));
  return fileStates;
}

/** Returns the indexes of the calls that make up the current content of `path`. */
function getCurrentCallIndexes(steps, path = "a") {
  const [file] = createIndex(steps).findFilesByKey(toPathKey(path, undefined));
  return file.currentCopies.map((copy) => steps.flat().indexOf(copy.call));
}

describe("FileStateIndex", () => {
  for (const [title, steps, expectedIndexes] of [
    [
      "a write and every later change",
      [
        createPageRead(1, 9),
        createWriteCall("a"),
        createEditCall("/project/a"),
        createEditCall("b"),
        createEditCall("./a"),
      ],
      [1, 2, 4],
    ],
    [
      "pages that a later one doesn't cover",
      [createPageRead(1, 50), createPageRead(40, 90), createPageRead(30, 95)],
      [0, 2],
    ],
    [
      "a change that an older page still needs",
      [createPageRead(1, 50), createPageRead(60, 70), createEditCall("a"), createPageRead(60, 80)],
      [0, 2, 3],
    ],
    [
      "no change from before its oldest page",
      [createPageRead(1, 50), createEditCall("a"), createPageRead(1, 60)],
      [2],
    ],
    [
      "only a later read of the whole file",
      [createPageRead(1, 500), createEditCall("a"), createPageRead(1, 20, { endsFile: true })],
      [2],
    ],
    [
      "both of a read and a write that ran in parallel",
      [[createWriteCall("a"), createPageRead(1, 9)]],
      [1, 0],
    ],
    [
      "all of a file beside a later page of it",
      [createPageRead(1, 300, { endsFile: true }), createPageRead(281, 290)],
      [0, 1],
    ],
    [
      "a write beside a read with truncated lines",
      [createWriteCall("a"), createTruncatedRead(), createTruncatedRead()],
      [0, 2],
    ],
    ["nothing that failed", [createPageRead(1, 9), { ...createWriteCall("a"), status: "error" }], [0]],
    ["nothing after a delete", [createWriteCall("a"), createPatchCall({ kind: "delete", file: "a" })], []],
    [
      "nothing after a move",
      [createWriteCall("a"), createPatchCall({ kind: "edit", file: "a", movedTo: "b" })],
      [],
    ],
  ]) {
    it(`keeps as current ${title}`, () => expect(getCurrentCallIndexes(steps)).to.eql(expectedIndexes));
  }

  it("matches Windows paths in any letter case and with either separator", () => {
    expect(
      getCurrentCallIndexes([createWriteCall("C:\\Shop\\a.ts"), createEditCall("c:/shop/A.ts")], "a.ts"),
    ).to.eql([0, 1]);
  });

  it("links each copy to the next change of its file, also across a newer read", () => {
    const steps = [
      createPageRead(1, 9),
      createPageRead(1, 9),
      createPatchCall({ kind: "edit", file: "b" }, { kind: "edit", file: "a" }),
      createEditCall("b"),
    ];
    const fileStates = createIndex(steps);
    const next = steps.map((toolCall) =>
      fileStates.getCopies(toolCall).map(({ nextChange }) => steps.indexOf(nextChange)),
    );
    expect(next).to.eql([[2], [2], [3, -1], [-1]]);
  });

  it("links a copy to a change under a possible alias of its file", () => {
    const output = "1: export const limit = 10;\n2: export const retries = 3;";
    const isLinked = (...steps) => createIndex(steps).getCopies(steps[0])[0].nextChange === steps.at(-1);
    const createUnreadEdit = (replacedText) =>
      createPatchCall({ kind: "edit", file: "link.ts", replacedText });
    expect(isLinked(createReadCall("README.md"), createEditCall("readme.md"))).to.equal(true);
    expect(isLinked(createReadCall("a.ts", 9, { output }), createUnreadEdit("const limit = 10;"))).to.equal(
      true,
    );
    expect(
      isLinked(
        createReadCall("a.ts", 9, { output }),
        createReadCall("link.ts", 9, { output }),
        createEditCall("link.ts"),
      ),
    ).to.equal(true);
    expect(isLinked(createReadCall("a.ts", 9, { output }), createUnreadEdit("const other = 10;"))).to.equal(
      false,
    );
    expect(
      isLinked(createReadCall("a.ts", 9, { output }), createReadCall("b.ts"), createEditCall("b.ts")),
    ).to.equal(false);
  });

  it("finds files by path suffix, including those added after the last look-up", () => {
    const fileStates = createIndex([createReadCall("a/index.ts"), createReadCall("b/index.ts")]);
    const findPaths = (end) => fileStates.findFilesByKey(toPathKey(end, undefined)).map(({ path }) => path);
    expect(findPaths("./B/index.ts")).to.eql(["/project/b/index.ts"]);
    fileStates.addStep(createStep(createReadCall("c/b/index.ts")));
    expect(findPaths("b/index.ts")).to.eql(["/project/b/index.ts", "/project/c/b/index.ts"]);
    expect(findPaths("dex.ts")).to.eql([]);
  });

  it("returns the first call that may have changed a copy, up to maxStep", () => {
    const steps = [
      createReadCall("b"),
      createCommandCall("git stash", 0),
      createReadCall("a"),
      createCommandCall("ls", 0),
      createCommandCall("git pull", 0),
      createCommandCall("git stash", 0),
    ];
    const fileStates = createIndex(steps);
    const answers = steps
      .slice(2)
      .map(({ step: now }) => steps.indexOf(fileStates.findUntrackedWrite(steps[2], now)));
    expect(answers).to.eql([-1, -1, 4, 4]);
  });

  describe("with the host's snapshots", () => {
    /** Returns the tool that may have changed the file of `copy`. Each of `steps` is `[calls, changedFiles]`. */
    function findWritingTool(copy, ...steps) {
      const fileStates = createIndex([copy]);
      for (const [calls, changedFiles] of steps) fileStates.addStep(createStep(calls, { changedFiles }));
      return fileStates.findUntrackedWrite(copy, Infinity)?.tool;
    }
    const createTaskCall = () => createCall("task", "task", { input: { subagent_type: "general" } });
    const createSuccessfulCommand = (text) => createCommandCall(text, 0);

    for (const [title, path, steps, expectedTool] of [
      [
        "follows the snapshot even after a command that writes no content",
        "run.sh",
        [[createSuccessfulCommand("chmod +x *.sh"), ["run.sh"]]],
        "bash",
      ],
      [
        "excludes installed packages",
        "node_modules/a/b.js",
        [[createSuccessfulCommand("git stash"), undefined]],
        undefined,
      ],
      ["attributes a change to a sub-agent", "a.ts", [[createTaskCall(), ["a.ts"]]], "task"],
      [
        "attributes a change even to a build",
        "a.ts",
        [[createSuccessfulCommand("make"), ["/project/a.ts"]]],
        "bash",
      ],
      [
        "attributes a change to the call that targeted the file",
        "a.ts",
        [[[createSuccessfulCommand("rm a.ts; ls"), createTaskCall()], ["a.ts"]]],
        "bash",
      ],
      [
        "attributes a change to a background process",
        "a.ts",
        [
          [createSuccessfulCommand("./watch &"), []],
          [createReadCall("b.ts"), ["a.ts"]],
        ],
        "bash",
      ],
      [
        "attributes a change to an edit through a link",
        "a.ts",
        [[createEditCall("link.ts"), ["a.ts"]]],
        "edit",
      ],
      [
        "rules out a sub-agent and a tree-wide command",
        "a.ts",
        [[[createTaskCall(), createSuccessfulCommand("git stash")], ["b.ts"]]],
        undefined,
      ],
      [
        "attributes a change to a tracked edit",
        "a.ts",
        [[[createEditCall("a.ts"), createSuccessfulCommand("npm test")], ["a.ts"]]],
        undefined,
      ],
      [
        "rules out a write to a file that a snapshot has listed before",
        "a.ts",
        [
          [createEditCall("a.ts"), ["a.ts"]],
          [createSuccessfulCommand("sed -i s/a/b/ a.ts"), []],
        ],
        undefined,
      ],
      [
        "does not rule out a write to a file that git may ignore",
        ".env",
        [[createSuccessfulCommand("echo A=1 >> .env"), []]],
        "bash",
      ],
      [
        "ignores snapshots for a file whose edit they missed",
        "a.ts",
        [
          [createEditCall("a.ts"), []],
          [createTaskCall(), []],
        ],
        "task",
      ],
      [
        "ignores snapshots that have missed every edit",
        "a.ts",
        [
          [createEditCall("b.ts"), []],
          [createTaskCall(), []],
        ],
        "task",
      ],
      [
        "attributes a change to a formatter beside an edit",
        "a.ts",
        [[[createEditCall("a.ts"), createSuccessfulCommand("npm run format")], ["a.ts"]]],
        "bash",
      ],
      [
        "resolves snapshot paths from a repository's root",
        "a.ts",
        [[createSuccessfulCommand("make"), ["project/a.ts"]]],
        "bash",
      ],
      [
        "ignores snapshots outside the project",
        "/etc/hosts",
        [[createSuccessfulCommand("./block /etc/hosts"), []]],
        "bash",
      ],
    ]) {
      it(title, () => expect(findWritingTool(createReadCall(path), ...steps)).to.equal(expectedTool));
    }
  });
});
