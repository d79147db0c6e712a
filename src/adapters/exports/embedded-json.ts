import { stripVTControlCharacters } from "node:util";
import { getErrorMessage } from "../text/plain-text.js";

/** In some versions this banner ends without a line break. */
const BANNER_PATTERN = /^[ \t]*(?:Exporting session:? ?[\w-]*[ \t]*)?/;
/** Matches the start of an object or array of objects, even if truncated, but not `[info] …` or `{ a: 1 }`. */
const JSON_START_PATTERN = /(?=(?:\[\s*)?\{\s*(?:["}]|(?![^]))|\[\s*(?:\]|(?![^])))/;

/**
 * Yields each JSON object or array in `output`, skipping the lines that plugins and loggers print around it.
 * Throws a one-line message at a value that is truncated or invalid.
 */
export function* parseEmbeddedJson(output: string): Generator {
  const text = stripVTControlCharacters(output).trimEnd();
  const startPattern = new RegExp(BANNER_PATTERN.source + JSON_START_PATTERN.source, "gm");
  while (startPattern.test(text)) {
    const { value, length } = parseLeadingValue(text.slice(startPattern.lastIndex));
    startPattern.lastIndex += length;
    yield value;
  }
}

function parseLeadingValue(text: string): { value: unknown; length: number } {
  try {
    return { value: JSON.parse(text), length: text.length };
  } catch (error) {
    const cause = getErrorMessage(error);
    const position = Number(/at position (\d+)/.exec(cause)?.[1]);
    if (cause.includes("after JSON at position")) return parseLeadingValue(text.slice(0, position));
    const isTruncated = position >= text.length || cause.includes("end of JSON input");
    const message = isTruncated
      ? "its JSON is truncated; export it again, directly into a file"
      : `its JSON is invalid (${cause.replaceAll(/\s+/g, " ")}); replay the session by its id instead`;
    throw new Error(message, { cause: error });
  }
}
