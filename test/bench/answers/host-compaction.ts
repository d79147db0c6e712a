import { MOCK_MODEL, V1 } from "../../host/support/hosts.js";
import { withSandbox } from "../../host/support/sandbox.js";
import { importSession, runOpenCode } from "../opencode-process.js";

/** Compacts `messages` on the real host against a loopback model, and returns its prompt and retained tail index. */
export function captureCompactionRequest({ messages, limit }) {
  return withSandbox(V1, { models: { model: { limit } } }, async (sandbox) => {
    const program = { binary: V1.binary, cwd: sandbox.project, env: await sandbox.getEnvironment([]) };
    // The host sizes the tail differently for messages from another model.
    const relabeledMessages = messages.map(({ info, parts }) => ({
      info: { ...info, ...(info.role === "user" ? { model: MOCK_MODEL } : MOCK_MODEL) },
      parts,
    }));
    const { sessionID, messageIds } = await importSession(program, relabeledMessages);
    const requests = sandbox.model.setScript([]);
    await sandbox.serve([], (post) => post(`/session/${sessionID}/summarize`, MOCK_MODEL));
    if (requests.length !== 1 || requests[0].rejected)
      throw new Error(
        `expected one accepted compaction request, got ${requests.length} (rejected: ${requests[0]?.rejected})`,
      );

    const stored = JSON.parse(await runOpenCode(program, ["export", sessionID])).messages;
    const compactionPart = stored.flatMap(({ parts }) => parts).find(({ type }) => type === "compaction");
    const getSentText = (role) =>
      requests[0].body.messages
        .filter((message) => message.role === role)
        .flatMap(({ content }) => (typeof content === "string" ? content : content.map(({ text }) => text)))
        .join("\n\n");
    return {
      system: getSentText("system"),
      prompt: getSentText("user"),
      tailStart: compactionPart.tail_start_id
        ? messageIds.indexOf(compactionPart.tail_start_id)
        : messages.length,
    };
  });
}

/** Returns the history that the host sends after a compaction whose text is `summary`. */
export function buildCompactedHistory({ messages }, { tailStart }, summary) {
  const createTextMessage = (role, text) => {
    const { error: _error, ...info } = messages.find((message) => message.info.role === role).info;
    return { info, parts: [{ type: "text", text }] };
  };
  return [
    createTextMessage("user", "What did we do so far?"),
    createTextMessage("assistant", summary),
    ...messages.slice(tailStart),
  ];
}
