// Imports the modules that OpenCode provides. It rewrites their specifiers as it loads this bundle, unless the bundle's
// path has a colon, as an `opencode-dcp@file:…` install does. The fallback uses the rewritten specifiers directly.
const importByName = () =>
  Promise.all([import("solid-js"), import("@opentui/solid"), import("@opentui/solid/jsx-runtime")]);

const importRuntimeModule = (name: string): Promise<unknown> =>
  import(`opentui:runtime-module:${encodeURIComponent(name)}`);

const importByRewrittenName = () =>
  Promise.all(
    ["solid-js", "@opentui/solid", "@opentui/solid/jsx-runtime"].map(importRuntimeModule),
  ) as ReturnType<typeof importByName>;

export const [{ createEffect, createSignal, on, onCleanup }, { useTerminalDimensions }, { jsx }] =
  await importByName().catch(importByRewrittenName);
