import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onExit } from "signal-exit";
import type { ExportedSession, HostProgram } from "../../application/ports/host-program.js";
import type { SessionExport, StoredSession } from "../../application/ports/session-database.js";
import type { ModelInfo } from "../../domain/ports/model-catalog.js";
import { ContentMeter } from "../opencode/shared/content-meter.js";
import { requireArray, requireObject, requireString, toObject } from "../opencode/shared/json-guards.js";
import type { JsonObject } from "../opencode/shared/json-guards.js";
import { getMessageInfos, findLatestUserInfo, getV1Model } from "../opencode/v1/v1-request.js";
import { createV1Rules } from "../opencode/v1/v1-rules.js";
import { selectMessagesInContext } from "../opencode/v1/v1-session-repository.js";
import { V1Translator } from "../opencode/v1/v1-translator.js";
import type { V1DatabaseFile } from "../sqlite/v1-database-file.js";
import { ByteTokenEstimator } from "../text/byte-token-estimator.js";

/** Appended to the last message's id. The new ids sort directly after it, and are the same on a retry. */
const ID_SUFFIXES = { request: "dcp1", summary: "dcp2" };

/** With these finish reasons, the host sends another request. */
const CONTINUING_REASONS = new Set<unknown>(["tool-calls", "unknown"]);

export class V1SessionExport implements ExportedSession {
  readonly model;
  readonly rules = createV1Rules();
  private readonly messages: JsonObject[];
  private readonly latestUserInfo: JsonObject | undefined;

  constructor(
    private readonly session: StoredSession,
    exported: SessionExport,
    private readonly host: HostProgram,
    private readonly databaseFile: V1DatabaseFile,
  ) {
    const stored = dropPartialImports(exported.messages);
    // The next prompt deletes the reverted messages, and would delete a compaction after them too.
    const revertedId = toObject(exported.info.revert).messageID;
    const revertIndex = getMessageInfos(stored).findIndex(({ id }) => id === revertedId);
    this.messages = revertIndex < 0 ? stored : stored.slice(0, revertIndex);
    this.latestUserInfo = findLatestUserInfo(getMessageInfos(this.messages).filter(getV1Model));
    this.model = getV1Model(this.latestUserInfo);
  }

  translate(modelInfo: ModelInfo | undefined) {
    const toTranscript = (messages: readonly JsonObject[]) =>
      new V1Translator(new ContentMeter(new ByteTokenEstimator()), modelInfo).toTranscript(messages);
    const inContext = new Set(selectMessagesInContext(this.messages));
    const compacted = this.messages.filter((message) => !inContext.has(message));
    return { transcript: toTranscript([...inContext]), compactedSteps: toTranscript(compacted).steps };
  }

  /** A host that was killed leaves the same rows as one that is running, so the database must also be in use. */
  isTurnRunning(): boolean {
    const { time, finish, error } = toObject(getMessageInfos(this.messages).at(-1));
    const hasEnded = error || (toObject(time).completed && !CONTINUING_REASONS.has(finish));
    return !hasEnded && this.databaseFile.isInUse();
  }

  /** If this process is killed, an import that has read the file finishes, and any other changes nothing. */
  async appendCompaction(summary: string): Promise<void> {
    using directory = fs.mkdtempDisposableSync(join(tmpdir(), "opencode-dcp-"));
    const removeExitHandler = onExit(() => directory.remove());
    const file = join(directory.path, "session.json");
    fs.writeFileSync(file, this.formatCompactionImport(summary), { mode: 0o600 });
    try {
      await this.host.importSession(file, this.getImportDirectory());
    } finally {
      removeExitHandler();
      // An import sets the update time, which orders the session list and selects the session for `--continue`.
      this.databaseFile.setUpdateTime(this.session.id, this.session.updatedAtMs);
    }
  }

  /** An import moves the session to the directory that it runs in. */
  private getImportDirectory(): string {
    return this.session.directoryExists ? this.session.directory : process.cwd();
  }

  /**
   * The host imports row by row and skips existing rows, so the part that activates the compaction comes last.
   * Until that is stored the session keeps its full context, and a retry adds only the missing rows.
   */
  private formatCompactionImport(summary: string): string {
    const { agent, model } = requireObject(this.latestUserInfo);
    const { providerID, modelID } = requireObject(model);
    const { id: sessionID, title, directory, createdAtMs, updatedAtMs } = this.session;
    const lastInfo = requireObject(getMessageInfos(this.messages).at(-1));
    const { created } = requireObject(lastInfo.time);
    const requestId = requireString(lastInfo.id) + ID_SUFFIXES.request;
    const summaryId = requireString(lastInfo.id) + ID_SUFFIXES.summary;
    const createPartIds = (id: string) => ({ id: id.replace(/^msg/, "prt"), sessionID, messageID: id });
    const request = { id: requestId, sessionID, role: "user", time: { created }, agent, model };
    const reply = {
      id: summaryId,
      sessionID,
      role: "assistant",
      parentID: requestId,
      time: { created, completed: created },
      providerID,
      modelID,
      mode: "compaction",
      agent: "compaction",
      path: { cwd: directory, root: directory },
      summary: true,
      finish: "stop",
      cost: 0,
      tokens: { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } },
    };
    const parts = [
      { ...createPartIds(summaryId), type: "text", text: summary },
      { ...createPartIds(requestId), type: "compaction", auto: false },
    ];
    const messages = [
      { info: request, parts: [] },
      { info: reply, parts },
    ];
    // The host validates these fields, but an existing session keeps its own.
    const time = { created: createdAtMs, updated: updatedAtMs };
    const info = { id: sessionID, slug: sessionID, title, directory, version: this.host.version, time };
    return JSON.stringify({ info, messages });
  }
}

/** Omits the messages that an interrupted import left behind. */
function dropPartialImports(stored: readonly JsonObject[]): JsonObject[] {
  const emptyInfos = getMessageInfos(stored.filter(({ parts }) => requireArray(parts).length === 0));
  const emptyIds = emptyInfos.map(({ id }) => String(id));
  const partialIds = new Set<unknown>(emptyIds.filter((id) => id.endsWith(ID_SUFFIXES.request)));
  return stored.filter(
    ({ info }) => !partialIds.has(requireObject(info).id) && !partialIds.has(requireObject(info).parentID),
  );
}
