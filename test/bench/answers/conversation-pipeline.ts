import { randomInt } from "node:crypto";
import { buildCompactedHistory } from "./host-compaction.js";
import { listPolicies, SUMMARY_POLICY } from "./prepare.js";
import { validateQuestions, grader, reader, summariser, writer } from "./roles.js";
import { readResult, writeTask } from "./task-files.js";
import { formatTranscript } from "./transcript.js";
import { selectNames, getConversationPaths } from "./work-directory.js";

/**
 * Advances one conversation as far as the submitted files allow: questions and summary, then answers, then grades.
 * Each stage's input is copied to `private/`, so later edits to a submitted file have no effect.
 */
export class ConversationPipeline {
  /** The tasks that wait for a model. `error` is set if the submitted file is invalid. */
  pendingTasks = [];

  constructor(work, name, policies) {
    Object.assign(this, { work, name, files: getConversationPaths(name) });
    this.policies = selectNames(listPolicies(work), policies, "policy").filter(
      (policy) => policy === SUMMARY_POLICY || work.has(this.files.request(policy)),
    );
  }

  advanceStages() {
    this.pendingTasks = [];
    const { questions } = this.#resolveQuestions() ?? {};
    if (this.policies.includes(SUMMARY_POLICY)) this.#resolveSummary();
    if (!questions) return this;

    const ungraded = this.#listUngradedPolicies();
    const answers = ungraded.map((policy) => this.#resolveAnswers(policy, questions));
    if (ungraded.length > 0 && answers.every(Boolean))
      this.work.write(
        this.files.sheet(this.#readSheets().length + 1),
        createGradingSheet(questions, ungraded, answers),
      );
    for (const task of this.#createGradingTasks()) this.#writeAndReadTask(task);
    return this;
  }

  /** Counts the remaining tasks, including those not yet written, and how many of them offer recall. */
  countRemainingTasks() {
    const { work, files } = this;
    const isWritten = (policy) => work.has(files.task(`reader-${policy}`));
    const offersRecall = (policy) => policy !== SUMMARY_POLICY && work.read(files.request(policy)).recall;
    const ungraded = this.#listUngradedPolicies();
    const unwrittenPolicies = ungraded.filter((policy) => !isWritten(policy));
    return {
      tasks: this.pendingTasks.length + unwrittenPolicies.length + Math.min(ungraded.length, 1),
      withRecall:
        this.pendingTasks.filter(({ recall }) => recall).length +
        unwrittenPolicies.filter(offersRecall).length,
    };
  }

  /** Returns each graded answer with its question. */
  listMarks() {
    const { work, files } = this;
    return this.#createGradingTasks().flatMap((task) => {
      const { result } = readResult(task);
      const { questions } = work.read(files.questions);
      return (result ? task.sheet : []).flatMap(({ id, answers }, index) =>
        answers
          .filter(({ policy }) => this.policies.includes(policy))
          .map(({ letter, ...answer }) => ({
            conversation: this.name,
            ...questions[index],
            ...answer,
            mark: result[id][letter],
          })),
      );
    });
  }

  #resolveQuestions() {
    const { work, files } = this;
    const readMessages = () => work.read(files.conversation).messages;
    return this.#readOrRequest(files.questions, () =>
      this.#createTask("writer", writer, {
        brief: writer.formatBrief(work.manifest.questions),
        getMaterial: () => ({ history: formatTranscript(readMessages()) }),
        read: (text) => validateQuestions(writer.read(text), readMessages()),
      }),
    );
  }

  #resolveSummary() {
    const { work, files } = this;
    this.#readOrRequest(files.request(SUMMARY_POLICY), () => {
      const capture = work.read(files.hostSummary);
      return this.#createTask("summariser", summariser, {
        brief: summariser.formatBrief(),
        getMaterial: () => ({ system: capture.system, prompt: capture.prompt }),
        hostRequest: capture,
        read: (text) => ({
          messages: buildCompactedHistory(work.read(files.conversation), capture, summariser.read(text)),
        }),
      });
    });
  }

  #resolveAnswers(policy, questions) {
    const { work, files } = this;
    if (!work.has(files.request(policy))) return undefined;
    const { messages, recall } = work.read(files.request(policy));
    const recallOptions = {
      policy: recall?.policy,
      conversationFile: work.resolvePath(files.conversation),
      logFile: work.resolvePath(files.recallLog(policy)),
      questions: questions.map(({ id }) => id),
    };
    return this.#writeAndReadTask(
      this.#createTask(`reader-${policy}`, reader, {
        brief: reader.formatBrief(questions, Boolean(recall)),
        getMaterial: () => ({ session: formatTranscript(messages) }),
        read: (text) => reader.read(text, questions),
        messages,
        recall: recall && { ...recall, terms: recallOptions },
      }),
    );
  }

  #createGradingTasks() {
    return this.#readSheets().map((sheet, index) =>
      this.#createTask(`grader-${index + 1}`, grader, {
        brief: grader.formatBrief(),
        getMaterial: () => ({ sheet: sheet.map(formatBlindEntry).join("\n\n") }),
        read: (text) => grader.read(text, sheet),
        sheet,
      }),
    );
  }

  #readSheets() {
    const sheets = [];
    while (this.work.has(this.files.sheet(sheets.length + 1)))
      sheets.push(this.work.read(this.files.sheet(sheets.length + 1)));
    return sheets;
  }

  #listUngradedPolicies() {
    const policiesOnSheets = this.#readSheets().flatMap(([{ answers }]) =>
      answers.map(({ policy }) => policy),
    );
    return this.policies.filter((policy) => !policiesOnSheets.includes(policy));
  }

  #createTask(name, role, fields) {
    return {
      name,
      role,
      conversation: this.name,
      directory: this.work.resolvePath(this.files.task(name)),
      ...fields,
    };
  }

  #writeAndReadTask(task) {
    writeTask(task);
    const { result, error } = readResult(task);
    if (!result) this.pendingTasks.push({ ...task, error });
    return result;
  }

  #readOrRequest(file, createTask) {
    if (this.work.has(file)) return this.work.read(file);
    const result = this.#writeAndReadTask(createTask());
    if (result) this.work.write(file, result);
    return result;
  }
}

function createGradingSheet(questions, policies, answers) {
  return questions.map(({ id, question, key }) => {
    const remainingAnswers = policies.map((policy, index) => ({ policy, answer: answers[index][id] }));
    const shuffledAnswers = policies.map((_, index) => ({
      letter: String.fromCodePoint(65 + index),
      ...remainingAnswers.splice(randomInt(remainingAnswers.length), 1)[0],
    }));
    return { id, question, key, answers: shuffledAnswers };
  });
}

const formatBlindEntry = ({ id, question, key, answers }) =>
  [
    `${id}. ${question}`,
    `Key: ${key}`,
    ...answers.map(({ letter, answer }) => `${letter}: ${JSON.stringify(answer)}`),
  ].join("\n");
