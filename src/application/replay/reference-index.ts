import type { Step, ToolCall } from "../../domain/history/transcript.js";
import { listInputValues } from "../recall/entry-search.js";
import type { RecordedMessage, Recording } from "../ports/recording.js";

/** A word of six characters or more, or a version. */
const WORD = /[A-Za-z_][\w-]{4,}\w|\b\d+\.\d+\.\d+/g;
/** Distinguishes an identifier from prose: camel case, an inner `_` or `-`, or a digit. */
const IDENTIFIER_MARKER = /[a-z][A-Z]|.[_-].|\d/;
/** Indentation, a read's line number and a patch's `+` or `-`. */
const LINE_PREFIX = /^[ \t+-]*(?:\d+[:|][ \t+-]*){0,2}/;
/** Shorter lines, such as a closing brace, occur everywhere. */
const MIN_LINE_CHARS = 12;

/** The identifiers and lines that a response repeats from earlier in its session. */
interface References {
  readonly names: readonly string[];
  /** For each edit, the existing lines that it quotes. */
  readonly quotes: readonly (readonly string[])[];
  /** Maps each of them that occurred in a file to the latest such file that the model read or changed. */
  readonly sourceFiles: ReadonlyMap<string, string>;
}

/** Indexes the references of each response in a recording, and the texts that contain them. All runs share it. */
export class ReferenceIndex {
  private readonly referencesByResponse = new Map<RecordedMessage, References>();
  private readonly expectedReferences = new Set<string>();
  private readonly matchCache = new WeakMap<object, ReadonlySet<string>>();

  /** Scans every text of the recording, so it awaits `yieldControl` between messages. */
  static async build({ messages }: Recording, yieldControl?: () => unknown): Promise<ReferenceIndex> {
    const index = new ReferenceIndex();
    const uses = new Map<RecordedMessage, ReturnType<typeof extractReferences>>();
    for (const message of messages) {
      const use = extractReferences(message.isResponse ? message.steps : []);
      uses.set(message, use);
      for (const item of [use.names, use.quotes].flat(2)) index.expectedReferences.add(item);
      await yieldControl?.();
    }

    const seen = new Set<string>();
    const latestFiles = new Map<string, string>();
    const filterSeen = (items: readonly string[]) => items.filter((item) => seen.has(item));
    for (const [message, { names, quotes }] of uses) {
      const seenQuotes = quotes.map(filterSeen).filter(({ length }) => length > 0);
      const sourceFiles = new Map<string, string>();
      for (const item of [names, ...seenQuotes].flat()) {
        const file = latestFiles.get(item);
        if (file) sourceFiles.set(item, file);
      }
      index.referencesByResponse.set(message, { names: filterSeen(names), quotes: seenQuotes, sourceFiles });
      for (const call of message.steps.flatMap(({ calls }) => calls)) {
        const [effect, ...otherEffects] = call.status === "completed" ? call.getFileEffects() : [];
        if (!effect || otherEffects.length > 0) continue;
        const items = call.role === "read" ? index.findInOutput(call) : index.findInText(call.getContent());
        for (const item of items) latestFiles.set(item, effect.file);
      }
      for (const matches of message.steps.flatMap((step) => index.listMatches(step)))
        for (const item of matches) seen.add(item);
      await yieldControl?.();
    }
    return index;
  }

  getReferences(response: RecordedMessage): References {
    return this.referencesByResponse.get(response) ?? { names: [], quotes: [], sourceFiles: new Map() };
  }

  /** Returns the references in `step`, followed by those in each of its outputs. */
  listMatches(step: Step): ReadonlySet<string>[] {
    return [this.findInStep(step), ...step.calls.map((call) => this.findInOutput(call))];
  }

  /** Cached by `step.texts`, which each run's copy of a step shares. */
  findInStep(step: Step): ReadonlySet<string> {
    return this.matchCache.getOrInsertComputed(step.texts, () => this.findInText(joinStepText(step)));
  }

  findInOutput(call: ToolCall): ReadonlySet<string> {
    return this.matchCache.getOrInsertComputed(call, () => this.findInText(call.output));
  }

  findInText(text: string): ReadonlySet<string> {
    const items = [...(text.match(WORD) ?? []), ...extractLines(text)];
    return new Set(items.filter((item) => this.expectedReferences.has(item)));
  }
}

function extractReferences(steps: readonly Step[]): Omit<References, "sourceFiles"> {
  const words = new Set(steps.map(joinStepText).join("\n").match(WORD));
  const edits = steps
    .flatMap(({ calls }) => calls)
    .filter((call) => call.status === "completed")
    .filter((call) => call.getFileEffects().some(({ kind }) => kind === "edit"));
  return {
    names: [...words].filter((word) => word.length >= 6 && IDENTIFIER_MARKER.test(word)),
    quotes: edits.map(extractQuotedLines),
  };
}

/** Reads the call's input, since its content may be the host's diff, which has other lines. */
function extractQuotedLines({ input }: ToolCall): string[] {
  const { oldString, patchText } = (input ?? {}) as Readonly<Record<string, unknown>>;
  if (typeof oldString === "string") return extractLines(oldString);
  return typeof patchText === "string" ? (patchText.match(/^[ -].*/gm) ?? []).flatMap(extractLines) : [];
}

/** Joins all text of a step except its outputs and reasoning. */
function joinStepText({ texts, addedText, calls }: Step): string {
  return [...texts, addedText, ...calls.flatMap(({ input }) => listInputValues(input))].join("\n");
}

function extractLines(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.slice(LINE_PREFIX.exec(line)?.[0].length).trim())
    .filter(({ length }) => length >= MIN_LINE_CHARS);
}
