import type { Reasoning, Step, Usage, ModelRef } from "../../../domain/history/transcript.js";
import { countImages, type ContentMeter } from "./content-meter.js";
import { HostCall, type CallContext, type CallData } from "./host-call.js";
import { requireString, UnsupportedFormatError, type JsonObject } from "./json-guards.js";
import { getCreationTime } from "./message-metadata.js";

/** Provider framing around a message: its role and delimiters. */
const MESSAGE_FRAMING_TOKENS = 4;
/** The host sends one sentence in place of media that the model doesn't accept. */
const UNSUPPORTED_MEDIA_TOKENS = 30;
/** Anthropic's error text for reasoning whose prefix has changed. Gateways embed it in their own errors. */
const INVALIDATED_REASONING = /bound to a different conversation/i;

/** A step under construction by a translator. It is compared field by field and can be cached, so it holds no request part. */
export class StepBuilder implements Step {
  id: string | undefined;
  tokens = MESSAGE_FRAMING_TOKENS;
  readonly texts: string[] = [];
  textTokens = 0;
  addedText = "";
  readonly attachedFiles: HostCall[] = [];
  /** For each attached file, the index of its part in the message. */
  readonly attachedPartIndexes: number[] = [];
  reasoning: Reasoning | undefined;
  imageCount = 0;
  readonly calls: HostCall[] = [];
  /** The index of its first call among all calls of the history. */
  firstCallIndex = 0;
  isFinished = true;
  isCompaction = false;
  quotationTokens: number | undefined;
  automaticCompaction: Step["automaticCompaction"];
  uncounted: Step["uncounted"];
  model: ModelRef | undefined;
  agent: string | undefined;
  createdAt: number | undefined;
  usage: Usage | undefined;
  thinkingRefusedBy: ModelRef | undefined;
  directory: string | undefined;
  changedFiles: readonly string[] | undefined;

  constructor(readonly author: Step["author"]) {}

  /** Marks the step as an unparsable message. Rethrows `error` unless it is an `UnsupportedFormatError`. */
  markUnsupported(error: unknown): this {
    if (!(error instanceof UnsupportedFormatError)) throw error;
    this.uncounted = "unfamiliar-content";
    return this;
  }

  addText(text: unknown, meter: ContentMeter): void {
    const tokens = meter.measureText(text);
    this.texts.push(requireString(text));
    this.textTokens += tokens;
    this.tokens += tokens;
  }

  addHostText(text: unknown, meter: ContentMeter): void {
    this.addedText += `${requireString(text)}\n`;
    this.tokens += meter.measureText(text);
  }

  /** Adds the `text` that the host attached for the file at `path`, as a read between steps `stepCount` and the next. */
  addAttachedFile(
    path: string,
    text: unknown,
    partIndex: number,
    stepCount: number,
    meter: ContentMeter,
  ): void {
    this.addHostRead({ path }, requireString(text), partIndex, stepCount, meter);
    this.addHostText(text, meter);
  }

  /** Records that the user's own text quotes the file `name`. That text never changes, but it can get a warning. */
  addQuotedFile(name: string, stepCount: number, meter: ContentMeter): void {
    this.addHostRead({ name }, "", -1, stepCount, meter);
  }

  private addHostRead(
    input: JsonObject,
    output: string,
    partIndex: number,
    stepCount: number,
    meter: ContentMeter,
  ): void {
    const data = { tool: "read", role: "read", status: "completed", input, output } as const;
    const context = { step: stepCount + 0.5, meter, createdAt: this.createdAt, callIndex: partIndex };
    this.attachedFiles.push(
      new HostCall({ ...data, providerId: undefined, metadata: {}, sentMimeTypes: [] }, context),
    );
    this.attachedPartIndexes.push(partIndex);
  }

  addReasoning(text: unknown, providerMetadata: unknown, meter: ContentMeter): void {
    const { tokens = 0, isEncrypted = false } = this.reasoning ?? {};
    this.reasoning = {
      tokens: tokens + meter.measureText(text),
      isEncrypted: isEncrypted || Boolean(providerMetadata),
    };
  }

  /** Adds attachments, of which the model accepts those with `sentMimeTypes`. */
  addMedia(sentMimeTypes: readonly unknown[]): void {
    if (sentMimeTypes.length === 0) this.tokens += UNSUPPORTED_MEDIA_TOKENS;
    else this.uncounted ??= "media";
    this.imageCount += countImages(sentMimeTypes);
  }

  /** `resultParts` collects the request part of each call's result, for the whole history. */
  addCall(resultPart: JsonObject, resultParts: JsonObject[], data: CallData, context: CallContext): void {
    const call = new HostCall(data, context);
    this.firstCallIndex = resultParts.push(resultPart) - this.calls.push(call);
    this.tokens += call.inputTokens + call.outputTokens;
    if (call.status === "running") this.isFinished = false;
    if (data.foldRestriction === "attachments" || data.sentMimeTypes.length > 0)
      this.addMedia(data.sentMimeTypes);
  }
}

/** Zeroes the reported prompt size of steps from before a compaction, since it measured the replaced history. */
export function dropStaleUsage(
  steps: readonly StepBuilder[],
  lastStaleIndex: number,
  compactedAt = -Infinity,
): void {
  for (const [index, step] of steps.entries()) {
    const isStale = index <= lastStaleIndex || (step.createdAt ?? Infinity) <= compactedAt;
    if (isStale && step.usage) step.usage = { ...step.usage, prompt: 0 };
  }
}

/** Returns only the text that matches `INVALIDATED_REASONING`, if a stored message's `error` contains it. */
export function findReasoningRejection(error: unknown): string | undefined {
  return error ? INVALIDATED_REASONING.exec(JSON.stringify(error))?.[0] : undefined;
}

/** Records each reasoning rejection on the preceding response, since a rejected request is stored but yields no step. */
export function markReasoningRejections(
  steps: readonly StepBuilder[],
  stored: readonly JsonObject[],
  getModel: (message: JsonObject) => ModelRef | undefined,
): void {
  for (const message of stored) {
    if (!findReasoningRejection(message.error)) continue;
    const rejectedAt = getCreationTime(message) ?? Infinity;
    const response = steps.findLast((step) => step.author === "model" && (step.createdAt ?? 0) <= rejectedAt);
    // OpenCode 2 stores a rejected compaction without its model.
    if (response) response.thinkingRefusedBy ??= getModel(message) ?? response.model;
  }
}
