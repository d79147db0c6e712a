import type { InjectionToken } from "tsyringe";

export interface ReleaseFeed {
  /** Returns the latest published version, if it is newer than the running one. */
  findNewerVersion(): Promise<string | undefined>;
}

export const ReleaseFeed: InjectionToken<ReleaseFeed> = Symbol("ReleaseFeed");
