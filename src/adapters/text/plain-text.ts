import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { toSingleLine, replaceControlCharacters } from "../../domain/work-log/truncation.js";

export { toSingleLine, replaceControlCharacters };

/** Decodes `bytes` as UTF-8, or as UTF-16 if they start with its byte order mark, as PowerShell and Notepad write. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, "utf-8");
}

/** Replaces the control characters in `text`, but keeps its line breaks and indentation. */
export function toPrintableLines(text: string): string {
  return text.replaceAll("\t", "    ").split(/\r?\n/).map(replaceControlCharacters).join("\n");
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
