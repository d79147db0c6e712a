import type { DcpPlugin, Extensions } from "./application/extensions.js";
import { composePlugin } from "./composition/plugin.js";

export type {
  DcpPlugin,
  Extensions,
  Limits,
  Strategy,
  StrategyView,
  ToolOutput,
} from "./application/extensions.js";

/** Creates the plugin with custom strategies or ports. Make the result the default export of a plugin file. */
export function createDcp(extensions: Extensions = {}): DcpPlugin {
  return composePlugin(extensions);
}

/**
 * Runs `opencode-dcp replay` with `args`, and adds `strategies` to the comparison.
 * It prints what the command prints, and returns its exit code.
 */
export async function runReplay(
  args: readonly string[],
  { strategies }: Pick<Extensions, "strategies">,
): Promise<number> {
  // Imported lazily, so that a plugin made with `createDcp` does not load the CLI in the host.
  const { runCommand } = await import("./composition/cli.js");
  return runCommand(["replay", ...args], import.meta.url, strategies);
}
