// npm run fit -- DIRECTORY... [--write]: fits the reuse table to the OpenCode exports in each directory.
import { writeFileSync } from "node:fs";
import { inspect, parseArgs } from "node:util";
import { loadRecordings } from "../recordings.js";
import { fitTable } from "./fit-table.js";
import { collectSamples } from "./samples.js";

const TABLE_PATH = "src/domain/retention/reuse-table.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { write: { type: "boolean" } },
});
if (positionals.length === 0)
  exitWithError("Usage: npm run fit -- <directory of OpenCode exports>... [--write]");
const recordings = await Promise.all(positionals.map(loadRecordings)).catch((error) =>
  exitWithError(`Cannot read the exports: ${error.message}`),
);
const samples = await collectSamples(recordings.flat());
if (!samples.some(({ needCount }) => needCount > 0))
  exitWithError(`No step in ${positionals.join(", ")} uses an old item, so there is nothing to fit.`);

const source = `// Written by \`npm run fit\`. docs/ranking.md says how to read it and how it was fitted.
export const REUSE_TABLE = ${inspect(fitTable(samples)).replace(/\n( *)}/g, ",\n$1}")};
`;
console.log(`// ${recordings.flat().length} conversations, ${samples.length} samples\n${source}`);
if (values.write) writeFileSync(TABLE_PATH, source);

function exitWithError(message): never {
  console.error(message);
  process.exit(1);
}
