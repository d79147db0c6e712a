import { readFile, writeFile } from "node:fs/promises";
import { CommandError } from "../../application/ports/command-console.js";
import { describeSystemError } from "./console-output.js";
import { STANDARD_OUTPUT } from "./replay-flags.js";

/** Renders a page around the script in `scriptUrl`, and writes it to `file` or standard output. */
export async function writePage(
  file: string,
  scriptUrl: URL,
  render: (script: string) => string,
): Promise<void> {
  const page = render(await readFile(scriptUrl, "utf8"));
  if (file === STANDARD_OUTPUT) return console.log(page);
  await writeFile(file, page).catch((error: unknown) => {
    throw new CommandError(`${file}: the report can't be written: ${describeSystemError(error)}`);
  });
}
