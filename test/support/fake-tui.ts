import { setTimeout as sleep } from "node:timers/promises";
import { EventEmitter, on } from "node:events";
import { Dashboard } from "../../src/adapters/tui/dashboard.js";
import { createDcp } from "../../src/api.js";
// The plugin imports this lazily, possibly as a test ends. Loading it here keeps that import from racing with Mocha's
// loading of the next file.
import "../../src/composition/cost-comparer.js";
import { registerCleanup } from "./clean-up.js";
import { startV1, startV2 } from "./fake-hosts.js";
import * as v1 from "./v1-messages.js";
import * as v2 from "./v2-messages.js";

const createUsage = (prompt) => ({
  input: prompt - 1,
  output: 5,
  reasoning: 0,
  cache: { read: 1, write: 0 },
});

/**
 * Functions that start a server plugin with its channel, behind a common interface:
 * - `storeHistory(history)` sets the host's stored history;
 * - `sendRequest(history)` projects a request and returns the indexes of the folded calls;
 * - `sendPrompt(history)` simulates a new user message;
 * - `finishStep`, `finishCompaction` and `deleteSession` emit the host's events;
 * - `undo(message)` reverts that message and all later ones, and without a message is a redo;
 * - `sendPacket(packet)` goes to the server plugin, and `out` emits each `packet` and `toast` from it.
 */
export const SERVERS = {
  async "OpenCode 1"(options = {}) {
    const out = new EventEmitter();
    const tui = {
      publish: async ({ body }) => out.emit("packet", body.properties.command),
      showToast: async ({ body }) => out.emit("toast", body.message),
    };
    const host = await startV1({ ...options, client: { tui } });
    const emitEvent = (type, properties) => host.hooks.event({ event: { type, properties } });
    return {
      ...host,
      out,
      historyStub: host.client.session.messages,
      storeHistory: (history) =>
        host.client.session.messages.callsFake(async () => ({ data: structuredClone(history) })),
      sendRequest: (history, sessionId = v1.SESSION_ID) =>
        host.sendAndFindFolds(v1.assignSessionId(sessionId, history)),
      sendPrompt: (_history, sessionID = v1.SESSION_ID) => host.hooks["chat.message"]({ sessionID }, {}),
      sendPacket: (command) => emitEvent("tui.command.execute", { command }),
      finishStep: (prompt, sessionID = v1.SESSION_ID) =>
        emitEvent("message.part.updated", {
          part: { type: "step-finish", sessionID, tokens: createUsage(prompt) },
        }),
      finishCompaction: () => emitEvent("session.compacted", { sessionID: v1.SESSION_ID }),
      undo(message) {
        const info = { id: v1.SESSION_ID, revert: message && { messageID: message.info.id } };
        host.client.session.get.resolves({ data: info });
        return emitEvent("session.updated", { info });
      },
      deleteSession: () => emitEvent("session.deleted", { info: { id: v1.SESSION_ID } }),
    };
  },

  async "OpenCode 2"({ plugin = createDcp(), ...options } = {}) {
    const out = new EventEmitter();
    const bus = new EventEmitter();
    let methods;
    const rpc = {
      async register(_definition, handlers) {
        methods = handlers;
        return { events: { emit: async (_name, { packet }) => out.emit("packet", packet) } };
      },
    };
    const busEvents = on(bus, "event");
    const events = (async function* () {
      for await (const [event] of busEvents) yield event;
    })();
    const host = await startV2({
      ...options,
      events,
      plugin: { setup: (context) => plugin.setup({ ...context, rpc }) },
    });
    const emitEvent = async (type, data) =>
      bus.emit("event", { type, data: { sessionID: v1.SESSION_ID, ...data } });
    const storeHistory = (history) => host.context.session.context.resolves(history);
    return {
      ...host,
      out,
      historyStub: host.context.session.context,
      storeHistory,
      async sendRequest(history, sessionID = v1.SESSION_ID) {
        storeHistory(history);
        const event = { ...v2.createHookEvent(history), sessionID };
        await host.hooks.context(event);
        return v2.findFoldedIndexes(event);
      },
      sendPrompt(history, sessionID = v1.SESSION_ID) {
        storeHistory(history.slice(0, 1));
        return host.hooks.context({ ...v2.createHookEvent(history.slice(0, 1)), sessionID });
      },
      sendPacket: (packet) => methods.send({ packet }),
      finishStep: (prompt, sessionID = v1.SESSION_ID) =>
        emitEvent("session.step.ended", { sessionID, tokens: createUsage(prompt) }),
      finishCompaction: () => emitEvent("session.compaction.ended"),
      undo(message) {
        host.context.session.get.resolves({ revert: message && { messageID: message.id } });
        return emitEvent(message ? "session.revert.staged" : "session.revert.cleared");
      },
      deleteSession: () => emitEvent("session.deleted"),
    };
  },
};

