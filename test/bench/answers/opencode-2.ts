import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { createTempDirectory } from "../../support/paths.js";
import { RECALL_TOOL_NAME } from "./plugin-host.js";
import { runOpenCode } from "../opencode-process.js";
import { isSent, listPassages, getToolResultText } from "./transcript.js";

const NO_USAGE = { cost: 0, tokens: { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } } };

/**
 * Runs tasks on OpenCode 2. Its database also holds credentials, and refreshing a copied credential invalidates the
 * original. So the session is stored in the user's database and deleted afterwards.
 */
export const OPENCODE_2 = {
  runArgs: ["run", "--standalone"],

  createVariables: () => ({ OPENCODE_CONFIG_PROJECT_DISABLE: "0" }),

  createConfig: ({ agent, system, steps, recall }) => ({
    agents: {
      [agent]: {
        mode: "primary",
        system,
        steps,
        permissions: [
          { action: "*", resource: "*", effect: "deny" },
          ...(recall ? [{ action: RECALL_TOOL_NAME, resource: "*", effect: "allow" }] : []),
        ],
      },
    },
    compaction: { auto: false },
    snapshots: false,
    plugins: [createPluginEntry(recall)],
  }),

  async withSession(program, messages, use) {
    const { binary, ...options } = program;
    const idSuffix = randomBytes(8).toString("hex");
    const id = `ses_answers${idSuffix}`;
    const deleteSession = () => spawnSync(binary, ["session", "delete", "--standalone", id], options);
    process.prependOnceListener("exit", deleteSession);
    try {
      if (messages.length > 0) {
        const directory = createTempDirectory({
          "session.json": JSON.stringify(toV2Export(id, idSuffix, program, messages)),
        });
        await runOpenCode(program, ["session", "import", "--standalone", join(directory, "session.json")]);
      }
      return await use(["--session", id, "--title", "Answers"]);
    } finally {
      deleteSession();
      process.off("exit", deleteSession);
    }
  },
};

function createPluginEntry(recall) {
  const directory = createTempDirectory({
    "package.json": JSON.stringify({ type: "module", exports: { "./server": "./index.js" } }),
    "index.js": `export { default } from ${JSON.stringify(new URL("opencode-2-plugin.js", import.meta.url))};`,
    ...(recall && {
      "recall.js": `import { recallTool } from ${JSON.stringify(pathToFileURL(recall.module))};
const tool = await recallTool(${JSON.stringify(recall.terms)});
process.stdout.write(await tool.execute(JSON.parse(process.argv[2])));`,
    }),
  });
  return {
    package: directory,
    options: { recall, node: process.execPath, script: join(directory, "recall.js") },
  };
}

/** Converts the content that OpenCode 1 would send for `messages` to OpenCode 2's export format. */
function toV2Export(id, idSuffix, { cwd }, messages) {
  const { created } = messages[0].info.time;
  const time = { created, updated: created };
  return {
    info: { id, title: "Answers", projectID: "global", location: { directory: cwd }, time, ...NO_USAGE },
    messages: messages
      .filter((message) => isSent(message) && listPassages([message]).length > 0)
      .map((message, index) => ({
        id: `msg_${String(index).padStart(10, "0")}${idSuffix}`,
        ...(message.info.role === "user" ? toV2UserMessage : toV2AssistantMessage)(message, created + index),
      })),
  };
}

const toV2UserMessage = (message, created) => ({
  type: "user",
  time: { created },
  text: listPassages([message])
    .map(({ text }) => text)
    .join("\n\n"),
});

function toV2AssistantMessage({ info, parts }, created) {
  const time = { created, completed: created };
  const content = parts.flatMap(({ type, text, callID, tool, state }) => {
    if (type === "tool") return { type, id: callID, name: tool, state: toV2ToolState(state), time };
    return ["text", "reasoning"].includes(type) && text.trim() ? { type, text } : [];
  });
  const model = { id: info.modelID, providerID: info.providerID };
  return { type: "assistant", time, agent: "build", model, content };
}

function toV2ToolState(state) {
  const { status, input = {} } = state;
  return status === "completed"
    ? { status, input, content: [{ type: "text", text: getToolResultText(state) }] }
    : { status: "error", input, error: { type: "tool.execution", message: getToolResultText(state) } };
}
