import type { Transcript } from "../../../domain/history/transcript.js";
import type { ModelInfo } from "../../../domain/ports/model-catalog.js";
import { createMediaFilter, TEXT_MIME_TYPES } from "../shared/content-meter.js";
import type { ContentMeter, MediaFilter } from "../shared/content-meter.js";
import { markReasoningRejections, dropStaleUsage, StepBuilder } from "../shared/step-builder.js";
import {
  filterNonEmptyStrings,
  requireArray,
  requireObject,
  requireString,
  toNonEmptyString,
} from "../shared/json-guards.js";
import { toObject, UnsupportedFormatError, type JsonObject } from "../shared/json-guards.js";
import { getCreationTime, toModelRef, parseUsage, hasCacheUsage } from "../shared/message-metadata.js";
import { parseReadPath } from "../shared/read-output.js";
import { parseCallData } from "./v1-tool-part.js";

const UNSENT_PARTS = new Set<unknown>(["agent", "snapshot", "patch", "retry", "step-start", "step-finish"]);
/** The host sends one short sentence for a `compaction` or `subtask` part. */
const FIXED_SENTENCE_TOKENS = 10;
/** The routes that send media inside a tool result, where the host doesn't replace it for a text-only model. */
const MEDIA_IN_RESULTS = /anthropic|bedrock|google|\/openai$/;

const READ_ANNOUNCEMENT = /^Called the Read tool with the following input: \{"filePath":"([^"]+)"/;

/** A step with its location in the request. */
export class V1Step extends StepBuilder {
  messageIndex = 0;
  firstPartIndex = 0;
}

/** Converts OpenCode 1 messages to steps, counting only what the host sends. Use one instance for each history. */
export class V1Translator {
  readonly resultParts: JsonObject[] = [];
  private stepCount = 0;
  private hasSeenChanges = false;
  private readonly acceptsUserMedia: MediaFilter;
  private readonly acceptsToolMedia: MediaFilter;

  constructor(
    private readonly meter: ContentMeter,
    model: Pick<ModelInfo, "inputs" | "route"> = {},
    private readonly isForCompaction = false,
  ) {
    this.acceptsUserMedia = createMediaFilter(model);
    this.acceptsToolMedia = createMediaFilter(MEDIA_IN_RESULTS.test(model.route ?? "") ? {} : model);
  }

  toTranscript(messages: readonly unknown[]): Transcript & { readonly steps: readonly V1Step[] } {
    const steps: V1Step[] = [];
    for (const [messageIndex, message] of messages.entries()) {
      for (const step of this.toSteps(message)) {
        step.messageIndex = messageIndex;
        steps.push(step);
      }
    }
    const infos = messages.map((message) => toObject(toObject(message).info));
    markReasoningRejections(steps, infos, ({ providerID, modelID }) => toModelRef(providerID, modelID));
    // The tail that a compaction keeps can contain an older compaction, which then follows the newer one.
    for (const [index, { isCompaction, createdAt }] of steps.entries())
      if (isCompaction) dropStaleUsage(steps, index, createdAt);
    return { steps, usesCache: infos.some(({ tokens }) => hasCacheUsage(tokens)) };
  }

  toSteps(message: unknown): readonly V1Step[] {
    try {
      const info = requireObject(requireObject(message).info);
      const parts = requireArray(requireObject(message).parts);
      if (info.role !== "user" && info.role !== "assistant")
        throw new UnsupportedFormatError(`Unsupported message role ${JSON.stringify(info.role)}`);
      if (parts.length === 0) return [];
      if (info.role === "user") return [this.toUserStep(info, parts)];
      // A compaction's input includes failed responses.
      return this.isForCompaction || isSent(info, parts) ? this.toModelSteps(info, parts) : [];
    } catch (error) {
      return [new V1Step("user").markUnsupported(error)];
    }
  }

