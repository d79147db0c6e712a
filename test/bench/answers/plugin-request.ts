import { startPlugin } from "./plugin-host.js";
import { formatTranscript } from "./transcript.js";
import { UsageMeter } from "./usage.js";

/**
 * Returns the request that `policy` sends after the last message of `conversation`. All earlier requests are
 * simulated too, because the plugin schedules its rounds by their reported usage.
 */
export async function buildPluginRequest(policy, conversation) {
  const history = [];
  const log = [];
  const hooks = await startPlugin(policy, conversation, history, log);
  const transformHistory = async () => {
    const messages = structuredClone(history);
    await hooks["experimental.chat.messages.transform"]({}, { messages });
    return messages;
  };

  const meter = new UsageMeter(conversation.overhead);
  const baselineByIndex = new Map(conversation.requests.map((baseline) => [baseline.index, baseline]));
  for (const [index, message] of conversation.messages.entries()) {
    const baseline = baselineByIndex.get(index);
    const tokens =
      baseline && meter.simulateUsage(formatTranscript(await transformHistory()), baseline, message.info);
    history.push(tokens ? withUsage(message, tokens) : message);
  }
  const messages = await transformHistory();
  await hooks.dispose?.();
  const warnings = log.filter(({ level }) => ["warn", "error"].includes(level)).map(({ message }) => message);
  return { messages, warnings: [...new Set(warnings)], lastTotal: history.at(-1).info.tokens.total };
}

const withUsage = ({ info, parts }, tokens) => ({
  info: { ...info, tokens },
  parts: parts.map((part) => (part.type === "step-finish" ? { ...part, tokens } : part)),
});
