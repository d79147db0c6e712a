/** The text that replaces a folded output. */
export const PLACEHOLDER = "[Old tool result content cleared]";

/** One request's history, in prompt order. It references the host's strings and copies none. */
export interface Transcript {
  readonly steps: readonly Step[];
  /** Whether any response reported cache reads or writes. */
  readonly usesCache: boolean;
  /** The host's stored history was unavailable, so steps lack usage, timestamps and exit codes. */
  readonly lacksRecords?: boolean | undefined;
}

/** A user message, or one model response with its parallel tool calls. */
export interface Step {
  /** The host's id for the message that ends with this step. */
  readonly id?: string | undefined;
  readonly author: "user" | "model";
  /** The estimated size of the step, excluding reasoning and media. */
  readonly tokens: number;
  /** The text that the author wrote, and its share of `tokens`. */
  readonly texts: readonly string[];
  readonly textTokens: number;
  /** Text that the host appended to a user message, such as the content of a mentioned file. */
  readonly addedText?: string | undefined;
  /** The host's reads of the files that a user message mentions. Their outputs are part of `addedText`. */
  readonly attachedFiles?: readonly ToolCall[] | undefined;
  readonly reasoning?: Reasoning | undefined;
  /** The images sent to the model, including those of `calls`. */
  readonly imageCount: number;
  readonly calls: readonly ToolCall[];
  readonly isFinished: boolean;
  /** It is a compaction summary, which replaces earlier history. */
  readonly isCompaction?: boolean | undefined;
  /** The share of `tokens` in which a compaction summary quotes earlier steps. */
  readonly quotationTokens?: number | undefined;
  /** The request that wrote the summary beside that quotation, unless the user asked for it or no usage was reported. */
  readonly automaticCompaction?: { readonly model: ModelRef; readonly promptTokens: number } | undefined;
  /** The kind of content whose cost `tokens` omits, if there is any. */
  readonly uncounted?: "media" | "unfamiliar-content" | undefined;
  readonly model?: ModelRef | undefined;
  /** The agent, on a host that rewrites earlier messages when the agent changes. */
  readonly agent?: string | undefined;
  /** When the user sent the message or the request started, in milliseconds since the epoch. */
  readonly createdAt?: number | undefined;
  readonly usage?: Usage | undefined;
  /** The model that rejected the next request, because earlier thinking was signed for a different prefix. */
  readonly thinkingRefusedBy?: ModelRef | undefined;
  /** The base of its relative paths, if the host reports one. */
  readonly directory?: string | undefined;
  /** The files that changed during the step, by any cause. Undefined if the host took no snapshot. */
  readonly changedFiles?: readonly string[] | undefined;
}

export interface Reasoning {
  /** The estimated size of the visible text. */
  readonly tokens: number;
  /** The provider receives it encrypted, and the visible text may be only a digest. */
  readonly isEncrypted: boolean;
}

/** The token counts that the provider reported for the request that a step answered. */
export interface Usage {
  /** The whole prompt, cached or not. 0 if unreported, or if a later compaction replaced that prompt. */
  readonly prompt: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  readonly output: number;
  readonly reasoning: number;
}

/** A tool's function, independent of its name in a host. */
export type ToolRole =
  | "read"
  | "search"
  | "command"
  | "change"
  | "recall"
  | "prune"
  | "skill"
  | "task"
  | "question"
  | "todo"
  | "other";

export interface ToolCall {
  /** Short, unique in its session, and stable across restarts, forks and compactions. Computed lazily. */
  readonly id: string;
  readonly tool: string;
  /** Another name that settings may use for the tool. */
  readonly alias?: string | undefined;
  /** The tools that it ran, if it is a script. */
  readonly innerTools?: readonly string[] | undefined;
  readonly role: ToolRole;
  /** Equal for parallel calls, and greater for later ones. */
  readonly step: number;
  readonly status: "completed" | "error" | "running";
  /** Present only if the command ran to completion and the host recorded one. */
  readonly exitCode?: number | undefined;
  readonly foldRestriction?: FoldRestriction | undefined;
  readonly input: unknown;
  readonly inputTokens: number;
  /** The file path in the input, unresolved. */
  readonly path?: string | undefined;
  /** The result or error text, as sent to the model. */
  readonly output: string;
  readonly outputTokens: number;
  /** The attached images sent to the model. */
  readonly imageCount: number;
  /** The part of `output` that `getContent` lacks, other than the host's wrapper: instructions, diagnostics or a rule. */
  readonly appendedText?: string | undefined;
  /** Returns its effects on files or, if it did not complete, the intended ones. */
  getFileEffects(): readonly FileEffect[];
  /**
   * Returns the content without the host's wrapper: a read's lines, a written file, a change as the host applied
   * it, or else the result. A patch's paths are relative to `directory`.
   */
  getContent(directory?: string): string;
  /** The estimated size of a change's content, computed without rendering it. */
  readonly changeTokens?: number | undefined;
  /** The applied change differs from the input, as after a fuzzy match or a formatter. Computed lazily. */
  readonly differsFromInput?: boolean | undefined;
  /** Returns the lines that a read returned, if its output states them. */
  getLineRange(): LineRange | undefined;
}

/** A property of an output that can prevent folding. `refusal` is a denied call with feedback from the user. */
export type FoldRestriction =
  | "already-folded"
  | "attachments"
  | "provider-executed"
  | "loaded-instructions"
  | "appended-text"
  | "refusal";

export interface FileEffect {
  readonly kind: "read" | "write" | "edit" | "delete";
  readonly file: string;
  /** The new path of a moved file. */
  readonly movedTo?: string | undefined;
  /** Part of the text that an edit replaced. */
  readonly replacedText?: string | undefined;
  /** The call doesn't determine the file's content: it has an unknown format, or stopped part-way. */
  readonly isUncertain?: boolean | undefined;
}

export interface LineRange {
  readonly first: number;
  /** 0 for an empty file. */
  readonly last: number;
  /** The host stopped before the end of the requested range. */
  readonly truncated: boolean;
  readonly endsFile: boolean;
}

export interface ModelRef {
  readonly providerId: string;
  readonly modelId: string;
}

export function isSameModel(left: ModelRef, right: ModelRef): boolean {
  return left.modelId === right.modelId && left.providerId === right.providerId;
}
