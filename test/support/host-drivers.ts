// Converts host-neutral messages to each host's format, sends them through the plugin, and normalizes the result.
import { createDcp } from "../../src/api.js";
import { startV1, startV2 } from "./fake-hosts.js";
import { CLEARED_PLACEHOLDER } from "./text.js";
import * as v1 from "./v1-messages.js";
import * as v2 from "./v2-messages.js";

const TOOL_CONTEXT = { sessionID: v1.SESSION_ID };
const PROJECT_DIRECTORY = "/home/user/project";

/** Every instance uses the same directory, since the work log's paths are relative to it. */
const plugin = {
  server: (input) => createDcp().server({ ...input, directory: PROJECT_DIRECTORY }),
  setup: (context) => createDcp().setup({ ...context, location: { directory: PROJECT_DIRECTORY } }),
};

const toAbsolutePath = (file) => `${PROJECT_DIRECTORY}/${file}`;
const listTexts = (parts) => parts.flatMap(({ type, text }) => (type === "text" ? [text] : []));
const formatError = ({ error, content }) => [error.message, ...listTexts(content)].join("\n");
const toUsage = (prompt) => v1.createUsage({ input: 10, output: 50, cached: Math.max(0, prompt - 10) });

function createToolInput({ input, file, spelling }, pathKey) {
  const prefix = { absolute: `${PROJECT_DIRECTORY}/`, relative: "", dotted: "./" }[spelling];
  return file ? { [pathKey]: prefix + file, ...input } : { ...input };
}

/** Returns the call's `output`, or for a read its `lines` as formatted by `formatReadOutput`, and then `appended`. */
function getOutput({ output, file, first, lines, total, appended = "" }, formatReadOutput) {
  if (output !== undefined) return output + appended;
  const numberedText = lines.map((line, index) => `${first + index}: ${line}`).join("\n");
  return (
    formatReadOutput(toAbsolutePath(file), numberedText, {
      first,
      last: first + lines.length - 1,
      total,
    }) + appended
  );
}

/**
 * Each driver has:
 * - `toStoredMessage`, which converts a host-neutral message to the host's stored format;
 * - `toRequest`, which returns the request for stored history without a plugin;
 * - `startPlugin`, whose `sendRequest` returns that request as the hook leaves it, and `sendCompaction` a compaction's input;
 * - `normalizeRequest`, which returns `{ id, role, texts, calls }` messages with `{ tool, input, result, failed }` calls.
 */
const V1 = {
  name: "OpenCode 1",
  tools: { command: "bash", patch: "apply_patch" },

  async startPlugin({ settings, limit }) {
    const host = await startV1({ settings, limits: { model: limit }, plugin });
    return {
      getRoundCount: () => host.getStatistics().rounds,
      async sendRequest(history) {
        const messages = structuredClone(history);
        await host.transform(messages);
        return messages;
      },
      async sendCompaction(history) {
        await host.startCompaction();
        const messages = await this.sendRequest(history);
        for (const { state } of v1.listToolParts(messages))
          if (state.output?.length > 2_000) state.output = `${state.output.slice(0, 2_000)}\n[truncated]`;
        return messages;
      },
      recall(history, input) {
        host.client.session.messages = async () => ({ data: history });
        return host.hooks.tool.dcp_recall.execute(input, TOOL_CONTEXT);
      },
    };
  },

  toStoredMessage({ id, role, text, synthetic, calls, changed, attached = [] }, { created, prompt, callId }) {
    const time = { created, completed: created };
    const textParts = text ? [{ type: "text", text, synthetic }] : [];
    const fileParts = attached.flatMap(({ file, lines }) => [
      {
        type: "text",
        synthetic: true,
        text: `Called the Read tool with the following input: ${JSON.stringify({ filePath: toAbsolutePath(file) })}`,
      },
      {
        type: "text",
        synthetic: true,
        text: getOutput({ file, lines, first: 1, total: lines.length }, v1.formatReadOutput),
      },
      { type: "file", mime: "text/plain", filename: file },
    ]);
    if (role === "user")
      return { ...v1.createUserMessage(text, { id, time }), parts: [...textParts, ...fileParts] };
    const toolParts = calls.map((call) => {
      const state = call.failed
        ? { status: "error", error: call.output }
        : { metadata: { exit: call.exit, filediff: { patch: call.diff } } };
      const output = call.failed ? undefined : getOutput(call, v1.formatReadOutput);
      const part = v1.createToolCall(
        this.tools[call.kind] ?? call.kind,
        createToolInput(call, "filePath"),
        output,
        state,
      );
      // The generated part id depends on which tests ran before, and would make the work log's ids vary.
      return { ...part, id: undefined, callID: callId(call) };
    });
    const info = { id, time, providerID: v1.PROVIDER_ID, modelID: "model", tokens: toUsage(prompt) };
    const response = v1.createResponse([...textParts, ...toolParts], info);
    if (!changed) return response;
    const { parts } = response;
    parts[0].snapshot = "before";
    parts.at(-1).snapshot = changed.length > 0 ? "after" : "before";
    if (changed.length > 0) parts.push({ type: "patch", files: changed.map(toAbsolutePath) });
    return response;
  },

  toRequest: (history) => history,

  normalizeRequest: (messages) =>
    messages.map((message) => ({
      id: message.info.id,
      role: message.info.role,
      texts: listTexts(message.parts),
      calls: v1.listToolParts([message]).map(({ tool, state: { status, input, output, error, time } }) => ({
        tool,
        input,
        failed: status === "error",
        result: status === "error" ? error : time.compacted ? CLEARED_PLACEHOLDER : output,
      })),
    })),
};

