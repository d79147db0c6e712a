import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { createTempDirectory } from "./paths.js";

const SESSION_COLUMNS = "id, title, directory, project_id, parent_id, revert, time_created, time_updated";

/** The columns that DCP reads. test/host/replay.test.ts checks them against the real hosts. */
const TABLES = `
  create table session (${SESSION_COLUMNS});
  create table message (id, session_id, time_created, data);
  create table part (id, message_id, session_id, data);
  create index message_session on message (session_id, time_created);
  create index part_session on part (session_id);
  create table session_v2 (${SESSION_COLUMNS}, fork_session_id);
  create table session_message (id, session_id, type, seq, data);
  create table session_part (message_id, session_id, ordinal, data);`;

/** A database with both hosts' session tables. Set OPENCODE_DB to `file` to make the command read it. */
export class TestDatabase extends DatabaseSync {
  constructor(file = join(createTempDirectory(), "opencode.db")) {
    super(file);
    this.file = file;
    this.exec(`pragma journal_mode = wal; pragma synchronous = off; ${TABLES}`);
  }

  insertRow(table, row) {
    const placeholders = Object.keys(row).map(() => "?");
    const query = `insert into ${table} (${Object.keys(row).join()}) values (${placeholders.join()})`;
    this.prepare(query).run(...Object.values(row));
  }

  /** Stores `messages`, in the format of an OpenCode 1 export. `columns` override those of the session's row. */
  addV1Session(id, messages, columns = {}) {
    this.#insertSession("session", id, columns);
    for (const [index, { info, parts }] of messages.entries()) {
      const messageId = info.id ?? `msg_${id}_${padIndex(index)}`;
      const timeCreated = info.time?.created ?? index;
      const data = JSON.stringify(info);
      this.insertRow("message", { id: messageId, session_id: id, time_created: timeCreated, data });
      for (const [partIndex, part] of parts.entries()) {
        const ids = { id: `prt_${padIndex(partIndex)}`, message_id: messageId, session_id: id };
        this.insertRow("part", { ...ids, data: JSON.stringify(part) });
      }
    }
  }

  /** Stores `messages`, in the format of an OpenCode 2 export. */
  addV2Session(id, messages, columns = {}) {
    this.#insertSession("session_v2", id, columns);
    for (const [seq, { id: messageId, type, ...data }] of messages.entries())
      this.insertRow("session_message", {
        id: messageId,
        session_id: id,
        type,
        seq,
        data: JSON.stringify(data),
      });
  }

  #insertSession(table, id, columns) {
    const defaults = {
      title: "T",
      directory: "/deleted/project",
      project_id: "global",
      time_created: 0,
      time_updated: 0,
    };
    this.insertRow(table, { id, ...defaults, ...columns });
  }
}

const padIndex = (index) => String(index).padStart(6, "0");
