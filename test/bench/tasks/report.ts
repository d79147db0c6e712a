import Table from "cli-table3";
import { toSingleLine } from "../../../src/adapters/text/plain-text.js";
import { TASKS } from "./catalog/tasks.js";
import { formatProgress } from "./execute-run.js";

const formatThousands = (count) => `${Math.round(count / 1_000).toLocaleString("en")}k`;
export const formatScore = (checks) => `${checks.filter(({ passed }) => passed).length} of ${checks.length}`;

const COLUMNS = {
  Run: ({ name }) => name,
  "Work checks": ({ checks }) => formatScore(checks.filter(({ rewardsMemory }) => !rewardsMemory)),
  "Memory checks": ({ checks }) => formatScore(checks.filter(({ rewardsMemory }) => rewardsMemory)),
  Steps: ({ steps }) => steps,
  "Read again": ({ repeatedReads }) => repeatedReads,
  Recalls: ({ recalls }) => recalls,
  Checkpoints: ({ checkpoints }) => checkpoints,
  Compactions: ({ summaries }) => summaries,
  Largest: ({ peakPrompt }) => formatThousands(peakPrompt),
  Cached: ({ tokens }) => formatThousands(tokens.cached),
  Uncached: ({ tokens }) => formatThousands(tokens.uncached),
  Output: ({ tokens }) => formatThousands(tokens.output),
  Cost: ({ cost, dollars }) => formatThousands(cost) + (dollars > 0 ? ` ($${dollars.toFixed(2)})` : ""),
  "Of no plugin": ({ relativeCost }) => relativeCost?.toFixed(2) ?? "",
};

export const listFailures = (checks) =>
  checks
    .filter(({ passed }) => !passed)
    .map(({ name, reason }) => `failed "${name}": ${toSingleLine(reason)}`);

function listRunNotes({ name, stopped, turns, interruptions, checks }) {
  const notes = stopped ? [`stopped in turn ${turns + 1}: ${toSingleLine(stopped)}`] : listFailures(checks);
  if (interruptions > 0) notes.push(`turns that were interrupted and resumed: ${interruptions}`);
  return notes.map((note) => `${name}: ${note}`);
}

export function formatReport(rows) {
  const table = new Table({ head: Object.keys(COLUMNS), style: { head: [], border: [], compact: true } });
  table.push(...rows.map((row) => Object.values(COLUMNS).map((cell) => cell(row))));
  return [
    table.toString(),
    "Each row is one run, graded by model-written checks. Cost is 0.1 x cached + 1.25 x uncached + 5 x output.",
    ...rows.flatMap(listRunNotes),
  ].join("\n");
}

function formatRunState(run, seat) {
  const { isFinished, stopped, checks } = run.record;
  if (isFinished) return `finished, ${formatScore(checks)} checks`;
  if (!run.isRunning) return `stopped: ${toSingleLine(stopped ?? "its process is gone")}`;
  if (!seat) return "running";
  const state = seat.isTaken ? "taken, last active" : "WAITS FOR A MODEL, opened";
  return `seat ${seat.seatId} ${state} ${Math.round(seat.idleMs / 1_000)} s ago`;
}

export function formatStatus(store) {
  const seats = store.listSeats();
  const lines = store.listRuns().map((run) => {
    const seat = seats.find((each) => each.run === run.name);
    return `${run.name}: ${formatProgress(run, TASKS[run.record.terms.task])}; ${formatRunState(run, seat)}`;
  });
  return [
    ...lines,
    `Seats that wait for a fresh model: ${seats.filter(({ isTaken }) => !isTaken).length}`,
  ].join("\n");
}
