// Compares the text of a request with the session that it was made from. Each function returns what it finds wrong.
import { createCallId } from "../../../src/adapters/opencode/shared/call-id.js";

const LOG = /\n*<work-log>\n[^]*?\n<\/work-log>/g;
const ENTRY_START = /^(?=\[\w{8}\] |you: |\(.* files shown before it: )/m;
const LOGGED_COUNT = /^DCP's log of (\d+) of your steps/gm;
const WARNING = /\[\w{8}\] may have changed it since|A later call changed the file/;
const MARK = /\bhidden\b|left out\)|…|by DCP|DCP cut|DCP removed|content cleared|\[truncated\]/;
const HOST_LINE = /^\s*$|^<\/?(?:path|type|content)>|^\(End of file|^Read file |^Edit|^Wrote file/;

/**
 * Splits a request of `session` into `pieces`, in order: what it shows of each call, as a step or in a log, and
 * other text. A piece's `original` is the same text without a plugin.
 */
export function parseRequest({ host, history, calls }, request) {
  const originals = new Map(
    host.normalizeRequest(host.toRequest(history)).map((message) => [message.id, message]),
  );
  const callsByMessage = Map.groupBy(calls, ({ messageId }) => messageId);
  const callsById = new Map();
  for (const call of calls)
    for (const position of [{ createdAt: call.created, callIndex: call.callIndex }, { callIndex: 0 }])
      callsById.set(createCallId(`call_${call.serial}`, position), call);
  const getOriginal = (call) => call && originals.get(call.messageId).calls[call.callIndex].result;
  const splitLogs = (text) =>
    (text.match(LOG) ?? [])
      .flatMap((log) => log.split(ENTRY_START))
      .map((entry) => {
        const call = callsById.get(/^\[(\w{8})\] /.exec(entry)?.[1]);
        return { call, text: entry, original: getOriginal(call), isLogged: true };
      });

  const messages = host.normalizeRequest(request);
  const pieces = messages.flatMap(({ id, role, texts, calls: sentCalls }) => {
    const [messageCalls = [], original] = [callsByMessage.get(id), originals.get(id)];
    if (role === "user")
      return original.texts.map((text, index) => {
        const call = messageCalls.find(({ label }) => text.includes(label));
        return { call, text: texts[index], original: text, isUserText: !call };
      });
    const results = sentCalls.flatMap(({ input, result }, index) => {
      const call = messageCalls[index];
      return [
        { call, input: JSON.stringify(input), text: result.replace(LOG, ""), original: getOriginal(call) },
        ...splitLogs(result),
      ];
    });
    return [...texts.flatMap(splitLogs), ...results];
  });
  return { pieces, calls, missingStepCount: originals.size - messages.length };
}

export function findUncountedSteps({ pieces, missingStepCount }) {
  const headings = pieces.flatMap(({ text }) => [...text.matchAll(LOGGED_COUNT)]);
  const loggedCount = headings.reduce((total, [, count]) => total + Number(count), 0);
  return loggedCount === missingStepCount
    ? []
    : [`${missingStepCount} steps are missing, and the log counts ${loggedCount}`];
}

export function findStaleCopies({ pieces, calls }) {
  const showsText = ({ call, input = "", text }) => call?.shownFile && (input + text).includes(call.label);
  const isWhole = (piece) => !piece.isLogged || (showsText(piece) && !piece.text.includes("left out)"));
  const shownCalls = new Set(pieces.filter(isWhole).map(({ call }) => call));
  return pieces.flatMap((piece, index) => {
    if (!showsText(piece) || WARNING.test(piece.text)) return [];
    const { serial, shownFile, kind } = piece.call;
    const changes = calls.slice(serial + 1).filter(({ changedFile }) => changedFile === shownFile);
    const lastWriteIndex = changes.findLastIndex((call) => call.kind === "write" && shownCalls.has(call));
    const hiddenChange = changes.slice(lastWriteIndex + 1).find((call) => !shownCalls.has(call));
    // A warning names a file, or the call that printed it.
    const name = piece.call.input.command ?? piece.call.input.id ?? shownFile;
    const warnsOfFile = ({ text }) => /files shown before it: (.*)/.exec(text)?.[1].includes(name);
    if (!hiddenChange || pieces.slice(index).some(warnsOfFile)) return [];
    return [`${kind} ${serial} shows ${shownFile} without ${hiddenChange.kind} ${hiddenChange.serial}`];
  });
}

export function findUnmarkedCuts({ pieces }) {
  return pieces.flatMap(({ call, text, original, isUserText, isLogged }) => {
    if (isUserText) return text === original ? [] : [`The user's "${original}" became "${text}"`];
    if (!call || text.startsWith(original)) return [];
    const name = `${call.kind} ${call.serial}`;
    // A mark for the file's own text gives no hint that there was other text.
    if (isLogged && call.appended && !text.includes(call.appended.trim().slice(0, 20)))
      return [`${name} lost its appended text`];
    if (MARK.test(text)) return [];
    const lostLine = original.split("\n").find((line) => !HOST_LINE.test(line) && !text.includes(line));
    return lostLine ? [`${name} lost "${lostLine}" without a mark`] : [];
  });
}
