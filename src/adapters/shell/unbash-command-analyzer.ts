import QuickLRU from "quick-lru";
import { forEachChild, parse, type Command, type Redirect, type SyntaxNode, type Word } from "unbash";
import type { CallAnalysis, CommandAnalyzer, SideEffect } from "../../domain/history/command-analyzer.js";
import { toAbsolutePath } from "../../domain/history/file-path.js";
import { extractExternalPathKeys, toPathKey, type PathKey } from "../../domain/history/path-key.js";
import { findProgramRule, removeWrappers } from "./allow-list.js";

const MAX_CACHED_CHARS = 500;
const MAX_DIRECTORIES = 16;
const NULL_DEVICE = /^(?:\/dev\/(?:null|stdout|stderr)|\$null|nul)$/i;
/** Other variables, such as `PATH` and `GIT_PAGER`, can make a known program run an unknown one. */
const INERT_VARIABLE = /^(?:[a-z_\d]+|CI|NO_COLOR|NODE_ENV|LANG|LC_ALL|TZ)$/;
/** Matches a path that the shell computes, except for a glob in its last segment. */
const COMPUTED_PATH = /[$`%[]|^~|[*?{].*[\\/]/;
/** Words that are inert in bash, but in which PowerShell or cmd would find another command. */
const FOREIGN_SYNTAX = {
  scriptBlock: /^@?\{(?![^\s{}]*,)/,
  arraySubexpression: /^[^"']*@\(/,
  operatorAfterBackslash: /^[^"']*\\[;&|<>]/,
  operatorAfterEscapedQuote: /^"(?:[^"\\]|\\[^"])*\\"[^"]*(?<!\\)[;&|>]/,
  operatorAfterApostrophe: /^\w+'[^']*[&|>]/,
};
/** Matches an operator that bash reads as quoted or commented out. cmd has no `#` or `'`, and escapes with `^`. */
const CMD_OPERATOR = /(?<!\S)(?:#.{0,500}[&|>]|'[^']*[&>])|\^"/;
const WINDOWS_DIRECTORY = /^(?:[a-z]:|[\\/]{2})/i;

/** Every request analyzes every command in its history. */
const cache = new QuickLRU<string, CallAnalysis>({ maxSize: 4_000 });

/** Proves a command read-only by checking every node of its bash syntax tree against an allow-list. */
export class UnbashCommandAnalyzer implements CommandAnalyzer {
  analyzeCommand(command: string, directory: string): CallAnalysis {
    const key = `${directory}\0${command}`;
    const analysis = cache.get(key) ?? new ScriptAnalysis(command, directory);
    if (command.length <= MAX_CACHED_CHARS) cache.set(key, analysis);
    return analysis;
  }
}

class ScriptAnalysis implements CallAnalysis {
  readonly sideEffects: SideEffect[] = [];
  source: CallAnalysis["source"];
  readonly read: PathKey[] = [];
  readonly written: PathKey[] = [];
  readonly mentioned: PathKey[] = [];
  mayWriteAnyFile = false;
  /** Every possible working directory, since a `cd` can fail or be undone. `undefined` is an unknown one. */
  private readonly directories: Set<string | undefined>;

  constructor(command: string, directory: string) {
    this.directories = new Set([directory]);
    try {
      this.visitNode(parse(command));
      if (WINDOWS_DIRECTORY.test(directory) && CMD_OPERATOR.test(command))
        this.addUnknownEffect(command.split(/\s+/));
    } catch {
      // A tree that is too deep for the stack proves nothing.
      this.addUnknownEffect(command.split(/\s+/));
    }
    if (this.mayWriteAnyFile)
      this.mentioned = [...this.resolvePath("."), ...extractExternalPathKeys(command)];
  }

  private visitNode(node: SyntaxNode): void {
    if (node.type === "Command") this.addCommand(node);
    else if (node.type === "Redirect") this.addRedirect(node);
    else if (node.type === "Assignment" && INERT_VARIABLE.test(node.name))
      this.sideEffects.push({ signature: ["="], scope: "local" });
    else if (isOpaque(node)) this.addUnknownEffect([node.type]);
    forEachChild(node, (child) => this.visitNode(child));
  }

  private addCommand({ name, args }: Command): void {
    if (!name) return;
    const words = [name, ...args.filter((arg) => arg.type === "Word")];
    let values = removeWrappers(words.map(getWordValue));
    let hasUnknownArguments = words.some(hasExpansion);
    if (values[0] === "xargs")
      [values, hasUnknownArguments] = [values.slice(values[1] === "-0" ? 2 : 1), true];
    if (values[0] === "git" && values[1] === "--no-pager") values = values.toSpliced(1, 1);
    if (values[0] === "git" && values[1] === "-C") {
      this.addDirectory(values[2]);
      values = values.toSpliced(1, 2);
    }
    if (values[0] === "cd") this.addDirectory(values.slice(1).at(-1));

    const match = findProgramRule(values, hasUnknownArguments);
    if (!match) return this.addUnknownEffect(values);
    const { scope, source, selectTargets } = match.rule;
    const operands = match.args.filter((arg) => arg !== "" && !arg.startsWith("-"));
    if (source === "server" || operands.some((operand) => /\.[a-z]/i.test(operand))) this.source ??= source;
    if (scope !== "none") this.sideEffects.push({ signature: values, scope });
    // Git names a file in a revision as `HEAD:path`.
    else
      for (const operand of operands)
        this.read.push(...this.resolvePath(operand.replace(/^[\w~^]{2,}:/, "")));
    // PowerShell's aliases take their paths from a pipe, or as a list with commas.
    if (selectTargets && operands.length < (/^(?:mv|cp)$/.test(values[0] ?? "") ? 2 : 1))
      this.mayWriteAnyFile = true;
    for (const target of selectTargets?.(operands) ?? [])
      for (const path of new Set([target, ...target.split(",")])) this.addTarget(path);
  }

  private addRedirect({ operator, target }: Redirect): void {
    const path = target ? getWordValue(target) : "";
    const isDuplication = operator.endsWith("&") && /^(?:\d+|-)$/.test(path);
    if (operator === "<" || isDuplication || NULL_DEVICE.test(path)) return;
    this.sideEffects.push({ signature: [">", path], scope: "local" });
    this.addTarget(path);
  }

  private addTarget(path: string): void {
    if (path) this.written.push(...this.resolvePath(path));
    this.mayWriteAnyFile ||= COMPUTED_PATH.test(path) || this.directories.has(undefined);
  }

  private addUnknownEffect(signature: readonly string[]): void {
    this.sideEffects.push({ signature, scope: "unknown" });
    this.mayWriteAnyFile = true;
  }

  private addDirectory(target = "~"): void {
    const isKnown = target !== "-" && !/[$`%*?]|^~/.test(target) && this.directories.size < MAX_DIRECTORIES;
    for (const directory of Array.from(this.directories))
      this.directories.add(isKnown && directory ? toAbsolutePath(target, directory) : undefined);
  }

  private resolvePath(path: string): PathKey[] {
    return Array.from(this.directories, (directory) => toPathKey(path, directory));
  }
}

/** Returns true if `node` can run or redefine a program in a way that the tree doesn't show. */
function isOpaque(node: SyntaxNode): boolean {
  if (node.type === "Script") return Boolean(node.errors?.length);
  if (node.type === "Word") return Object.values(FOREIGN_SYNTAX).some((pattern) => pattern.test(node.text));
  if (node.type === "For") return !INERT_VARIABLE.test(node.name.value);
  if (node.type === "ParameterExpansion") return node.operation?.type === "Transform";
  if ("script" in node) return !node.script;
  return node.type === "Assignment" || node.type === "Function";
}

/** Returns true if the value of `node` depends on a variable, a substitution or a brace expansion. */
function hasExpansion(node: SyntaxNode): boolean {
  if (node.type === "Word" || node.type === "DoubleQuoted") return node.parts?.some(hasExpansion) ?? false;
  return !["Literal", "SingleQuoted", "AnsiCQuoted", "Glob"].includes(node.type);
}

/** Keeps the backslashes of an unquoted Windows path, which bash would remove. */
function getWordValue({ text, value }: Word): string {
  return /^[^"'-][^"']*\\[\w.*]/.test(text) ? text : value;
}
