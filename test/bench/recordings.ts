import { listExportFiles, readExport } from "../../src/adapters/exports/export-files.js";
import { parseExport } from "../../src/adapters/exports/export-parser.js";

export async function loadRecordings(directory) {
  const recordings = [];
  for (const file of await listExportFiles(directory)) recordings.push(parseExport(await readExport(file)));
  return recordings;
}
