import type { CallDisposition, ItemDisposition } from "../../application/ports/inventory.js";
import { OLDEST, REDUNDANT, SUPERSEDED } from "../../domain/strategies/fold-strategy.js";

/** `brief` is for the TUI, and `full` for the replay's HTML report. */
type Labels = readonly [brief: string, full: string];

const KEPT_LABELS: Record<Extract<CallDisposition, { kind: "kept" }>["reason"], Labels> = {
  "not-needed": ["may fold later", "it could go, but no round took it"],
  blocked: ["folding waits", "media or unfamiliar content put folding off"],
  recent: ["a recent step", "it is among the latest steps"],
  "working-set": ["being worked on", "its file is being worked on, or may hold the task"],
  "recent-failure": ["a recent failure", "it failed, and the model may still be fixing that"],
  "likely-needed": ["likely needed again", "the model is likely to need it again"],
  pinned: ["pinned", "it is pinned, a protected file or the latest to-do list"],
  "protected-tool": ["protected tool", "dtc.protectedTools names its tool"],
  "unknown-tool": ["tool can't fold", "this tool's outputs don't fold"],
  "no-zero-exit": ["nonzero exit", "the command did not succeed"],
  "no-exit-status": ["no exit status", "the command has no exit status"],
  "loaded-instructions": ["loaded instructions", "OpenCode added an instruction file to this read"],
  "appended-text": ["appended text", "Another plugin appended text to this read"],
  refusal: ["your refusal", "it holds what you said in refusing it"],
  "log-attachment": ["its step stays", "its step has to stay, and its output is too small to shorten"],
  error: ["an error", "it is an error"],
  running: ["unfinished", "it never finished"],
  "too-small": ["output too small", "too small to be worth folding"],
  attachments: ["has attachments", "it has attachments"],
  instructions: ["instructions", "it is an instruction file"],
  "skill-or-task": ["skill or sub-agent", "it is a skill or a sub-agent's result"],
  question: ["your answer", "it is your answer to a question"],
  "provider-executed": ["the provider's", "the provider ran it"],
  "already-folded": ["already cleared", "OpenCode had cleared it"],
};

const LOGGED_LABELS: Record<Extract<CallDisposition, { kind: "logged" }>["level"], Labels> = {
  full: ["in full", "still shown in full"],
  excerpt: ["an excerpt", "by the end, cut to an excerpt"],
  line: ["a line", "by the end, one line of the work log"],
  count: ["only counted", "by the end, only counted in the work log"],
};

const FOLDED_LABELS = new Map<string, Labels>([
  [OLDEST, ["old", "it was old"]],
  [REDUNDANT, ["a duplicate", "a later call gave the same output"]],
  [SUPERSEDED, ["out of date", "a later call showed or replaced those lines"]],
]);

const ITEM_LABELS: Record<Exclude<ItemDisposition, CallDisposition>, string> = {
  unchanged: "kept",
  shortened: "old, so shortened",
  removed: "old, so left out",
  new: "newer than the latest request",
  compacted: "OpenCode compacted it",
  unread: "not read yet",
  unknown: "DCP is not shortening this session",
};

export function getDispositionLabels(disposition: CallDisposition): Labels {
  if (disposition.kind === "kept") return KEPT_LABELS[disposition.reason];
  if (disposition.kind === "logged") {
    const [brief, full] = LOGGED_LABELS[disposition.level];
    return [brief, disposition.reason ? `${full}, since ${KEPT_LABELS[disposition.reason][1]}` : full];
  }
  return FOLDED_LABELS.get(disposition.strategy) ?? [disposition.strategy, disposition.strategy];
}

export function formatDisposition(disposition: ItemDisposition): string {
  if (typeof disposition === "string") return ITEM_LABELS[disposition];
  return `${disposition.kind === "logged" ? "work log" : disposition.kind}: ${getDispositionLabels(disposition)[0]}`;
}
