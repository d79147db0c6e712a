import { createV2Host } from "../support/fake-hosts.js";
import { SESSION_ID } from "../support/v1-messages.js";
import { createModelRef } from "../support/v2-messages.js";
import { createProse } from "./calls.js";
import { sum, createTextBlock, sumUsageTokens, getContextWindow } from "./provider.js";
import { endsTurn } from "./session-generator.js";
import {
  BUILT_IN_TOOL_TOKENS,
  getCatalogCost,
  estimateHostTokens,
  SimulatedHost,
  findTailStartIndex,
  TurnFailedError,
} from "./simulated-host.js";
import { flattenBlocks } from "./v2-flattening.js";
import {
  toPromptBlocks,
  formatCheckpoint,
  estimateBlockTokens,
  toRequestMessages,
  createNoteMessage,
  quoteMessage,
  toStoredMessage,
} from "./v2-prompt.js";

const COMPACTION_INSTRUCTIONS = createTextBlock("user", createProse("You MUST summarize.", 3_000));
const KEPT_TOKENS = 15_000;
/** The maximum size of each retry after a rejection, relative to the first attempt. */
const RETRY_RATIOS = [0.85, 0.7, 0.5, 0.35];

/** Applies the host's default limits to a `model` that declares none. */
const withDefaultLimits = (model) =>
  model.hasNoLimits ? { limit: { context: 200_000, output: 32_000 } } : model;

const hasUsage = ({ usage }) => usage !== undefined && sumUsageTokens(usage) > 0;

/** OpenCode 2.2. */
export class SimulatedV2 extends SimulatedHost {
  async start() {
    const { reservedTokens, overheadTokens, model } = this.session;
    this.system ??= "s".repeat((overheadTokens - BUILT_IN_TOOL_TOKENS) * model.bytesPerToken);
    this.builtInTool = { description: "t".repeat(BUILT_IN_TOOL_TOKENS * model.bytesPerToken), input: {} };
    const { hooks, tools, context } = this.#createFakeHost();
    Object.assign(this, { hooks, tools });
    await this.plugin.setup(context, reservedTokens ? { compaction: { buffer: reservedTokens } } : {});
  }

  async callTool(name, input) {
    const { content } = await this.tools[name].execute(input, {
      sessionID: SESSION_ID,
      agent: "build",
    });
    return Array.isArray(content) ? content.map(({ text }) => text ?? "").join("\n") : content;
  }

  toStoredBlocks(entries, model) {
    return toPromptBlocks(
      entries.flatMap((entry) => toRequestMessages(entry, model)),
      model,
    );
  }

  getThreshold(model) {
    const window = getContextWindow(withDefaultLimits(model));
    return (
      window -
      (this.session.reservedTokens ?? Math.max(Math.floor(window * 0.15), window >= 32_000 ? 16_000 : 0))
    );
  }

  async runTurn() {
    let mayRecover = true;
    for (;;) {
      const storedMessages = this.#getContextEntries();
      const estimate = this.#estimateContextTokens(storedMessages);
      if (storedMessages.at(-1).role !== "checkpoint" && estimate >= this.getThreshold(this.model)) {
        await this.#compact(estimate);
        continue;
      }
      const blocks = [
        ...this.createOverheadBlocks(),
        ...(await this.#runRequestHook("context", storedMessages, this.model)),
      ];
      const request = await this.sendRequest({
        purpose: "request",
        model: this.model,
        blocks,
        storedMessages,
      });
      if (request.rejected) {
        if (!mayRecover) throw new TurnFailedError("request rejected again after a compaction");
        mayRecover = false;
        await this.#compact(estimate, { afterRejection: true });
        continue;
      }
      mayRecover = true;
      if (endsTurn(await this.storeReply(request))) return;
    }
  }

  /** Sends a request that keeps the prompt cache alive while the user is idle. A rejection is ignored. */
  async warmCache() {
    const storedMessages = this.#getContextEntries();
    const history = await this.#runRequestHook("generate", storedMessages, this.model, "Reply with OK.");
    const blocks = [...this.createOverheadBlocks(), ...history];
    this.recordRequest({ purpose: "generate", model: this.model, blocks, storedMessages });
  }

  #getContextEntries() {
    return this.history.slice(
      Math.max(
        0,
        this.history.findLastIndex(({ role }) => role === "checkpoint"),
      ),
    );
  }

