import type { DeferralReason } from "../../domain/planning/planner-session.js";
import { formatNumber } from "../numbers.js";
import type { ProjectionReport, RetentionCause, SkipReason } from "../ports/projection-report.js";

export interface Advice {
  /** The cause alone, short enough for one line of the sidebar. */
  readonly brief: string;
  /** The cause and its fix, in one sentence. */
  readonly sentence: string;
}

export const RETENTION_CAUSE_LABELS: Readonly<Record<RetentionCause, string>> = {
  recent: "the latest steps",
  "unknown-tool": "outputs of tools that can't fold",
  "no-zero-exit": "failed commands",
  "no-exit-status": "commands with no exit status",
  "loaded-instructions": "reads that loaded instructions",
  "appended-text": "reads to which a plugin appended text",
  refusal: "your words in refusing calls",
  "log-attachment": "steps that carry the work log",
  error: "errors",
  attachments: "images and other attachments",
  inputs: "tool inputs, such as the files written",
  reasoning: "the model's past reasoning",
  "too-small": "outputs too small to fold",
  "protected-tool": "tools that you protected",
  pinned: "pinned files and results, and the to-do list",
  "working-set": "the files being worked on",
  "recent-failure": "the latest failure",
  "likely-needed": "results that the model is likely to need again",
  messages: "messages",
  instructions: "instruction files",
  "skill-or-task": "skills and sub-agents' results",
  question: "your answers to questions",
  "provider-executed": "tools that the provider ran",
  running: "calls that never finished",
  "already-folded": "outputs that OpenCode has cleared",
  "work-log": "the work log",
};

/** Keyed by why a request was skipped or a round is deferred. `getAdvice` fills in `{model}` and `{setting}`. */
export const ADVICE: Readonly<Record<SkipReason | Exclude<DeferralReason, "blocked">, Advice>> = {
  disabled: {
    brief: 'Off: "{setting}" is false',
    sentence:
      'Folding is off for {model}, as "{setting}" is false; set it to true in dcp.jsonc to turn folding on.',
  },
  "unusable-limits": {
    brief: "The model's limits aren't set",
    sentence:
      "Nothing can be folded, as {model} has no usable limits; set limit.context and a smaller limit.output " +
      "for this model, under its provider in opencode.json.",
  },
  "unknown-model": {
    brief: "OpenCode doesn't list this model",
    sentence: "OpenCode doesn't list {model}; add it under its provider in opencode.json.",
  },
  "catalog-unavailable": {
    brief: "The model's limits didn't arrive",
    sentence: "OpenCode didn't return the model's limits in time; the next request tries again.",
  },
  "history-unavailable": {
    brief: "The stored history didn't arrive",
    sentence: "OpenCode didn't return the stored history in time; the next request tries again.",
  },
  media: {
    brief: "An image or file has no known size",
    sentence:
      "An image or other media has no known size, so folding waits until the context is nearly full; set " +
      "dtc.foldAroundMedia to true in dcp.jsonc to fold the text sooner.",
  },
  "unfamiliar-content": {
    brief: "Some content is unsupported",
    sentence:
      "The conversation has content that DCP doesn't support, so folding waits until the context is nearly " +
      "full; a newer DCP may support it.",
  },
  "no-identity": {
    brief: "The request named no model",
    sentence: "The request named no single session and model; check your other plugins if this continues.",
  },
  "commit-failed": {
    brief: "The request couldn't be changed",
    sentence: "The request couldn't be changed; check your other plugins if this continues.",
  },
  "internal-error": {
    brief: "DCP failed on this request",
    sentence: 'DCP failed and left the request unchanged; set "debug": true and report it if this continues.',
  },
  paused: {
    brief: "Paused; /dcp-pause resumes",
    sentence: "New rounds are paused; /dcp-pause resumes them.",
  },
  "too-little": {
    brief: "Too little could fold yet",
    sentence: "A round would free too little yet; /dcp-prune starts one anyway.",
  },
  "not-paid-back": {
    brief: "Folding wouldn't pay off yet",
    sentence: "A round would cost more than it saves yet; /dcp-prune starts one anyway.",
  },
  "under-target": {
    brief: "History is under the target",
    sentence: "History is under the target, so there is nothing to do; /dcp-prune folds sooner.",
  },
};

const OVERSIZED_ADVICE: Advice = {
  brief: "Oversized until the next compaction",
  sentence:
    "This session is oversized for your settings, so its old steps stay shortened until OpenCode next " +
    "compacts it; /compact does that now.",
};

/** Explains why nothing more is folded for the request in `report`. */
export function getAdvice(report: ProjectionReport): Advice {
  const { disabledBy, model, changes, metrics } = report;
  if (report.isOversized) return OVERSIZED_ADVICE;
  const skipped = disabledBy ? "disabled" : report.skipped;
  if (skipped) {
    const modelName = model ? `${model.providerId}/${model.modelId}` : "this model";
    const fillTemplate = (text: string) =>
      text.replace("{setting}", disabledBy ?? "enabled").replace("{model}", () => modelName);
    return { brief: fillTemplate(ADVICE[skipped].brief), sentence: fillTemplate(ADVICE[skipped].sentence) };
  }
  // A request that is blocked or has no metrics always has a skip reason.
  if (!metrics || !changes || metrics.deferralReason === "blocked") return ADVICE["internal-error"];
  const { deferralReason, retainedTokens, retainedTokensByCause = {}, overheadTokens } = metrics;
  if (deferralReason === "paused" || !isRetainedOverTarget(report)) return ADVICE[deferralReason];

  const problem = `About ${formatNumber(retainedTokens)} tokens can't fold, over the target of ${formatNumber(changes.targetTokens)}, so OpenCode may compact`;
  if (overheadTokens > metrics.thresholdTokens * 0.75) {
    return {
      brief: "System text and tools fill it up",
      sentence: `${problem}: system text and tool definitions take ${formatNumber(overheadTokens)}; shorten AGENTS.md or turn off unused MCP servers.`,
    };
  }
  const causes = Object.entries(retainedTokensByCause) as [RetentionCause, number][];
  const largestCause = causes.toSorted(([, left], [, right]) => right - left)[0]?.[0] ?? "messages";
  return {
    brief: "Too much history can't fold",
    sentence: `${problem}: the largest part is ${RETENTION_CAUSE_LABELS[largestCause]}; /dcp and \`opencode-dcp replay\` try other settings on this session.`,
  };
}

/** Returns true if the history would exceed its target even after a round that folded everything it may. */
export function isRetainedOverTarget({ metrics, changes }: ProjectionReport): boolean {
  return metrics !== undefined && changes !== undefined && metrics.retainedTokens > changes.targetTokens;
}