  private toUserStep(info: JsonObject, parts: readonly unknown[]): V1Step {
    const step = new V1Step("user");
    step.id = toNonEmptyString(info.id);
    step.agent = toNonEmptyString(info.agent);
    step.createdAt = getCreationTime(info);
    for (const [index, part] of parts.map(requireObject).entries()) {
      if (part.type === "text") {
        if (part.ignored) continue;
        const path = part.synthetic ? findAttachedPath(part, toObject(parts[index - 1])) : undefined;
        if (path) step.addAttachedFile(path, part.text, index, this.stepCount, this.meter);
        else if (part.synthetic) step.addHostText(part.text, this.meter);
        else step.addText(part.text, this.meter);
      } else if (part.type === "file") {
        if (!TEXT_MIME_TYPES.has(part.mime)) step.addMedia([part.mime].filter(this.acceptsUserMedia));
      } else if (part.type === "compaction" || part.type === "subtask") {
        step.tokens += FIXED_SENTENCE_TOKENS;
      } else if (!UNSENT_PARTS.has(part.type)) {
        step.uncounted = "unfamiliar-content";
      }
    }
    return step;
  }

  private toModelSteps(info: JsonObject, parts: readonly unknown[]): V1Step[] {
    // A retry leaves a step without `step-finish` in a message that then completes.
    const hasCompleted = !info.error && toObject(info.time).completed !== undefined;
    const { meter } = this;
    let step = this.createModelStep(info, 0);
    const steps = [step];
    let isStepOpen = false;
    let snapshot: unknown;
    let callIndex = 0;
    for (const [index, part] of parts.map(requireObject).entries()) {
      if (part.type === "step-start") {
        if (isStepOpen && !hasCompleted) step.isFinished = false;
        if (index > 0) steps.push((step = this.createModelStep(info, index)));
        isStepOpen = true;
        snapshot = part.snapshot;
      } else if (part.type === "step-finish") {
        isStepOpen = false;
        // A `patch` part follows if the two snapshots differ.
        if (snapshot && snapshot === part.snapshot && this.areSnapshotsReliable(info))
          step.changedFiles ??= [];
      } else if (part.type === "tool") {
        const context = { step: this.stepCount, createdAt: step.createdAt, callIndex: callIndex++, meter };
        step.addCall(part, this.resultParts, parseCallData(part, this.acceptsToolMedia), context);
      } else {
        this.addModelPart(step, part);
      }
    }
    if (isStepOpen && !hasCompleted) step.isFinished = false;
    // A message reports the usage of its last step.
    step.usage = parseUsage(info.tokens);
    step.id = toNonEmptyString(info.id);
    return steps;
  }

  private addModelPart(step: V1Step, part: JsonObject): void {
    if (part.type === "text") step.addText(part.text, this.meter);
    else if (part.type === "reasoning") step.addReasoning(part.text, part.metadata, this.meter);
    else if (part.type === "patch") {
      step.changedFiles = filterNonEmptyStrings([part.files].flat());
      this.hasSeenChanges = true;
    } else if (part.type !== "file" && !UNSENT_PARTS.has(part.type)) step.uncounted = "unfamiliar-content";
  }

  /** In a subdirectory of the repository, the snapshots of older hosts never change. */
  private areSnapshotsReliable(info: JsonObject): boolean {
    const { cwd, root = cwd } = toObject(info.path);
    return this.hasSeenChanges || cwd === root;
  }

  private createModelStep(info: JsonObject, firstPartIndex: number): V1Step {
    this.stepCount++;
    const step = new V1Step("model");
    step.firstPartIndex = firstPartIndex;
    step.model = toModelRef(info.providerID, info.modelID);
    step.createdAt = getCreationTime(info);
    step.agent = toNonEmptyString(info.agent);
    step.isCompaction = info.summary === true;
    step.directory = toNonEmptyString(toObject(info.path).cwd);
    return step;
  }
}

/** Returns the path of the file whose text is in `part`. Only `previousPart` names a file that a client sent inline. */
function findAttachedPath(part: JsonObject, previousPart: JsonObject): string | undefined {
  const quotedPath = previousPart.synthetic
    ? READ_ANNOUNCEMENT.exec(String(previousPart.text))?.[1]
    : undefined;
  return parseReadPath(requireString(part.text)) ?? quotedPath?.replaceAll("\\\\", "\\");
}

/** The host omits a failed response, unless it was aborted after producing text or a call. */
function isSent(info: JsonObject, parts: readonly unknown[]): boolean {
  if (!info.error) return true;
  const types = parts.map((part) => requireObject(part).type);
  const hasContent = types.some((type) => type !== "step-start" && type !== "reasoning");
  return hasContent && toObject(info.error).name === "MessageAbortedError";
}
