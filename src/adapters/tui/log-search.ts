import { formatCount } from "../../application/numbers.js";
import type { SearchMatch, SearchResult } from "../../application/ports/tui-channel.js";
import { formatDisposition } from "../text/disposition-labels.js";
import { createMutedRow, type Row } from "./row.js";
import type { ServerConnection } from "./server-connection.js";
import type { TuiHost } from "./tui-host.js";

/** Each search reads the whole session, so it starts only after a pause in typing. */
const DEBOUNCE_MS = 250;
/** The list scrolls so that the selected match stays visible in a terminal of 24 lines. */
const MATCHES_ABOVE_SELECTION = 1;

const VISIBILITY_LABELS = { full: "Seen in full", part: "Seen in part", none: "Not seen" };

/** The state of the search field of `/dcp-log`. */
export class LogSearch {
  private text = "";
  private result: SearchResult | "unavailable" | undefined;
  private selectedIndex = 0;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly sessionId: string,
    private readonly connection: Pick<ServerConnection, "sendOnce">,
    private readonly host: Pick<TuiHost, "showToast">,
    private readonly redraw: () => void,
  ) {}

  get isActive(): boolean {
    return this.text !== "";
  }

  private get matches(): readonly SearchMatch[] {
    return typeof this.result === "object" ? this.result.matches : [];
  }

  setText(text: string): void {
    [this.text, this.result, this.selectedIndex] = [text.trim(), undefined, 0];
    clearTimeout(this.timer);
    if (this.isActive) this.timer = setTimeout(() => this.sendSearch(), DEBOUNCE_MS).unref();
    this.redraw();
  }

  /** Ignores the result of an earlier text. */
  receiveResult(text: string, result: SearchResult | "unavailable"): void {
    if (text === this.text) this.result = result;
  }

  moveSelection(offset: number): void {
    this.selectedIndex = Math.max(0, Math.min(this.matches.length - 1, this.selectedIndex + offset));
    this.redraw();
  }

  togglePin(): void {
    const match = this.matches[this.selectedIndex];
    if (!match) return;
    const { pinId, isPinned } = match;
    if (!pinId)
      return this.host.showToast(
        "info",
        "Only a file, or a result or reply since the last compaction, can be pinned.",
      );
    this.connection.sendOnce({ type: "pin", sessionId: this.sessionId, pinId });
    const matches = this.matches.map((other) =>
      other.pinId === pinId ? { ...other, isPinned: !isPinned } : other,
    );
    this.result = { ...(this.result as SearchResult), matches };
    this.redraw();
  }

  buildRows(): Row[] {
    const { result, matches, selectedIndex } = this;
    if (!result) return [createMutedRow("Searching…")];
    if (result === "unavailable")
      return [{ text: "OpenCode did not give this session's history.", tone: "warning" }];
    const scope = result.startsAtCompaction ? " since the last compaction" : "";
    if (matches.length === 0) return [{ text: `Nothing in this session${scope} has that text.` }];
    const position = `${selectedIndex + 1} of ${formatCount(result.matchCount, "result")}${scope}`;
    const limit = result.matchCount > matches.length ? ` The best ${matches.length} are listed.` : "";
    const firstIndex = Math.max(0, selectedIndex - MATCHES_ABOVE_SELECTION);
    return [
      createMutedRow(`${position}, as of the latest request. Enter pins or unpins.${limit}`),
      ...matches
        .slice(firstIndex)
        .flatMap((match) => buildMatchRows(match, match === matches[selectedIndex])),
    ];
  }

  private sendSearch(): void {
    this.connection.sendOnce({ type: "search", sessionId: this.sessionId, text: this.text });
  }
}

function buildMatchRows(
  { name, excerpt, visibility, disposition, isPinned }: SearchMatch,
  isSelected: boolean,
): Row[] {
  const reason = formatDisposition(disposition);
  const status = visibility ? `${VISIBILITY_LABELS[visibility]} (${reason})` : reason;
  return [
    { text: `${isSelected ? "▸" : "·"} ${name}`, isHeading: isSelected, cells: [isPinned ? "pinned" : ""] },
    { text: `  ${status}`, tone: visibility === "full" ? "good" : visibility ? "warning" : "muted" },
    { text: `│ ${excerpt}`, tone: "muted", cells: [] },
  ];
}
