import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { open, rm, type FileHandle } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { readWithinLimit } from "../exports/export-files.js";
import { decodeText } from "../text/plain-text.js";

const TIMEOUT_SECONDS = 120;
const MAX_CAUSE_LENGTH = 400;
/** A config error continues by quoting the file, which can hold keys. An "unexpected" one ends with its cause. */
const ERROR_LINE_PATTERN = /^Error: (?!Unexpected error)(.*?)[.: ]*$/m;

export interface RunOptions {
  readonly cwd?: string | undefined;
  /** Overrides of the environment variables of this process. */
  readonly env?: NodeJS.ProcessEnv | undefined;
  /** Lets the program finish even if the user interrupts this process. */
  readonly detached?: boolean;
}

/** Runs `program` without a shell and returns its standard output. Throws a one-line message on failure. */
export async function runProgram(
  program: string,
  args: readonly string[],
  { cwd, env, detached }: RunOptions = {},
): Promise<Uint8Array> {
  // Files instead of pipes, because OpenCode can exit before a pipe has drained.
  const [stdout, stderr] = [await openUnlinkedFile(), await openUnlinkedFile()];
  try {
    const child = spawn(program, args, {
      cwd,
      detached,
      env: { ...process.env, ...env },
      stdio: ["ignore", stdout.fd, stderr.fd],
      // The `timeout` option would keep this process waiting after a program that could not start.
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1_000),
      killSignal: "SIGKILL",
      windowsHide: true,
    });
    await once(child, "exit").catch((error: unknown) => {
      throw child.killed ? new Error(`OpenCode timed out after ${TIMEOUT_SECONDS} s`) : error;
    });
    if (child.exitCode === 0) return await readFromStart(stdout);
    const errorOutput = stripVTControlCharacters(decodeText(await readFromStart(stderr))).trim();
    const lastLine = errorOutput.slice(errorOutput.lastIndexOf("\n") + 1);
    const cause = (ERROR_LINE_PATTERN.exec(errorOutput)?.[1] ?? lastLine).slice(0, MAX_CAUSE_LENGTH);
    if (cause) throw new Error(`OpenCode says: ${cause}`);
    throw new Error(`it exited with ${child.exitCode ?? child.signalCode}`);
  } finally {
    await Promise.all([stdout.close(), stderr.close()]);
  }
}

/** The file will contain a conversation or API keys, so it must not outlive this process, however that ends. */
async function openUnlinkedFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `opencode-dcp-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  await rm(path);
  return file;
}

function readFromStart(file: FileHandle): Promise<Uint8Array> {
  return readWithinLimit(file.createReadStream({ start: 0, autoClose: false }));
}
