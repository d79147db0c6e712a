import { formatNumber } from "../../../application/numbers.js";
import { isInactive, explainInactivity, listPromptParts } from "../../../application/replay/findings.js";
import { capitalize } from "../../../application/replay/formatting.js";
import type { ReplayedCall, PolicyResult } from "../../../application/replay/replay.js";
import { markup, type Content } from "./markup.js";
import { createTextColumn, renderTable, type Cell } from "./tables.js";

const MAX_LISTED_TOOLS = 4;

/** Renders the parts of one request, which explain why `run` did not shorten more. */
export function renderBreakdownSection(
  label: string,
  run: PolicyResult,
  calls: readonly ReplayedCall[],
): Content {
  const { breakdown } = run;
  if (!breakdown) return undefined;
  const parts = listPromptParts(breakdown);
  const maxTokens = Math.max(...parts.map(({ tokens }) => tokens));
  const rows = parts.map(({ name, cause, tokens }): Cell[] => {
    const bar = markup`<div class="bar" style="width: ${Math.round((100 * tokens) / maxTokens)}%"></div>`;
    const tools = cause === "unknown-tool" ? ` (${formatUnfoldableTools(run, calls)})` : "";
    return [[capitalize(name) + tools], [[formatNumber(tokens), bar]]];
  });
  const opening = isInactive(run)
    ? `nothing was shortened, because ${explainInactivity(run)}.`
    : "this is what was left after shortening.";
  return markup`<h3>What fills the context?</h3>
<p><strong>${label}:</strong> ${opening} Request ${formatNumber(breakdown.request)} had ${formatNumber(breakdown.promptTokens)} tokens:</p>
${renderTable("breakdown", ["Part", "Tokens"].map(createTextColumn), rows)}`;
}

/** Lists the tools whose calls were kept as unknown, by descending token count. */
function formatUnfoldableTools({ dispositions }: PolicyResult, calls: readonly ReplayedCall[]): string {
  const tokensByTool = new Map<string, number>();
  for (const [index, { tool, tokens }] of calls.entries()) {
    const disposition = dispositions[index]?.disposition;
    if (disposition?.kind === "kept" && disposition.reason === "unknown-tool")
      tokensByTool.set(tool, (tokensByTool.get(tool) ?? 0) + tokens);
  }
  const tools = [...tokensByTool].sort(([, left], [, right]) => right - left).map(([tool]) => tool);
  return tools.slice(0, MAX_LISTED_TOOLS).join(", ") + (tools.length > MAX_LISTED_TOOLS ? ", …" : "");
}
