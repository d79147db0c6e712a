import { basename } from "pathe";
import type { ToolCall } from "../history/transcript.js";
import type { IndexedStep, SizedCall, SizedStep } from "../projection/indexed-step.js";
import { addMostRecent, getCallItems, shareValue } from "./retention-policy.js";
import type { RetentionItem, RetentionPolicy } from "./retention-policy.js";

const OPENING_STEPS = 3;
const DOCUMENT_TOKENS = { min: 30, max: 5_000 };
/** The value of the first document, in tokens. Few turns state a new task, so it falls with the square of the rank. */
const TASK_VALUE = 25_000;
const MAX_SEARCHED_CHARS = 2_000;
const DOCUMENT = /\.(?:md|mdx|markdown|txt|rst|adoc|org)$|^[A-Z]+$/;
/** Matches a URL, a ticket number or key, or a document's file name. */
const REFERENCE =
  /https?:\/\/[^\s)>"']*\w|[\w-]*\d{2,}[\w-]*|(?<=#|(?:[Ii]ssue|[Tt]icket|[Bb]ug|PR) )\d\b|[\w-]+\.(?:md|txt|rst|pdf|docx?|html)\b/g;

/** Retains documents fetched in a turn's first steps, which usually state the task. Those the user cites rank first. */
export class TaskDocumentRetentionPolicy implements RetentionPolicy {
  values: RetentionPolicy["values"] = new Map();
  private readonly referencedItems = new Set<RetentionItem>();
  private readonly otherItems = new Set<RetentionItem>();
  private userMessage: IndexedStep | undefined;
  private stepsInTurn = 0;

  addMessage(message: IndexedStep): void {
    const { author, isCompaction } = message.step;
    if (author === "user" && !isCompaction) [this.userMessage, this.stepsInTurn] = [message, 0];
  }

  addToolStep(step: SizedStep): void {
    if (++this.stepsInTurn > OPENING_STEPS) return;
    for (const sizedCall of step.calls.filter(mayBeDocument)) {
      const { call } = sizedCall;
      const isReferenced = this.isReferenced(call);
      if (!isReferenced && call.role === "command" && !fetchesDocument(sizedCall)) continue;
      for (const item of getCallItems(sizedCall))
        addMostRecent(isReferenced ? this.referencedItems : this.otherItems, item);
      this.values = shareValue([...this.otherItems, ...this.referencedItems].reverse(), TASK_VALUE, 2);
    }
  }

  private isReferenced(call: ToolCall): boolean {
    const references = this.userMessage?.step.texts.join("\n").slice(0, MAX_SEARCHED_CHARS).match(REFERENCE);
    if (!references) return false;
    const input = serializeInput(call);
    const words = new Set(input.match(/[\w-]+/g));
    return references.some((reference) =>
      /\W/.test(reference) ? input.includes(reference) : words.has(reference),
    );
  }
}

export function isDocument(path: string): boolean {
  return DOCUMENT.test(basename(path));
}

function mayBeDocument({ call, copies, fullTokens, retentionReason }: SizedCall): boolean {
  const { role, status, exitCode } = call;
  if (status !== "completed" || exitCode || retentionReason || fullTokens > DOCUMENT_TOKENS.max) return false;
  if (role === "read") return copies.some(({ file }) => isDocument(file.path));
  return (role === "command" || role === "other") && fullTokens >= DOCUMENT_TOKENS.min;
}

function fetchesDocument({ analysis: { source, read } }: SizedCall): boolean {
  return source === "server" || (source === "file" && read.some(isDocument));
}

function serializeInput({ input }: ToolCall): string {
  return JSON.stringify(input ?? "").slice(0, MAX_SEARCHED_CHARS);
}
