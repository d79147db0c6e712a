import { getCallSubject } from "../history/call-subject.js";
import { isCheckpoint } from "../history/checkpoint.js";
import type { SizedCall, SizedStep } from "../projection/indexed-step.js";
import type { ItemValue, RetentionPolicy } from "./retention-policy.js";

const RETENTION_STEPS = 8;
/** A longer output is mostly noise, and its excerpt shows the failure. */
const MAX_OUTPUT_TOKENS = 4_000;

/** Retains the output of the latest failed command until a rerun or a checkpoint, since the model is probably fixing it. */
export class LatestFailureRetentionPolicy implements RetentionPolicy {
  readonly values = new Map<SizedCall, ItemValue>();

  addToolStep({ calls, indexedStep }: SizedStep): void {
    for (const sizedCall of calls) {
      const { call, fullTokens } = sizedCall;
      if (isCheckpoint(call)) this.values.clear();
      if (call.role !== "command") continue;
      const isNewFailure = Boolean(call.exitCode) && fullTokens <= MAX_OUTPUT_TOKENS;
      const [failure] = this.values.keys();
      if (failure && (isNewFailure || getCallSubject(call) === getCallSubject(failure.call)))
        this.values.clear();
      if (isNewFailure)
        this.values.set(sizedCall, {
          value: 2 * MAX_OUTPUT_TOKENS,
          expiry: indexedStep.index + 1 + RETENTION_STEPS,
        });
    }
  }
}
