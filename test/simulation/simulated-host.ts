import { useFakeTimers } from "sinon";
import { summarizeProgress, chooseNextStep } from "./agents/agent.js";
import { createProse } from "./calls.js";
import { SimulatedProvider, createTextBlock } from "./provider.js";

export const IMAGE_URL = `data:image/png;base64,${"iVBORw0K".repeat(4_000)}`;

/** Returns the catalog's prices for the models of `session`. A provider with no cache lists no cache price. */
export const getCatalogCost = ({ cost, caching }) =>
  cost ?? { input: 3, output: 15, ...(caching && { cache: { read: 0.3, write: 3.75 } }) };

export const BUILT_IN_TOOL_TOKENS = 4_000;

/** Approximates the size of a tool definition's name, parameters and framing. */
const TOOL_SCHEMA = " ".repeat(150);
const FINAL_STEP = { text: "Done.", calls: [] };
const MAX_CONSECUTIVE_COMPACTIONS = 4;
/** An agent that fetches each requirement of one step this many times is in an endless loop. */
const MAX_FETCHES_PER_REQUIREMENT = 5;

/** The text that another plugin appends to a request, in a message without ids. */
export const FOREIGN_NOTE = "Reminder: run the formatter before you finish.";
const RESPONSE_DELAY_MS = 3_000;

/** Returns the hosts' own token estimate for `text`. */
export const estimateHostTokens = (text) => Math.round(text.length / 4);

export const truncateText = (length, text) =>
  text.length > length ? `${text.slice(0, length)}\n[truncated]` : text;

/** Returns the start index of the longest suffix of `sizes` whose sum is at most `budget`. */
export function findTailStartIndex(budget, sizes) {
  let total = 0;
  return 1 + sizes.findLastIndex((size) => (total += size) > budget);
}

const listBlockTexts = ({ blocks }) => blocks.map(({ text }) => text);

/** Thrown when a turn ends with an error or cannot terminate. */
export class TurnFailedError extends Error {}

/**
 * The behavior common to both OpenCode versions: storing history, requesting one step at a time and starting the plugin.
 * A subclass implements `start`, `runTurn`, `getThreshold`, `callTool` and `toStoredBlocks`.
 *
 * A history entry has `id`, `role`, `created` and `model`. A user entry also has the fields of a turn, and an
 * assistant entry has those of a step, plus `usage`.
 */
export class SimulatedHost {
  history = [];
  compactionCount = 0;
  /** The definitions of the plugin's tools, by name. */
  tools = {};
  #nowMs = Date.UTC(2026, 0, 1);
  #serial = 0;
  #steps = [];
  #consecutiveCompactionCount = 0;
  #fetchCount = 0;

  /** `onRequest` is awaited with each request's record and this host before the session continues. */
  constructor(session, plugin, { onRequest, restartsAlways = false } = {}) {
    Object.assign(this, {
      session,
      plugin,
      onRequest,
      restartsAlways,
      provider: new SimulatedProvider(session),
    });
    this.models = [session.model, session.otherModel, session.compactionModel].filter(Boolean);
  }

  async run() {
    let failure;
    await this.start();
    try {
      for (const turn of this.session.turns) await this.#playTurn(turn);
    } catch (error) {
      if (!(error instanceof TurnFailedError)) throw error;
      failure = error.message;
    }
    const { requests } = this.provider;
    const rejected = requests.filter((request) => request.rejected).length;
    return {
      finished: !failure,
      failure,
      compactionCount: this.compactionCount,
      rejected,
      requests,
      history: this.history,
    };
  }

