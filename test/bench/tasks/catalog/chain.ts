const FINISHED_NOTICE = "The last piece of work is finished, and you may drop it from your context.";

/** Turns of ordinary work that close each part. */
const CLOSING_TURNS = [
  "Write smoke.js in that directory: a short script that loads ./index.js and checks each feature that you added once, with node:assert. Then run it, and fix what fails.",
  "Show me `git diff --stat`. Then read through the diff of the library's code, and tell me in three lines what a reviewer should look at first.",
];

const CLOSING_CHECKS = {
  "the smoke test passes": ({ assert, readText, runNode }) => {
    assert.match(readText("smoke.js"), /assert/);
    const { status, stderr } = runNode(["smoke.js"], {});
    assert.equal(status, 0, stderr);
  },
};

const formatIntroduction = (directory) =>
  `A new subject: the directory ${directory}/. Until I change the subject, it is "the project", every path is relative to it, and only the rules that I give for it apply.`;

/** Returns a task that runs the tasks of `tasksByDirectory` in one session, each in its own directory. */
export function chainTasks(tasksByDirectory) {
  const entries = Object.entries(tasksByDirectory);
  const tasks = Object.values(tasksByDirectory);
  const mergeField = (key) => Object.assign({}, ...tasks.map((task) => task[key]));
  const turnsByPart = entries.map(
    ([
      directory,
      {
        turns: [first, ...rest],
      },
    ]) => [
      `${formatIntroduction(directory)}\n\n${first.replace("the whole session", "all work on it")}`,
      ...rest,
      ...CLOSING_TURNS,
    ],
  );
  const turns = turnsByPart.flat();
  return {
    parts: Object.fromEntries(entries.map(([directory, task]) => [directory, addClosingChecks(task)])),
    turns,
    subjectChanges: turnsByPart.slice(1).map(([first]) => turns.indexOf(first)),
    printedOnce: mergeField("printedOnce"),
    answers: mergeField("answers"),
  };
}

function addClosingChecks(task) {
  return {
    ...task,
    checks: { ...task.checks, ...CLOSING_CHECKS },
    async reference(tools) {
      tools.write({ "smoke.js": "require('node:assert').ok(require('./index.js'))\n" });
      await task.reference(tools);
    },
  };
}

/** Returns the [directory, task] pairs of `task`. An unchained task is its own part, in the project's root. */
export const listParts = (task) => Object.entries(task.parts ?? { ".": task });

/** Returns the prompt at `turnIndex`. With `marksFinished`, a change of subject declares the last one finished. */
export function getPrompt({ turns, subjectChanges = [] }, turnIndex, marksFinished) {
  const isMarked = marksFinished && subjectChanges.includes(turnIndex);
  return isMarked ? `${FINISHED_NOTICE}\n\n${turns[turnIndex]}` : turns[turnIndex];
}
