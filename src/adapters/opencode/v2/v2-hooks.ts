import { inject, injectable } from "tsyringe";
import { ModelTools } from "../../../application/model-tools.js";
import { SessionMonitor } from "../../../application/monitor/session-monitor.js";
import { SessionRepository } from "../../../application/ports/session-repository.js";
import { TuiChannel } from "../../../application/ports/tui-channel.js";
import { RequestProjector } from "../../../application/project/request-projector.js";
import type { RequestPurpose } from "../../../domain/ports/host-request.js";
import { requireObject, toNonEmptyString, toObject, toObjectArray } from "../shared/json-guards.js";
import { getPromptTokens } from "../shared/message-metadata.js";
import { REQUEST_TIMEOUT_MS, runInBackground, runWithTimeout } from "../shared/scheduling.js";
import type { PacketChannel } from "../shared/tui-channel.js";
import { V2_RPC } from "../shared/tui-protocol.js";
import { V2Catalog } from "./v2-catalog.js";
import type { V2Context } from "./v2-context.js";
import { V2Host, V2Request } from "./v2-request.js";
import type { V2SessionRepository } from "./v2-session-repository.js";
import { enableThinkingDrop } from "./v2-thinking.js";
import { defineV2Tool } from "./v2-tools.js";
import { getV2Model } from "./v2-translator.js";

const HISTORY_EVENTS = ["session.compaction.ended", "session.revert.staged", "session.revert.cleared"];
const EVENTS = ["session.step.ended", "session.deleted", ...HISTORY_EVENTS];

@injectable()
export class V2Hooks {
  constructor(
    @inject(RequestProjector) private readonly projector: RequestProjector,
    @inject(V2Host) private readonly host: V2Host,
    @inject(V2Catalog) private readonly catalog: V2Catalog,
    @inject(ModelTools) private readonly tools: ModelTools,
    @inject(SessionMonitor) private readonly monitor: SessionMonitor,
    @inject(SessionRepository) private readonly sessions: V2SessionRepository,
    @inject(TuiChannel) private readonly channel: PacketChannel,
  ) {}

  /** Returns the cleanup function that the host calls when it unloads the plugin. */
  async registerHooks(context: V2Context): Promise<() => void> {
    // The compaction hook comes first: folding without it could leave a session too large to compact.
    await context.session.hook("compaction", (event) => this.projectRequest(event, "summary"));
    await context.session.hook("generate", (event) => this.projectRequest(event, "generate"));
    await context.session.hook("context", (event) => this.projectRequest(event, "request"));

    const getPageLimit = () => this.host.readConfig().pageLimit;
    const tools = this.tools.listEnabledTools().map((tool) => defineV2Tool(tool, getPageLimit));
    if (tools.length > 0) await context.tool.transform((editor) => tools.forEach((tool) => editor.add(tool)));

    runInBackground(() => this.openChannel(context));
    const abortController = new AbortController();
    runInBackground(async () => {
      for await (const event of context.event.subscribe({ types: EVENTS, signal: abortController.signal }))
        this.handleEvent(event);
    });
    return () => abortController.abort();
  }

  private async openChannel({ rpc }: V2Context): Promise<void> {
    const { events } = await rpc.register(V2_RPC, {
      send: ({ packet }) => {
        const request = this.channel.receivePacket(packet);
        if (request) void this.monitor.handleRequest(request);
        return Promise.resolve(null);
      },
    });
    this.channel.sendPacket = (packet) => events.emit("packet", { packet });
  }

  private async projectRequest(hookInput: unknown, purpose: RequestPurpose): Promise<void> {
    const event = toObject(hookInput);
    const { disabledBy, hasBoundThinking } = await this.projector.projectRequest(async () => {
      if (purpose === "request" && startsTurn(event.messages))
        this.monitor.beginTurn(String(event.sessionID));
      const sessionId = toNonEmptyString(event.sessionID);
      const records = sessionId ? await this.sessions.loadRecords(sessionId, purpose) : undefined;
      return new V2Request(requireObject(hookInput), purpose, records, this.host);
    });
    try {
      // The host registers tools only at start-up, so they are removed from each request.
      if (disabledBy)
        for (const { name } of this.tools.listEnabledTools()) delete toObject(event.tools)[name];
      const model = hasBoundThinking && getV2Model(event);
      const entry = model && (await runWithTimeout(REQUEST_TIMEOUT_MS, () => this.catalog.findEntry(model)));
      if (entry) enableThinkingDrop(event, entry);
    } catch {
      // An exception would fail the turn, and the request is valid without these changes.
    }
  }

  private handleEvent(event: unknown): void {
    const { type, data } = toObject(event);
    const { sessionID, tokens } = toObject(data);
    if (typeof sessionID !== "string") return;
    if (type === "session.step.ended") this.monitor.recordUsage(sessionID, getPromptTokens(tokens));
    if (HISTORY_EVENTS.includes(String(type))) void this.monitor.handleHistoryChange(sessionID);
    if (type === "session.deleted") this.monitor.deleteSession(sessionID);
  }
}

/** Returns true if the last message is the user's. Skips system messages, and other plugins' messages, which have no id. */
function startsTurn(messages: unknown): boolean {
  return (
    toObjectArray(messages).findLast(({ id, role }) => id !== undefined && role !== "system")?.role === "user"
  );
}
