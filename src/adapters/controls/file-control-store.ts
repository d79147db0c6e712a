import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import QuickLRU from "quick-lru";
import writeFileAtomic from "write-file-atomic";
import type { ControlStore } from "../../application/ports/control-store.js";
import { NO_CONTROLS, type SessionControls } from "../../domain/history/session-controls.js";
import { toObject } from "../opencode/shared/json-guards.js";
import { getErrorMessage, decodeText } from "../text/plain-text.js";
import { withFileLock } from "./file-lock.js";

export const MAX_FILE_COUNT = 1_000;
export const MAX_EVENT_COUNT = 500;
const MAX_FILE_BYTES = 128 * 1024;

/** Version 1 has no pins. Version 2 pins only calls, under `callId`, and its marks have no `stepTime` or `isTyped`. */
const FORMAT_VERSION = 3;

/** Only a corrupt file may be overwritten. Any other unusable file may be intact, and valid for a later DCP. */
class CorruptFileError extends Error {}

/**
 * Stores one file for each session, so that two OpenCode processes never overwrite each other's sessions.
 * The file is read for every request, because the other process may have changed it.
 */
export class FileControlStore implements ControlStore {
  private readonly unsavedControls = new QuickLRU<string, SessionControls>({ maxSize: MAX_FILE_COUNT });
  private readonly warnedOperations = new Set<"read" | "write">();

  constructor(
    private readonly directory: string,
    private readonly warn: (message: string) => void,
  ) {}

  read(sessionId: string): SessionControls {
    const file = this.getFilePath(sessionId);
    try {
      return this.unsavedControls.get(sessionId) ?? readControlsFile(file);
    } catch (error) {
      const advice = error instanceof CorruptFileError ? "Run those commands again" : "It is left unchanged";
      const effect = `its session's prunes, pause and pins don't apply. ${advice}.`;
      this.warnOnce("read", `${file} can't be used (${getErrorMessage(error)}), so ${effect}`);
      return NO_CONTROLS;
    }
  }

  update(sessionId: string, change: (controls: SessionControls) => SessionControls): void {
    const file = this.getFilePath(sessionId);
    const applyChange = (): SessionControls => {
      const controls = change(this.read(sessionId));
      return { ...controls, marks: controls.marks.slice(-MAX_EVENT_COUNT) };
    };
    try {
      mkdirSync(this.directory, { recursive: true });
      withFileLock(file, () => {
        assertReplaceable(file);
        // No fsync: a request may be waiting, and a power failure would lose only one command.
        writeFileAtomic.sync(file, JSON.stringify({ version: FORMAT_VERSION, ...applyChange() }), {
          fsync: false,
        });
      });
      this.unsavedControls.delete(sessionId);
      this.deleteOldestFiles();
    } catch (error) {
      this.unsavedControls.set(sessionId, applyChange());
      const effect = "/dcp-prune, /dcp-pause and /dcp-pin last only until OpenCode restarts";
      this.warnOnce("write", `${effect}, because ${file} can't be written (${getErrorMessage(error)}).`);
    }
  }

  delete(sessionId: string): void {
    this.unsavedControls.delete(sessionId);
    try {
      rmSync(this.getFilePath(sessionId), { force: true });
    } catch {
      // The file is never read again, and `deleteOldestFiles` eventually removes it.
    }
  }

  private getFilePath(sessionId: string): string {
    const escapedId = sessionId.replaceAll(/[^\w-]/g, (unit) => `%${unit.charCodeAt(0)};`);
    return join(this.directory, `${escapedId}.json`);
  }

  private deleteOldestFiles(): void {
    const names = readdirSync(this.directory).filter((name) => !name.endsWith(".lock"));
    if (names.length <= MAX_FILE_COUNT) return;
    const newestFirst = names
      .map((name) => join(this.directory, name))
      .map((file) => ({ file, modifiedAtMs: statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
      .toSorted((left, right) => right.modifiedAtMs - left.modifiedAtMs);
    for (const { file } of newestFirst.slice(MAX_FILE_COUNT)) rmSync(file, { force: true });
  }

  private warnOnce(operation: "read" | "write", message: string): void {
    if (this.warnedOperations.has(operation)) return;
    this.warnedOperations.add(operation);
    this.warn(message);
  }
}

function assertReplaceable(file: string): void {
  try {
    readControlsFile(file);
  } catch (error) {
    if (!(error instanceof CorruptFileError)) throw error;
  }
}

function readControlsFile(file: string): SessionControls {
  if (!existsSync(file)) return NO_CONTROLS;
  const stats = statSync(file);
  // Reading a named pipe would block the request.
  if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not a small regular file");
  const saved = toObject(tryParseJson(decodeText(readFileSync(file))));
  const { version, pruneAsked, paused } = saved;
  if (Number(version) > FORMAT_VERSION) throw new Error("it is from a later version of DCP");
  const pins = version === 1 ? [] : (version === 2 || version === FORMAT_VERSION) && saved.pins;
  const marks = version === 2 && Array.isArray(saved.marks) ? saved.marks.map(migrateMark) : saved.marks;
  const hasFlags = typeof pruneAsked === "boolean" && typeof paused === "boolean";
  if (hasFlags && Array.isArray(pins) && pins.every(isId) && Array.isArray(marks) && marks.every(isMark))
    return { pruneAsked, paused, pins, marks };
  throw new CorruptFileError("it is corrupt");
}

function migrateMark(mark: unknown): object {
  const { callId, ...rest } = toObject(mark);
  return callId === undefined ? rest : { ...rest, pinId: callId };
}

function isMark(mark: unknown): mark is SessionControls["marks"][number] {
  const { stepId, action, pinId } = toObject(mark);
  if (action === "pin" || action === "unpin") return isId(stepId) && isId(pinId);
  return isId(stepId) && (action === "prune" || action === "pause" || action === "resume");
}

function isId(id: unknown): id is string {
  return typeof id === "string";
}

/** Returns undefined for invalid JSON, because the parser's error message would quote the file. */
function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
