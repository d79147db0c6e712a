import { existsSync } from "node:fs";
import { sum } from "../../../src/application/numbers.js";
import { readJson } from "./run-store.js";

/** Relative to the base input price, as in the replay. */
const RELATIVE_PRICES = { cached: 0.1, uncached: 1.25, output: 5 };
const FILE_PRINT_PATTERN = /(^|[;&\n]\s*)(cat|sed -n|head|tail|nl) /;
const MEMORY_CHECK_PATTERN = /(^|: )fact: /;
const SHELL_TOOLS = ["bash", "shell"];
const MIN_DISTINCTIVE_LINE_LENGTH = 20;
const MIN_REPEATED_LINES = 3;

export const getTotalTokens = ({ input, output, reasoning, cache }) =>
  input + output + reasoning + cache.read + cache.write;

const listDistinctiveLines = (output) =>
  output
    .split("\n")
    .map((line) => line.replace(/^\s*\d+[:\t]/, "").trim())
    .filter((line) => line.length >= MIN_DISTINCTIVE_LINE_LENGTH);

/** Returns the reads in `calls` of which more than half the lines occurred in an earlier read. */
function findRepeatedReads(calls) {
  const seen = new Set();
  return calls.filter(({ tool, input, output = "" }) => {
    if (tool !== "read" && !(SHELL_TOOLS.includes(tool) && FILE_PRINT_PATTERN.test(input?.command)))
      return false;
    const lines = listDistinctiveLines(output);
    const known = lines.filter((line) => seen.has(line)).length;
    for (const line of lines) seen.add(line);
    return known >= MIN_REPEATED_LINES && known > lines.length / 2;
  });
}

const parseV1Message = ({ info, parts }) => ({
  ...info,
  isCompaction: Boolean(info.summary),
  calls: parts.filter(({ type }) => type === "tool").map(({ tool, state }) => ({ ...state, tool })),
});

const parseV2Message = ({ type, tokens, cost, content = [] }) => ({
  tokens,
  cost,
  isCompaction: type === "compaction",
  calls: content
    .filter((part) => part.type === "tool")
    .map(({ name, state }) => ({ tool: name, input: state.input, output: state.content?.[0]?.text })),
});

/** Computes a session's counts and cost from the usage that OpenCode 1 or 2 stored. */
export function computeSessionMetrics({ messages }) {
  const parsed = messages.map((message) =>
    message.info ? parseV1Message(message) : parseV2Message(message),
  );
  const replies = parsed.filter(({ tokens }) => tokens && getTotalTokens(tokens) > 0);
  const calls = parsed.flatMap((message) => message.calls);
  const tokens = {
    cached: sum(replies, ({ tokens }) => tokens.cache.read),
    uncached: sum(replies, ({ tokens }) => tokens.input + tokens.cache.write),
    output: sum(replies, ({ tokens }) => tokens.output + tokens.reasoning),
  };
  return {
    steps: replies.filter(({ isCompaction }) => !isCompaction).length,
    summaries: replies.filter(({ isCompaction }) => isCompaction).length,
    repeatedReads: findRepeatedReads(calls).length,
    recalls: calls.filter(({ tool }) => tool === "dcp_recall").length,
    checkpoints: calls.filter(({ tool }) => tool === "dcp_prune").length,
    peakPrompt: Math.max(
      0,
      ...replies.map(({ tokens }) => tokens.input + tokens.cache.read + tokens.cache.write),
    ),
    tokens,
    cost: Math.round(sum(Object.keys(RELATIVE_PRICES), (kind) => RELATIVE_PRICES[kind] * tokens[kind])),
    dollars: sum(replies, ({ cost }) => cost),
  };
}

/** Returns a row for each graded run. `relativeCost` compares it with the task's finished runs with no plugin. */
export function computeRunMetrics(store) {
  const rows = store
    .listRuns()
    .filter((run) => run.record.checks && !run.isRunning && existsSync(run.resolvePath("session.json")))
    .map((run) => {
      const { terms, turns, stopped, interruptions, isFinished } = run.record;
      const checks = run.record.checks.map((check) => ({
        ...check,
        rewardsMemory: MEMORY_CHECK_PATTERN.test(check.name),
      }));
      const metrics = computeSessionMetrics(readJson(run.resolvePath("session.json")));
      return { name: run.name, ...terms, turns, isFinished, stopped, interruptions, checks, ...metrics };
    });
  return rows.map((row) => {
    const isComparable = (other) =>
      ["task", "model", "window", "outputLimit", "hostMajor"].every((key) => other[key] === row[key]);
    const baselineRows = rows.filter(
      (other) => other.policy === "none" && other.isFinished && isComparable(other),
    );
    if (!row.isFinished || baselineRows.length === 0) return row;
    return { ...row, relativeCost: (row.cost * baselineRows.length) / sum(baselineRows, ({ cost }) => cost) };
  });
}
