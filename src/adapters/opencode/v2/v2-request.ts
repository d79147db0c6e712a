import { RECALL_TOOL } from "../../../application/tool-names.js";
import type { ModelRef, Transcript } from "../../../domain/history/transcript.js";
import type { HostRequest, HostRules, RequestPurpose, Undo } from "../../../domain/ports/host-request.js";
import type { ModelInfo } from "../../../domain/ports/model-catalog.js";
import type { Fold, LogBlock, Rearrangement } from "../../../domain/projection/plan.js";
import type { V2HostConfig } from "../../config/v2-host-config.js";
import type { ContentMeter } from "../shared/content-meter.js";
import { requireArray, requireObject, toNonEmptyString, toObject } from "../shared/json-guards.js";
import type { JsonObject } from "../shared/json-guards.js";
import {
  getResultPart,
  listRetainedSteps,
  replaceContents,
  type TranslatedHistory,
} from "../shared/rearrangement.js";
import { truncateQuotation } from "./v2-checkpoint.js";
import { createV2Rules } from "./v2-rules.js";
import { appendToResult, foldResult } from "./v2-tool-part.js";
import { getV2Model, V2Translator, type V2Step } from "./v2-translator.js";

/** What a request needs from the running host. The config is read at each use, since the host reloads it. */
export class V2Host {
  constructor(
    readonly readConfig: () => V2HostConfig,
    readonly meter: ContentMeter,
  ) {}

  get rules(): HostRules {
    return createV2Rules(this.readConfig());
  }
}

/** The event of a `context`, `compaction` or `generate` hook. */
export class V2Request implements HostRequest {
  readonly sessionId: string | undefined;
  readonly model: ModelRef | undefined;
  readonly agent: string | undefined;
  readonly compactionModel: ModelRef | undefined;
  readonly rules: HostRules;
  readonly overheadTokens: number;
  private history: TranslatedHistory<V2Step> = { steps: [], resultParts: [] };

  /** `records` is the session's stored history, or undefined if that could not be loaded. */
  constructor(
    private readonly event: JsonObject,
    readonly purpose: RequestPurpose,
    private readonly records: readonly JsonObject[] | undefined,
    private readonly host: V2Host,
  ) {
    this.sessionId = toNonEmptyString(event.sessionID);
    this.model = getV2Model(event);
    this.agent = toNonEmptyString(event.agent);
    if (purpose === "summary") {
      // The event names the compaction's model, but the folds to repeat were planned for the session's model.
      this.compactionModel = this.model;
      this.model = getV2Model(records?.findLast(({ type }) => type === "assistant")) ?? this.model;
    }
    this.rules = host.rules;
    const systemText = requireArray(event.system ?? []).map((part) => toObject(part).text);
    this.overheadTokens = host.meter.measureJson(systemText) + host.meter.measureJson(event.tools ?? {});
  }

  readTranscript(model: ModelInfo): Transcript {
    const translator = new V2Translator(this.host.meter, this.records ?? [], model);
    const transcript = translator.toTranscript(requireArray(this.event.messages));
    this.history = { steps: transcript.steps, resultParts: translator.resultParts };
    return { ...transcript, lacksRecords: !this.records };
  }

  offersRecall(): Promise<boolean> {
    return Promise.resolve(RECALL_TOOL in toObject(this.event.tools));
  }

  applyFold(fold: Fold): Undo {
    return foldResult(getResultPart(this.history, fold), fold.text);
  }

  appendLogBlock(block: LogBlock): Undo {
    if (!block.isStepText) return appendToResult(getResultPart(this.history, block), `\n\n${block.text}`);
    const { start } = this.history.steps[block.stepIndex] as V2Step;
    const message = requireObject(requireArray(this.event.messages)[start]);
    const content = requireArray(message.content);
    const callPartIndex = content.findIndex((part) => toObject(part).type === "tool-call");
    message.content = content.toSpliced(callPartIndex, 0, { type: "text", text: block.text });
    return () => void (message.content = content);
  }

  rearrangeSteps(plan: Rearrangement): void {
    const originals = requireArray(this.event.messages);
    const messages = listRetainedSteps(this.history.steps, plan).flatMap(
      ({ step, stepIndex, changeParts }) => {
        const truncation = plan.quotationTruncations.find((candidate) => candidate.stepIndex === stepIndex);
        return originals.slice(step.start, step.end).flatMap((original) => {
          const message = truncation ? truncateQuotation(original, truncation.keptFraction) : original;
          if (!changeParts) return [message];
          const content = changeParts(requireArray(requireObject(message).content));
          // Providers reject an empty message.
          return content.length > 0 ? [{ ...requireObject(message), content }] : [];
        });
      },
    );
    replaceContents(originals as unknown[], messages);
  }
}
