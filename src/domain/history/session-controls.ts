import type { Step } from "./transcript.js";
import { parseTypedCommand, type UserCommand } from "./typed-command.js";

/** The effect of a user's command. */
export type Control =
  | { readonly action: "prune" | "pause" | "resume" }
  | { readonly action: "pin" | "unpin"; readonly pinId: string };

/** A control, tied to the step after which it took effect, so that the planner can replay it. */
export type ControlMark = Control & {
  readonly stepId: string;
  /** The step's `createdAt`. A fork keeps it, and changes the id. */
  readonly stepTime?: number | undefined;
  /** The step is a message that consists of the command. */
  readonly isTyped?: true;
};

/** The user's commands for one session: ids and flags only. */
export interface SessionControls {
  /** Whether a prune is waiting for the next request. */
  readonly pruneAsked: boolean;
  readonly paused: boolean;
  /** The pin ids of the calls, files and replies to keep in context. */
  readonly pins: readonly string[];
  readonly marks: readonly ControlMark[];
}

export const NO_CONTROLS: SessionControls = { pruneAsked: false, paused: false, pins: [], marks: [] };

export function resolveCommand({ paused, pins }: SessionControls, command: UserCommand): Control {
  if (command.type !== "pin") return { action: command.type === "pause" && paused ? "resume" : command.type };
  return { action: pins.includes(command.pinId) ? "unpin" : "pin", pinId: command.pinId };
}

/** Sets the flag of `control`, or with `isUndo` its opposite. */
export function applyControl(controls: SessionControls, control: Control, isUndo = false): SessionControls {
  if (control.action === "prune") return { ...controls, pruneAsked: controls.pruneAsked || !isUndo };
  const isSet = (control.action === "pin" || control.action === "pause") !== isUndo;
  if (!("pinId" in control)) return { ...controls, paused: isSet };
  const others = controls.pins.filter((pinId) => pinId !== control.pinId);
  return { ...controls, pins: isSet ? [...others, control.pinId] : others };
}

/**
 * Returns `stored` as it applies to `steps`: marks follow their steps into a fork, those of removed steps are dropped,
 * and each typed command has a mark. A typed command outlasts a compaction, and is undone with its message.
 */
export function reconcileControls(
  stored: SessionControls,
  steps: readonly Step[],
  directory: string,
): SessionControls {
  const stepsByKey = new Map<string | number | undefined, Step>();
  for (const step of stored.marks.length > 0 ? steps : [])
    if (step.id) stepsByKey.set(step.id, step).getOrInsert(step.createdAt ?? step.id, step);

  let controls = stored;
  const marks: ControlMark[] = [];
  for (const mark of stored.marks.toReversed()) {
    const { id, createdAt = mark.stepTime } =
      stepsByKey.get(mark.stepId) ?? stepsByKey.get(mark.stepTime) ?? {};
    const isCompacted = (mark.stepTime ?? 0) < (steps[0]?.createdAt ?? Infinity);
    if (id) marks.unshift({ ...mark, stepId: id, stepTime: createdAt });
    else if (mark.isTyped && !isCompacted) controls = applyControl(controls, mark, true);
  }

  for (const step of steps) {
    const command = parseTypedCommand(step, directory);
    if (!command || !step.id || marks.some(({ stepId, isTyped }) => isTyped && stepId === step.id)) continue;
    const control = resolveCommand(controls, command);
    marks.push({ ...control, stepId: step.id, stepTime: step.createdAt, isTyped: true });
    if (control.action !== "prune") controls = applyControl(controls, control);
  }
  return { ...controls, marks };
}

/** Ties the pending commands in `controls` to the latest of `steps`. */
export function markControls(controls: SessionControls, steps: readonly Step[]): SessionControls {
  const { id: stepId, createdAt: stepTime } = steps.findLast(({ id }) => id) ?? {};
  if (!stepId) return controls;
  const added = listPendingControls(controls).map((control) => ({ ...control, stepId, stepTime }));
  return { ...controls, pruneAsked: false, marks: [...controls.marks, ...added] };
}

/** Returns the controls that the flags request and the marks lack. Pins come first, so that a prune keeps them. */
function listPendingControls({ pruneAsked, paused, pins, marks }: SessionControls): Control[] {
  const marked = marks.reduce((flags, mark) => applyControl(flags, mark), NO_CONTROLS);
  const controls: Control[] = [];
  for (const pinId of marked.pins) if (!pins.includes(pinId)) controls.push({ action: "unpin", pinId });
  for (const pinId of pins) if (!marked.pins.includes(pinId)) controls.push({ action: "pin", pinId });
  if (pruneAsked) controls.push({ action: "prune" });
  if (paused !== marked.paused) controls.push({ action: paused ? "pause" : "resume" });
  return controls;
}
