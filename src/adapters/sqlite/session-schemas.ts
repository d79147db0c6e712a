// These queries name only session tables. The same database holds the user's credentials.
import { requireObject, toNonEmptyString, type JsonObject } from "../opencode/shared/json-guards.js";

/** One host's tables. `messagesQuery` and `partsQuery` take a session id, and return rows in history order. */
export interface SessionSchema {
  readonly isV1: boolean;
  readonly table: string;
  readonly sessionsQuery: string;
  readonly messagesQuery: string;
  readonly partsQuery: string;
  /** Converts a row of `messagesQuery` and its rows of `partsQuery` to a message of an export. */
  toMessage(row: JsonObject, partRows: readonly JsonObject[]): JsonObject;
}

const SESSION_COLUMNS = "id, title, directory, project_id, parent_id, time_created, time_updated";

export const V1_SCHEMA: SessionSchema = {
  isV1: true,
  table: "session",
  // OpenCode 1 records no origin, but a fork keeps the timestamps of the messages that it copies.
  sessionsQuery: `select ${SESSION_COLUMNS}, iif(started < time_created,
      nullif(first_value(id) over (partition by started order by time_created), id), null) as fork_session_id
    from (select *, (select min(time_created) from message where session_id = session.id) as started from session)`,
  messagesQuery: "select id, session_id, data from message where session_id = ? order by time_created, id",
  partsQuery: "select id, message_id, data from part where session_id = ? order by id",
  toMessage: ({ id, session_id: sessionID, data }, partRows) => ({
    info: { ...parseColumn(data), id, sessionID },
    parts: partRows.map((part) => ({ ...parseColumn(part.data), id: part.id, sessionID, messageID: id })),
  }),
};

export const V2_SCHEMA: SessionSchema = {
  isV1: false,
  table: "session_v2",
  sessionsQuery: `select ${SESSION_COLUMNS}, fork_session_id from session_v2`,
  messagesQuery: "select id, type, data from session_message where session_id = ? order by seq",
  partsQuery: "select message_id, data from session_part where session_id = ? order by ordinal",
  // While a message has part rows, they replace its own content.
  toMessage: ({ id, type, data }, partRows) => ({
    ...parseColumn(data),
    ...(partRows.length > 0 && { content: partRows.map((part) => parseColumn(part.data)) }),
    id,
    type,
  }),
};

export function parseColumn(json: unknown): JsonObject {
  try {
    return requireObject(JSON.parse(toNonEmptyString(json) ?? ""));
  } catch {
    // The parser's own message quotes the conversation.
    throw new Error("one of its rows is not a JSON object");
  }
}
