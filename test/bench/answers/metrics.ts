import { readFileSync } from "node:fs";
import { listPolicies, SUMMARY_POLICY } from "./prepare.js";
import { ConversationPipeline } from "./conversation-pipeline.js";
import { formatTranscript, estimateTokens, removeWhitespace } from "./transcript.js";
import { selectNames, getConversationPaths } from "./work-directory.js";

const Z_95 = 1.96;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const computeMean = (values) => (values.length > 0 ? sum(values) / values.length : null);
const getScore = ({ mark }) => ({ right: 1, half: 0.5 })[mark] ?? 0;

/** Returns the 95% Wilson score interval, which is also valid near 0 and 1. Half marks make it conservative. */
export function computeWilsonInterval(share, count) {
  const correction = Z_95 ** 2 / count;
  const halfWidth = Z_95 * Math.sqrt((share * (1 - share) + correction / 4) / count);
  return [-halfWidth, halfWidth].map((offset) => (share + correction / 2 + offset) / (1 + correction));
}

/** Returns the mean of the per-question `differences` and its 95% interval by the normal approximation. */
export function computePairedDifference(differences) {
  const count = differences.length;
  if (count < 2) return null;
  const difference = computeMean(differences);
  const variance = sum(differences.map((value) => (value - difference) ** 2)) / (count - 1);
  const halfWidth = Z_95 * Math.sqrt(variance / count);
  return { questions: count, difference, interval: [difference - halfWidth, difference + halfWidth] };
}

export function computeAnswerMetrics(work, { only, policies } = {}) {
  const names = work.listConversations(only);
  const marks = names.flatMap((name) => new ConversationPipeline(work, name, policies).listMarks());
  if (marks.length === 0) throw new Error('nothing is graded yet: "next" lists the open tasks');
  const graded = names.filter((name) => marks.some(({ conversation }) => conversation === name));
  return {
    window: work.manifest.limit.context,
    model: work.manifest.model,
    conversations: graded,
    ungraded: names.filter((name) => !graded.includes(name)),
    droppedQuestions: sum(
      graded.map((name) => work.read(getConversationPaths(name).questions).dropped.length),
    ),
    policies: listPolicies(work)
      .filter((policy) => marks.some((mark) => mark.policy === policy))
      .map((policy) => computePolicyMetrics(work, policy, marks)),
  };
}

function computePolicyMetrics(work, policy, all) {
  const marks = all.filter((mark) => mark.policy === policy);
  const names = [...new Set(marks.map(({ conversation }) => conversation))];
  const getMarkShare = (expectedMark) => computeMean(marks.map(({ mark }) => Number(mark === expectedMark)));
  const summarizeScores = (some) => {
    const right = computeMean(some.map(getScore));
    return {
      questions: some.length,
      right,
      interval: right === null ? null : computeWilsonInterval(right, some.length),
    };
  };
  const summarizeScoresByField = (field) =>
    Object.fromEntries(
      [...new Set(marks.map((mark) => mark[field]))].map((value) => [
        value,
        summarizeScores(marks.filter((mark) => mark[field] === value)),
      ]),
    );
  const findBaselineMark = ({ conversation, id }) =>
    all.find(
      (other) => other.policy === SUMMARY_POLICY && other.conversation === conversation && other.id === id,
    );
  const differences = marks
    .filter(findBaselineMark)
    .map((mark) => getScore(mark) - getScore(findBaselineMark(mark)));
  const overflowing = names.filter((name) => work.read(getConversationPaths(name).request(policy)).overflows);
  const effectiveMarks = marks.map((mark) =>
    overflowing.includes(mark.conversation) ? findBaselineMark(mark) : mark,
  );
  const recalls = names.flatMap((name) => readRecallLog(work, name, policy));
  const requests = new Map(names.map((name) => [name, readRequestText(work, name, policy)]));
  return {
    policy,
    ...summarizeScores(marks),
    half: getMarkShare("half"),
    unknown: getMarkShare("unknown"),
    wrong: getMarkShare("wrong"),
    toolOutput: summarizeScores(marks.filter(({ inToolOutput }) => inToolOutput)),
    requestTokens: computeMean([...requests.values()].map(estimateTokens)),
    recallCalls: recalls.length,
    recalledTokensPerQuestion: sum(recalls.map(({ tokens }) => tokens)) / marks.length,
    againstSummary: policy === SUMMARY_POLICY ? null : computePairedDifference(differences),
    overflowing,
    withSummaries: effectiveMarks.every(Boolean) ? summarizeScores(effectiveMarks) : null,
    byKind: summarizeScoresByField("kind"),
    byConversation: summarizeScoresByField("conversation"),
    misses: marks
      .filter(({ mark }) => mark !== "right")
      .map((miss) => ({ ...miss, isQuoteShown: containsQuote(requests.get(miss.conversation), miss) })),
  };
}

/** Counts the answer-key quotes that each policy's request contains verbatim. Needs no model, and is not a score. */
export function countShownQuotes(work, { only, policies }) {
  return selectNames(listPolicies(work), policies, "policy").flatMap((policy) => {
    const questions = work.listConversations(only).flatMap((name) => {
      const files = getConversationPaths(name);
      if (!work.has(files.questions) || !work.has(files.request(policy))) return [];
      const request = readRequestText(work, name, policy);
      return work
        .read(files.questions)
        .questions.map((asked) => ({ ...asked, shown: containsQuote(request, asked) }));
    });
    const countShown = (some) => ({
      shown: some.filter(({ shown }) => shown).length,
      questions: some.length,
    });
    const toolOutput = countShown(questions.filter(({ inToolOutput }) => inToolOutput));
    return questions.length > 0 ? [{ policy, ...countShown(questions), toolOutput }] : [];
  });
}

const readRequestText = (work, name, policy) =>
  formatTranscript(work.read(getConversationPaths(name).request(policy)).messages);
const containsQuote = (request, { quote }) => removeWhitespace(request).includes(removeWhitespace(quote));

function readRecallLog(work, name, policy) {
  const file = getConversationPaths(name).recallLog(policy);
  const lines = work.has(file) ? readFileSync(work.resolvePath(file), "utf8").split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
