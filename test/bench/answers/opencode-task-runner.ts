import { existsSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import which from "which";
import { OpencodeProgram } from "../../../src/adapters/opencode-program/opencode-program.js";
import { createTempDirectory, writeFiles } from "../../support/paths.js";
import { OPENCODE_1 } from "./opencode-1.js";
import { OPENCODE_2 } from "./opencode-2.js";
import { runOpenCode } from "../opencode-process.js";

const AGENT = "dcp-answers";
const SYSTEM_PROMPT =
  "You take part in a test of what a model knows of a coding session. Do as the last message asks.";

/** Runs tasks with the user's own OpenCode and credentials, in a temporary project. */
export class OpenCodeTaskRunner {
  /** Disables the user's own DCP, which would change the request under test. */
  #project = createTempDirectory({ ".opencode/dcp.json": '{ "enabled": false, "autoUpdate": false }' });

  constructor(host, binary, model) {
    Object.assign(this, { host, binary, model });
  }

  static async create(program, model) {
    const found = await which(program, { nothrow: true });
    if (!found) throw new Error(`${program} was not found: pass its path with --opencode`);
    const { version } = await OpencodeProgram.detect(found);
    const host = version.startsWith("1.") ? OPENCODE_1 : OPENCODE_2;
    const runner = new OpenCodeTaskRunner(host, resolve(found), model);
    await host.checkModel?.(runner.#getProgram(), model);
    return runner;
  }

  /** Runs `task` with at most `maxCalls` model calls, and returns the model's last reply. */
  async runTask(task, maxCalls) {
    const { host, model } = this;
    const { messages = [], hostRequest, recall } = task;
    const config = host.createConfig({
      agent: AGENT,
      system: hostRequest?.system ?? SYSTEM_PROMPT,
      steps: maxCalls,
      recall,
    });
    writeFiles(this.#project, { "opencode.json": JSON.stringify(config) });
    // Discards the recall calls of an interrupted attempt.
    if (recall) rmSync(recall.terms.logFile, { force: true });

    const program = this.#getProgram();
    const args = [...host.runArgs, "--format", "json", "--agent", AGENT, "--model", model];
    const printed = await host.withSession(program, toPortableMessages(messages), (session) =>
      runOpenCode(program, [...args, ...session], buildPrompt(task)).catch((error) => {
        throw findError(parseEvents(error.stdout ?? "")) ?? error;
      }),
    );
    const reply = getLastReply(parseEvents(printed));
    if (recall && !existsSync(recall.terms.logFile)) throw new Error("OpenCode did not load the recall tool");
    return reply;
  }

  #getProgram() {
    const env = {
      ...process.env,
      PWD: this.#project,
      OPENCODE_DISABLE_PROJECT_CONFIG: "0",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      ...this.host.createVariables(),
    };
    return { binary: this.binary, cwd: this.#project, env };
  }
}

function buildPrompt({ hostRequest, messages, getMaterial, brief, role }) {
  if (hostRequest) return hostRequest.prompt;
  const given = messages
    ? []
    : Object.entries(getMaterial()).map(([name, text]) => `<${name}>\n${text}\n</${name}>`);
  return [...given, brief, `Reply with this, and nothing else. ${role.format}`].join("\n\n");
}

/**
 * Rewrites `messages` so that any provider accepts them. A foreign `providerID` makes the host send reasoning as
 * unsigned text. Call ids are regenerated, because some providers reuse ids and others reject duplicates.
 */
function toPortableMessages(messages) {
  return messages.map(({ info, parts }, step) => ({
    info: info.role === "assistant" ? { ...info, providerID: "recorded" } : info,
    parts: parts.map((part, index) =>
      part.type === "tool" ? { ...part, callID: `c${step}x${index}` } : part,
    ),
  }));
}

const parseEvents = (printed) =>
  printed
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

function findError(events) {
  const { error } = events.find(({ type }) => type === "error") ?? {};
  return error && new Error(`OpenCode error: ${error.data?.message ?? error.message ?? error.name}`);
}

function getLastReply(events) {
  const failure = findError(events);
  if (failure) throw failure;
  const texts = events.filter(({ type }) => type === "text").map(({ part }) => part);
  return texts
    .filter(({ messageID }) => messageID === texts.at(-1).messageID)
    .map(({ text }) => text)
    .join("\n");
}
