import type { InjectionToken } from "tsyringe";
import type { ModelRef, Step, Transcript } from "../../domain/history/transcript.js";
import type { HostRules } from "../../domain/ports/host-request.js";
import type { ModelCatalog, ModelInfo } from "../../domain/ports/model-catalog.js";
import type { StoredSession } from "./session-database.js";

/** An OpenCode 1 session, loaded for a hand-over. */
export interface ExportedSession {
  /** The model of the latest user message. */
  readonly model: ModelRef | undefined;
  readonly rules: HostRules;
  /** Translates the messages that the next request would contain, and those that a compaction has replaced. */
  translate(modelInfo: ModelInfo | undefined): { transcript: Transcript; compactedSteps: readonly Step[] };
  isTurnRunning(): boolean;
  /** Stores a compaction with `summary` after the last message, and keeps the session's update time. */
  appendCompaction(summary: string): Promise<void>;
}

export type SessionLoader = (host: HostProgram, session: StoredSession) => ExportedSession;
export const SessionLoader: InjectionToken<SessionLoader> = Symbol("SessionLoader");

/** An installed OpenCode executable. Its methods reject with a one-line message. */
export interface HostProgram extends ModelCatalog {
  readonly program: string;
  readonly version: string;
  readonly isV1: boolean;
  readonly supportsTuiPlugins: boolean;
  isOlderThan(version: string): boolean;
  /** Returns true if the host itself asks the provider to drop thinking blocks whose prefix changed. */
  enablesThinkingDrop(modelInfo: ModelInfo): boolean;
  /** OpenCode 1 only. Returns the models of the project in `directory`, without running its plugins or config. */
  getProjectCatalog(directory: string): ModelCatalog;
  /** Lists the models that can call tools by `provider/model`, or returns undefined on a startup timeout. */
  listAgentModels(): Promise<[name: string, modelInfo: ModelInfo][] | undefined>;
  /** OpenCode 1 only. Imports the export in `file` into `directory`, without any plugin or project config. */
  importSession(file: string, directory: string): Promise<void>;
}

export interface HostFinder {
  /** Returns `program` if it is OpenCode or, by default, one executable for each installed version. */
  findHosts(program?: string): Promise<HostProgram[]>;
}

export const HostFinder: InjectionToken<HostFinder> = Symbol("HostFinder");
