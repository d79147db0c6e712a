import { getFilePinId } from "./pin-ids.js";
import type { Step } from "./transcript.js";

/** What the user asks for. `pause` and `pin` toggle their state. */
export type UserCommand =
  { readonly type: "prune" | "pause" } | { readonly type: "pin"; readonly pinId: string };

/** A path can be quoted, or be a mention. */
const COMMAND = /^\/dcp-(?:(prune|pause)|pin +(["']?)@?(\S.*)\2)$/;
const MAX_COMMAND_LENGTH = 1_000;

/** Returns the command that a user message consists of, if it is one. A path is relative to `directory`. */
export function parseTypedCommand({ author, texts }: Step, directory: string): UserCommand | undefined {
  const [text] = texts;
  if (author !== "user" || texts.length > 1 || !text || text.length > MAX_COMMAND_LENGTH) return undefined;
  // `opencode run` puts an argument with a space in quotes, and escapes those within it.
  const unquoted = text.trim().replace(/^"(.*)"$/, (_, inner: string) => inner.replaceAll('\\"', '"'));
  const [, type, , path] = COMMAND.exec(unquoted) ?? [];
  if (type === "prune" || type === "pause") return { type };
  return path === undefined ? undefined : { type: "pin", pinId: getFilePinId(path, directory) };
}
