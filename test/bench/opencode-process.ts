import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { createTempDirectory } from "../support/paths.js";

/** OpenCode retries a failing provider indefinitely. */
const PROCESS_TIMEOUT_MS = 20 * 60_000;

let idCounter = 0;

/** Returns an id that sorts before any id that the host generates later. */
const createId = (prefix) => `${prefix}_${String(++idCounter).padStart(26, "0")}`;

/** Runs OpenCode until it exits and returns its stdout. Uses files, because it can exit before a pipe drains. */
export async function runOpenCode({ binary, ...options }, args, input = "") {
  const directory = createTempDirectory({ stdin: input, stdout: "", stderr: "" });
  const stdio = ["stdin", "stdout", "stderr"].map((name) => openSync(join(directory, name), "r+"));
  try {
    const child = spawn(binary, args, { ...options, stdio, signal: AbortSignal.timeout(PROCESS_TIMEOUT_MS) });
    const killChild = () => child.kill();
    process.prependOnceListener("exit", killChild);
    const [code, signal] = await once(child, "exit").finally(() => process.off("exit", killChild));
    const [stdout, stderr] = ["stdout", "stderr"].map((name) => readFileSync(join(directory, name), "utf8"));
    if (code === 0) return stdout;
    const outputTail = stripVTControlCharacters(stderr.trim() || stdout.trim()).slice(-600);
    throw Object.assign(new Error(`opencode ${args[0]} exited with ${signal ?? code}: ${outputTail}`), {
      stdout,
    });
  } catch (error) {
    throw error.name === "AbortError"
      ? new Error(`opencode ${args[0]} timed out after ${PROCESS_TIMEOUT_MS} ms`)
      : error;
  } finally {
    stdio.forEach((descriptor) => closeSync(descriptor));
  }
}

/** Throws if the OpenCode 1 in `program` doesn't list `model`. */
export async function checkModel(program, model) {
  if (!(await runOpenCode(program, ["models"])).split(/\s+/).includes(model))
    throw new Error(`OpenCode has no model "${model}": "opencode models --pure" lists those it has`);
}

/** Imports a copy of `messages` as a new session, and returns the session id and the new message ids. */
export async function importSession(program, messages) {
  const sessionID = createId("ses");
  let parentID;
  const copies = messages.map(({ info, parts }, index) => {
    const id = createId("msg");
    if (info.role === "user") parentID = id;
    // The host sorts by creation time, and a plugin may have given two messages the same timestamp.
    const time = { ...info.time, created: messages[0].info.time.created + index };
    return {
      info: { ...info, id, sessionID, time, ...(info.role === "assistant" && { parentID }) },
      parts: parts.map((part) => ({ ...part, id: createId("prt"), sessionID, messageID: id })),
    };
  });
  const { created } = messages[0].info.time;
  const names = { slug: "answers", title: "Answers", projectID: "global", version: "1" };
  const info = { id: sessionID, ...names, directory: program.cwd, time: { created, updated: created } };
  const file = join(createTempDirectory(), "session.json");
  writeFileSync(file, JSON.stringify({ info, messages: copies }));
  await runOpenCode(program, ["import", file]);
  return { sessionID, messageIds: copies.map((copy) => copy.info.id) };
}
