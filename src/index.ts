import type { DcpPlugin } from "./application/extensions.js";
import { composePlugin } from "./composition/plugin.js";

const plugin: DcpPlugin = composePlugin({});

// OpenCode may call every export of this module, so there is just this one.
export default plugin;