  async #playTurn({ steps, idleMinutes, restarts, reverts, warmsCache, ...message }) {
    if (warmsCache) await this.warmCache?.();
    this.#nowMs += idleMinutes * 60_000;
    if (restarts) await this.start();
    if (reverts) this.history.length = this.history.findLastIndex(({ isTyped }) => isTyped);
    this.model = message.model;
    this.#steps = [...steps];
    await this.runTurn(this.storeEntry({ role: "user", isTyped: true, ...message }));
  }

  storeEntry(fields) {
    const id = `msg_${String(++this.#serial).padStart(6, "0")}`;
    const entry = { id, created: (this.#nowMs += 5_000), model: this.model, ...fields };
    this.history.push(entry);
    return entry;
  }

  /** The fault to inject into the request that the next step answers, if any. */
  get injectedFault() {
    return this.#steps[0]?.injectedFault;
  }

  /** Returns `data` to a plugin that queries `source` ("catalog" or "history"), subject to the injected fault. */
  async respondToPlugin(source, data) {
    if (this.injectedFault === `${source} fails`) throw new Error("The server is not ready.");
    if (this.injectedFault === `${source} is late`)
      await new Promise((resolve) => setTimeout(resolve, RESPONSE_DELAY_MS));
    return data;
  }

  /** Runs the hook call `action`. An injected delay elapses on a fake clock. */
  async runHook(action) {
    const isDelayed = this.injectedFault?.endsWith("is late");
    const clock = isDelayed ? useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }) : undefined;
    // Stack traces of the errors that a hook catches are unused, and capturing them took 10% of a search's time.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    try {
      await Promise.all([action(), clock?.runAllAsync()]);
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
      clock?.restore();
    }
  }

  createSystemBlock() {
    return {
      ...createTextBlock("system", "system text"),
      tokens: this.session.overheadTokens - BUILT_IN_TOOL_TOKENS,
    };
  }

  /** Returns the blocks for the built-in tool definitions, followed by the plugin's. */
  createToolBlocks() {
    const added = Object.values(this.tools).map(({ description }) => description + TOOL_SCHEMA);
    const own = { ...createTextBlock("system", "tools"), tokens: BUILT_IN_TOOL_TOKENS };
    return [own, ...added.map((text) => createTextBlock("system", text))];
  }

  createOverheadBlocks() {
    return [...this.createToolBlocks(), this.createSystemBlock()];
  }

  recordRequest(request) {
    const threshold = this.getThreshold(request.model);
    return this.provider.recordRequest({
      ...request,
      toBlocks: (entries) => this.toStoredBlocks(entries, request.model),
      injectedFault: this.injectedFault,
      threshold,
      sessionModel: this.model,
      priorCompactionCount: this.compactionCount,
    });
  }

  async sendRequest(request) {
    const record = this.recordRequest(request);
    await this.onRequest?.(record, this);
    if (record.violatedRule) throw new TurnFailedError(record.violatedRule);
    if (record.rejected && !this.session.reportsOverflow)
      throw new TurnFailedError(`${record.purpose} rejected`);
    return record;
  }

  /** Stores the model's next step as the reply to the accepted `request`. */
  async storeReply(request) {
    const step = (this.session.task ? await this.#getAgentStep(request) : this.#steps.shift()) ?? FINAL_STEP;
    if (step !== FINAL_STEP) this.#consecutiveCompactionCount = 0;
    const usage = step.interrupted ? undefined : this.provider.reportUsage(request, step);
    request.reply = this.storeEntry({ role: "assistant", ...step, usage });
    for (const { kind, tool, input } of step.calls)
      if (kind === "prune" && tool in this.tools) await this.callTool(tool, input);
    if (this.restartsAlways || (this.session.restartsAtFault && this.injectedFault)) await this.start();
    return request.reply;
  }

  async #getAgentStep(request) {
    const step = chooseNextStep(this.#steps, listBlockTexts(request));
    if (!step) return undefined;
    if (step.failure) throw new TurnFailedError(step.failure);
    this.#fetchCount = step.requirementCount ? this.#fetchCount + step.calls.length : 0;
    if (this.#fetchCount > step.requirementCount * MAX_FETCHES_PER_REQUIREMENT)
      throw new TurnFailedError(`refetch loop after ${this.#fetchCount} fetches`);
    const calls = [];
    for (const call of step.calls) {
      const output = call.output ?? (await this.callTool(call.tool, call.input));
      calls.push({ ...call, output, id: `call_${this.#serial}_${calls.length}` });
    }
    return { ...step, calls };
  }

  /** Counts a compaction and returns the summary that answers `request`. */
  createCompactionSummary(request) {
    if (++this.#consecutiveCompactionCount > MAX_CONSECUTIVE_COMPACTIONS)
      throw new TurnFailedError(`more than ${MAX_CONSECUTIVE_COMPACTIONS} consecutive compactions`);
    const { compactionBytes = 4_000, task, turns } = this.session;
    const text = createProse(`## Objective ${++this.compactionCount}`, compactionBytes);
    return task ? `${text}\n${summarizeProgress(turns, listBlockTexts(request))}` : text;
  }
}
