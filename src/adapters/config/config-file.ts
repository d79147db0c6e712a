import { readFileSync, statSync } from "node:fs";
import { parseTree, printParseErrorCode, type Node, type ParseError } from "jsonc-parser";
import { decodeText } from "../text/plain-text.js";

const MAX_FILE_BYTES = 1024 * 1024;

/** A config file can't be used. The message follows the file name and quotes none of its content. */
export class InvalidConfigError extends Error {}

export function readConfigFile(file: string): string {
  const stats = statSync(file);
  // Reading a named pipe would block startup.
  if (!stats.isFile()) throw new InvalidConfigError("it can't be read, as it is not a regular file");
  if (stats.size > MAX_FILE_BYTES) throw new InvalidConfigError("it is larger than 1 MiB");
  return decodeText(readFileSync(file));
}

/** Returns the syntax tree of the object in `text`, or undefined if `text` has only whitespace and comments. */
export function parseJsoncObject(text: string): Node | undefined {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const line = text.slice(0, error.offset).split(/\r\n|\r|\n/).length;
    const cause = printParseErrorCode(error.error).replaceAll(/\B[A-Z]/g, " $&");
    throw new InvalidConfigError(`invalid JSONC at line ${line}: ${cause.toLowerCase()}`);
  }
  if (root && root.type !== "object") throw new InvalidConfigError("the top level must be an object in { }");
  return root;
}
