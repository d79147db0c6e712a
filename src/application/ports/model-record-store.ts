import type { InjectionToken } from "tsyringe";
import type { ModelRef } from "../../domain/history/transcript.js";
import type { ModelInfo } from "../../domain/ports/model-catalog.js";

/** What a cost estimate needs of a model. The host stores none of it with its sessions. */
export interface ModelRecord extends Pick<ModelInfo, "limits" | "prices"> {
  /** The prompt size at which the host compacts. */
  readonly thresholdTokens: number;
}

/** Passes each model's record from the plugin to `stats`, which starts no host. No method throws. */
export interface ModelRecordStore {
  /** Returns the latest record of `model` in the project `directory`, or else in any project. */
  readRecord(model: ModelRef, directory: string): ModelRecord | undefined;
  writeRecord(model: ModelRef, directory: string, record: ModelRecord): void;
}

export const ModelRecordStore: InjectionToken<ModelRecordStore> = Symbol("ModelRecordStore");
