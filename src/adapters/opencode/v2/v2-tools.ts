import type { ModelTool } from "../../../application/model-tools.js";
import type { PageLimit } from "../../../application/recall/text-pages.js";
import { RECALL_TOOL } from "../../../application/tool-names.js";
import { runTool } from "../shared/tool-execution.js";

/** Converts `tool` to OpenCode 2's tool definition. */
export function defineV2Tool(tool: ModelTool, getPageLimit: () => PageLimit) {
  const isRecall = tool.name === RECALL_TOOL;
  const properties = Object.fromEntries(
    Object.entries(tool.parameters).map(([name, type]) => [name, { type }]),
  );
  return {
    name: tool.name,
    description: tool.description,
    input: { type: "object", properties, additionalProperties: false },
    options: {
      // In code mode the model could call the tool only through `execute`.
      codemode: false,
      // Offers recall wherever `read` is permitted, which includes read-only sub-agents.
      ...(isRecall && { permission: "read" }),
    },
    async execute(input: unknown, context: unknown) {
      const { text, attachments = [] } = await runTool(tool, input, context, getPageLimit());
      const files = attachments.map(({ mime, url, name }) => ({
        type: "file",
        mime,
        uri: url,
        ...(name && { name }),
      }));
      return { content: files.length === 0 ? text : [{ type: "text", text }, ...files] };
    },
  };
}
