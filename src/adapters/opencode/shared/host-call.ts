import { homedir } from "node:os";
import { isAbsolute } from "pathe";
import { PRUNE_TOOL, RECALL_TOOL } from "../../../application/tool-names.js";
import type { FileEffect, LineRange, ToolCall, ToolRole } from "../../../domain/history/transcript.js";
import { createCallId, type CallPosition } from "./call-id.js";
import { countImages, type ContentMeter } from "./content-meter.js";
import { FileChange } from "./file-change.js";
import { findReadEnd, parseReadRange, parseReadPath, unwrapReadOutput } from "./read-output.js";
import { toObject, toNonEmptyString, type JsonObject } from "./json-guards.js";

/** Free-form output has no end marker, so instructions are recognized by a reminder tag or a `[Rule: file.md]` label. */
const APPENDED_INSTRUCTIONS =
  /\n\n?(?:<system-reminder>\n|\[[\w ]{1,40}: [^\]\n]{1,300}\.mdc?\](?![(:]))[^]*/;
const MAX_INSTRUCTION_CHARS = 12_000;
/** Matches what either host says of a successful change. It adds nothing to the change itself. */
const CHANGE_CONFIRMATION =
  /^(?:Edit applied successfully\.|Edited .+ \(\d+ replacements?\)|(?:Wrote|Created) file successfully(?:\.|: .+)|Success\. Updated the following files:(?:\n[AMD] .+)*)/;

type ReportedKey =
  "tool" | "alias" | "innerTools" | "role" | "status" | "exitCode" | "foldRestriction" | "input" | "output";

/** The fields of a call that each host parses from its own format. */
export interface CallData extends Pick<ToolCall, ReportedKey> {
  readonly providerId: unknown;
  readonly metadata: JsonObject;
  /** The MIME types of the attachments that reach the model. */
  readonly sentMimeTypes: readonly unknown[];
  /** The error message, if `output` wraps it in JSON. */
  readonly errorText?: string | undefined;
}

export interface CallContext extends CallPosition {
  readonly step: number;
  readonly meter: ContentMeter;
}

/** A tool call of either host. Values that only a round needs are computed lazily. */
export class HostCall implements ToolCall {
  readonly tool: string;
  readonly alias: string | undefined;
  readonly innerTools: readonly string[] | undefined;
  readonly role: ToolRole;
  readonly step: number;
  readonly status: ToolCall["status"];
  readonly exitCode: number | undefined;
  readonly input: unknown;
  readonly inputTokens: number;
  readonly path: string | undefined;
  readonly output: string;
  readonly outputTokens: number;
  readonly imageCount: number;
  readonly providerId: unknown;
  readonly createdAt: number | undefined;
  readonly callIndex: number;
  private readonly hostRestriction: ToolCall["foldRestriction"];
  private readonly errorText: string | undefined;
  private readonly metadata: JsonObject;
  // The planner cache compares enumerable fields only, so a call that has been used still equals a new translation.
  readonly #meter: ContentMeter;
  #appendedText: string | undefined;
  #change: FileChange | undefined;
  #changeTokens: number | undefined;

  constructor(data: CallData, context: CallContext) {
    const { filePath, path } = toObject(data.input);
    this.tool = data.tool;
    this.alias = data.alias;
    this.innerTools = data.innerTools;
    this.role = data.role;
    this.step = context.step;
    this.status = data.status;
    this.exitCode = data.exitCode;
    this.providerId = data.providerId;
    this.createdAt = context.createdAt;
    this.callIndex = context.callIndex;
    this.hostRestriction = data.foldRestriction;
    this.errorText = data.errorText;
    this.metadata = data.metadata;
    this.#meter = context.meter;
    this.input = data.input;
    this.inputTokens = context.meter.measureCall(data.input);
    this.path = toNonEmptyString(filePath ?? path);
    this.output = data.output;
    this.outputTokens = context.meter.measureText(data.output);
    this.imageCount = countImages(data.sentMimeTypes);
  }

  get id(): string {
    return createCallId(this.providerId, this);
  }

  get foldRestriction(): ToolCall["foldRestriction"] {
    return (
      this.hostRestriction ?? (this.role !== "change" && this.appendedText ? "appended-text" : undefined)
    );
  }

  get appendedText(): string | undefined {
    if (this.status !== "completed" || this.hostRestriction === "already-folded") return undefined;
    return (this.#appendedText ??= findAppendedText(this)) || undefined;
  }

  get changeTokens(): number | undefined {
    return (this.#changeTokens ??= this.change?.estimateTokens(this.#meter));
  }

  get differsFromInput(): boolean {
    return this.change?.differsFromInput() ?? false;
  }

  private get change(): FileChange | undefined {
    if (this.role !== "change") return undefined;
    return (this.#change ??= new FileChange(this, this.metadata));
  }

  getContent(directory?: string): string {
    if (this.status !== "completed") return this.errorText ?? this.output;
    if (this.change) return this.change.formatText(directory);
    const output = this.getOwnOutput();
    return this.role === "read" ? unwrapReadOutput(output) : output;
  }

  getFileEffects(): readonly FileEffect[] {
    const { role, path, change } = this;
    if (change) return change.getEffects().map(expandHomeDirectory);
    if (role !== "read" || !path) return [];
    const file = isAbsolute(path) ? path : (parseReadPath(this.output) ?? path);
    return [expandHomeDirectory({ kind: "read", file })];
  }

  getLineRange(): LineRange | undefined {
    return this.role === "read" ? parseReadRange(this.getOwnOutput(), this.input) : undefined;
  }

  private getOwnOutput(): string {
    return this.output.slice(0, this.output.length - (this.appendedText?.length ?? 0));
  }
}

function findAppendedText({ role, output }: ToolCall): string {
  if (role === "command" || role === "search")
    return APPENDED_INSTRUCTIONS.exec(output.slice(-MAX_INSTRUCTION_CHARS))?.[0] ?? "";
  if (role !== "read" && role !== "change") return "";
  const text = role === "read" ? output.slice(findReadEnd(output)) : output.replace(CHANGE_CONFIRMATION, "");
  return text.trim() === "" ? "" : text;
}

/** OpenCode 2 accepts `~` for the home directory. */
function expandHomeDirectory(effect: FileEffect): FileEffect {
  return /^~[\\/]/.test(effect.file) ? { ...effect, file: homedir() + effect.file.slice(1) } : effect;
}

/** The roles of the tools that have the same name on both hosts. */
export const COMMON_ROLES: readonly (readonly [string, ToolRole])[] = [
  ["read", "read"],
  ["grep", "search"],
  ["glob", "search"],
  ["write", "change"],
  ["edit", "change"],
  ["patch", "change"],
  ["apply_patch", "change"],
  ["skill", "skill"],
  ["question", "question"],
  ["todowrite", "todo"],
  [RECALL_TOOL, "recall"],
  [PRUNE_TOOL, "prune"],
];
