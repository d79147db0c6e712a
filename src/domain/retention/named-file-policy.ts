import type { FileCopy, KnownFile } from "../history/file-state-index.js";
import type { IndexedStep, SizedStep } from "../projection/indexed-step.js";
import {
  addMostRecent,
  shareValue,
  type RetentionContext,
  type RetentionPolicy,
} from "./retention-policy.js";

/** Text beyond this length is assumed to be pasted material. */
const MAX_SEARCHED_CHARS = 8_000;
const MAX_PATH_CHARS = 160;
const NAME_END =
  /(?<=(?<!\.)\.)(?:[a-z][a-z\d]{0,15}|[A-Z]{1,4})(?![\w-]|\.\w)|\b(?:[A-Z]{4,}|[A-Z][a-z]+file)\b(?!\.\w)/g;
/** The value of the smallest named file, in tokens. */
const NAMED_FILE_VALUE = 27_000;
const MAX_FILE_TOKENS = 9_000;
const MAX_FILES_PER_MENTION = 3;
/** Captures the final Latin word or path of a text. What precedes it may be part of the name, in any script. */
const LAST_TOKEN = /(?<=([^\w\s./-]?)([\w./-]*))/y;

/** Retains the files that a user message names, smallest first. */
export class NamedFileRetentionPolicy implements RetentionPolicy {
  values: RetentionPolicy["values"] = new Map();
  private readonly files = new Set<KnownFile>();
  /** The texts that end with a file name, and the suffixes of known files' paths, each by its `getLookupKeys`. */
  private readonly mentionsByKey = new Map<string, Set<string>>();
  private readonly suffixesByKey = new Map<string, { suffix: string; file: KnownFile }[]>();
  private readonly knownFiles = new Set<KnownFile>();
  private readonly mentionedFiles = new Set<KnownFile>();

  constructor(private readonly context: RetentionContext) {}

  addMessage({ step }: IndexedStep): void {
    const { author, isCompaction, texts, addedText = "", attachedFiles = [] } = step;
    if (author !== "user" || isCompaction) return;
    // If the user typed text, `addedText` is only a mentioned file's content or a reminder from the host.
    this.recordMentions(texts.length > 0 ? texts.join("\n") : addedText);
    this.addCopies(attachedFiles.flatMap((call) => this.context.fileStates.getCopies(call)));
    this.updateValues();
  }

  addToolStep({ calls }: SizedStep): void {
    this.addCopies(calls.flatMap(({ copies }) => copies));
  }

  private addCopies(copies: readonly FileCopy[]): void {
    for (const { file } of copies) {
      if (!this.knownFiles.has(file)) this.addFile(file);
      if (!this.mentionedFiles.has(file)) continue;
      addMostRecent(this.files, file);
      this.updateValues();
    }
  }

  private updateValues(): void {
    this.values = shareValue(
      [...this.files]
        .filter(({ tokens }) => tokens <= MAX_FILE_TOKENS)
        .sort((left, right) => left.tokens - right.tokens),
      NAMED_FILE_VALUE,
      1.5,
    );
  }

  private addFile(file: KnownFile): void {
    this.knownFiles.add(file);
    // macOS can store a name in decomposed form.
    const segments = file.path.toLowerCase().normalize().split("/");
    for (const index of segments.keys()) {
      const suffix = segments.slice(index).join("/");
      const [key] = getLookupKeys(suffix);
      this.suffixesByKey.getOrInsert(key, []).push({ suffix, file });
      const mentions = this.mentionsByKey.get(key)?.values();
      if (mentions?.some((mention) => mention.endsWith(suffix))) this.mentionedFiles.add(file);
    }
  }

  private recordMentions(message: string): void {
    const text = message.slice(0, MAX_SEARCHED_CHARS).normalize().replaceAll("\\", "/");
    for (const { index, 0: ending } of text.matchAll(NAME_END)) {
      const mention = text.slice(Math.max(0, index - MAX_PATH_CHARS), index + ending.length).toLowerCase();
      for (const key of getLookupKeys(mention)) {
        this.mentionsByKey.getOrInsertComputed(key, () => new Set()).add(mention);
        const matches = this.suffixesByKey.get(key)?.filter(({ suffix }) => mention.endsWith(suffix)) ?? [];
        for (const { file } of matches) this.mentionedFiles.add(file);
        for (const { file } of matches.slice(-MAX_FILES_PER_MENTION)) addMostRecent(this.files, file);
      }
    }
  }
}

/** Returns the last token of `text`, with and then without the character before it, if that can be part of a name. */
function getLookupKeys(text: string): [string, ...string[]] {
  LAST_TOKEN.lastIndex = text.length;
  const { 1: character = "", 2: token = "" } = LAST_TOKEN.exec(text) ?? [];
  const key = token.replace(/^(?:\.{0,2}\/)+/, "");
  return character ? [character + key, key] : [key];
}
