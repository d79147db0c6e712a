import type { Step } from "../history/transcript.js";

/** An allowance for each key or value, which also covers the objects around it and the planner's indexes. */
const VALUE_BYTES = 32;
const END_OF_OBJECT = Symbol("end of object");

/**
 * The keys and primitive values of a sequence of steps, in traversal order. It refers to the steps' strings and copies
 * none. Comparing with it is exact, and several times faster than hashing the text or a generic deep comparison.
 */
export class HistoryFingerprint {
  stepCount = 0;
  /** An upper estimate of the memory that the steps retain, at two bytes for each character. */
  sizeBytes = VALUE_BYTES;
  private readonly values: unknown[] = [];
  private cursor = 0;

  addStep(step: Step): void {
    this.addValue(step);
    this.stepCount++;
  }

  /** Returns true if `steps` starts with the steps that were added. */
  isPrefix(steps: readonly Step[]): boolean {
    this.cursor = 0;
    for (let index = 0; index < this.stepCount; index++) if (!this.matchValue(steps[index])) return false;
    return true;
  }

  private addValue(value: unknown): void {
    const isObject = typeof value === "object" && value !== null;
    if (Array.isArray(value)) for (const item of value) this.addValue(item);
    else if (isObject) {
      for (const key in value) {
        const child = value[key as keyof object];
        if (child === undefined) continue;
        this.values.push(key);
        this.addValue(child);
      }
    }
    this.values.push(isObject ? END_OF_OBJECT : value);
    this.sizeBytes += VALUE_BYTES + (typeof value === "string" ? 2 * value.length : 0);
  }

  private matchValue(value: unknown): boolean {
    if (typeof value !== "object" || value === null) return this.values[this.cursor++] === value;
    if (Array.isArray(value)) {
      for (const item of value) if (!this.matchValue(item)) return false;
    } else {
      for (const key in value) {
        const child = value[key as keyof object];
        if (child !== undefined && (this.values[this.cursor++] !== key || !this.matchValue(child)))
          return false;
      }
    }
    return this.values[this.cursor++] === END_OF_OBJECT;
  }
}
