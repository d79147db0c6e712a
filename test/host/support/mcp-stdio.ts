import { createInterface } from "node:readline";

/** Serves MCP on stdio until stdin closes. `callTool(name, input)` resolves to the tool's text. */
export async function serveMcpTools(serverName, { listTools, callTool }) {
  const methods = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: serverName, version: "1" },
    }),
    ping: () => ({}),
    "tools/list": () => ({ tools: listTools() }),
    "tools/call": ({ name, arguments: input = {} }) =>
      Promise.try(callTool, name, input).then(
        (text) => ({ content: [{ type: "text", text }] }),
        (error) => ({ content: [{ type: "text", text: error.message }], isError: true }),
      ),
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params } = JSON.parse(line);
    if (id === undefined) continue;
    const response = methods[method]
      ? { result: await methods[method](params) }
      : { error: { code: -32_601, message: "Method not found" } };
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...response }));
  }
}
