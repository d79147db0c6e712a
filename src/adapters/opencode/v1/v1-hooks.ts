import type { Hooks } from "@opencode-ai/plugin";
import QuickLRU from "quick-lru";
import { inject, injectable } from "tsyringe";
import { ModelTools } from "../../../application/model-tools.js";
import { SessionMonitor } from "../../../application/monitor/session-monitor.js";
import { Notifier } from "../../../application/notifier.js";
import type { ProjectionReport } from "../../../application/ports/projection-report.js";
import { SessionRepository } from "../../../application/ports/session-repository.js";
import { TuiChannel } from "../../../application/ports/tui-channel.js";
import { RequestProjector } from "../../../application/project/request-projector.js";
import { MAX_SESSIONS } from "../../memory/memory-session-state.js";
import { requireArray, toNonEmptyString, toObject } from "../shared/json-guards.js";
import { getPromptTokens } from "../shared/message-metadata.js";
import type { PacketChannel } from "../shared/tui-channel.js";
import { V1_EVENT } from "../shared/tui-protocol.js";
import { V1Host } from "./v1-host.js";
import { V1Request } from "./v1-request.js";
import type { V1SessionRepository } from "./v1-session-repository.js";
import { enableThinkingDrop } from "./v1-thinking.js";
import { defineV1Tool } from "./v1-tools.js";

type HookArgs<Name extends "event" | "chat.params"> = Parameters<NonNullable<Hooks[Name]>>;

const OVERFLOW_WARNING =
  "Too many compactions are pending to tell them from ordinary requests. " +
  "Requests go out unchanged until OpenCode restarts.";

@injectable()
export class V1Hooks {
  /** Ids of the sessions whose next transform is a compaction, which OpenCode 1 runs through the ordinary hook. */
  private readonly pendingCompactions = new Set<string>();
  /** True once a pending compaction could not be recorded, after which any transform might be one. */
  private hasOverflowed = false;
  /** Each session's latest report, passed from the transform to the later `chat.params` hook. */
  private readonly reports = new QuickLRU<string, ProjectionReport>({ maxSize: MAX_SESSIONS });

  constructor(
    @inject(RequestProjector) private readonly projector: RequestProjector,
    @inject(V1Host) private readonly host: V1Host,
    @inject(ModelTools) private readonly tools: ModelTools,
    @inject(SessionMonitor) private readonly monitor: SessionMonitor,
    @inject(SessionRepository) private readonly sessions: V1SessionRepository,
    @inject(TuiChannel) private readonly channel: PacketChannel,
    @inject(Notifier) private readonly notifier: Notifier,
  ) {}

  createHooks(): Hooks {
    const tools = this.tools
      .listEnabledTools()
      .map((tool) => [tool.name, defineV1Tool(tool, () => this.host.pageLimit)] as const);
    return {
      "experimental.chat.messages.transform": async (_input, output) => {
        if (this.hasOverflowed) return;
        const report = await this.projector.projectRequest(() => this.createRequest(output.messages));
        if (report.sessionId) this.reports.set(report.sessionId, report);
      },
      "experimental.session.compacting": suppressErrors(({ sessionID }) => this.beginCompaction(sessionID)),
      "chat.params": suppressErrors((input, output) => this.applyChatParams(input, output)),
      "chat.message": suppressErrors(({ sessionID }) => {
        this.notifier.repeatStartupToasts();
        this.monitor.beginTurn(sessionID);
      }),
      event: suppressErrors((input) => this.handleEvent(input)),
      config: suppressErrors((config) => this.host.applyConfig(config)),
      ...(tools.length > 0 && { tool: Object.fromEntries(tools) }),
    };
  }

  private async createRequest(messages: unknown[]): Promise<V1Request> {
    // An empty compaction names no session. If several are pending, `chat.params` identifies it later.
    if (requireArray(messages).length === 0 && this.pendingCompactions.size === 1)
      this.pendingCompactions.clear();
    const request = new V1Request(messages, this.host);
    if (request.sessionId && this.pendingCompactions.delete(request.sessionId))
      request.markAsCompaction(await this.host.findCompactionModel(request.sessionId));
    return request;
  }

  private beginCompaction(sessionId: string): void {
    if (this.hasOverflowed || this.pendingCompactions.has(sessionId)) return;
    this.hasOverflowed = this.pendingCompactions.size >= MAX_SESSIONS;
    if (this.hasOverflowed) this.notifier.notify("warn", OVERFLOW_WARNING);
    else this.pendingCompactions.add(sessionId);
  }

  private applyChatParams(...[{ sessionID, agent, model, message }, output]: HookArgs<"chat.params">): void {
    if (agent === "compaction") this.pendingCompactions.delete(sessionID);
    const report = this.reports.get(sessionID);
    // A title request has no transform, and may go to another model.
    if (report?.model?.modelId !== model.id) return;
    // The host registers tools only at start-up, so they are disabled on this request's copy of the user message.
    for (const { name } of report.disabledBy ? this.tools.listEnabledTools() : [])
      message.tools = { ...message.tools, [name]: false };
    if (report.hasBoundThinking) enableThinkingDrop(output.options, model.api.npm);
  }

  private handleEvent({ event: { type, properties } }: HookArgs<"event">[0]): void {
    if (type === "message.part.updated") {
      const { part } = properties;
      if (part.type === "step-finish") this.monitor.recordUsage(part.sessionID, getPromptTokens(part.tokens));
    } else if (type === V1_EVENT) {
      const request = this.channel.receivePacket(properties.command);
      if (request) void this.monitor.handleRequest(request);
    } else if (type === "session.compacted") {
      this.pendingCompactions.delete(properties.sessionID);
      void this.monitor.handleHistoryChange(properties.sessionID);
    } else if (type === "session.updated") {
      const { info } = properties;
      if (this.sessions.trackRevert(info)) void this.monitor.handleHistoryChange(info.id);
    } else if (type === "session.deleted") {
      const sessionId = toNonEmptyString(toObject(properties.info).id ?? toObject(properties).sessionID);
      if (!sessionId) return;
      this.pendingCompactions.delete(sessionId);
      this.monitor.deleteSession(sessionId);
    }
  }
}

/** Wraps `hook` so that it never rejects: the host doesn't catch hook errors, which would fail the user's prompt. */
function suppressErrors<Args extends unknown[]>(hook: (...args: Args) => void) {
  return (...args: Args): Promise<void> => Promise.try(hook, ...args).catch(() => undefined);
}
