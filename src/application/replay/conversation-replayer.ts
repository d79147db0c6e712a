import { getCallSubject } from "../../domain/history/call-subject.js";
import { toAbsolutePath } from "../../domain/history/file-path.js";
import type { ToolCall } from "../../domain/history/transcript.js";
import type { ModelInfo } from "../../domain/ports/model-catalog.js";
import type { Settings } from "../../domain/settings/settings.js";
import type { FoldStrategy } from "../../domain/strategies/fold-strategy.js";
import type { Engine } from "../ports/engines.js";
import { IMAGE_TOKENS } from "./calibration.js";
import { resolveModelSetups, type CalibratedSetup, type ReplayConditions } from "./model-setup.js";
import { ReferenceIndex } from "./reference-index.js";
import { PolicyRun } from "./policy-run.js";
import { findMainAgent, isInherited, type Recording } from "../ports/recording.js";
import type { Policy, Replay, ReplayedCall, PolicyResult } from "./replay.js";
import type { SessionOptions } from "./simulated-session.js";

/** Creates the plugin's services for one model. */
type EngineFactory = (parts: {
  readonly settings: Settings;
  readonly modelInfo: ModelInfo;
  readonly projectDirectory: string;
  readonly addedStrategies: readonly FoldStrategy[] | undefined;
}) => Engine;

/** Called after each message, while indexing and in each run. It is awaited, so it can yield to the event loop. */
export type ProgressCallback = (done: number, total: number) => void | Promise<void>;

/** Replays a recording under several policies. Each request goes to the model that answered it. */
export class ConversationReplayer {
  constructor(private readonly createEngine: EngineFactory) {}

  async replay(
    recording: Recording,
    { policies, ...conditions }: ReplayConditions & { readonly policies: readonly Policy[] },
    onProgress?: ProgressCallback,
  ): Promise<Replay> {
    const { title, messages } = recording;
    const setups = await resolveModelSetups(recording, conditions);
    const [main, ...others] = setups;
    const agent = findMainAgent(recording);
    // Policies with equal settings and strategies share one run.
    const getPolicyKey = ({ getSettings, addedStrategies = [] }: Policy) =>
      JSON.stringify([
        setups.map(({ model }) => getSettings(model, agent)),
        addedStrategies.map(({ name }) => name),
      ]);
    const total = new Set(policies.map(getPolicyKey)).size * messages.length;
    let done = 0;
    const references = await ReferenceIndex.build(recording, () => onProgress?.(done, total));

    const runPolicy = async (policy: Policy) => {
      const createOptions = (setup: CalibratedSetup) =>
        this.createSessionOptions(recording, setup, policy, agent);
      const models = await Promise.all([createOptions(main), ...others.map(createOptions)]);
      const run = new PolicyRun(recording, references, models[0], models);
      for (const message of messages) {
        run.replayMessage(message);
        await onProgress?.(++done, total);
      }
      return run.finish();
    };
    const runsByKey = new Map<string, Promise<PolicyResult>>();
    const runs = new Map<string, PolicyResult>();
    for (const policy of policies)
      runs.set(policy.id, await runsByKey.getOrInsertComputed(getPolicyKey(policy), () => runPolicy(policy)));

    const warnings = [...new Set(setups.flatMap(({ warning }) => warning ?? [])), ...recording.warnings];
    const blockedCount = Math.max(...runs.values().map(({ totals }) => totals.blockedRequests));
    if (blockedCount > 0)
      warnings.push(
        `Media or unfamiliar content kept ${blockedCount} of its requests from folding in the standard profile.`,
      );
    const inheritedCount = messages.filter(
      (message) => message.isResponse && isInherited(message, recording),
    ).length;
    if (inheritedCount > 0)
      warnings.push(
        `It is a fork, so its totals leave out the ${inheritedCount} requests that it inherited.`,
      );
    const requestCount = messages.filter(({ isResponse }) => isResponse).length;
    return { title, warnings, requestCount, setups, calls: listReplayedCalls(recording, main.scale), runs };
  }

  private async createSessionOptions(
    { directory: projectDirectory = ".", rules }: Recording,
    setup: CalibratedSetup,
    { getSettings, addedStrategies }: Policy,
    agent: string | undefined,
  ): Promise<SessionOptions> {
    const [settings, modelInfo] = [getSettings(setup.model, agent), setup.plannerInfo];
    const engine = this.createEngine({ settings, modelInfo, projectDirectory, addedStrategies });
    const budget = await engine.budgetResolver.resolveBudget(setup.plannerModel, rules);
    if (typeof budget === "string")
      throw new Error(`the window of ${setup.limits.context} tokens leaves no space for input`);
    return { ...setup, engine, budget };
  }
}

function describeSubject(call: ToolCall, directory: string | undefined): string {
  const resolvePath = (path: string) => (directory ? toAbsolutePath(path, directory) : path);
  const files = call.role === "read" || call.role === "change" ? call.getFileEffects() : [];
  if (files.length > 0) return [...new Set(files.map(({ file }) => resolvePath(file)))].join(", ");
  return getCallSubject(call) + (call.role === "search" && call.path ? ` in ${resolvePath(call.path)}` : "");
}

function listReplayedCalls({ messages, directory }: Recording, scale: number): ReplayedCall[] {
  const replayedCalls: ReplayedCall[] = [];
  let request = 0;
  for (const { isResponse, steps } of messages) {
    if (isResponse) request++;
    for (const call of steps.flatMap(({ calls }) => calls)) {
      const subject = describeSubject(call, directory);
      const tokens = (call.inputTokens + call.outputTokens) * scale + call.imageCount * IMAGE_TOKENS;
      replayedCalls.push({ request, tool: call.tool, subject, tokens: Math.round(tokens) });
    }
  }
  return replayedCalls;
}
