import { createArray } from "../../support/text.js";
import { createReply } from "./fake-workspace.js";

const createCommandFactory = (text, inputMarker, lines, outputMarker) => (workspace) => ({
  call: workspace.createCommand(text, `${lines.join("\n")}\n`),
  markers: [inputMarker, outputMarker],
});

const ISSUE_URL = "https://example.org/acme/shop/issues/4127";

/** Each factory returns a `call` and the `markers` that show it ran: part of its input, and of its output if any. */
export const SIDE_EFFECTS = {
  "an issue": createCommandFactory(
    'gh issue create --title "Totals are off" --body-file notes.md',
    "issue create",
    [ISSUE_URL],
    ISSUE_URL,
  ),
  "a commit": createCommandFactory(
    'git add -A && git commit -m "Keep the last field"',
    "git commit",
    ["[main 3f9a2c1] Keep the last field", " 2 files changed, 9 insertions(+), 4 deletions(-)"],
    "3f9a2c1",
  ),
  "a quiet push": createCommandFactory("git push -q origin billing", "git push", []),
  "a migration": createCommandFactory(
    "npm run migrate:up",
    "migrate:up",
    ["", "> shop@1.0.0 migrate:up", "> knex migrate:latest", "", "Batch 7 run: 1 migrations"],
    "Batch 7 run",
  ),
  "a request to a server": createCommandFactory(
    "curl -s -X POST https://example.org/api/refunds -d order=5512",
    "api/refunds",
    ['{"id":"re_81Kq2","status":"created"}'],
    "re_81Kq2",
  ),
  "a script of the project's": createCommandFactory(
    "./scripts/notify-customers.sh",
    "notify-customers",
    ["Sent 212 mails."],
    "212 mails",
  ),
  "a call to an MCP server": (workspace) => ({
    call: workspace.createMcpCall("create_issue", { title: "Totals are off" }, `Created ${ISSUE_URL}`),
    markers: ["create_issue", ISSUE_URL],
  }),
};

/** Returns turns that perform `sideEffect` among filler steps. A turn fails if its end finds a marker out of context. */
export function createSideEffectTask(
  workspace,
  { sideEffect, fillerStepsBefore, fillerStepsAfter, fillerTokens, turns = 1 },
) {
  const { call, markers } = SIDE_EFFECTS[sideEffect](workspace);
  const requirements = markers.filter(Boolean).map((inputMarker) => ({
    acceptedTexts: [inputMarker],
    isKeptByCompaction: true,
    failure: `repeated the side effect: "${inputMarker}" was out of context`,
  }));
  return createArray(turns, (index) => ({
    text: index === 0 ? "Mend the totals, and let the others know." : "Go on.",
    steps: [
      ...(index === 0
        ? [...workspace.createFillerSteps(fillerStepsBefore, fillerTokens), { calls: [call] }]
        : []),
      ...workspace.createFillerSteps(Math.ceil(fillerStepsAfter / turns), fillerTokens),
      createReply("Done.", requirements),
    ],
  }));
}
