import type { InjectionToken } from "tsyringe";

export type LogLevel = "info" | "warn";
export type LogFields = Readonly<Record<string, string | number | undefined>>;

/** Sends messages to the user outside the conversation. Its methods return immediately and never throw. */
export interface Reporter {
  log(level: LogLevel, message: string, fields?: LogFields): void;
  showToast(level: LogLevel, message: string): void;
}

export const Reporter: InjectionToken<Reporter> = Symbol("Reporter");
