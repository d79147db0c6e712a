// An MCP server on stdio, whose two tools each return a long text.
import { serveMcpTools } from "./mcp-stdio.js";

const inputSchema = { type: "object", properties: { page: { type: "string" } } };

await serveMcpTools("pages", {
  listTools: () =>
    ["snapshot", "network"].map((name) => ({ name, description: `The ${name} of a page.`, inputSchema })),
  callTool: (name, { page }) => `The ${name} of ${page}:\n${"- a row of the page\n".repeat(400)}`,
});
