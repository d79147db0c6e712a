// A pin names a call by its id, and a file or a reply by a hash, so that storing it stores no conversation text.
import hash from "@emotion/hash";
import { toRelativePath } from "./file-path.js";

const HASHED_REPLY_LENGTH = 200;

/** The id survives a move of the project's `directory`. It ignores letter case, as macOS and Windows do. */
export function getFilePinId(file: string, directory: string): string {
  return `file:${hash(toRelativePath(file, directory).normalize().toLowerCase())}`;
}

export function getReplyPinId(text: string): string {
  return `reply:${hash(`${text.length} ${text.slice(0, HASHED_REPLY_LENGTH)}`)}`;
}
