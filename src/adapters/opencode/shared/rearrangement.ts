import type { AttachedFileFold, CallRef, Rearrangement } from "../../../domain/projection/plan.js";
import { countImages } from "./content-meter.js";
import { requireObject, toObject, type JsonObject } from "./json-guards.js";
import type { StepBuilder } from "./step-builder.js";

/** A request's steps, and the request part that holds each call's result, in order. */
export interface TranslatedHistory<Step> {
  readonly steps: readonly Step[];
  readonly resultParts: readonly JsonObject[];
}

interface RetainedStep<Step> {
  readonly step: Step;
  readonly stepIndex: number;
  /** Returns a copy of the step's parts with its reply, reasoning, images and attached files changed. Absent if none changes. */
  readonly changeParts: ((parts: readonly unknown[]) => unknown[]) | undefined;
}

/** Returns the request part that holds the referenced call's result. Throws if there is no such call. */
export function getResultPart(
  history: TranslatedHistory<StepBuilder>,
  { stepIndex, callIndex }: CallRef,
): JsonObject {
  return requireObject(history.resultParts[(history.steps[stepIndex]?.firstCallIndex ?? NaN) + callIndex]);
}

export function listRetainedSteps<Step extends StepBuilder>(
  steps: readonly Step[],
  plan: Rearrangement,
): RetainedStep<Step>[] {
  const removedSteps = new Set(plan.removedSteps);
  const omittedReasoning = new Set(plan.omittedReasoning);
  const omittedImages = new Set(plan.omittedImages);
  const replies = new Map(plan.replies.map(({ stepIndex, text }) => [stepIndex, text]));
  const fileFolds = Map.groupBy(plan.attachedFileFolds, ({ stepIndex }) => stepIndex);
  return steps.flatMap((step, stepIndex): RetainedStep<Step> | [] => {
    if (removedSteps.has(stepIndex)) return [];
    const [folds, reply] = [fileFolds.get(stepIndex), replies.get(stepIndex)];
    const [omitsReasoning, omitsImages] = [omittedReasoning.has(stepIndex), omittedImages.has(stepIndex)];
    const changeParts = (parts: readonly unknown[]) => {
      const changed = folds
        ? foldAttachedFiles(parts, step, folds)
        : rewriteParts(parts, omitsReasoning, reply);
      return omitsImages ? changed.map(omitImage) : changed;
    };
    const isChanged = folds || omitsReasoning || omitsImages || reply !== undefined;
    return { step, stepIndex, changeParts: isChanged ? changeParts : undefined };
  });
}

function foldAttachedFiles(
  parts: readonly unknown[],
  step: StepBuilder,
  folds: readonly AttachedFileFold[],
): unknown[] {
  return parts.map((part, partIndex) => {
    const fold = folds.find(({ fileIndex }) => step.attachedPartIndexes[fileIndex] === partIndex);
    return fold ? { ...toObject(part), text: fold.text } : part;
  });
}

/** Returns a text marker if `part` is an image in either host's format, and otherwise `part`. */
function omitImage(part: unknown): unknown {
  const { mime, media } = toObject(part);
  if (countImages([mime, toObject(media).mediaType]) === 0) return part;
  return { type: "text", text: "[DCP omitted an image here.]" };
}

/** `reply` replaces all text parts. Both hosts use the same type names for text and reasoning parts. */
function rewriteParts(parts: readonly unknown[], omitsReasoning: boolean, reply?: string): unknown[] {
  const firstText = parts.find((part) => toObject(part).type === "text");
  return parts.flatMap((part) => {
    // Provider metadata can refer to the original text, or require the reasoning that preceded it.
    const { metadata: _v1, providerMetadata: _v2, ...fields } = toObject(part);
    if (fields.type === "reasoning" && omitsReasoning) return [];
    if (fields.type !== "text" || reply === undefined) return [part];
    return part === firstText ? [{ ...fields, text: reply }] : [];
  });
}

/** Overwrites `messages` in place, since the host keeps a reference. A frozen array throws before any change. */
export function replaceContents(messages: unknown[], replacement: readonly unknown[]): void {
  messages.length = replacement.length;
  for (const [index, message] of replacement.entries()) messages[index] = message;
}
