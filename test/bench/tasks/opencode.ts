import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, watch } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { DISABLED_V2_PROBES, getRipgrepDirectory } from "../../host/support/hosts.js";
import { writeFiles } from "../../support/paths.js";
import { runOpenCode } from "../opencode-process.js";
import { getTeamDirectory } from "./project.js";

/** A sub-agent has its own context window, and the other tools wait for a person, use the network or manage the host. */
const DENIED_TOOLS = [
  "task",
  "subagent",
  "execute",
  "opencode_*",
  "question",
  "skill",
  "webfetch",
  "websearch",
];

/** By major version: creates the config that loads `plugins` and denies `DENIED_TOOLS`. */
const CONFIG_FACTORIES = {
  1: (plugins) => ({
    plugin: plugins.map((directory) => pathToFileURL(directory).href),
    permission: { "*": "allow", ...Object.fromEntries(DENIED_TOOLS.map((name) => [name, "deny"])) },
    snapshot: false,
  }),
  2: (plugins) => ({
    plugins: [...DISABLED_V2_PROBES, ...plugins.map((directory) => ({ package: directory }))],
    permissions: DENIED_TOOLS.map((action) => ({ action, resource: "*", effect: "deny" })),
    snapshots: false,
  }),
};

/** OpenCode in a run's project, with its own home directory and database. */
export class OpenCode {
  static async create(run, { opencode: binary, host }, model) {
    const { home, project, record } = run;
    const config = {
      ...model.config,
      ...CONFIG_FACTORIES[host.major](record.plugins),
      share: "disabled",
      lsp: false,
      formatter: false,
    };
    const env = {
      ...model.env,
      PATH: [getTeamDirectory(home), await getRipgrepDirectory(), process.env.PATH].join(delimiter),
      PWD: project,
      HOME: home,
      TMPDIR: writeFiles(join(home, "tmp"), { ".keep": "" }),
      XDG_CONFIG_HOME: join(home, "config"),
      XDG_STATE_HOME: join(home, "state"),
      OPENCODE_DB: join(home, "opencode.db"),
      // Each turn is a new process, which is too short to benefit from Bun's FTL JIT tier.
      BUN_JSC_useFTLJIT: "0",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
    };
    return Object.assign(new OpenCode(), { run, host, program: { binary, cwd: project, env } });
  }

  /** Sends `text`, calls `onEvent` with each of OpenCode's events, and resolves when the turn ends. */
  async sendPrompt(text, signal, onEvent) {
    const { binary, ...options } = this.program;
    const { sessionId } = this.run.record;
    // Uses a file, because OpenCode can exit before a pipe drains.
    const file = this.run.resolvePath("events.jsonl");
    const outputs = [openSync(file, "w"), openSync(this.run.resolvePath("opencode.log"), "a")];
    const events = [];
    const readNewEvents = () => {
      const lines = readFileSync(file, "utf8").split("\n").slice(0, -1);
      for (const line of lines.filter((each) => each.startsWith('{"type"')).slice(events.length)) {
        events.push(JSON.parse(line));
        onEvent(events.at(-1));
      }
    };
    const watcher = watch(file, readNewEvents);
    const args = [...this.host.runArgs, ...(sessionId ? ["--session", sessionId] : [])];
    const child = spawn(binary, args, { ...options, stdio: ["pipe", ...outputs] });
    const killChild = () => child.kill();
    signal.addEventListener("abort", killChild);
    child.stdin.on("error", () => {}).end(text);
    await once(child, "exit").finally(() => {
      signal.removeEventListener("abort", killChild);
      watcher.close();
      outputs.forEach((descriptor) => closeSync(descriptor));
    });
    readNewEvents();
    // Only the last event counts: an overflow is also reported as an error, but the turn continues after compaction.
    const last = events.findLast(({ type }) => ["error", "step_start", "step_finish"].includes(type));
    const hasAnswered = last?.type === "step_finish" && last.part.reason !== "tool-calls";
    if (hasAnswered && child.signalCode === null) return;
    signal.throwIfAborted();
    const errorMessage = last?.error?.data?.message ?? last?.error?.name;
    throw new Error(
      errorMessage
        ? `OpenCode error: ${errorMessage}`
        : `OpenCode stopped: see ${this.run.resolvePath("opencode.log")}`,
    );
  }

  exportSession() {
    const { exportArgs, major } = this.host;
    return runOpenCode(this.program, [
      ...exportArgs,
      ...(major === 1 ? ["--pure"] : []),
      this.run.record.sessionId,
    ]);
  }
}
