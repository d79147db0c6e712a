import { toRelativePath } from "../history/file-path.js";
import type { TokenEstimator } from "../ports/token-estimator.js";
import type { SizedStep } from "../projection/indexed-step.js";
import { truncateEnd, toSingleLine } from "./truncation.js";

const MAX_FILES = 60;
const MAX_TOKENS = { changed: 250, deleted: 60 };

/** Returns the lines that count the `steps` which a block replaces, and summarise those that it does not list. */
export function formatBlockHeading(
  steps: readonly SizedStep[],
  unlistedSteps: readonly SizedStep[],
  estimator: TokenEstimator,
): string[] {
  if (steps.length === 0) return [];
  const heading = `DCP's log of ${steps.length} of your steps${formatCallCount(steps)}, in order; no part of the output above.`;
  if (unlistedSteps.length === 0) return [heading];

  // Newest first, so that each path keeps its last state.
  const verbsByPath = new Map<string, keyof typeof MAX_TOKENS>();
  for (const { calls, directory } of unlistedSteps.toReversed()) {
    if (verbsByPath.size > MAX_FILES) break;
    const recordPath = (path: string, isDeleted: boolean) =>
      verbsByPath.getOrInsert(toRelativePath(path, directory), isDeleted ? "deleted" : "changed");
    for (const { copies, isChange } of calls.toReversed())
      for (const { file, kind } of isChange ? copies.toReversed() : [])
        recordPath(file.path, kind === "delete");
  }
  const effects = (["changed", "deleted"] as const).flatMap((verb) => {
    const paths = [...verbsByPath.keys()].filter((path) => verbsByPath.get(path) === verb);
    const list = paths.join(", ") + (paths.length > 0 && verbsByPath.size > MAX_FILES ? ", …" : "");
    return list ? `${verb} ${toSingleLine(truncateEnd(list, MAX_TOKENS[verb], estimator))}` : [];
  });
  const [noun, copula] = unlistedSteps.length === 1 ? ["step", "is"] : ["steps", "are"];
  let summary = `${unlistedSteps.length} older ${noun}${formatCallCount(unlistedSteps)} of these ${copula} not listed.`;
  if (effects.length > 0) summary += ` They ${effects.join(" and ")}.`;
  const sideEffects = unlistedSteps.flatMap(({ calls }) =>
    calls.flatMap(({ analysis }) => analysis.sideEffects),
  );
  if (sideEffects.some(({ scope }) => scope !== "local"))
    summary += " Some may have had lasting effects, so check before you repeat such a call.";
  return [heading, `(${summary})`];
}

/** Adds the call count where it differs from the step count, since the log's lines are calls. */
function formatCallCount(steps: readonly SizedStep[]): string {
  const callCount = steps.reduce((total, step) => total + step.calls.length, 0);
  return callCount === steps.length ? "" : ` (${callCount} calls)`;
}
