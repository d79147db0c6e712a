import QuickLRU from "quick-lru";
import { formatNumber } from "../../application/numbers.js";
import type { CostEstimate } from "../../application/ports/cost-totals.js";
import type {
  PinChoice,
  SessionDetails,
  SessionStatus,
  TuiEvent,
} from "../../application/ports/tui-channel.js";
import { truncateMiddle } from "../../domain/work-log/truncation.js";
import { formatDisposition } from "../text/disposition-labels.js";
import { toSingleLine } from "../text/plain-text.js";
import { buildDetailRows, buildLogRows } from "./details-view.js";
import { LogSearch } from "./log-search.js";
import type { Row } from "./row.js";
import { ServerConnection } from "./server-connection.js";
import { buildSidebarRows } from "./status-view.js";
import type { Command, TuiHost } from "./tui-host.js";

const MAX_CACHED_SESSIONS = 100;
/** The delay before a cost estimate is requested. Each loads the session, so a longer session waits longer. */
const ESTIMATE_DELAY_MS = { base: 1_000, perRequest: 5 };
/** The host truncates a longer title at its end, which is where paths differ. */
const MAX_TITLE_LENGTH = 52;
const PIN_GROUP_TITLES = {
  pinned: "Pinned: choose one to unpin it",
  file: "Files",
  reply: "Replies",
  result: "Other results",
};

interface Query {
  readonly type: "inspect" | "log" | "choices";
  readonly sessionId: string;
  readonly details: SessionDetails;
  search?: LogSearch;
}

/** The TUI plugin's state and commands, without rendering. */
export class Dashboard {
  private readonly connection: ServerConnection;
  /** Keyed by session id, so that a sub-agent's events don't overwrite its parent's. */
  private readonly statuses = new QuickLRU<string, SessionStatus>({ maxSize: MAX_CACHED_SESSIONS });
  private readonly estimates = new QuickLRU<string, CostEstimate | undefined>({
    maxSize: MAX_CACHED_SESSIONS,
  });
  /** Set from when an estimate is scheduled until it arrives, so that one is computed at a time. */
  private estimateTimer: ReturnType<typeof setTimeout> | undefined;
  private lastEstimatedStatus: SessionStatus | undefined;
  /** The latest command's query. It filters events, since responses to other TUIs arrive here too. */
  private query: Query | undefined;

  constructor(
    private readonly host: TuiHost,
    private readonly screen: {
      redraw(): void;
      open(title: string, getRows: () => Row[], search?: LogSearch): void;
    },
  ) {
    const handleEvent = (event: TuiEvent) => this.handleEvent(event);
    this.connection = new ServerConnection(host, handleEvent, () => screen.redraw());
    host.onReconnect(() => this.watchSession(host.getSessionId()));
    this.watchSession(host.getSessionId());
  }

  /** Requests the status of `sessionId`. Without one, it only tells the server plugin that a TUI is listening. */
  watchSession(sessionId: string | undefined): void {
    // An estimate requested from a previous server or project never arrives.
    this.cancelEstimate();
    this.connection.sendWithRetry(sessionId ? { type: "watch", sessionId } : { type: "hello" });
  }

  createCommands(): Command[] {
    return [
      this.createCommand("dcp", "DCP: show what is sent, folded and saved", "inspect"),
      this.createCommand("dcp-log", "DCP: show what was sent in place of old steps, or search", "log"),
      this.createCommand("dcp-pin", "DCP: keep a file, result or reply in context, or unpin it", "choices"),
      this.createCommand("dcp-prune", "DCP: fold all that can fold at the next request", "prune"),
      this.createCommand("dcp-pause", "DCP: pause or resume new rounds in this session", "pause"),
    ];
  }

  /** Also schedules a cost estimate if the status is new, so estimates run only while the sidebar is visible. */
  getSidebarRows(sessionId: string): Row[] {
    const status = this.statuses.get(sessionId);
    const estimate = status?.latest && this.estimates.get(sessionId);
    if (status?.latest && status !== this.lastEstimatedStatus) {
      const delayMs =
        ESTIMATE_DELAY_MS.base + ESTIMATE_DELAY_MS.perRequest * (estimate?.totals.requestCount ?? 0);
      this.estimateTimer ??= setTimeout(() => {
        this.lastEstimatedStatus = status;
        this.connection.sendOnce({ type: "estimate", sessionId });
      }, delayMs);
    }
    return buildSidebarRows(this.connection.error, status, estimate);
  }

  close(): void {
    this.cancelEstimate();
    this.connection.cancelRetry();
  }

  private createCommand(name: string, title: string, type: Query["type"] | "prune" | "pause"): Command {
    const run = () => {
      const sessionId = this.host.getSessionId();
      if (!sessionId)
        return this.host.showToast("info", `/${name} needs a session. Open or start one first.`);
      // `/dcp` opens despite a connection error, in order to explain it.
      if (this.connection.error && type !== "inspect") {
        this.host.showToast("warn", this.connection.error.sentence);
        this.watchSession(sessionId);
      } else if (type === "prune" || type === "pause") this.connection.sendOnce({ type, sessionId });
      else this.startQuery({ type, sessionId, details: {} });
    };
    return { name, title, run };
  }

  /** Sends `query` and opens its dialog. The select dialog opens only when its choices arrive. */
  private startQuery(query: Query): void {
    const { type, sessionId, details } = (this.query = query);
    this.connection.sendWithRetry({ type, sessionId });
    const getDetailRows = () => buildDetailRows(this.connection.error, this.statuses.get(sessionId), details);
    if (type === "inspect") this.screen.open("DCP: dynamic context pruning", getDetailRows);
    if (type !== "log") return;
    const search = (query.search = new LogSearch(sessionId, this.connection, this.host, () =>
      this.screen.redraw(),
    ));
    const getLogRows = () => (search.isActive ? search.buildRows() : buildLogRows(details));
    this.screen.open("DCP: what the model was sent", getLogRows, search);
  }

  private showPinChoices(sessionId: string, choices: readonly PinChoice[]): void {
    this.query = undefined;
    if (choices.length === 0) return this.host.showToast("info", "There is no file or result to pin yet.");
    const options = choices.map(({ pinId, group, name, tokens, disposition }) => {
      const title = truncateMiddle(toSingleLine(name), MAX_TITLE_LENGTH);
      const size = group === "pinned" && tokens > 0 ? `, ${formatNumber(tokens)} tokens` : "";
      const footer = toSingleLine(formatDisposition(disposition)) + size;
      return { value: pinId, title, footer, category: PIN_GROUP_TITLES[group] };
    });
    const togglePin = (pinId: string) => this.connection.sendOnce({ type: "pin", sessionId, pinId });
    this.host.showSelect("DCP: keep in context", options, togglePin);
  }

  private handleEvent(event: TuiEvent): void {
    if (event.type === "ack") return;
    if (event.type === "toast") return this.host.showToast(event.level, event.message);
    const { sessionId } = event;
    const query = this.query?.sessionId === sessionId ? this.query : undefined;
    if (event.type === "status") this.statuses.set(sessionId, event.status);
    if (event.type === "details" && query) Object.assign(query.details, event.details);
    if (event.type === "matches") query?.search?.receiveResult(event.text, event.result);
    if (event.type === "choices" && query?.type === "choices") this.showPinChoices(sessionId, event.choices);
    if (event.type === "estimate") {
      this.estimates.set(sessionId, event.estimate);
      this.cancelEstimate();
    }
    this.screen.redraw();
  }

  private cancelEstimate(): void {
    clearTimeout(this.estimateTimer);
    this.estimateTimer = undefined;
  }
}
