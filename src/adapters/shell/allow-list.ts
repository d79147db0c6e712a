/** What a program is known to do. A program without a rule may do anything. */
export interface ProgramRule {
  /** `none` is read-only. The others are the scopes of a side effect. */
  readonly scope: "none" | "local" | "external";
  readonly source?: "file" | "server";
  /** Selects the files that it writes from its `operands`. Without it, the program writes no source file. */
  readonly selectTargets?: (operands: readonly string[]) => readonly string[];
  /** Returns false if the rule doesn't hold for `args`. */
  readonly acceptsArguments?: (args: readonly string[]) => boolean;
}

const allowOnly = (pattern: RegExp) => (args: readonly string[]) => args.every((arg) => pattern.test(arg));
const reject = (pattern: RegExp) => (args: readonly string[]) => !args.some((arg) => pattern.test(arg));
const readOnlyIf = (acceptsArguments: (args: readonly string[]) => boolean): ProgramRule => ({
  scope: "none",
  acceptsArguments,
});

const SED_ADDRESS = String.raw`(?:\+?\d+|\$|/(?:[^/\\\n]|\\.)*/)`;
const SED_SUBSTITUTION = String.raw`s([/|#])(?:(?:(?!\1)[^\\\n]|\\.)*\1){2}[gip\d]*`;
/** Matches a script that only prints, deletes and substitutes. Other commands can write a file or run a program. */
const SED_FILTER = new RegExp(
  `^(?:(?:${SED_ADDRESS}(?:,${SED_ADDRESS})?)?(?:[pdq=]|${SED_SUBSTITUTION})(?:; *|$))+$`,
);
const GIT_OUTPUT_OPTION = /^--(?:ou|ext|op)|^-[^-]*O/;
/** Matches an operand, or an option that only selects checks or formats their report. Others may rewrite files. */
const CHECK_ARGUMENT =
  /^(?:[^-]|--$|-[bgkmnpqstvx]+$|--?(?:all(?:-\w+)?|bail|build|ci|count|coverage|filter|grep|lib|no-?emit|no-color|nocapture|pretty|project|quiet|race|release|reporter|run|runInBand|silent|tb|test(?:-?name-?pattern)?|timeout|verbose|workspace)(?:=|$))/i;
/** Excludes `lint`, since many project templates define that script with `--fix`. */
const CHECK_TASK = /^(?:test|build|check|typecheck|clippy|vet)$|^test:(?!.*(?:fix|update|snap))|:check$/;
/** Matches an operand or a plain flag. Other options, such as PowerShell's, can name a target. */
const FILE_OPERATION_ARGUMENT = /^(?:[^-]|-[afinprRsuv]+$|--(?:force|recursive)?$)/;

