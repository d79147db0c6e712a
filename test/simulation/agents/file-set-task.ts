import { createArray } from "../../support/text.js";
import { formatNumberedLines } from "../calls.js";
import { createReply } from "./fake-workspace.js";

const fetchByRead = (workspace, path, lines) => workspace.createRead(path, lines);
const createCommandFetcher = (formatCommand) => (workspace, path, lines) =>
  workspace.createCommand(formatCommand(path), `${lines.join("\n")}\n`);
const fetchByCat = createCommandFetcher((path) => `cat ${path}`);
const findLogEntry = (texts, path) =>
  new RegExp(`^\\[(\\w+)\\] read ${path}`, "m").exec(texts.filter(isLog).join("\n"));
const isLog = (text) => text.endsWith("</work-log>");

/** How the agent fetches a file. The "read, then" methods switch once a work log lists an earlier read of it. */
export const FETCH_METHODS = {
  read: fetchByRead,
  cat: fetchByCat,
  sed: createCommandFetcher((path) => `sed -n '1,999p' ${path}`),
  "git show": createCommandFetcher((path) => `git show HEAD:${path}`),
  "read, then cat": (workspace, path, lines, texts) =>
    (findLogEntry(texts, path) ? fetchByCat : fetchByRead)(workspace, path, lines),
  "read, then recall"(workspace, path, lines, texts) {
    const [, id] = findLogEntry(texts, path) ?? [];
    return id
      ? workspace.createCall("recall", { tool: "dcp_recall", input: { id } })
      : fetchByRead(workspace, path, lines);
  },
};

/** Returns a turn whose last `dependentStepCount` steps and final reply each require all the files in context. */
export function createFileSetTask(
  workspace,
  {
    files,
    fileTokens,
    fetchMethod,
    parallelFetchCount,
    fillerStepsBefore = 0,
    dependentStepCount = 0,
    fillerTokens,
  },
) {
  const requirements = createArray(files, (index) => {
    const lines = workspace.createSourceLines(fileTokens);
    return {
      acceptedTexts: [formatNumberedLines(lines), lines.join("\n")],
      fetch: (texts) => FETCH_METHODS[fetchMethod](workspace, `src/module${index}.ts`, lines, texts),
    };
  });
  const before = workspace.createFillerSteps(fillerStepsBefore, fillerTokens);
  const dependentSteps = [
    ...workspace.createFillerSteps(dependentStepCount, fillerTokens, requirements),
    createReply("Done.", requirements),
  ];
  const steps = [...before, ...dependentSteps.map((step) => ({ ...step, parallelFetchCount }))];
  return [{ text: "Compare all the modules, and say where they disagree.", steps }];
}
