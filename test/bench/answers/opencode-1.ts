import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { createTempDirectory } from "../../support/paths.js";
import { RECALL_TOOL_NAME } from "./plugin-host.js";
import { checkModel, importSession } from "../opencode-process.js";

/** Runs tasks on OpenCode 1, which stores credentials outside its database and so can use a temporary database. */
export const OPENCODE_1 = {
  runArgs: ["run"],

  createVariables: () => ({
    OPENCODE_DB: join(createTempDirectory(), "opencode.db"),
    // Any plugin could change the request under test.
    OPENCODE_PURE: "1",
    OPENCODE_PERMISSION: '{"*":"deny"}',
    OPENCODE_DISABLE_AUTOCOMPACT: "1",
    OPENCODE_DISABLE_SHARE: "1",
  }),

  createConfig: ({ agent, system, steps, recall }) => ({
    agent: {
      [agent]: {
        mode: "primary",
        prompt: system,
        steps,
        // Agent rules follow the user's rules, and the last match wins.
        permission: { "*": "deny", ...(recall && { [RECALL_TOOL_NAME]: "allow" }) },
      },
    },
    share: "disabled",
    snapshot: false,
    ...(recall && {
      mcp: { dcp: { type: "local", command: [process.execPath, writeRecallServerScript(recall)] } },
    }),
  }),

  checkModel,

  /** Calls `use` with the command-line arguments that select a session containing `messages`. */
  async withSession(program, messages, use) {
    if (messages.length === 0) return use(["--title", "Answers"]);
    return use(["--session", (await importSession(program, messages)).sessionID]);
  },
};

function writeRecallServerScript(recall) {
  const source = `import { recallServer } from ${JSON.stringify(pathToFileURL(recall.module).href)};
await recallServer(${JSON.stringify(recall)});`;
  return join(createTempDirectory({ "server.mjs": source }), "server.mjs");
}
