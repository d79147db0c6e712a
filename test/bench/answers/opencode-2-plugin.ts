// Runs inside OpenCode 2, where MCP can't provide the recall tool: the host sends its first request before an MCP
// server has connected. It also offers its own skills regardless of the agent's permissions.
import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { RECALL_TOOL_NAME } from "./plugin-host.js";

export default {
  id: "dcp-answers",

  async setup({ options: { recall, node, script }, session, tool }) {
    await session.hook("context", ({ tools }) => {
      for (const name of Object.keys(tools)) if (name !== RECALL_TOOL_NAME) delete tools[name];
      if (RECALL_TOOL_NAME in tools) appendFileSync(recall.terms.logFile, "");
    });
    if (!recall) return;
    await tool.transform((editor) =>
      editor.add({
        name: RECALL_TOOL_NAME,
        description: recall.description,
        input: { type: "object", properties: recall.properties },
        options: { codemode: false },
        execute: async (input) => ({
          content: execFileSync(node, [script, JSON.stringify(input)], { encoding: "utf8" }),
        }),
      }),
    );
  },
};
