import type { RecordedMessage } from "../../../application/ports/recording.js";
import type { ContentMeter } from "../shared/content-meter.js";
import { requireObject, requireObjectArray, toObject, type JsonObject } from "../shared/json-guards.js";
import { parseRecordedMetadata, parseUsage } from "../shared/message-metadata.js";
import { V1Translator } from "./v1-translator.js";

/** Converts exported `messages`, and removes their fold marks in place. Ids are ignored, since some are redacted. */
export function toV1RecordedMessages(
  messages: readonly JsonObject[],
  meter: ContentMeter,
): RecordedMessage[] {
  const translator = new V1Translator(meter);
  const recorded: RecordedMessage[] = [];
  let followsCompaction = false;
  let isManual = false;
  const pruneTimes = takePruneTimes(messages);
  for (const message of messages) {
    const info = requireObject(message.info);
    const parts = requireObjectArray(message.parts);
    const isResponse = info.role === "assistant";
    const isContinuation = followsCompaction && !isResponse && parts.every(({ synthetic }) => synthetic);
    const compaction = parts.find(({ type }) => type === "compaction");
    if (compaction) isManual = compaction.auto === false;
    const usage = parseUsage(info.tokens);
    const metadata = parseRecordedMetadata(info);
    if (info.summary === true && !info.error)
      recorded.push({ isResponse: false, steps: [], compaction: { isManual, usage }, ...metadata });
    if (info.summary === true || compaction || isContinuation) {
      followsCompaction = true;
      continue;
    }

    // The host prunes in the background, so a prune during a response may affect that one or the next.
    const { created = 0, completed = created } = toObject(info.time);
    const followsHostPrune = (pruneTimes.at(-1) ?? Infinity) <= Number(completed);
    while (usage?.prompt && (pruneTimes.at(-1) ?? Infinity) <= Number(created)) pruneTimes.pop();
    recorded.push({
      isResponse,
      usage: isResponse ? usage : undefined,
      ...metadata,
      followsHostPrune,
      steps: translator.toSteps(message),
    });
    followsCompaction = false;
  }
  return recorded;
}

/** Removes the marks of the host's own pruning from `messages`, and returns their timestamps, newest first. */
function takePruneTimes(messages: readonly JsonObject[]): number[] {
  const pruneTimes: number[] = [];
  for (const { state } of messages.flatMap(({ parts }) => requireObjectArray(parts))) {
    const time = toObject(toObject(state).time);
    if (typeof time.compacted === "number") pruneTimes.push(time.compacted);
    delete time.compacted;
  }
  return pruneTimes.sort((left, right) => right - left);
}