const V2 = {
  name: "OpenCode 2",
  tools: { command: "shell", task: "subagent" },

  async startPlugin({ settings, limit }) {
    const host = await startV2({ settings, limit, plugin });
    const storeHistory = (history) => (host.context.session.context = async () => history);
    return {
      getRoundCount: () => host.getStatistics().rounds,
      async sendRequest(history, hookName = "context") {
        storeHistory(history);
        const event = { ...v2.createHookEvent(history), tools: { dcp_recall: {} } };
        await host.hooks[hookName](event);
        return event.messages;
      },
      sendCompaction(history) {
        return this.sendRequest(history, "compaction");
      },
      async recall(history, input) {
        storeHistory(history);
        return (await host.tools.dcp_recall.execute(input, TOOL_CONTEXT)).content;
      },
    };
  },

  toStoredMessage({ id, role, text, calls, changed, attached = [] }, { created, prompt, callId }) {
    const time = { created };
    const files = attached.map(({ file, lines }) => ({
      name: file,
      mime: "text/plain",
      source: { type: "uri", uri: `file://${encodeURI(toAbsolutePath(file))}` },
      data: Buffer.from(lines.join("\n")).toString("base64"),
    }));
    if (role === "user") return v2.createUserMessage(id, text, { time, files });
    const toolParts = calls.map((call) => {
      const state = call.failed
        ? { status: "error", error: { type: "tool", message: call.output }, content: [] }
        : {
            content: [{ type: "text", text: getOutput(call, v2.formatReadOutput) }],
            metadata: { exit: call.exit, files: call.diff && [{ patch: call.diff }] },
          };
      const name = this.tools[call.kind] ?? call.kind;
      return v2.createToolCall(name, createToolInput(call, "path"), { id: callId(call), ...state });
    });
    const fields = {
      time,
      model: v2.createModelRef(),
      tokens: toUsage(prompt),
      snapshot: { files: changed },
    };
    return v2.createResponse(id, [...(text ? [{ type: "text", text }] : []), ...toolParts], fields);
  },

  toRequest: (history) => v2.createHookEvent(history).messages,

  /** Pairs calls with results by order, and throws if either lacks its counterpart. */
  normalizeRequest: (messages) =>
    messages.flatMap(({ id, role, content }, index) => {
      if (role === "tool") return [];
      const nextIndex = messages.findIndex((message, later) => later > index && message.role !== "tool");
      const results = messages
        .slice(index + 1, nextIndex < 0 ? undefined : nextIndex)
        .flatMap((message) => message.content);
      const callParts = content.filter(({ type }) => type === "tool-call");
      const [callIds, resultIds] = [callParts, results].map((parts) => parts.map((part) => part.id).join());
      if (callIds !== resultIds)
        throw new Error(`Message ${id} has calls [${callIds}] but results [${resultIds}].`);
      const calls = callParts.map(({ name: tool, input }, callIndex) => {
        const { type, value } = results[callIndex].result;
        // An error with a work log attached is sent as the text that the host would have serialized it to.
        const failed = type === "error" || value.startsWith('{"error"');
        return { tool, input, failed, result: type === "error" ? formatError(value) : value };
      });
      return [{ id, role, texts: listTexts(content), calls }];
    }),
};

export const HOST_DRIVERS = [V1, V2];
