import type { ModelRef, Transcript } from "../../../domain/history/transcript.js";
import type { HostRequest, HostRules, RequestPurpose, Undo } from "../../../domain/ports/host-request.js";
import type { ModelInfo } from "../../../domain/ports/model-catalog.js";
import type { Fold, LogBlock, Rearrangement } from "../../../domain/projection/plan.js";
import type { ContentMeter } from "../shared/content-meter.js";
import { requireArray, requireObject, toNonEmptyString, toObject } from "../shared/json-guards.js";
import type { JsonObject } from "../shared/json-guards.js";
import { getCreationTime, getPromptTokens, toModelRef } from "../shared/message-metadata.js";
import {
  getResultPart,
  listRetainedSteps,
  replaceContents,
  type TranslatedHistory,
} from "../shared/rearrangement.js";
import { appendToResult, foldResult } from "./v1-tool-part.js";
import { V1Translator, type V1Step } from "./v1-translator.js";

/** What a request needs from the running host. */
export interface V1RequestContext {
  readonly rules: HostRules;
  readonly meter: ContentMeter;
  /** Returns true if the request that answers `userInfo` includes the recall tool. Never rejects. */
  offersRecall(userInfo: JsonObject): Promise<boolean>;
}

/** One transform's messages. The hook receives nothing else, so the session and model are derived from them. */
export class V1Request implements HostRequest {
  readonly sessionId: string | undefined;
  readonly hasMixedSessionIds: boolean;
  model: ModelRef | undefined;
  readonly agent: string | undefined;
  compactionModel: ModelRef | undefined;
  purpose: RequestPurpose = "request";
  readonly rules: HostRules;
  readonly overheadTokens = 0;
  private readonly userInfo: JsonObject | undefined;
  private history: TranslatedHistory<V1Step> = { steps: [], resultParts: [] };

  constructor(
    private readonly messages: unknown[],
    private readonly host: V1RequestContext,
  ) {
    // A message that another plugin added may have missing or fabricated ids and model.
    const infos = getMessageInfos(messages).filter(({ sessionID }) => toNonEmptyString(sessionID));
    const referenceInfo = infos.findLast(({ tokens }) => getPromptTokens(tokens) > 0) ?? infos[0];
    this.sessionId = toNonEmptyString(referenceInfo?.sessionID);
    const sessionInfos = infos.filter(({ sessionID }) => sessionID === this.sessionId);
    this.hasMixedSessionIds = sessionInfos.length < infos.length;
    this.userInfo = findLatestUserInfo(sessionInfos.filter(getV1Model));
    this.model = getV1Model(this.userInfo);
    this.agent = toNonEmptyString(this.userInfo?.agent);
    this.rules = host.rules;
  }

  /** Marks the messages as the input of a compaction that `model` writes. */
  markAsCompaction(model: ModelRef | undefined): void {
    this.purpose = "summary";
    this.compactionModel = model;
    // An input that starts in mid-turn can lack a user message.
    this.model ??= model;
  }

  readTranscript(model: ModelInfo): Transcript {
    const translator = new V1Translator(this.host.meter, model, this.purpose === "summary");
    const transcript = translator.toTranscript(this.messages);
    this.history = { steps: transcript.steps, resultParts: translator.resultParts };
    return transcript;
  }

  async offersRecall(): Promise<boolean> {
    return this.purpose !== "summary" && this.userInfo !== undefined && this.host.offersRecall(this.userInfo);
  }

  applyFold(fold: Fold): Undo {
    return foldResult(getResultPart(this.history, fold), fold.text);
  }

  appendLogBlock(block: LogBlock): Undo {
    const { stepIndex, text } = block;
    const resultPart = getResultPart(this.history, block);
    if (this.purpose !== "summary" && !block.isStepText) return appendToResult(resultPart, `\n\n${text}`);
    // Compaction truncates results, so the block becomes a text part. Providers require it before the step's calls.
    const { messageIndex, firstCallIndex } = this.history.steps[stepIndex] as V1Step;
    const original = requireObject(this.messages[messageIndex]);
    const { id, sessionID, messageID } = resultPart;
    const log = { id: `${String(id)}_log`, sessionID, messageID, type: "text", text, synthetic: true };
    const parts = requireArray(original.parts).flatMap((part) =>
      part === this.history.resultParts[firstCallIndex] ? [log, part] : [part],
    );
    for (const laterStep of this.history.steps.slice(stepIndex + 1))
      if (laterStep.messageIndex === messageIndex) laterStep.firstPartIndex++;
    this.messages[messageIndex] = { ...original, parts };
    return () => void (this.messages[messageIndex] = original);
  }

  /** Copies each message that changes, and omits those that the host would not send. */
  rearrangeSteps(plan: Rearrangement): void {
    const messages = listRetainedSteps(this.history.steps, plan).map(({ step, stepIndex, changeParts }) => {
      const { messageIndex, firstPartIndex } = step;
      const nextStep = this.history.steps[stepIndex + 1];
      const endPartIndex = nextStep?.messageIndex === messageIndex ? nextStep.firstPartIndex : undefined;
      if (firstPartIndex === 0 && endPartIndex === undefined && !changeParts)
        return this.messages[messageIndex];
      const original = requireObject(this.messages[messageIndex]);
      const parts = requireArray(original.parts).slice(firstPartIndex, endPartIndex);
      return { ...original, parts: changeParts?.(parts) ?? parts };
    });
    replaceContents(this.messages, messages);
  }
}

export function getMessageInfos(messages: readonly unknown[]): JsonObject[] {
  return messages.map((message) => toObject(toObject(message).info));
}

/** Returns the latest user message by creation time, since after a compaction older messages follow newer ones. */
export function findLatestUserInfo(infos: readonly JsonObject[]): JsonObject | undefined {
  let latest: JsonObject | undefined;
  let latestCreatedAt = -Infinity;
  for (const info of infos) {
    if (info.role !== "user") continue;
    const createdAt = getCreationTime(info) ?? latestCreatedAt;
    if (createdAt >= latestCreatedAt) [latest, latestCreatedAt] = [info, createdAt];
  }
  return latest;
}

/** Returns the model of `owner`, which is a user message's info or an agent. */
export function getV1Model(owner: JsonObject | undefined): ModelRef | undefined {
  const { providerID, modelID } = toObject(owner?.model);
  return toModelRef(providerID, modelID);
}
