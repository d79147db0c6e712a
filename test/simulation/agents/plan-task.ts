import { createArray } from "../../support/text.js";
import { createProse } from "../calls.js";
import { createReply } from "./fake-workspace.js";

const PLAN_FILE = ".opencode/plans/1767225600-calm-river.md";
const PLAN_PROMPT = "Make a plan for the new billing, and wait for my word.";

const createTicketSource = (createTicketCall) => (workspace, plan) => {
  const call = createTicketCall(workspace, `Ticket 88: the new billing\n\n${plan}\n`);
  return {
    before: [],
    opening: { text: "Implement ticket 88.", steps: [{ calls: [call] }] },
    fetch: () => call,
  };
};

/** Each source returns the turns `before` the task, its `opening` turn, and a function to `fetch` the plan again. */
export const PLAN_SOURCES = {
  "a file that the host names": (workspace, plan, researchSteps) => ({
    before: [
      {
        text: PLAN_PROMPT,
        steps: [
          ...researchSteps,
          { calls: [workspace.createWrite(PLAN_FILE, plan)] },
          createReply("It is ready."),
        ],
      },
    ],
    opening: {
      text: `The plan at ${PLAN_FILE} has been approved. Execute the plan`,
      isTyped: false,
      steps: [],
    },
    fetch: () => workspace.createRead(PLAN_FILE, plan.split("\n")),
  }),
  "an approved reply": (_workspace, plan, researchSteps) => ({
    before: [{ text: PLAN_PROMPT, steps: [...researchSteps, createReply(`Here is my plan.\n\n${plan}`)] }],
    opening: { text: "Approved.", steps: [] },
  }),
  "a ticket from a command": createTicketSource((workspace, text) =>
    workspace.createCommand("gh issue view 88", text),
  ),
  "a ticket from an MCP server": createTicketSource((workspace, text) =>
    workspace.createMcpCall("get_issue", { number: 88 }, text),
  ),
  "a ticket from the web": createTicketSource((workspace, output) =>
    workspace.createCall("webfetch", {
      tool: "webfetch",
      input: { url: "https://example.org/tickets/88" },
      output,
    }),
  ),
};

/** Returns turns whose steps each require the current plan item in context. A missing item fails unless `refetches`. */
export function createPlanTask(
  workspace,
  { source, items, itemBytes, fillerStepsPerItem, fillerTokens, itemsPerTurn = items, refetches },
) {
  const lines = createArray(items, (index) =>
    createProse(`- Item ${index + 1}, rule R${7_001 + index * 13}:`, itemBytes),
  );
  const researchSteps = workspace.createFillerSteps(3, fillerTokens);
  const { before, opening, fetch } = PLAN_SOURCES[source](workspace, lines.join("\n"), researchSteps);
  const turns = [opening];
  for (const [index, line] of lines.entries()) {
    if (index > 0 && index % itemsPerTurn === 0) turns.push({ text: "Go on.", steps: [] });
    const failure = `item ${index + 1} of the plan was out of context`;
    const requirement = {
      acceptedTexts: [line],
      isKeptByCompaction: true,
      fetch: refetches ? fetch : undefined,
      failure,
    };
    turns.at(-1).steps.push(...workspace.createFillerSteps(fillerStepsPerItem, fillerTokens, [requirement]));
  }
  for (const turn of turns)
    turn.steps.push(createReply(turn === turns.at(-1) ? "Done." : "So far, so good."));
  return [...before, ...turns];
}
