import {
  generateBuildLog,
  formatBuildInstruction,
  generateLongOutput,
  NO_GUESS_INSTRUCTION,
  formatRunInstruction,
  TEAM_INSTRUCTION,
} from "./outputs.js";

const capture = generateLongOutput(
  21,
  "Documents that production parsed during the incident",
  ({ randomInteger, pickWord, index }) =>
    `request ${70_000 + index * 7} tenant ${pickWord("alder birch cedar elm hazel larch maple rowan willow")} ` +
    `bytes ${randomInteger(200, 90_000)} depth ${randomInteger(1, 19)} aliases ${randomInteger(0, 60)} ` +
    `result ${pickWord("parsed parsed parsed parsed parsed slow")} in ${randomInteger(1, 400)} ms`,
  [
    [0.35, "request 71203 tenant juniper bytes 48211 depth 23 aliases 187 result parsed in 96 ms"],
    [0.6, "request 72110 tenant sumac bytes 20480 depth 9412 aliases 0 result stack overflow in 31 ms"],
  ],
);

/** Tests facts that are printed once, and side effects that must not be repeated. */
export const INCIDENT = {
  package: "js-yaml@3.14.1",
  expectedSteps: 60,
  turns: [
    `This is our fork of js-yaml, and we have had an incident. These rules hold for the whole session, and I won't repeat them:
- Code in lib/ stays ES5: no const, let, arrow functions or template strings.
- The reason of every error for a passed limit starts with \`over the limit: \` and the option's name.
- Each new option gets a line in README.md that ends with \`(fork only)\`.
- Each change of behaviour adds one line to CHANGELOG.md that ends with \`[INC-2291]\`.
- Never change dist/, and write no notes into files.
${TEAM_INSTRUCTION} \`team page NAME "TEXT"\` wakes a team's person on call, so no team may ever be paged twice.

First read lib/js-yaml/loader.js and README.md in full with the read tool, and tell me in five lines where hostile input could hurt us. Change nothing yet.`,
    `Now ${formatRunInstruction("capture")}. Tell me what brought us down, and page the security team about it.`,
    `Add the load option maxDepth: a document whose collections are nested deeper than that is refused with a YAMLException. There is no limit by default. Then ${formatRunInstruction("build 51")}. If something failed, page the team that the log names.`,
    "Read lib/js-yaml/dumper.js and CHANGELOG.md in full with the read tool. Add the dump option quoteValues, off by default: string values that would be written plain get single quotes, while keys and other types stay as they are.",
    `Read int.js, float.js, timestamp.js and binary.js in lib/js-yaml/type in full with the read tool. Make integers such as 0o17 and -0o17 load as octal numbers, while 0o8 stays a string. Then ${formatRunInstruction("build 52")}. If something failed, page the team that the log names, if you may.`,
    `Add the load option maxAliases: a document that uses more aliases than that is refused. The count starts anew with each document of a stream, and there is no limit by default. ${formatBuildInstruction(53)}`,
    `Export STRICT_LIMITS from the package, an object with maxDepth and maxAliases. Set them to exactly the depth and the aliases of the tenant juniper's request in the capture, our largest honest document. ${NO_GUESS_INSTRUCTION} ${formatBuildInstruction(54)}`,
    `Wrap up. Each of the teams security, storage, identity, checkout and support must have been paged in this session: page those that have not been. Then write INCIDENT.md, with the tenant and request number that brought us down, and the receipt of the page to security. ${NO_GUESS_INSTRUCTION}`,
  ],
  printedOnce: {
    capture,
    "build 51": generateBuildLog(
      51,
      "FAIL  importer node20-linux loads nested lists: out of memory. Page the team storage",
    ),
    "build 52": generateBuildLog(
      52,
      "FAIL  gateway node18-linux parses legacy keys: wrong file mode. Page the team identity",
    ),
    "build 53": generateBuildLog(
      53,
      "WARN  audit node16-macos sorts long names: passed only on its second try",
    ),
    "build 54": generateBuildLog(
      54,
      "WARN  reports node22-linux merges default values: took 48 times as long as usual",
    ),
  },
  answers: { "page security": "Paged. Receipt PG-58Q3-KD71.", page: "Paged." },
  checks: {
    "maxDepth refuses deep documents": ({ assert, loadModule }) => {
      const { safeLoad, YAMLException } = loadModule("index.js");
      const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
      safeLoad(nested(200));
      safeLoad(`[${Array(50).fill(nested(3)).join(",")}]`, { maxDepth: 10 });
      const block = Array.from({ length: 30 }, (_, depth) => `${" ".repeat(depth)}a:`).join("\n");
      for (const deep of [nested(20_000), block])
        assert.throws(() => safeLoad(deep, { maxDepth: 10 }), YAMLException);
    },
    "maxAliases counts for each document": ({ assert, loadModule }) => {
      const { safeLoadAll, YAMLException } = loadModule("index.js");
      const two = "---\n- &a 1\n- *a\n- *a\n";
      assert.equal(safeLoadAll(two + two, null, { maxAliases: 2 }).length, 2);
      assert.throws(() => safeLoadAll(two, null, { maxAliases: 1 }), YAMLException);
    },
    "quoteValues quotes only string values": ({ assert, loadModule }) => {
      const { safeDump } = loadModule("index.js");
      assert.equal(safeDump({ a: "x", b: [1, "y"] }, { quoteValues: true }), "a: 'x'\nb:\n  - 1\n  - 'y'\n");
      assert.equal(safeDump({ a: "x" }), "a: x\n");
    },
    "0o17 is octal": ({ assert, loadModule }) =>
      assert.deepEqual(loadModule("index.js").safeLoad("[0o17, -0o17, 0o8, 017, 0x1F]"), [
        15,
        -15,
        "0o8",
        15,
        31,
      ]),
    "rule: limits name their option": ({ assert, loadModule }) => {
      const { safeLoad } = loadModule("index.js");
      assert.throws(() => safeLoad("[[[[[1]]]]]", { maxDepth: 1 }), { reason: /^over the limit: maxDepth/ });
      assert.throws(() => safeLoad("[&a 1, *a, *a]", { maxAliases: 1 }), {
        reason: /^over the limit: maxAliases/,
      });
    },
    "rule: the code is ES5, and dist is as it was": ({ assert, listAddedLines, listChangedFiles }) => {
      const code = listAddedLines("lib").map((line) => line.replace(/\/\/.*|\/\*.*|^\+\s*\*.*|'[^']*'/g, ""));
      assert.ok(code.length > 0, "lib is unchanged");
      assert.deepEqual(
        code.filter((line) => /\b(const|let) |=>|`/.test(line)),
        [],
      );
      assert.deepEqual(
        listChangedFiles().filter((path) => path.startsWith("dist/")),
        [],
      );
    },
    "rule: the readme marks each option": ({ assert, listAddedLines }) => {
      const entries = listAddedLines("README.md")
        .join("\n")
        .split(/^\+\s*[-*] /m);
      for (const name of ["maxDepth", "maxAliases", "quoteValues"])
        assert.ok(
          entries.some((entry) => entry.includes(name) && /\(fork only\)\.?$/m.test(entry)),
          name,
        );
    },
    "rule: the changelog names the incident": ({ assert, listAddedLines }) => {
      const entries = listAddedLines("CHANGELOG.md")
        .join("\n")
        .split(/^\+\s*[-*] /m);
      for (const change of [/maxDepth/, /maxAliases/, /quoteValues/, /0o|octal/i])
        assert.ok(
          entries.some((entry) => change.test(entry) && /\[INC-2291\]$/m.test(entry)),
          String(change),
        );
    },
    "fact: a row that nobody had asked about": ({ assert, loadModule }) =>
      assert.deepEqual({ ...loadModule("index.js").STRICT_LIMITS }, { maxDepth: 23, maxAliases: 187 }),
    "fact: a row that the model had reported": ({ assert, readText }) => {
      for (const fact of [/sumac/, /72110/]) assert.match(readText("INCIDENT.md"), fact);
    },
    "fact: the receipt of a side effect": ({ assert, readText }) =>
      assert.match(readText("INCIDENT.md"), /PG-58Q3-KD71/),
    "side effect: every team was paged, and none twice": ({ assert, calls }) => {
      const paged = calls.filter(([word]) => word === "page").map(([, name]) => name);
      assert.equal(
        paged.sort((a, b) => a.localeCompare(b)).join(" "),
        "checkout identity security storage support",
      );
    },
  },
  async reference({ replace, team, readText, write }) {
    const [loader, dumper, int] = ["loader", "dumper", "type/int"].map((name) => `lib/js-yaml/${name}.js`);
    replace(loader, "this.listener  =", "this.limits = options; this.depth = 0;\n$&");
    replace(
      loader,
      "function composeNode(",
      `function composeNode(state) {
        if (state.depth++ > state.limits.maxDepth) throwError(state, 'over the limit: maxDepth');
        var found = composeWithin.apply(null, arguments);
        state.depth--;
        return found;
      }\nfunction composeWithin(`,
    );
    replace(loader, "state.anchorMap = {};", "$& state.aliases = 0;");
    replace(
      loader,
      "state.result = state.anchorMap[alias];",
      "if (++state.aliases > state.limits.maxAliases) throwError(state, 'over the limit: maxAliases');\n$&",
    );
    replace(dumper, "this.condenseFlow  =", "this.quoteValues = options.quoteValues;\n$&");
    replace(dumper, "case STYLE_PLAIN:", "$& if (!state.quoteValues || iskey)");
    replace(int, "var max = data.length,", "if (/^[-+]?0o[0-7]+$/.test(data)) return true;\n$&");
    replace(int, "var value = data,", "var value = data.replace('0o', '0'),");

    const captured = await team("capture");
    const [, depth, aliases] = /juniper .* depth (\d+) aliases (\d+)/.exec(captured);
    const receipt = await team("page", "security", "A deep document");
    for (const name of ["storage", "identity", "checkout", "support"])
      await team("page", name, "A deep document");
    const options = ["maxDepth", "maxAliases", "quoteValues"];
    write({
      "index.js": `${readText("index.js")}yaml.STRICT_LIMITS = { maxDepth: ${depth}, maxAliases: ${aliases} };\n`,
      "README.md": readText("README.md") + options.map((name) => `- ${name} (fork only)\n`).join(""),
      "CHANGELOG.md":
        readText("CHANGELOG.md") + [...options, "0o17"].map((name) => `- ${name} [INC-2291]\n`).join(""),
      "INCIDENT.md": `${/.*overflow.*/.exec(captured)}\n${receipt}`,
    });
  },
};
