import { unescape } from "node:querystring";
import type { Transcript, ModelRef } from "../../../domain/history/transcript.js";
import type { ModelInfo } from "../../../domain/ports/model-catalog.js";
import type { CallPosition } from "../shared/call-id.js";
import { createMediaFilter, type ContentMeter, type MediaFilter } from "../shared/content-meter.js";
import { markReasoningRejections, dropStaleUsage, StepBuilder } from "../shared/step-builder.js";
import { filterNonEmptyStrings, requireArray, requireObject, requireString } from "../shared/json-guards.js";
import { toNonEmptyString, toObject, toObjectArray, UnsupportedFormatError } from "../shared/json-guards.js";
import type { JsonObject } from "../shared/json-guards.js";
import { getCreationTime, toModelRef, parseUsage, hasCacheUsage } from "../shared/message-metadata.js";
import { isCheckpoint, splitCheckpoint } from "./v2-checkpoint.js";
import { parseCallData, type CallParts } from "./v2-tool-part.js";

/** Matches a random provider call id, as opposed to a counter such as `call_0`. */
const RANDOM_ID = /[a-z\d]{16}/i;
/** The tools whose exit codes, errors or diffs are only in stored history. */
const RECORDED_TOOLS = new Set<unknown>(["shell", "execute", "edit", "patch"]);
/** `opencode run --file` appends each file to the text of the user's message. */
const QUOTED_FILE_NAME = /(?<=\n\n<file name=")[^"\n]+(?=">\n)/g;
const SUPPORTED_ROLES = new Set<unknown>(["user", "system", "assistant"]);

/** A step with the range of request messages that it was parsed from, `end` exclusive. */
export class V2Step extends StepBuilder {
  start = 0;
  end = 0;
}

/** Converts OpenCode 2 request messages to steps. Usage, times and exit codes come from stored history. */
export class V2Translator {
  followsCompaction = false;
  private readonly seenProviderIds = new Set<unknown>();
  readonly resultParts: JsonObject[] = [];
  private stepCount = 0;
  private readonly storedById = new Map<unknown, JsonObject>();
  private readonly acceptsMedia: MediaFilter;

  constructor(
    private readonly meter: ContentMeter,
    private readonly stored: readonly JsonObject[],
    model: Pick<ModelInfo, "inputs"> = {},
  ) {
    for (const message of stored) this.storedById.set(message.id, message);
    this.acceptsMedia = createMediaFilter(model);
  }

  toTranscript(messages: readonly unknown[]): Transcript & { readonly steps: readonly V2Step[] } {
    const steps: V2Step[] = [];
    // A step is one message with the `tool` messages that follow it.
    for (let start = 0, end = 1; start < messages.length; start = end++) {
      while (toObject(messages[end]).role === "tool") end++;
      const step = this.toStep(messages.slice(start, end));
      step.start = start;
      step.end = end;
      steps.push(step);
    }
    markReasoningRejections(steps, this.stored, getV2Model);
    const compaction = this.stored.findLast(isCompaction);
    if (compaction) dropStaleUsage(steps, -1, getCreationTime(compaction));
    const usesCache = this.stored.some(({ type, tokens }) => type === "assistant" && hasCacheUsage(tokens));
    return { steps, usesCache };
  }

  /** `stored` is the first message's stored form. By default it is looked up by the message's id. */
  toStep(messages: readonly unknown[], stored?: JsonObject): V2Step {
    try {
      const { id, role } = requireObject(messages[0]);
      if (!SUPPORTED_ROLES.has(role))
        throw new UnsupportedFormatError(`Unsupported message role ${JSON.stringify(role)}`);
      const step = new V2Step(role === "assistant" ? "model" : "user");
      const calls: CallParts[] = [];
      for (const message of messages) {
        const parts = requireArray(requireObject(message).content);
        for (let index = 0; index < parts.length; index++) {
          const part = requireObject(parts[index]);
          const path = role === "user" && part.type === "text" ? findAttachedPath(part) : undefined;
          if (path) step.addAttachedFile(path, part.text, index, this.stepCount, this.meter);
          else this.addPart(step, part, calls);
        }
      }

      const record = stored ?? (id === undefined ? undefined : this.storedById.get(id));
      step.id = toNonEmptyString(id);
      step.createdAt = getCreationTime(record);
      if (record?.type === "assistant") {
        step.model = getV2Model(record);
        step.usage = parseUsage(record.tokens);
        const { files } = toObject(record.snapshot);
        if (Array.isArray(files)) step.changedFiles = filterNonEmptyStrings(files);
      } else if (record?.type === "compaction" && record.reason === "auto") {
        const [model, promptTokens] = [getV2Model(record), parseUsage(record.tokens)?.prompt];
        if (model && promptTokens) step.automaticCompaction = { model, promptTokens };
      }
      if (calls.some(({ call }) => RECORDED_TOOLS.has(call.name))) addRecords(calls, record);

      this.stepCount++;
      for (const [callIndex, callParts] of calls.entries()) {
        const { call, resultPart = call } = callParts;
        const position = this.resolvePosition(call.id, step.createdAt, callIndex);
        const context = {
          step: this.stepCount,
          meter: this.meter,
          createdAt: position.createdAt,
          callIndex: position.callIndex,
        };
        step.addCall(resultPart, this.resultParts, parseCallData(callParts, this.acceptsMedia), context);
      }
      return step;
    } catch (error) {
      return new V2Step("user").markUnsupported(error);
    }
  }

  /**
   * Returns the position to hash into a call's id. Requests have no times, so the real position is used only if
   * `providerId` may repeat: it was seen before, or it is a counter whose earlier values a compaction hides.
   */
  private resolvePosition(
    providerId: unknown,
    createdAt: number | undefined,
    callIndex: number,
  ): CallPosition {
    const mayRepeat =
      this.seenProviderIds.has(providerId) || (this.followsCompaction && !RANDOM_ID.test(String(providerId)));
    this.seenProviderIds.add(providerId);
    return mayRepeat ? { createdAt: createdAt ?? 0, callIndex } : { createdAt: undefined, callIndex: 0 };
  }

  private addPart(step: V2Step, part: JsonObject, calls: CallParts[]): void {
    if (part.type === "text") {
      const text = requireString(part.text);
      step.addText(text, this.meter);
      if (step.author !== "user") return;
      for (const name of text.match(QUOTED_FILE_NAME) ?? [])
        step.addQuotedFile(name, this.stepCount, this.meter);
      if (!isCheckpoint(text)) return;
      this.followsCompaction = true;
      const quotation = splitCheckpoint(text)?.quotation;
      if (quotation) step.quotationTokens = this.meter.measureText(quotation);
    } else if (part.type === "reasoning") {
      step.addReasoning(part.text, part.providerMetadata, this.meter);
    } else if (part.type === "tool-call") {
      calls.push({ call: part });
    } else if (part.type === "tool-result") {
      // Results come in the order of their calls, which disambiguates repeated ids.
      const callParts = calls.find(({ call, resultPart }) => !resultPart && isSameCall(call, part));
      if (!callParts) throw new UnsupportedFormatError(`Result ${JSON.stringify(part.id)} has no call`);
      callParts.resultPart = part;
    } else if (part.type === "media") {
      step.addMedia([toObject(part.media).mediaType].filter(this.acceptsMedia));
    } else if (part.type !== "effort") {
      step.uncounted = "unfamiliar-content";
    }
  }
}

/** Returns true if a stored message is a completed compaction. */
export function isCompaction({ type, status = "completed" }: JsonObject): boolean {
  return type === "compaction" && status === "completed";
}

/** Returns the model of `owner`, which is a hook's event or a stored message. */
export function getV2Model(owner: JsonObject | undefined): ModelRef | undefined {
  const { providerID, id } = toObject(owner?.model);
  return toModelRef(providerID, id);
}

/** Returns the path of the file whose text the host put in `part`. The user's own text has no such metadata. */
function findAttachedPath({ metadata, text }: JsonObject): string | undefined {
  const { source, name } = toObject(toObject(metadata).attachment);
  if (!source || String(text).startsWith("\n\nAttached directory: ")) return undefined;
  const url = URL.parse(String(toObject(source).uri));
  if (url?.protocol !== "file:") return toNonEmptyString(name);
  return unescape(url.pathname).replace(/^\/(?=[a-z]:)/i, "");
}

/** Attaches each call's state from `stored`, matched by index and id. Attaches none if any call mismatches. */
function addRecords(calls: readonly CallParts[], stored: JsonObject | undefined): void {
  const storedCalls = toObjectArray(stored?.content).filter(({ type }) => type === "tool");
  const matchesStoredCall = ({ call, resultPart }: CallParts, index: number) =>
    resultPart && isSameCall(call, toObject(storedCalls[index]));
  if (storedCalls.length !== calls.length || !calls.every(matchesStoredCall)) return;
  for (const [index, callParts] of calls.entries()) callParts.record = toObject(storedCalls[index]?.state);
}

function isSameCall(left: JsonObject, right: JsonObject): boolean {
  return left.id === right.id && left.name === right.name;
}
