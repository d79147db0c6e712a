import { getHeapStatistics } from "node:v8";
import { toObject } from "../opencode/shared/json-guards.js";

/** The heap that a replay needs. One string at a time is split into lines, and each part may become a step. */
const HEAP_BYTES = { perByte: 2, perValue: 60, perObject: 150, perEscape: 64, perPart: 2_000 };
/** The reported size includes the young generation, which can't hold lasting data. */
const USABLE_HEAP_RATIO = 0.5;
const MEBIBYTE = 1024 * 1024;
const [QUOTE, BACKSLASH, LINE_FEED, COMMA, OPEN_BRACE, OPEN_BRACKET] = Buffer.from('"\\\n,{[');

/** Throws if parsing `json` may exhaust the heap, which would end the process with no error to catch. */
export function assertJsonFitsInHeap(json: Uint8Array): void {
  assertHeapAvailable(estimateHeapBytes(json));
}

/** Throws if replaying the parsed `messages` of either host may exhaust the heap. */
export function assertMessagesFitInHeap(messages: readonly unknown[]): void {
  let partCount = messages.length;
  for (const { parts, content = parts } of messages.map(toObject))
    if (Array.isArray(content)) partCount += content.length;
  assertHeapAvailable(partCount * HEAP_BYTES.perPart);
}

function assertHeapAvailable(requiredBytes: number): void {
  if (requiredBytes <= getHeapStatistics().total_available_size * USABLE_HEAP_RATIO) return;
  const requiredMebibytes = Math.ceil(requiredBytes / MEBIBYTE);
  throw new Error(
    `its JSON needs about ${requiredMebibytes} MiB of memory, more than this process can spare; if it is an export, raise --max-old-space-size in NODE_OPTIONS`,
  );
}

function estimateHeapBytes(json: Uint8Array): number {
  let heapBytes = json.length * HEAP_BYTES.perByte;
  let isInString = false;
  let isEscaped = false;
  let escapeCount = 0;
  let maxEscapeCount = 0;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index];
    // UTF-16 pads each ASCII character with a zero byte.
    if (byte === 0) continue;
    // A string can't span lines, so an unmatched quote in a log line ends here.
    if (byte === LINE_FEED) isInString = false;
    else if (isEscaped) maxEscapeCount = Math.max(maxEscapeCount, ++escapeCount);
    else if (byte === QUOTE) [isInString, escapeCount] = [!isInString, 0];
    else if (!isInString && byte === OPEN_BRACE) heapBytes += HEAP_BYTES.perObject;
    else if (!isInString && (byte === COMMA || byte === OPEN_BRACKET)) heapBytes += HEAP_BYTES.perValue;
    isEscaped = isInString && !isEscaped && byte === BACKSLASH;
  }
  return heapBytes + maxEscapeCount * HEAP_BYTES.perEscape;
}
