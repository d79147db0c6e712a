/** `list` is any text whose most important lines come first. */
export type TextKind = "command" | "matches" | "document" | "diff" | "list";

/** One group of candidate lines for an excerpt. */
interface LineSelector {
  /** Highest priority first. */
  readonly indexes: Iterable<number>;
  readonly maxLineTokens: number;
  /** The fraction that it may use of the tokens which earlier selectors leave. */
  readonly fraction?: number;
}

type Lines = readonly string[];
type LinePredicate = (line: string, index: number) => boolean;

/** Above the hosts' own limit on an output. */
const MAX_SEARCHED_LINES = 3_000;
const MAX_SEARCHED_CHARS = 300;
const MAX_TOTALS_CHARS = 120;

export const LINE_NUMBER = /^\d+[:|](?: |$)/;
const ALPHANUMERIC = /[\p{L}\p{N}]/u;

/** Matches passing tests, whose names may mention errors, and stack frames and echoed commands. */
const NOISE = /^\s*(?:[✓✔√]|ok\b|(?:--- )?PASS|at \S|[>$] )|(?:\.\.\. ok|\bPASSED\b.*)$/;
const ERROR_LABEL =
  /\b(?:FAIL|ERROR|FATAL|PANIC)|(?:Error|Exception|\berror(?:\[\w+\]| \w+)?|\bfatal|\bpanic):|^\s*(?:[✗✘✖×❌]|not ok)/;
const STACK_TRACE =
  /^\W*(?:traceback|stack ?trace|(?:unhandled |uncaught )?exception|fatal|failed|thread .* panicked)\b/i;
/** Matches `file:line:` or a leading upper-case word, which tools emit in any locale. */
const DIAGNOSTIC = /\.\w+(?::\d+(?::\d+)?:|\(\d+,\d+\):) \S|^\p{Lu}{4,}(?::| \()/u;
const FAILURE_WORD =
  /(?<![\w/.-])(?<!\b(?:0|no) )(?:errors?|err!|fail(?:s|ed|ures?|ing)?|fatal|panic(?:ked)?|traceback|denied|not found|no such|cannot)(?![\w/-]|\.\w|[:=] ?0\b| 0\b)|[✗✘✖❌]|错误|失败/i;
/** A fast test that lets most lines skip the three patterns above. */
const FAILURE_PREFILTER =
  /[Ee]rr|ERR|[Ff]a[it]|FA[IT]|anic|raceback|enied|[Nn]ot |[Nn]o such|xception|\d\)?: |^[A-ZÀ-ÞΑ-ΩЀ-Я]{4}|PANIC|DENIED|NOT |[✗✘✖×❌错失]/;
