import { createV1Client } from "../support/fake-hosts.js";
import { PROVIDER_ID, SESSION_ID } from "../support/v1-messages.js";
import { createProse } from "./calls.js";
import { sum, createTextBlock, sumUsageTokens } from "./provider.js";
import { endsTurn } from "./session-generator.js";
import { getCatalogCost, SimulatedHost, findTailStartIndex, TurnFailedError } from "./simulated-host.js";
import { toPromptBlocks, flattenMessages, toStoredMessage, createNoteMessage } from "./v1-prompt.js";

const COMPACTION_INSTRUCTIONS = createTextBlock("system", createProse("Summarise.", 3_000));
const CONTINUE_PROMPT = "Continue if you have next steps, or stop and ask for clarification.";

const isPrompt = ({ role, compaction }) => role === "user" && !compaction;

/** OpenCode 1.19. */
export class SimulatedV1 extends SimulatedHost {
  logs = [];

  async start() {
    const { reservedTokens, compactionModel } = this.session;
    const config = {
      ...(reservedTokens && { compaction: { reserved: reservedTokens } }),
      agent: compactionModel ? { compaction: { model: `${PROVIDER_ID}/${compactionModel.id}` } } : {},
    };
    this.hooks = await this.plugin.server(this.#createClient(config), config);
    this.tools = this.hooks.tool ?? {};
    await this.hooks.config?.(config);
  }

  async callTool(name, input) {
    const result = await this.tools[name].execute(input, { sessionID: SESSION_ID, agent: "build" });
    return result.output ?? result;
  }

  toStoredBlocks(entries, model) {
    return toPromptBlocks(entries.map(toStoredMessage), model);
  }

  getThreshold({ limit, hasNoLimits }) {
    if (hasNoLimits) return Infinity;
    const output = Math.min(limit.output, 32_000);
    return limit.input
      ? limit.input - (this.session.reservedTokens ?? Math.min(20_000, output))
      : limit.context - output;
  }

  async runTurn(prompt) {
    const { info, parts } = toStoredMessage(prompt);
    await this.hooks["chat.message"]?.(
      { sessionID: SESSION_ID, model: info.model },
      { message: info, parts },
    );
    // The last reply fit its own model, but the user may have switched to a smaller one since.
    const latest = this.history.findLast(({ role, unanswered }) => role === "assistant" && !unanswered);
    if (latest && !latest.summary && this.#exceedsThreshold(latest)) await this.#compact();

    for (;;) {
      const storedMessages = this.#getContextEntries();
      const messages = await this.#runTransformHook(storedMessages, "build", this.model);
      const blocks = [...this.createOverheadBlocks(), ...toPromptBlocks(messages, this.model)];
      const request = await this.sendRequest({
        purpose: "request",
        model: this.model,
        blocks,
        storedMessages,
      });
      if (request.rejected) {
        this.storeEntry({ role: "assistant", unanswered: true });
        await this.#compact({ afterRejection: true });
        continue;
      }
      const reply = await this.storeReply(request);
      if (this.#exceedsThreshold(reply)) await this.#compact();
      else if (endsTurn(reply)) return;
    }
  }

  #exceedsThreshold({ usage }) {
    return usage !== undefined && sumUsageTokens(usage) >= this.getThreshold(this.model);
  }

  async #runTransformHook(entries, agent, model) {
    const messages = entries.map(toStoredMessage);
    if (this.injectedFault === "note") messages.push(createNoteMessage());
    await this.runHook(() => this.hooks["experimental.chat.messages.transform"]?.({}, { messages }));
    await this.hooks["chat.params"]?.({ sessionID: SESSION_ID, agent, model: toCatalogEntry(model) }, {});
    return messages;
  }

  /** Returns the entries in context: the latest compaction, the tail that it retained, then all later entries. */
  #getContextEntries() {
    const { history } = this;
    const summary = history.findLastIndex((entry) => entry.summary);
    if (summary < 0) return [...history];
    const { tailStart } = history[summary].parent.compaction;
    const tail = tailStart ? history.slice(history.indexOf(tailStart), summary - 1) : [];
    return [history[summary - 1], history[summary], ...tail, ...history.slice(summary + 1)];
  }

