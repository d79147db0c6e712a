import { mountTui } from "./adapters/tui/components.js";
import { V1TuiHost, type V1TuiApi } from "./adapters/tui/v1-tui-host.js";
import { V2TuiHost, type V2TuiContext } from "./adapters/tui/v2-tui-host.js";

/** The TUI plugin. OpenCode 1 calls `tui` and OpenCode 2 calls `setup`. */
export default {
  id: "opencode-dcp",

  async tui(api: V1TuiApi): Promise<void> {
    // Older releases have no keymap API for plugins, so only the server plugin runs there.
    if ("keymap" in api) api.lifecycle.onDispose(mountTui(new V1TuiHost(api)));
  },

  setup(context: V2TuiContext): () => void {
    const host = new V2TuiHost(context);
    const unmount = mountTui(host);
    return () => {
      unmount();
      host.close();
    };
  },
};