  async #runRequestHook(hook, entries, model, prompt) {
    const messages = entries.flatMap((entry) => toRequestMessages(entry, model));
    if (this.injectedFault === "note" && hook === "context") messages.push(createNoteMessage());
    if (prompt) messages.push({ role: "user", content: [{ type: "text", text: prompt }] });
    const event = {
      sessionID: SESSION_ID,
      agent: "build",
      model: createModelRef(model.id),
      system: [{ type: "text", text: this.system }],
      tools: Object.fromEntries(
        Object.entries({ read: this.builtInTool, ...this.tools }).map(([name, { description, input }]) => [
          name,
          { description, input },
        ]),
      ),
      options: { maxTokens: withDefaultLimits(model).limit.output },
      messages,
    };
    await this.runHook(() => this.hooks[hook]?.(event));
    return toPromptBlocks(event.messages, model);
  }

  #estimatePromptTokens(blocks) {
    const added = this.createToolBlocks().slice(1);
    return (
      estimateHostTokens(this.system) +
      estimateHostTokens(this.builtInTool.description) +
      sum([...added, ...blocks].map(estimateBlockTokens))
    );
  }

  /** Returns the last reported usage in `entries` plus an estimate for the entries after it. */
  #estimateContextTokens(entries) {
    const index = entries.findLastIndex(hasUsage);
    const messages = entries
      .slice(Math.max(0, index))
      .flatMap((entry) => toRequestMessages(entry, this.model));
    if (index < 0) return this.#estimatePromptTokens(toPromptBlocks(messages, this.model));
    return (
      sumUsageTokens(entries[index].usage) +
      sum(toPromptBlocks(messages.slice(1), this.model).map(estimateBlockTokens))
    );
  }

  async #compact(estimate, { afterRejection = false } = {}) {
    const storedMessages = this.#getContextEntries();
    const checkpoint = storedMessages[0].role === "checkpoint" ? storedMessages[0] : undefined;
    const newMessages = storedMessages.slice(checkpoint ? 1 : 0);
    if (newMessages.length === 0) throw new TurnFailedError("nothing to compact");
    const kept = selectQuotedMessages(newMessages, checkpoint);

    const model = this.session.compactionModel ?? this.model;
    const all = await this.#runRequestHook("compaction", storedMessages, model);
    const keptIndex = all.findIndex(({ messageId }) => kept.length > 0 && messageId === kept[0].id);
    const head = keptIndex < 0 ? all : all.slice(0, keptIndex);
    const threshold = this.getThreshold(model);
    const maxTokens = afterRejection ? Math.min(threshold, estimate * RETRY_RATIOS[0]) : threshold;
    const maxUncutTokens = afterRejection
      ? maxTokens
      : Math.max(
          maxTokens,
          getContextWindow(withDefaultLimits(model)) -
            Math.min(16_000, withDefaultLimits(model).limit.output),
        );
    const measured =
      !afterRejection && storedMessages.findLast(hasUsage)?.model === model ? estimate : undefined;
    const request = await this.#requestCompaction({
      model,
      storedMessages,
      all,
      head,
      checkpoint,
      maxTokens,
      maxUncutTokens,
      measured,
    });

    const text = this.createCompactionSummary(request);
    const recent = kept.map(quoteMessage).join("\n\n");
    this.storeEntry({
      role: "checkpoint",
      model,
      text,
      recent,
      compactionUsage: this.provider.reportUsage(request, { text, calls: [] }),
      checkpointText: formatCheckpoint(text, recent),
    });
  }

  /** Sends the first input that fits: `all`, `head`, or `head` as plain text. Each rejection lowers the limit. */
  async #requestCompaction({ model, storedMessages, all, head, checkpoint, measured, ...limits }) {
    const instructions = estimateBlockTokens(COMPACTION_INSTRUCTIONS);
    let [maxTokens, maxUncutTokens] = [limits.maxTokens - instructions, limits.maxUncutTokens - instructions];
    let firstSize;
    let mustFlatten = false;
    for (const ratio of [...RETRY_RATIOS, undefined]) {
      const isFirst = firstSize === undefined;
      const fitsUncut = ((isFirst && measured) || this.#estimatePromptTokens(all)) <= maxUncutTokens;
      const asMessages = mustFlatten
        ? undefined
        : fitsUncut
          ? all
          : this.#estimatePromptTokens(head) <= maxTokens && head;
      const history =
        asMessages ||
        flattenBlocks(head, checkpoint, maxTokens - estimateHostTokens(this.system)) ||
        (isFirst && head);
      if (!history) break;

      const isFlat = history !== all && history !== head;
      const blocks = [
        ...(isFlat ? [this.createSystemBlock()] : this.createOverheadBlocks()),
        ...history,
        COMPACTION_INSTRUCTIONS,
      ];
      const request = await this.sendRequest({
        purpose: "compaction",
        model,
        blocks,
        storedMessages,
        isFlat,
      });
      if (!request.rejected) return request;
      const wasMeasured = isFirst && measured && history === all;
      mustFlatten ||= wasMeasured;
      firstSize ??= wasMeasured ? measured : this.#estimatePromptTokens(history);
      maxTokens = maxUncutTokens = firstSize * ratio;
    }
    throw new TurnFailedError("too large to compact");
  }

  #createFakeHost() {
    const { compactionModel } = this.session;
    const models = this.models.map((model) => ({
      ...createModelRef(model.id),
      modelID: model.id,
      package: "@opencode/ai/providers/anthropic",
      limit: withDefaultLimits(model).limit,
      cost: [getCatalogCost(this.session)],
      capabilities: { input: model.imageTokens ? ["text", "image"] : ["text"] },
    }));
    const host = createV2Host({
      getModels: () => this.respondToPlugin("catalog", models),
      getMessages: () => this.respondToPlugin("history", this.#getContextEntries().map(toStoredMessage)),
    });
    const compactionAgent = { model: compactionModel && createModelRef(compactionModel.id) };
    host.context.agent = { get: async () => ({ data: compactionAgent }) };
    return host;
  }
}

/** Returns the entries that a checkpoint quotes: from the last user message before the newest `KEPT_TOKENS`. */
function selectQuotedMessages(entries, checkpoint) {
  const start = findTailStartIndex(KEPT_TOKENS, entries.map(quoteMessage).map(estimateHostTokens));
  const isUser = ({ role }) => role === "user";
  const before = entries.slice(0, start + 1).findLastIndex(isUser);
  const from = before > 0 ? before : entries.findLastIndex(isUser);
  if (from > 0) return entries.slice(from);
  return checkpoint?.recent ? entries : [];
}
