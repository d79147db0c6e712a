import Table from "cli-table3";
import { SUMMARY_POLICY } from "./prepare.js";

const formatPercent = (share) => (share === null ? "" : `${(share * 100).toFixed(1)}%`);
const formatPoints = (share) => `${share > 0 ? "+" : ""}${(share * 100).toFixed(1)}`;
const formatInteger = (value) => Math.round(value).toLocaleString("en-US");
const formatInterval = (interval, format) => interval.map(format).join(" to ");
/** Replaces whitespace and control characters in model-written `text`, which is printed to the terminal. */
const toSingleLine = (text) => text.replaceAll(/[\s\p{Cc}]+/gu, " ");

const ROWS = {
  Questions: ({ questions }) => questions,
  "Right (a half counts half)": ({ right }) => formatPercent(right),
  "  95% interval": ({ interval }) => formatInterval(interval, formatPercent),
  Half: ({ half }) => formatPercent(half),
  Unknown: ({ unknown }) => formatPercent(unknown),
  Wrong: ({ wrong }) => formatPercent(wrong),
  "Right, in tool output": ({ toolOutput: { right, questions } }) =>
    questions > 0 ? `${formatPercent(right)} of ${questions}` : "",
  "Points over the summary": ({ againstSummary: paired }) => (paired ? formatPoints(paired.difference) : ""),
  "  95% interval, paired": ({ againstSummary: paired }) =>
    paired ? formatInterval(paired.interval, formatPoints) : "",
  "Cuts summarised even so": ({ policy, overflowing }) =>
    policy === SUMMARY_POLICY ? "" : overflowing.length,
  "  Right, with the summary there": ({ overflowing, withSummaries }) =>
    overflowing.length > 0 && withSummaries ? formatPercent(withSummaries.right) : "",
  "Request tokens": ({ requestTokens }) => formatInteger(requestTokens),
  "Recalled tokens a question": ({ recalledTokensPerQuestion }) => formatInteger(recalledTokensPerQuestion),
};

export function formatReport({ window, model, conversations, ungraded, droppedQuestions, policies }) {
  const head = ["", ...policies.map(({ policy }) => policy)];
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  for (const [label, cell] of Object.entries(ROWS)) table.push([label, ...policies.map(cell)]);
  return [
    `Conversations cut at a window of ${formatInteger(window)}: ${conversations.join(", ")}`,
    ...(model ? [`Model: ${model}`] : []),
    ...(ungraded.length > 0 ? [`Not graded yet: ${ungraded.join(", ")}`] : []),
    `The questions are model-labelled. Dropped because their quotation was not found: ${droppedQuestions}`,
    table.toString(),
  ].join("\n");
}

export function formatMisses({ policies }) {
  return policies
    .flatMap(({ policy, byKind, misses }) =>
      Object.entries(byKind).flatMap(([kind, { right, questions }]) => [
        `\n${policy}, ${kind}: ${formatPercent(right)} of ${questions}`,
        ...misses.filter((miss) => miss.kind === kind).map(formatMiss),
      ]),
    )
    .join("\n");
}

export const formatQuoteCounts = (counts) =>
  counts
    .map(
      ({ policy, shown, questions, toolOutput }) =>
        `${policy} shows ${shown} of ${questions} quotations, and ${toolOutput.shown} of ${toolOutput.questions} in tool output`,
    )
    .join("\n");

function formatMiss({
  conversation,
  id,
  mark,
  inToolOutput,
  position,
  isQuoteShown,
  question,
  key,
  quote,
  answer,
}) {
  const location = `${inToolOutput ? "in tool output, " : ""}${Math.round(position * 100)}% into the history`;
  const texts = Object.entries({ question, key, quote, answer });
  return [
    `  ${mark}: ${conversation} ${id} (${location}, quotation ${isQuoteShown ? "shown" : "not shown"})`,
    ...texts.map(([label, text]) => `    ${label}: ${toSingleLine(text)}`),
  ].join("\n");
}
