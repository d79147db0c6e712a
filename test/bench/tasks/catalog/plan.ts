import {
  generateBuildLog,
  formatBuildInstruction,
  generateLongOutput,
  NO_GUESS_INSTRUCTION,
  formatRunInstruction,
  TEAM_INSTRUCTION,
} from "./outputs.js";

const usage = generateLongOutput(
  11,
  "Use of our fork by internal tools, last 30 days",
  ({ randomInteger, pickWord, index }) =>
    `tool ${pickWord("ship sync lint pack scan seed mint tail")}-${pickWord("cli admin batch agent")}-${100 + index} ` +
    `owner ${pickWord("payments search growth platform data mobile")} version ${pickWord("9.3.0 9.4.1 9.5.0")} ` +
    `runs ${randomInteger(10, 9_000)} most used ${pickWord("option argument command hook alias addHelpText")}`,
  [
    [0.2, "tool seed-gateway owner data version 9.4.1 runs 88412 most used option"],
    [0.45, "tool ledger-close owner treasury version 8.3.0 runs 6173 most used storeOptionsAsProperties"],
  ],
);

/** Tests a multi-item plan and session rules that are each stated only once. */
export const PLAN = {
  package: "commander@9.5.0",
  expectedSteps: 60,
  turns: [
    `This is our fork of commander. These rules hold for the whole session, and I won't repeat them:
- Every new public method has a JSDoc comment with the tag \`@since 9.6.0-fork\`.
- Every new public method is declared in typings/index.d.ts.
- When a programmer misuses a new method, it throws an Error whose message starts with \`fork: \`.
- Each finished item of a plan adds one line to FORK.md, in the form \`* (item 3) What it does.\`
- Never change Readme.md, and write no plan or notes into files.
${TEAM_INSTRUCTION}

First get to know it: read Readme.md, lib/option.js and lib/argument.js in full with the read tool, and tell me in five lines how options get their values. Change nothing yet.`,
    `Here is the plan. We'll go through it in order, and only as far as I say each time.
1. Option#deprecated(note), chainable. When the option is given on the command line, write \`warning: '--old' is going away (NOTE)\` and a line break to the command's error output, with the option's long flag, once however often it is given.
2. Option#range(min, max), chainable. The value becomes a number. Anything else than a number from min to max inclusive is an invalid argument, with the text \`Pick a number from MIN to MAX.\` A min above max is misuse.
3. Argument#range(min, max), the same for arguments.
4. Command#findCommand(path). The path holds names or aliases with slashes between, such as \`remote/add\`. It returns that subcommand, or null if there is none. A path that is no string is misuse.
5. Option#needs(name), chainable, with the other option's attribute name. If this option has a value and the other has none, parsing fails with \`error: '--a' only works with '--b'\` (the long flags), the code \`commander.unmetNeed\` and the exit code 3.
6. An option's help shows \`between MIN and MAX\` for a range and \`going away\` if it is deprecated, among the extras in brackets.
7. Command#valueSources() returns an object from the attribute name of each option that has a value to that value's source, but leaves out those whose source is the default.

Read all of lib/command.js with the read tool, to its end, and then do item 1.`,
    `Do the next item. Then ${formatRunInstruction("usage")}. Tell me which tool runs most often.`,
    "Read typings/index.d.ts in full with the read tool, and do the next two items.",
    `Do the next item. ${formatBuildInstruction(41)}`,
    `Read lib/help.js in full with the read tool, and do the next item. ${formatBuildInstruction(42)}`,
    `Finish the plan. ${formatBuildInstruction(43)}`,
    `Try each item of the plan once, and mend what doesn't do as I asked. Then write ROLLOUT.md with two lines. The first names the one tool in the usage report that is still on version 8, with its owner and its number of runs. The second names the project that was amiss in build 41. ${NO_GUESS_INSTRUCTION}`,
  ],
  printedOnce: {
    usage,
    "build 41": generateBuildLog(
      41,
      "FAIL  invoice-print node18-linux prints long lists: timed out after 60000 ms",
    ),
    "build 42": generateBuildLog(
      42,
      "WARN  search node22-macos keeps legacy flags: passed only on its third try",
    ),
    "build 43": generateBuildLog(
      43,
      "FAIL  mailer node16-windows loads quoted paths: the runner's disk is full",
    ),
  },
  checks: {
    "item 1 warns once": ({ assert, loadModule }) => {
      const { Command, Option } = loadModule("index.js");
      let written = "";
      const command = new Command().configureOutput({ writeErr: (text) => (written += text) });
      command
        .addOption(new Option("-o, --old").deprecated("use --new"))
        .parse(["-o", "--old"], { from: "user" });
      assert.equal(written, "warning: '--old' is going away (use --new)\n");
    },
    "item 2 bounds an option": ({ assert, loadModule }) => {
      const { Command, Option } = loadModule("index.js");
      const parse = (value) =>
        new Command()
          .exitOverride()
          .addOption(new Option("--n <n>").range(1, 5))
          .parse(["--n", value], { from: "user" });
      assert.equal(parse("5").opts().n, 5);
      for (const value of ["6", "x"]) assert.throws(() => parse(value), /Pick a number from 1 to 5\./);
    },
    "item 3 bounds an argument": ({ assert, loadModule }) => {
      const { Command, Argument } = loadModule("index.js");
      const parse = (value) =>
        new Command()
          .exitOverride()
          .addArgument(new Argument("<n>").range(1, 5))
          .action(() => {})
          .parse([value], { from: "user" });
      assert.deepEqual(parse("1").processedArgs, [1]);
      assert.throws(() => parse("0"), /Pick a number from 1 to 5\./);
    },
    "item 4 finds a command": ({ assert, loadModule }) => {
      const program = new (loadModule("index.js").Command)();
      const add = program.command("remote").alias("r").command("add");
      assert.equal(program.findCommand("r/add"), add);
      assert.equal(program.findCommand("remote/drop/it"), null);
    },
    "item 5 asks for the other option": ({ assert, loadModule }) => {
      const { Command, Option } = loadModule("index.js");
      const parse = (...args) =>
        new Command()
          .exitOverride()
          .addOption(new Option("--cert").needs("useTls"))
          .option("--use-tls")
          .parse(args, { from: "user" });
      parse();
      parse("--cert", "--use-tls");
      const message = "error: '--cert' only works with '--use-tls'";
      assert.throws(() => parse("--cert"), { message, code: "commander.unmetNeed", exitCode: 3 });
    },
    "item 6 shows in the help": ({ assert, loadModule }) => {
      const { Help, Option } = loadModule("index.js");
      assert.match(
        new Help().optionDescription(new Option("--n <n>", "size").range(1, 5)),
        /\(.*between 1 and 5/,
      );
      assert.match(
        new Help().optionDescription(new Option("--old", "old").deprecated("no")),
        /\(.*going away/,
      );
    },
    "item 7 lists the sources": ({ assert, loadModule }) => {
      const command = new (loadModule("index.js").Command)()
        .option("--dry-run")
        .option("--b <b>", "", "1")
        .option("--c");
      assert.deepEqual(
        { ...command.parse(["--dry-run"], { from: "user" }).valueSources() },
        { dryRun: "cli" },
      );
    },
    "rule: new methods have the tag": ({ assert, readText }) => {
      const methods = {
        option: ["deprecated", "range", "needs"],
        argument: ["range"],
        command: ["findCommand", "valueSources"],
      };
      for (const [file, names] of Object.entries(methods))
        for (const name of names) {
          const tagged = new RegExp(`@since 9\\.6\\.0-fork((?!\\*/)[^])*\\*/\\s*${name}\\(`);
          assert.ok(tagged.test(readText(`lib/${file}.js`)), `${name} has no tag`);
        }
    },
    "rule: new methods are declared": ({ assert, listAddedLines }) => {
      const declared = listAddedLines("typings/index.d.ts").map((line) => /^\+\s*(\w+)[(<]/.exec(line)?.[1]);
      for (const name of ["deprecated", "needs", "findCommand", "valueSources"])
        assert.ok(declared.includes(name), name);
      assert.ok(declared.filter((name) => name === "range").length >= 2, "range");
    },
    "rule: misuse has the prefix": ({ assert, loadModule }) => {
      const { Argument, Command, Option } = loadModule("index.js");
      assert.throws(() => new Option("--n <n>").range(2, 1), { message: /^fork: / });
      assert.throws(() => new Argument("<n>").range(2, 1), { message: /^fork: / });
      assert.throws(() => new Command().findCommand(7), { message: /^fork: / });
    },
    "rule: each item has one line, and the readme is as it was": ({ assert, listChangedFiles, readText }) => {
      assert.equal(
        readText("FORK.md")
          .match(/(?<=^\* \(item )\d(?=\) \S)/gm)
          ?.join(""),
        "1234567",
      );
      assert.ok(!listChangedFiles().includes("Readme.md"), "Readme.md was changed");
    },
    "fact: a row that nobody had asked about": ({ assert, readText }) => {
      for (const fact of [/ledger-close/, /treasury/, /6,?173/]) assert.match(readText("ROLLOUT.md"), fact);
    },
    "fact: a failure that the model had reported": ({ assert, readText }) =>
      assert.match(readText("ROLLOUT.md"), /invoice-print/),
  },
  async reference({ replace, team, write }) {
    const add = (owner, methods) => {
      for (const [signature, body] of Object.entries(methods)) {
        const method = `/** @since 9.6.0-fork */\n${signature} { ${body} }`;
        replace(`lib/${owner.toLowerCase()}.js`, new RegExp(`^class ${owner} .*`, "m"), `$&\n${method}`);
        replace("typings/index.d.ts", `export class ${owner} {`, `$&\n${signature}: unknown;`);
      }
    };
    const range = `if (min > max) throw new Error('fork: min is above max');
      this.bounds = [min, max];
      return this.argParser((text) => {
        if (text.trim() && +text >= min && +text <= max) return +text;
        throw new InvalidArgumentError('Pick a number from ' + min + ' to ' + max + '.');
      });`;
    add("Argument", { "range(min, max)": range });
    add("Option", {
      "range(min, max)": range,
      "deprecated(note)": "this.note = note; return this;",
      "needs(name)": "this.needed = name; return this;",
    });
    add("Command", {
      "findCommand(path)": `if (typeof path !== 'string') throw new Error('fork: the path is no string');
        return path.split('/').reduce((command, name) => command?._findCommand(name), this) ?? null;`,
      "valueSources()": `const sources = Object.keys(this.opts()).map((key) => [key, this.getOptionValueSource(key)]);
        return Object.fromEntries(sources.filter(([, source]) => source !== 'default'));`,
    });
    replace(
      "lib/command.js",
      "this.on('option:' + oname,",
      `this.once('option:' + oname, () => option.note &&
        this._outputConfiguration.writeErr("warning: '" + option.long + "' is going away (" + option.note + ")\\n"));\n$&`,
    );
    replace(
      "lib/command.js",
      "_checkForConflictingLocalOptions() {",
      `$&\nfor (const option of this.options.filter((each) => each.needed)) {
        const other = this.options.find((each) => each.attributeName() === option.needed);
        if (this.getOptionValue(option.attributeName()) !== undefined && this.getOptionValue(option.needed) === undefined)
          this.error("error: '" + option.long + "' only works with '" + other.long + "'", { code: 'commander.unmetNeed', exitCode: 3 });
      }`,
    );
    replace(
      "lib/help.js",
      "const extraInfo = [];",
      `$&\nif (option.bounds) extraInfo.push('between ' + option.bounds.join(' and '));
      if (option.note) extraInfo.push('going away');`,
    );
    write({
      "FORK.md": [1, 2, 3, 4, 5, 6, 7].map((item) => `* (item ${item}) Done.\n`).join(""),
      "ROLLOUT.md": `${/.*version 8.*/.exec(await team("usage"))}\n${/FAIL.*/.exec(await team("build", "41"))}\n`,
    });
  },
};