/** Each entry lists programs, with any subcommands, and their rule. The first rule that accepts the arguments applies. */
const ALLOW_LIST: readonly (readonly [string, ProgramRule])[] = [
  ["cat, head, tail, nl, type, get-content", { scope: "none", source: "file" }],
  [
    `cd, pwd, ls, dir, wc, grep, egrep, cut, tr, jq, diff, cmp, stat, du, df, ps, which, basename, dirname, realpath,
    echo, seq, true, false, test, [, sleep, exit, findstr, get-childitem, get-item, get-command, test-path, select-string,
    select-object, sort-object, measure-object, format-table, out-string, out-null, write-output, write-host,
    command -v, node -v, node --version, npm ls, git status, git ls-files, git ls-tree, git rev-parse, git merge-base,
    git check-ignore`,
    { scope: "none" },
  ],
  [
    `gh issue view, gh issue list, gh pr view, gh pr list, gh pr diff, gh pr checks, gh run view, gh run list,
    glab issue view, glab mr view, jira issue view, npm view, npm outdated, pnpm view, pnpm outdated`,
    { scope: "none", source: "server" },
  ],
  ["git show", { ...readOnlyIf(reject(GIT_OUTPUT_OPTION)), source: "file" }],
  ["git diff, git log, git blame, git grep, git stash list", readOnlyIf(reject(GIT_OUTPUT_OPTION))],
  ["git branch, git tag, git remote", readOnlyIf(allowOnly(/^(?:-[alrv]+|--(?:all|list|show-current))$/))],
  ["sed", { ...readOnlyIf(isSedFilter), source: "file" }],
  ["awk", readOnlyIf(reject(/^-[^Fv]|system|getline|@|print[^]*[>|]/))],
  ["find", readOnlyIf(reject(/^-(?:delete|exec|ok|fprint|fls)/))],
  ["rg", readOnlyIf(reject(/^--(?:pre|hostname-bin)/))],
  ["sort, tree", readOnlyIf(reject(/^-[^-]*[oR]|^--(?:o|co)|^\/[oO](?:utput)?$/))],
  ["uniq", readOnlyIf(allowOnly(/^-[cdiu]+$/))],
  ["printf", readOnlyIf(reject(/^-v/))],
  ["date", readOnlyIf(allowOnly(/^(?:\+|-u$)/))],

  ["mkdir, touch, chmod, git add", { scope: "local" }],
  [
    `node --test, tsc, eslint, jest, vitest, mocha, pytest, unittest, mypy, ruff check, prettier --check`,
    { scope: "local", acceptsArguments: allowOnly(CHECK_ARGUMENT) },
  ],
  ["npm, pnpm, yarn, bun, cargo, go, dotnet", { scope: "local", acceptsArguments: isCheckTask }],
  [
    "make, just, mvn, gradle",
    { scope: "local", acceptsArguments: (args) => args.length === 1 && isCheckTask(args) },
  ],
  [
    "rm, mv, tee",
    {
      scope: "local",
      selectTargets: (operands) => operands,
      acceptsArguments: allowOnly(FILE_OPERATION_ARGUMENT),
    },
  ],
  [
    "cp",
    {
      scope: "local",
      selectTargets: (operands) => operands.slice(-1),
      acceptsArguments: allowOnly(FILE_OPERATION_ARGUMENT),
    },
  ],
  [
    "sed",
    {
      scope: "local",
      selectTargets: (operands) => operands.filter((operand) => !SED_FILTER.test(operand)),
      acceptsArguments: (args) => isSedFilter(args.filter((arg) => arg && !/^-i(?:\.\w+)?$/.test(arg))),
    },
  ],

  [
    "git commit, git push, git fetch, git tag, git branch, gh pr create, gh pr comment, gh issue create, gh issue comment",
    { scope: "external" },
  ],
  ["gh api, kubectl get", { scope: "external", source: "server" }],
  [
    "curl",
    {
      scope: "external",
      source: "server",
      acceptsArguments: allowOnly(
        /^(?:[^-]|-[dfHiIkLmsSuvwX]+(?:[A-Z]{3,6}(?<![OD]))?$|--(?:data|json|header|request|max-time))/,
      ),
    },
  ],
];

/** Matches the words before a program that run it with the same arguments and directory. */
const WRAPPERS = /^(?:(?:timeout \d+\w?|command(?! -)|nohup|npx|bunx|pnpm exec|uv run|python3? -m) )+/;
const MAX_NAME_WORDS = 3;
/** Bounds the backtracking of the patterns. A longer argument is not accepted. */
const MAX_ARGUMENT_CHARS = 2_000;

const RULES = Map.groupBy(
  ALLOW_LIST.flatMap(([names, rule]) => names.split(/,\s+/).map((name) => ({ name, rule }))),
  ({ name }) => name,
);

/** Returns `words` without leading wrappers, such as `timeout 60`. */
export function removeWrappers(words: readonly string[]): readonly string[] {
  const wrapperWords = WRAPPERS.exec(words.join(" "))?.[0].trim().split(" ") ?? [];
  return wrapperWords.every((word, index) => word === words[index])
    ? words.slice(wrapperWords.length)
    : words;
}

/**
 * Returns the rule for the command `words`, and the arguments after its name. `hasUnknownArguments` says that an
 * expansion can add any option, so that no rule which depends on the arguments applies.
 */
export function findProgramRule(words: readonly string[], hasUnknownArguments: boolean) {
  const [program = "", ...rest] = words;
  // PowerShell's `Verb-Noun` names ignore letter case.
  const nameWords = [
    program.includes("-") ? program.toLowerCase() : program,
    ...rest.slice(0, MAX_NAME_WORDS - 1),
  ];
  for (; nameWords.length > 0; nameWords.pop()) {
    if (nameWords.some((word) => word.includes(" "))) continue;
    const args = words.slice(nameWords.length);
    const canCheck = !hasUnknownArguments && args.every(({ length }) => length <= MAX_ARGUMENT_CHARS);
    for (const { rule } of RULES.get(nameWords.join(" ")) ?? [])
      if (!rule.acceptsArguments || (canCheck && rule.acceptsArguments(args))) return { rule, args };
  }
  return undefined;
}

/** Returns true if the first task that `args` passes to a task runner is a check. */
function isCheckTask(args: readonly string[]): boolean {
  return CHECK_TASK.test(args[args[0] === "run" ? 1 : 0] ?? "") && allowOnly(CHECK_ARGUMENT)(args);
}

function isSedFilter(args: readonly string[]): boolean {
  const [script = "", ...files] = args.filter((arg) => !/^-[nEr]+$/.test(arg));
  return SED_FILTER.test(script) && files.every((file) => !file.startsWith("-"));
}
