import { DatabaseSync } from "node:sqlite";
import { toObject } from "../opencode/shared/json-guards.js";
import { BUSY_TIMEOUT_MS } from "./sqlite-session-database.js";

const SQLITE_BUSY = 5;

/** The two operations of a hand-over that OpenCode 1 has no command for. Both need a writable connection. */
export class V1DatabaseFile {
  constructor(private readonly file: string) {}

  /** Returns true if another process has the database open, as a running OpenCode always does. */
  isInUse(): boolean {
    using database = new DatabaseSync(this.file);
    try {
      database.exec("pragma locking_mode = exclusive; begin exclusive; rollback");
      return false;
    } catch (error) {
      if (toObject(error).errcode === SQLITE_BUSY) return true;
      throw error;
    }
  }

  setUpdateTime(sessionId: string, updatedAtMs: number): void {
    using database = new DatabaseSync(this.file, { timeout: BUSY_TIMEOUT_MS });
    database.prepare("update session set time_updated = ? where id = ?").run(updatedAtMs, sessionId);
  }
}
