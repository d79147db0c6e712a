import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import writeFileAtomic from "write-file-atomic";
import { decodeText } from "../../../src/adapters/text/plain-text.js";
import { writeFiles } from "../../support/paths.js";
import { paginateText } from "./pagination.js";

/** Writes the task's `directory` atomically. An existing one is not touched, since a model may be using it. */
export function writeTask({ directory, role, brief, getMaterial, recall }) {
  if (existsSync(directory)) return;
  const pages = Object.assign(
    {},
    ...Object.entries(getMaterial()).map(([name, text]) => paginateText(name, text)),
  );
  const sections = [
    `# Task\n\n${brief}`,
    `## What to read\n\nRead every one of these files in this folder, in this order and to its end. If your viewer cuts one short, read the rest too.
Lines of over 2,000 characters were broken. Open nothing else, here or elsewhere, and look nothing up.\n
${Object.entries(pages)
  .map(([name, text]) => `- ${name} (${text.split("\n").length - 1} lines)`)
  .join("\n")}`,
    recall && formatRecallSection(recall),
    `## What to write\n\nWrite the file \`${role.output}\` in this folder, once, when you have finished.\n\n${role.format}`,
  ];
  const draftDirectory = `${directory}.draft`;
  rmSync(draftDirectory, { recursive: true, force: true });
  writeFiles(draftDirectory, {
    ...pages,
    ...(recall && { "recall.mjs": formatRecallScript(recall) }),
    "TASK.md": `${sections.filter(Boolean).join("\n\n")}\n`,
  });
  renameSync(draftDirectory, directory);
}

export function writeResult({ directory, role }, text) {
  writeFileAtomic.sync(join(directory, role.output), text);
}

/** Returns `{ result }` for a valid submitted file, `{ error }` for an invalid one, and `{}` if there is none. */
export function readResult({ directory, role, read }) {
  const file = join(directory, role.output);
  if (!existsSync(file)) return {};
  try {
    return { result: read(decodeText(readFileSync(file))) };
  } catch (error) {
    return { error: `${role.output}: ${error.message}` };
  }
}

const formatRecallSection = ({ description, properties }) => `## The dcp_recall tool

${description}

Call it with this shell command in this folder. The first argument is the question that the call is for, and the
second is the tool's arguments as JSON. Run the script, but don't read it or the files that it names.

    node recall.mjs q1 '{"query": "some text"}'

Its arguments: ${JSON.stringify(properties)}`;

const formatRecallScript = ({ module, terms: recallOptions }) =>
  `import { recallCommand } from ${JSON.stringify(pathToFileURL(module).href)};
await recallCommand(${JSON.stringify(recallOptions)}, process.argv.slice(2));
`;
