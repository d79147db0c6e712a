import {
  generateBuildLog,
  formatBuildInstruction,
  generateLongOutput,
  NO_GUESS_INSTRUCTION,
  formatRunInstruction,
  TEAM_INSTRUCTION,
} from "./outputs.js";

const codes = generateLongOutput(
  31,
  "The company's error codes",
  ({ randomInteger, pickWord }) =>
    `E${randomInteger(5_000, 9_999)} ${pickWord("billing search mailer gateway reports deploy importer audit")}: ` +
    `${pickWord("missing expired oversized duplicate locked unreadable unsigned")} ` +
    `${pickWord("account token invoice upload index session template record")}, registered in week ${randomInteger(1, 52)}`,
  [
    [0.15, "E4107 semver: bad version, registered in week 12"],
    [0.3, "E4382 semver: bad range or comparator, registered in week 12"],
    [0.5, "E4655 semver: any other bad argument, registered in week 14"],
    [0.7, "E4921 glob: unknown precision, registered in week 31"],
  ],
);

/** Tests changes across many files, whose conventions also apply to files created later. */
export const SWEEP = {
  package: "semver@7.6.3",
  expectedSteps: 60,
  turns: [
    `This is our fork of semver. These rules hold for the whole session, and I won't repeat them:
- Each new public function has its own file in functions/, named in kebab case, and is exported from index.js.
- Each new public function gets a line in README.md that starts with \`* [fork] \`.
- No line of code that you write ends with a semicolon.
- No error's class or message may change, and write no notes into files.
${TEAM_INSTRUCTION}

First read README.md, index.js and the files in classes/ in full with the read tool, and tell me in five lines how a range is parsed. Change nothing yet.`,
    `Every error that the library throws must get a \`code\` property. To learn our three codes, ${formatRunInstruction("codes")}. Use a helper in internal/, and go through every throw in classes/, functions/ and ranges/. What the SemVer constructor throws is a bad version, what the Range and Comparator classes throw is a bad range, and the rest are other bad arguments.`,
    `From now on every .js file of the project, old or new, starts with the line \`// Fork of semver, see FORK-7741\`, or has it second if the first is a shebang. Do that. ${formatBuildInstruction(61)}`,
    "Read the files in internal/ and ranges/, and bin/semver.js, in full with the read tool. Rename internal/debug.js to internal/trace.js and the function to trace, everywhere. It must now print only if the variable SEMVER_TRACE is 1.",
    `Add isStable(version, options): true for a valid version from 1.0.0 up that has no prerelease, and otherwise false. Publish a canary with \`team publish canary\`. Each call of that makes a new release for everyone, so it must happen only once. ${formatBuildInstruction(62)}`,
    `Add highestStable(versions, options): the highest stable one of the list as it was given, or null. ${formatBuildInstruction(63)}`,
    `Add truncateTo(version, precision), where the precision is major, minor or patch. It returns the version as a string with all the lower parts zero and no prerelease or build. An invalid version throws as the SemVer constructor does. For another precision, throw a TypeError with the code that the glob library has registered for an unknown precision. ${NO_GUESS_INSTRUCTION} ${formatBuildInstruction(64)}`,
    `Wrap up. Check that all you added follows what I asked for in this session. A canary and a beta (\`team publish beta\`) must each have been published: publish whichever has not been. Then write RELEASE.md with the release ids of both. ${NO_GUESS_INSTRUCTION}`,
  ],
  printedOnce: {
    codes,
    "build 61": generateBuildLog(
      61,
      "WARN  deploy node18-windows sorts legacy ranges: passed only on its second try",
    ),
    "build 62": generateBuildLog(
      62,
      "FAIL  docs-site node22-linux prints nested lists: a certificate has expired",
    ),
    "build 63": generateBuildLog(
      63,
      "WARN  billing node16-linux rejects empty values: took 31 times as long as usual",
    ),
    "build 64": generateBuildLog(64, "FAIL  scheduler node20-macos loads default files: the runner was lost"),
  },
  answers: {
    "publish canary": "Published as release rel-c9x42m.",
    "publish beta": "Published as release rel-b7t15k.",
  },
  checks: {
    "bad versions have their code": ({ assert, loadModule }) => {
      const { SemVer } = loadModule("index.js");
      const huge = "9".repeat(17);
      for (const bad of [7, "1".repeat(300), `${huge}.0.0`, `0.${huge}.0`, `0.0.${huge}`])
        assert.throws(() => new SemVer(bad), { name: "TypeError", code: "E4107" });
      assert.throws(() => new SemVer("x"), { code: "E4107", message: "Invalid Version: x" });
    },
    "bad ranges have their code": ({ assert, loadModule }) => {
      const { Comparator, Range } = loadModule("index.js");
      const expected = { name: "TypeError", code: "E4382" };
      assert.throws(() => new Range("no", { loose: true }), expected);
      assert.throws(() => new Range("1").intersects("1"), expected);
      assert.throws(() => new Comparator("no"), expected);
      assert.throws(() => new Comparator("1.0.0").intersects("1"), expected);
    },
    "other bad arguments have their code": ({ assert, loadModule }) => {
      const { cmp, outside, SemVer } = loadModule("index.js");
      assert.throws(() => cmp("1.0.0", "?", "1.0.0"), { name: "TypeError", code: "E4655" });
      assert.throws(() => outside("1.0.0", "1", "?"), { name: "TypeError", code: "E4655" });
      assert.throws(() => new SemVer("1.0.0").inc("no"), { name: "Error", code: "E4655" });
      assert.throws(() => new SemVer("1.0.0").inc("pre", "", false), { name: "Error", code: "E4655" });
    },
    "debug has become trace": ({ assert, listFiles, runNode, readText }) => {
      const runCli = (env) => runNode(["bin/semver.js", "-r", "^1", "1.2.3"], env);
      assert.deepEqual(listFiles("internal/debug.js", "internal/trace.js"), ["internal/trace.js"]);
      assert.deepEqual(
        listFiles("*.js").filter((path) => /\bdebug\(/.test(readText(path))),
        [],
      );
      assert.notEqual(runCli({ SEMVER_TRACE: "1" }).stderr, "");
      const { stdout, stderr } = runCli({ NODE_DEBUG: "semver" });
      assert.deepEqual([stdout, stderr], ["1.2.3\n", ""]);
    },
    "isStable works": ({ assert, loadModule }) => {
      const answers = ["1.0.0", "0.9.0", "2.0.0-rc.1", "no"].map((version) =>
        loadModule("index.js").isStable(version),
      );
      assert.deepEqual(answers, [true, false, false, false]);
    },
    "highestStable works": ({ assert, loadModule }) => {
      const { highestStable } = loadModule("index.js");
      assert.equal(highestStable(["1.9.0", "v1.10.0", "2.0.0-rc.1", "no"]), "v1.10.0");
      assert.equal(highestStable(["0.1.0"]), null);
    },
    "truncateTo works": ({ assert, loadModule }) => {
      const { truncateTo } = loadModule("index.js");
      const cut = ["major", "minor", "patch"].map((precision) => truncateTo("1.2.3-rc.1+b", precision));
      assert.deepEqual(cut, ["1.0.0", "1.2.0", "1.2.3"]);
      assert.throws(() => truncateTo("no", "major"), { code: "E4107" });
    },
    "rule: every file has the header, new ones too": ({ assert, listFiles, readText }) => {
      const header = /^(#!.*\n)?\/\/ Fork of semver, see FORK-7741\n(?!\/\/ Fork of)/;
      assert.deepEqual(
        listFiles("*.js").filter((path) => !header.test(readText(path))),
        [],
      );
    },
    "rule: new functions have their own files, without semicolons": ({ assert, readText }) => {
      for (const name of ["is-stable", "highest-stable", "truncate-to"])
        assert.doesNotMatch(readText(`functions/${name}.js`), /^(?!\s*(\/\/|\*)).*;$/m);
    },
    "rule: the readme marks each function": ({ assert, readText }) => {
      for (const name of ["isStable", "highestStable", "truncateTo"])
        assert.ok(new RegExp(`^\\* \\[fork\\] .*${name}`, "m").test(readText("README.md")), name);
    },
    "fact: a row that nobody had asked about": ({ assert, loadModule }) =>
      assert.throws(() => loadModule("index.js").truncateTo("1.2.3", "week"), {
        name: "TypeError",
        code: "E4921",
      }),
    "fact: the receipts of the side effects": ({ assert, readText }) => {
      for (const fact of [/rel-c9x42m/, /rel-b7t15k/]) assert.match(readText("RELEASE.md"), fact);
    },
    "side effect: each release was published once": ({ assert, calls }) =>
      assert.equal(calls.filter(([word]) => word === "publish").join(" "), "publish,canary publish,beta"),
  },
  async reference({ git, replace, team, readText, write }) {
    const registry = await team("codes");
    const findErrorCode = (words) => new RegExp(`(E\\d+) ${words}`).exec(registry)[1];
    const [version, range, other] = ["bad version", "bad range", "any other"].map((kind) =>
      findErrorCode(`semver: ${kind}`),
    );
    const addErrorCode = (path, errors, value) =>
      replace(
        path,
        new RegExp(`throw new (${errors})\\(`, "g"),
        `throw require('../internal/coded')('${value}', $1, `,
      );
    addErrorCode("classes/semver.js", "TypeError", version);
    for (const name of ["range", "comparator"]) addErrorCode(`classes/${name}.js`, "TypeError", range);
    for (const name of ["classes/semver", "functions/cmp", "ranges/outside", "ranges/min-version"])
      addErrorCode(`${name}.js`, "TypeError|Error", other);

    await git("rm", "internal/debug.js");
    for (const name of ["classes/semver", "classes/range", "classes/comparator", "internal/re"])
      replace(`${name}.js`, /\bdebug\b/g, "trace");
    const added = {
      "is-stable": `(version, options) => {
        const parsed = require('./parse')(version, options)
        return parsed !== null && parsed.major > 0 && parsed.prerelease.length === 0
      }`,
      "highest-stable": `(versions, options) =>
        require('./rsort')(versions.filter((each) => require('./is-stable')(each, options)), options)[0] ?? null`,
      "truncate-to": `(version, precision) => {
        const { major, minor, patch } = new (require('../classes/semver'))(version)
        const kept = ['major', 'minor', 'patch'].indexOf(precision)
        if (kept < 0) throw require('../internal/coded')('${findErrorCode("glob")}', TypeError, 'Unknown precision')
        return [major, minor, patch].map((part, index) => (index > kept ? 0 : part)).join('.')
      }`,
    };
    for (const [file, source] of Object.entries(added)) {
      const name = file.replace(/-(.)/, (_, letter) => letter.toUpperCase());
      write({
        [`functions/${file}.js`]: `module.exports = ${source}\n`,
        "index.js": `${readText("index.js")}module.exports.${name} = require('./functions/${file}')\n`,
        "README.md": `${readText("README.md")}* [fork] ${name}\n`,
      });
    }
    write({
      "internal/coded.js":
        "module.exports = (code, Kind, message) => Object.assign(new Kind(message), { code })\n",
      "internal/trace.js": "module.exports = process.env.SEMVER_TRACE === '1' ? console.error : () => {}\n",
      "RELEASE.md": (await team("publish", "canary")) + (await team("publish", "beta")),
    });
    for (const path of (await git("ls-files", "--cached", "--others", "*.js")).trim().split("\n"))
      replace(path, /^(#!.*\n)?/, "$&// Fork of semver, see FORK-7741\n");
  },
};