  async #compact({ afterRejection = false } = {}) {
    let entries = this.#getContextEntries();
    // After a rejection the host resends the last user message, if an earlier one can be compacted.
    const repeated = afterRejection && entries.filter(isPrompt).length > 1 && entries.findLast(isPrompt);
    if (repeated) entries = entries.slice(0, entries.indexOf(repeated));
    const previous = entries.findLast(({ summary }) => summary);
    entries = entries.filter(({ summary, compaction }) => !summary && !compaction);

    const model = this.session.compactionModel ?? this.model;
    const tailStart = this.#findTailStart(entries, model);
    const storedMessages = tailStart ? entries.slice(0, entries.indexOf(tailStart)) : entries;
    const parent = this.storeEntry({ role: "user", compaction: {} });
    await this.hooks["experimental.session.compacting"]?.({ sessionID: SESSION_ID }, { context: [] });
    const head = flattenMessages(await this.#runTransformHook(storedMessages, "compaction", model));
    const blocks = [COMPACTION_INSTRUCTIONS, createTextBlock("system", previous?.text ?? ""), ...head];
    const request = await this.sendRequest({ purpose: "compaction", model, blocks, storedMessages });
    if (request.rejected) throw new TurnFailedError("too large to compact");

    const step = { text: this.createCompactionSummary(request), calls: [] };
    parent.compaction.tailStart = tailStart;
    this.storeEntry({
      role: "assistant",
      summary: true,
      parent,
      model,
      ...step,
      usage: this.provider.reportUsage(request, step),
    });
    this.storeEntry({
      role: "user",
      text: repeated ? repeated.text : CONTINUE_PROMPT,
      isTyped: repeated && repeated.isTyped,
    });
    await this.hooks.event?.({
      event: { type: "session.compacted", properties: { sessionID: SESSION_ID } },
    });
  }

  /** Returns the oldest entry from which the unfolded remainder fits the tail budget. */
  #findTailStart(entries, model) {
    const first = entries.findIndex(isPrompt);
    const usable = model.hasNoLimits ? 0 : this.getThreshold(model);
    const budget = Math.min(15_000, Math.max(2_000, Math.floor(usable / 4)));
    const sizes = entries.map((entry) => estimateMessageTokens(entry, model));
    const start = Math.max(first, findTailStartIndex(budget, sizes));
    return first >= 0 && start > 0 ? entries[start] : undefined;
  }

  #createClient(config) {
    const models = Object.fromEntries(
      this.models.map((model) => [
        model.id,
        { ...toCatalogEntry(model), cost: getCatalogCost(this.session) },
      ]),
    );
    const { compactionModel } = this.session;
    const compactionAgent = compactionModel && {
      model: { providerID: PROVIDER_ID, modelID: compactionModel.id },
    };
    const allowed = [{ permission: "*", pattern: "*", action: "allow" }];
    const client = createV1Client({
      getModels: () => this.respondToPlugin("catalog", models),
      getMessages: (limit = Infinity) => this.history.slice(-limit).map(toStoredMessage),
      getSession: () => ({
        id: SESSION_ID,
        agent: "build",
        model: { id: this.model.id, providerID: PROVIDER_ID },
      }),
      onLog: (body) => this.logs.push(body),
    });
    client.config.get = async () => ({ data: config });
    client.app.agents = async () => ({
      data: [
        { name: "build", permission: allowed },
        { name: "compaction", permission: [{ ...allowed[0], action: "deny" }], ...compactionAgent },
      ],
    });
    return client;
  }
}

/** Returns the host's estimate for `entry`. The host measures JSON, in which an image counts as its base64. */
function estimateMessageTokens(entry, model) {
  const blocks = toPromptBlocks([toStoredMessage(entry)], model);
  return sum(blocks.map(({ kind, text }) => (kind === "image" ? 8_000 : (text.length + 90) / 4)));
}

function toCatalogEntry({ id, limit, hasNoLimits, imageTokens }) {
  const capabilities = { input: { text: true, image: Boolean(imageTokens), pdf: false } };
  return {
    id,
    providerID: PROVIDER_ID,
    limit: hasNoLimits ? { context: 0, output: 0 } : limit,
    capabilities,
    api: { id, npm: "@ai-sdk/anthropic" },
  };
}
