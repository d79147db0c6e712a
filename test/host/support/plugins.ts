// Plugin directories that the tests load beside DCP or instead of it.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { createTempDirectory } from "../../support/paths.js";
import { PLUGIN_DIRECTORY } from "./sandbox.js";

const quoteBundleUrl = (name) => JSON.stringify(pathToFileURL(join(PLUGIN_DIRECTORY, "dist", name)).href);

function createPluginDirectory(name, source) {
  return createTempDirectory({
    "package.json": JSON.stringify({ name, type: "module", exports: { "./server": "./index.js" } }),
    "index.js": source,
  });
}

/** Creates a user's plugin that passes the source text `extensions` to `createDcp`. */
export const createCustomPlugin = (extensions) =>
  createPluginDirectory(
    "mine",
    `import { createDcp } from ${quoteBundleUrl("api.js")};
    export default createDcp(${extensions});`,
  );

/** Wraps DCP so that the host's catalog fails once each time `triggerFile` appears in the project. */
export const createFailingCatalogPlugin = (triggerFile) =>
  createPluginDirectory(
    "failing-catalog",
    `import { existsSync, rmSync } from "node:fs";
    import dcp from ${quoteBundleUrl("index.js")};
    const failing = (list) => async (...args) => {
      if (!existsSync("${triggerFile}")) return list(...args);
      rmSync("${triggerFile}");
      throw new Error("The catalog is down.");
    };
    export default {
      id: dcp.id,
      server(input, options) {
        const { config } = input.client;
        config.providers = failing(config.providers.bind(config));
        return dcp.server(input, options);
      },
      setup: (ctx) => dcp.setup({ ...ctx, model: { ...ctx.model, list: failing(ctx.model.list) } }),
    };`,
  );

/** Creates a plugin that applies `rewrite` to the parts of each user message, in requests and in compactions. */
const createRewritingPlugin = (id, rewrite) =>
  createPluginDirectory(
    id,
    `const rewrite = ${rewrite};
    export default {
      id: "${id}",
      server: async () => ({
        "experimental.chat.messages.transform": async (_input, { messages }) => {
          for (const message of messages) if (message.info.role === "user") message.parts = rewrite(message.parts);
        },
      }),
      async setup(ctx) {
        if (!ctx.session?.hook) return;
        for (const hook of ["context", "compaction"])
          await ctx.session.hook(hook, (event) => {
            event.messages = event.messages.map((message) =>
              message.role === "user" ? { ...message, content: rewrite(message.content) } : message);
          });
      },
    };`,
  );

/** Wraps DCP in two plugins, so that only DCP sees a part of unknown type in each user message containing `word`. */
export const createUnknownPartPlugins = (word) => [
  createRewritingPlugin(
    "add-part",
    `(parts) => parts.some(({ text }) => text?.includes("${word}")) ? [...parts, { type: "hologram" }] : parts`,
  ),
  PLUGIN_DIRECTORY,
  createRewritingPlugin("remove-part", `(parts) => parts.filter(({ type }) => type !== "hologram")`),
];

/** Wraps DCP so that OpenCode 2's next history read never resolves once `triggerFile` appears in the project. */
export const createHistoryTimeoutPlugin = (triggerFile) =>
  createPluginDirectory(
    "late-history",
    `import { existsSync, rmSync } from "node:fs";
    import dcp from ${quoteBundleUrl("index.js")};
    const late = (read) => (input) => existsSync("${triggerFile}") ? new Promise(() => rmSync("${triggerFile}")) : read(input);
    export default {
      id: dcp.id,
      setup: (ctx) => dcp.setup({ ...ctx, session: { ...ctx.session, context: late(ctx.session.context) } }),
    };`,
  );

/** Creates a plugin that prepends `prefix` to each command, in the request only. */
export const createCommandPrefixPlugin = (prefix) =>
  createPluginDirectory(
    "prefix",
    `const rewrite = (input) => (input?.command ? { ...input, command: "${prefix}" + input.command } : input);
    export default {
      id: "prefix",
      server: async () => ({
        "experimental.chat.messages.transform": async (_input, { messages }) => {
          for (const { state } of messages.flatMap(({ parts }) => parts)) if (state) state.input = rewrite(state.input);
        },
      }),
      setup: async (ctx) => void (await ctx.session?.hook?.("context", (event) => {
        const withInput = (part) => (part.input ? { ...part, input: rewrite(part.input) } : part);
        event.messages = event.messages.map((message) => ({ ...message, content: message.content.map(withInput) }));
      })),
    };`,
  );

/** Creates a plugin that appends a message without ids to one request each time `triggerFile` appears. */
export const createNotePlugin = (triggerFile, text) =>
  createPluginDirectory(
    "note",
    `import { existsSync, rmSync } from "node:fs";
    const parts = [{ type: "text", text: "${text}" }];
    const add = (messages, note) => {
      if (!existsSync("${triggerFile}")) return;
      rmSync("${triggerFile}");
      messages.push(note);
    };
    export default {
      id: "note",
      server: async () => ({
        "experimental.chat.messages.transform": async (_input, { messages }) =>
          add(messages, { info: { role: "user" }, parts }),
      }),
      setup: async (ctx) =>
        void (await ctx.session?.hook?.("context", ({ messages }) => add(messages, { role: "user", content: parts }))),
    };`,
  );

/** Wraps DCP to append to `file`, for each request, the milliseconds of its hook and of serialising the messages. */
export const createTimingPlugin = (file) =>
  createPluginDirectory(
    "timing",
    `import { appendFileSync } from "node:fs";
    import dcp from ${quoteBundleUrl("index.js")};
    const TRANSFORM = "experimental.chat.messages.transform";
    const timed = (hook) => async (...args) => {
      const start = performance.now();
      JSON.stringify(args.at(-1).messages);
      const hookStart = performance.now();
      await hook(...args);
      appendFileSync("${file}", JSON.stringify([performance.now() - hookStart, hookStart - start]) + "\\n");
    };
    export default {
      id: dcp.id,
      async server(input, options) {
        const hooks = await dcp.server(input, options);
        return { ...hooks, [TRANSFORM]: timed(hooks[TRANSFORM]) };
      },
      setup: (ctx) =>
        dcp.setup({ ...ctx, session: { ...ctx.session, hook: (name, hook) => ctx.session.hook(name, timed(hook)) } }),
    };`,
  );