/** Matches test totals such as `1 failing`, `Tests: 2 failed` or `# fail 1`. */
const TOTALS =
  /^(?:[^\p{L}\d]*|.{0,24}[:|,] +|\s*\p{L}+ +(?:\p{L}+ +)?)\d+ \p{L}{2}.{0,70}$|^[#ℹ] (?:pass|fail) \d+$|\b\d+ (?:passed|failed)\b/u;
/** Matches a line's first word that is neither a path nor a number. Lines are grouped by it. */
const FIRST_WORD = /(?<!\S)[^\s\d/\\.]+(?!\S)/;

const IMPORT = /^\s*(?:import|from|use|using|require|package|#include)\b/;
const DECLARATION =
  /^(?:#{1,3} |\s{0,4}(?:export|pub|public|def|class|func|fn|function|async|interface|struct|enum|impl|describe|it|test)\b)/;
const OUTLINE_PATTERNS = [DECLARATION, /^[\p{L}["<@]/u, /^\s{1,4}[\p{L}"<@]/u, ALPHANUMERIC];

/** For each kind of text, returns its selectors in order of priority. */
export const LINE_SELECTORS: Readonly<Record<TextKind, (lines: Lines) => Iterable<LineSelector>>> = {
  command: selectCommandLines,
  matches: (lines) => [
    { indexes: findIndexes(lines, (line) => /^\S/.test(line)), fraction: 0.7, maxLineTokens: 40 },
    { indexes: findIndexes(lines, hasAlphanumeric), maxLineTokens: 30 },
  ],
  document: (lines) =>
    OUTLINE_PATTERNS.map((pattern) => ({
      indexes: findIndexes(lines, (line) => {
        const text = line.replace(LINE_NUMBER, "");
        return pattern.test(text) && (pattern === ALPHANUMERIC || !IMPORT.test(text));
      }),
      maxLineTokens: 26,
    })),
  diff: selectDiffLines,
  list: selectListLines,
};

/** Selects a failure or else the first line, then the last line, which may be a verdict in any language, then the rest. */
function* selectListLines(lines: Lines): Iterable<LineSelector> {
  const findFirst = (predicate: (line: string) => boolean) =>
    findIndexes(lines, (line) => predicate(line) && !NOISE.test(line)).find(() => true);
  const failureIndex =
    findFirst((line) => ERROR_LABEL.test(line) || STACK_TRACE.test(line)) ??
    findFirst((line) => FAILURE_WORD.test(line));
  yield {
    indexes: failureIndex === undefined ? findIndexes(lines, hasAlphanumeric).take(1) : [failureIndex],
    maxLineTokens: 50,
  };
  yield { indexes: findIndexes(lines, hasAlphanumeric, true).take(1), maxLineTokens: 40 };
  yield { indexes: findIndexes(lines, hasAlphanumeric), maxLineTokens: 50 };
}

/** Selects the top failure, the totals and the last line, then other failures and unusual lines. */
function* selectCommandLines(lines: Lines): Iterable<LineSelector> {
  const groupKeys = lines.map((line) => FIRST_WORD.exec(line.slice(0, MAX_SEARCHED_CHARS))?.[0] ?? "");
  const groups = Map.groupBy(groupKeys, (key) => key);
  const maxRareCount = Math.max(3, lines.length / 20);
  const isRare = (index: number) => (groups.get(groupKeys[index] ?? "")?.length ?? 0) <= maxRareCount;
  const isTotals = (line: string) => line.length < MAX_TOTALS_CHARS && /\d/.test(line) && TOTALS.test(line);
  const findSignificant = (predicate: LinePredicate, isFromEnd = false) =>
    findIndexes(lines, (line, index) => predicate(line, index) && !NOISE.test(line), isFromEnd);

  const failures = [...findSignificant((line) => FAILURE_PREFILTER.test(line))]
    .map((index) => ({ index, score: scoreFailure(lines[index] ?? "", isRare(index)) }))
    .filter(({ score }) => score > 0)
    .sort((one, other) => other.score - one.score)
    .map(({ index }) => index);
  const [topFailure] = failures;

  yield { indexes: failures.slice(0, 1), maxLineTokens: 50 };
  yield { indexes: findSignificant(isTotals, true).take(3), fraction: 0.5, maxLineTokens: 30 };
  yield { indexes: findSignificant(hasAlphanumeric, true).take(1), fraction: 0.7, maxLineTokens: 40 };
  if (topFailure !== undefined) {
    // The next line often gives the cause.
    const nextLines = findSignificant((line, index) => index > topFailure && hasAlphanumeric(line));
    yield { indexes: nextLines.take(1), fraction: 0.6, maxLineTokens: 40 };
    yield { indexes: failures, fraction: 0.7, maxLineTokens: 40 };
  }
  const rareLines = [...findSignificant((line, index) => isRare(index) && hasAlphanumeric(line))];
  if (rareLines.length < lines.length / 4) yield { indexes: rareLines, fraction: 0.7, maxLineTokens: 40 };
  yield { indexes: findSignificant(hasAlphanumeric, true).take(3), fraction: 0.5, maxLineTokens: 40 };
  yield { indexes: findSignificant(hasAlphanumeric), maxLineTokens: 40 };
}

/** Scores how likely `line` is to report the failure. A common kind of line is more likely a warning or a test name. */
function scoreFailure(line: string, isRare: boolean): number {
  const head = line.slice(0, MAX_SEARCHED_CHARS);
  if (ERROR_LABEL.test(head)) return 4;
  if (DIAGNOSTIC.test(head)) return isRare ? 3 : 1;
  return FAILURE_WORD.test(head) ? (isRare ? 2 : 0.5) : 0;
}

/** Selects added lines, then removed ones. A line that is both added and removed counts as unchanged. */
function selectDiffLines(lines: Lines): LineSelector[] {
  const lineSet = new Set(lines);
  const findChanged = (sign: string, oppositeSign: string) => {
    const isChanged: LinePredicate = (line, index) =>
      line[0] === sign && hasAlphanumeric(line) && !lineSet.has(oppositeSign + lines[index]?.slice(1));
    return [...findIndexes(lines, isChanged)];
  };
  const [added, removed] = [findChanged("+", "-"), findChanged("-", "+")];
  // The change only moved lines or brackets.
  if (added.length + removed.length === 0)
    return [{ indexes: findIndexes(lines, (line) => /^[+-]/.test(line)), maxLineTokens: 30 }];
  // In a patch of several files, a line is meaningless without its file header.
  const fileHeaders = [...findIndexes(lines, (line) => /^\*\*\* \w+ File:/.test(line))];
  return [
    { indexes: fileHeaders.length > 1 ? fileHeaders : [], maxLineTokens: 50 },
    { indexes: added, fraction: 0.7, maxLineTokens: 30 },
    { indexes: removed, maxLineTokens: 30 },
    { indexes: added, maxLineTokens: 30 },
  ];
}

function hasAlphanumeric(line: string): boolean {
  return ALPHANUMERIC.test(line);
}

function* findIndexes(lines: Lines, predicate: LinePredicate, isFromEnd = false): Generator<number> {
  for (let count = 0; count < Math.min(lines.length, MAX_SEARCHED_LINES); count++) {
    const index = isFromEnd ? lines.length - 1 - count : count;
    if (predicate(lines[index]?.slice(0, MAX_SEARCHED_CHARS) ?? "", index)) yield index;
  }
}
