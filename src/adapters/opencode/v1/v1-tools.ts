import type { ToolDefinition } from "@opencode-ai/plugin";
import * as z from "zod/mini";
import type { ModelTool } from "../../../application/model-tools.js";
import type { PageLimit } from "../../../application/recall/text-pages.js";
import { runTool } from "../shared/tool-execution.js";

/** Hosts before 1.19 accept only zod schemas. `zod/mini` avoids bundling the whole plugin package. */
const SCHEMAS = { string: z.optional(z.string()), number: z.optional(z.number()) };

/** Converts `tool` to OpenCode 1's tool definition. */
export function defineV1Tool(tool: ModelTool, getPageLimit: () => PageLimit): ToolDefinition {
  const args: object = Object.fromEntries(
    Object.entries(tool.parameters).map(([name, type]) => [name, SCHEMAS[type]]),
  );
  return {
    description: tool.description,
    args: { ...args },
    async execute(input, context) {
      const { text, attachments = [] } = await runTool(tool, input, context, getPageLimit());
      // The oldest hosts and their types support only plain text.
      if (attachments.length === 0) return text;
      const files = attachments.map(({ mime, url, name }) => ({
        type: "file",
        mime,
        url,
        ...(name && { filename: name }),
      }));
      return { output: text, attachments: files } as Awaited<ReturnType<ToolDefinition["execute"]>>;
    },
  };
}
