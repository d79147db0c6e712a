// Bundled into the work directory, so that a reader's recall doesn't depend on this checkout.
import { appendFileSync, readFileSync } from "node:fs";
import { serveMcpTools } from "../../host/support/mcp-stdio.js";
import { RECALL_TOOL_NAME, startPlugin } from "./plugin-host.js";
import { estimateTokens } from "./transcript.js";

/** Returns the measured build's recall tool over the full history. Logs each call, with `question` if given. */
async function createRecallTool({ policy, conversationFile, logFile }, question) {
  const conversation = JSON.parse(readFileSync(conversationFile, "utf8"));
  const tool = (await startPlugin(policy, conversation, conversation.messages)).tool[RECALL_TOOL_NAME];
  const { sessionID, agent } = conversation.messages[0].info;
  return {
    ...tool,
    async execute(input) {
      const result = await tool.execute(input, { sessionID, agent, directory: conversation.directory });
      const text = result.output ?? result;
      appendFileSync(logFile, `${JSON.stringify({ question, input, tokens: estimateTokens(text) })}\n`);
      return text;
    },
  };
}

async function runRecallCommand(options, [question, json]) {
  try {
    if (!options.questions.includes(question)) throw new Error("the first argument must be a question's id");
    const input = JSON.parse(json ?? "");
    console.log(await (await createRecallTool(options, question)).execute(input));
  } catch (error) {
    console.error(
      `${error.message}\nUsage: node recall.mjs ${options.questions[0]} '{"query": "some text"}'`,
    );
    process.exitCode = 1;
  }
}

/**
 * Serves the recall tool over MCP on stdio. OpenCode prefixes the tool's name with the server's. `logFile` is created
 * when the tool is listed, which proves that it was offered.
 */
async function serveRecallTool({ terms: options, description, properties }) {
  const tool = await createRecallTool(options);
  await serveMcpTools("dcp", {
    listTools() {
      appendFileSync(options.logFile, "");
      return [{ name: "recall", description, inputSchema: { type: "object", properties } }];
    },
    callTool: (_name, input) => tool.execute(input),
  });
}

// Existing work directories contain bundles with these export names.
export { createRecallTool as recallTool, runRecallCommand as recallCommand, serveRecallTool as recallServer };
