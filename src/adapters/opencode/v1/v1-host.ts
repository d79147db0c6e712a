import type { PluginInput } from "@opencode-ai/plugin";
import picomatch from "picomatch/posix.js";
import { DEFAULT_PAGE_LIMIT } from "../../../application/recall/text-pages.js";
import { RECALL_TOOL } from "../../../application/tool-names.js";
import type { ModelRef } from "../../../domain/history/transcript.js";
import type { Settings } from "../../../domain/settings/settings.js";
import type { ContentMeter } from "../shared/content-meter.js";
import { toNonEmptyString, toObject, toObjectArray, type JsonObject } from "../shared/json-guards.js";
import { toModelRef } from "../shared/message-metadata.js";
import { REQUEST_TIMEOUT_MS, runWithTimeout } from "../shared/scheduling.js";
import { parsePageLimit } from "../shared/tool-execution.js";
import { findLatestUserInfo, getMessageInfos, getV1Model, type V1RequestContext } from "./v1-request.js";
import { createV1Rules } from "./v1-rules.js";

/** The user message that triggers a compaction is among this many latest messages. */
const LATEST_MESSAGE_COUNT = 4;

/** OpenCode 1's config, and the request details that it passes to no hook. Failed lookups count as empty. */
export class V1Host implements V1RequestContext {
  rules = createV1Rules();
  pageLimit = DEFAULT_PAGE_LIMIT;
  private configuredCompactionModel: ModelRef | undefined;

  constructor(
    private readonly client: PluginInput["client"],
    private readonly settings: Settings,
    readonly meter: ContentMeter,
  ) {}

  applyConfig(config: unknown): void {
    const { compaction, agent, tool_output } = toObject(config);
    const modelName = toNonEmptyString(toObject(toObject(agent).compaction).model) ?? "";
    const [providerId, ...modelIdSegments] = modelName.split("/");
    this.rules = createV1Rules(compaction);
    this.pageLimit = parsePageLimit(tool_output);
    this.configuredCompactionModel = toModelRef(providerId, modelIdSegments.join("/"));
  }

  async offersRecall(userInfo: JsonObject): Promise<boolean> {
    const isRegistered = this.settings["tool.enabled"] && this.settings["tool.recall"];
    return isRegistered && this.isToolPermitted(RECALL_TOOL, userInfo).catch(() => true);
  }

  /** Returns the compaction agent's model, or else that of the triggering message, which the transform lacks. */
  async findCompactionModel(id: string): Promise<ModelRef | undefined> {
    const query = { limit: LATEST_MESSAGE_COUNT };
    const [agent, messages] = await Promise.all([
      this.findAgent("compaction"),
      fetchData(() => this.client.session.messages({ path: { id }, query })),
    ]);
    const userInfo = findLatestUserInfo(getMessageInfos(toObjectArray(messages)));
    return getV1Model(agent) ?? this.configuredCompactionModel ?? getV1Model(userInfo);
  }

  /** Applies the agent's permission rules, then the session's. The last rule that matches `tool` decides. */
  private async isToolPermitted(tool: string, userInfo: JsonObject): Promise<boolean> {
    if (toObject(userInfo.tools)[tool] === false) return false;
    const [agent, session] = await Promise.all([
      this.findAgent(userInfo.agent),
      fetchData(() => this.client.session.get({ path: { id: String(userInfo.sessionID) } })),
    ]);
    const rule = [agent?.permission, toObject(session).permission]
      .flatMap(toObjectArray)
      .findLast(({ permission }) => picomatch.isMatch(tool, toNonEmptyString(permission) ?? " "));
    return !(rule?.pattern === "*" && rule.action === "deny");
  }

  private async findAgent(agentName: unknown): Promise<JsonObject | undefined> {
    const agents = await fetchData(() => this.client.app.agents());
    return toObjectArray(agents).find(({ name }) => name === agentName);
  }
}

function fetchData(callApi: () => Promise<{ data?: unknown }>): Promise<unknown> {
  return runWithTimeout(REQUEST_TIMEOUT_MS, async () => (await callApi()).data).catch(() => undefined);
}
