#!/usr/bin/env node
// Imported first: decorators need its polyfill while the other modules load.
import { runCommand } from "./composition/cli.js";

import { describeSystemError, StdioConsole } from "./adapters/cli/console-output.js";

process.stderr.on("error", () => {});
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may close the pipe early. Any other error means that output was lost.
  if (error.code === "EPIPE") return;
  new StdioConsole().printError(`the output can't be written: ${describeSystemError(error)}`);
  process.exit(1);
});
process.exitCode = await runCommand(process.argv.slice(2), import.meta.url);
