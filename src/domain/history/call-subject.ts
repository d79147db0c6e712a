import type { ToolCall } from "./transcript.js";

const SUBJECT_KEYS = ["command", "pattern", "url", "query", "description", "name"];

/** Returns the path, command, URL or query that identifies `call` in its input. It may be long or empty. */
export function getCallSubject(call: ToolCall): string {
  const { role, path, innerTools, input } = call;
  if (path && (role === "read" || role === "change")) return path;
  if (innerTools?.length) return [...new Set(innerTools)].join(", ");
  if (role === "change") return Array.from(call.getFileEffects(), ({ file }) => file).join(", ");
  if (typeof input !== "object" || input === null) return "";
  const fields = input as Readonly<Record<string, unknown>>;
  const subject = SUBJECT_KEYS.map((key) => fields[key]).find(isNonEmptyString);
  return subject ?? path ?? Object.values(fields).find(isNonEmptyString) ?? "";
}

function isNonEmptyString(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}