/** Functions that create a prompt and `count` reads on a caching provider. The last step reports `prompt` tokens. */
export const HISTORIES = {
  "OpenCode 1"(count, tokens, prompt) {
    const history = v1.createHistory(v1.createReadCalls(count, tokens), {
      cached: 1,
      providerID: "p",
      modelID: "model",
    });
    if (prompt) history.at(-1).info.tokens = createUsage(prompt);
    return history;
  },
  "OpenCode 2"(count, tokens, prompt) {
    const [first, ...steps] = v2.createHistory(v2.createReadCalls(count, tokens), 1);
    const history = [first, ...steps.map((step) => ({ ...step, model: { providerID: "p", id: "model" } }))];
    if (prompt) history.at(-1).tokens = createUsage(prompt);
    return history;
  },
};

export const formatRows = (rows) =>
  rows.map(({ text, cells = [] }) => [text, ...cells].join("  ")).join("\n");

/** Opens the TUI plugin without a screen, showing `sessionId` of the given server plugin. */
export function openTui({ out, sendPacket }, sessionId = v1.SESSION_ID) {
  const toasts = [];
  out.on("toast", (message) => toasts.push(message));
  let [getRows, list, search] = [() => [], undefined, undefined];
  const host = {
    showSelect: (_title, options, onSelect) => (list = { options, onSelect }),
    getSessionId: () => sessionId,
    showToast: (_level, message) => toasts.push(message),
    sendPacket,
    onPacket: (receive) => out.on("packet", receive),
    onReconnect() {},
  };
  const dashboard = new Dashboard(host, {
    redraw() {},
    open: (_title, ...dialog) => ([getRows, search] = dialog),
  });
  registerCleanup(() => dashboard.close());
  return {
    toasts,
    runCommand: (command) =>
      dashboard
        .createCommands()
        .find(({ name }) => name === command)
        .run(),
    waitForSidebar: (expected) =>
      waitForText(expected, () => formatRows(dashboard.getSidebarRows(sessionId))),
    waitForDialog: (expected) => waitForText(expected, () => formatRows(getRows())),
    /** Types `text` in /dcp-log. Returns the dialog's lines after the heading, and its `search` for pressing keys. */
    async searchLog(text) {
      this.runCommand("dcp-log");
      search.setText(text);
      await waitForText("false", () => String(formatRows(getRows()) === "Searching…"));
      const [heading, ...lines] = formatRows(getRows())
        .split("\n")
        .map((line) => line.trim());
      return { heading, lines, search };
    },
    /** Runs /dcp-pin and returns its list. */
    async openPinList() {
      list = undefined;
      this.runCommand("dcp-pin");
      await waitForText("offered", () => (list ? "offered" : ""));
      const { options, onSelect } = list;
      return {
        lines: options.map(({ category, title, footer }) => `${category} | ${title} | ${footer}`),
        choose: (name) => onSelect(options.find(({ title }) => title.includes(name)).value),
      };
    },
    waitForToast: (expected) => waitForText(expected, () => toasts.join("\n")),
  };
}

/** Polls `read` until its result includes `expected`, and returns that result. */
export async function waitForText(expected, read) {
  for (let attemptCount = 0; attemptCount < 4_000; attemptCount++) {
    await sleep(5);
    if (read().includes(expected)) return read();
  }
  throw new Error(`Timed out waiting for "${expected}" in:\n${read()}`);
}
