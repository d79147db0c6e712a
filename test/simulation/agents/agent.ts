/**
 * A stateless agent. It writes each step's number into its reply and recovers its progress from the next request.
 * Before a step, it checks that each of the step's `requirements` is in context, and fetches the missing ones first.
 *
 * A requirement is met if the request contains any of its `acceptedTexts`. Otherwise `fetch(texts)` returns the call
 * that restores it; without `fetch`, the task fails with the message `failure`.
 * A compaction summary preserves a requirement that has `isKeptByCompaction`.
 */

const PROGRESS_MARK = /That was step (\d+)\./g;
const formatProgressMark = (number) => `That was step ${number}.`;

function findLastStepNumber(texts) {
  const latest = texts.findLast((text) => text.includes("That was step")) ?? "";
  return Math.max(0, ...[...latest.matchAll(PROGRESS_MARK)].map(([, number]) => Number(number)));
}

/** The text in which each requirement was last found, which avoids most scans of a long request. */
const lastMatchingTexts = new WeakMap();

function isInContext(requirement, texts) {
  if (texts.includes(lastMatchingTexts.get(requirement))) return true;
  const matchingText = texts.findLast((text) =>
    requirement.acceptedTexts.some((form) => text.includes(form)),
  );
  lastMatchingTexts.set(requirement, matchingText);
  return matchingText !== undefined;
}

/** Returns `turns` with a session-wide `number` on each step. */
export function numberSteps(turns) {
  let number = 0;
  return turns.map((turn) => ({ ...turn, steps: turn.steps.map((step) => ({ ...step, number: ++number })) }));
}

/**
 * Returns the reply to a request containing `texts`: a step, a `failure`, or undefined once all `steps` are done.
 * A step that only fetches has the `requirementCount` of the step that it prepares.
 */
export function chooseNextStep(steps, texts) {
  const done = findLastStepNumber(texts);
  const next = steps.find(({ number }) => number > done);
  if (!next) return undefined;
  const { requirements = [], parallelFetchCount = 1, calls, text = "", number } = next;
  const missing = [];
  for (const requirement of requirements)
    if (missing.length < parallelFetchCount && !isInContext(requirement, texts)) missing.push(requirement);
  if (missing.length === 0) return { calls, text: `${text}\n${formatProgressMark(number)}`.trimStart() };
  const { failure } = missing.find(({ fetch }) => !fetch) ?? {};
  if (failure) return { failure };
  return {
    calls: missing.map(({ fetch }) => fetch(texts)),
    text: formatProgressMark(done),
    requirementCount: requirements.length,
  };
}

/** Returns the progress and the requirements that an ideal compaction summary of `texts` would preserve. */
export function summarizeProgress(turns, texts) {
  const requirements = new Set(
    turns.flatMap(({ steps }) => steps.flatMap((step) => step.requirements ?? [])),
  );
  const summarized = [...requirements].filter(
    (requirement) => requirement.isKeptByCompaction && isInContext(requirement, texts),
  );
  return [
    ...summarized.map(({ acceptedTexts }) => acceptedTexts[0]),
    formatProgressMark(findLastStepNumber(texts)),
  ].join("\n");
}
