import { expect } from "chai";
import { createArray } from "../support/text.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { AlternatingTemplate, ChatCompletions, Mistral } from "./support/routes/chat-completions.js";
import { AnthropicMessages } from "./support/routes/anthropic-messages.js";
import { Gemini } from "./support/routes/gemini.js";
import { OpenAiResponses } from "./support/routes/openai-responses.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { createScreenshot } from "./support/screenshot.js";
import {
  computeRunMetrics,
  LEAN,
  createMixedTask,
  OUTPUT_MARKER,
  createReadingTask,
  getWorkLogLines,
} from "./support/tasks.js";

const MANUAL_BUDGET = { thinking: { type: "enabled", budgetTokens: 2_000 } };

function withLeanSandbox(host, { modelId = "model", window = 100_000, model, ...options }, use) {
  const models = {
    [modelId]: { ...createModelLimit(window), ...host.createModalities("text", "image"), ...model },
  };
  return withSandbox(host, { settings: LEAN, caching: true, models, ...options }, use);
}

/** Runs a mixed task with a restart, on a route whose server rejects any request that violates its ordering rules. */
function expectValidMessageOrder(host, { write, ...options }) {
  const { files, script } = createMixedTask(host, 60, { write });
  return withLeanSandbox(
    host,
    { files, window: 70_000, thinkingTokens: 150, ...options },
    async (sandbox) => {
      const first = await sandbox.run(script.slice(0, 35));
      const run = await sandbox.resume(first, script.slice(35), { prompt: "Now the rest." });
      expectFinishedWithoutCompaction(run);
      expect(getWorkLogLines(first.last), "the work log before the restart").not.to.be.empty;
      expect(computeRunMetrics(run).cacheBreaks).to.be.within(2, 10);
      expect(run.last.text).to.include("Work through the files.").and.to.include("Now the rest.");

      for (const { textWithoutOutputs } of run.requests)
        expect(textWithoutOutputs).not.to.match(new RegExp(`<work-log>|${OUTPUT_MARKER}`));

      const log = getWorkLogLines(run.last).join("\n");
      expect(log)
        .to.include("you: Part 0 needs a helper.")
        .and.to.match(/^\[\w+\] read src\/part0\/file1\.ts/m)
        .and.to.match(/^\[\w+\] \w+ cat failures\.txt; exit 1 \(exit 1\)\n {4}\S/m)
        .and.to.match(/^\[\w+\] (write|\w*patch add) src\/part0\/helper\.ts/m)
        .and.not.to.include("Thought ");
      return run;
    },
  );
}

describeOnHosts([V1, V2], "satisfies the ordering rules under the lean profile", {
  "of chat completions, with DeepSeek's @ci-1": (host) =>
    expectValidMessageOrder(host, { route: ChatCompletions, modelId: "deepseek-v4" }),

  "of Mistral's API @ci-2": (host) =>
    expectValidMessageOrder(host, { route: Mistral, modelId: "mistral-large", thinkingTokens: 0 }),

  // Only for such a model id do the hosts insert an assistant message before a user message with a screenshot.
  "of a chat template in which roles alternate @ci-2": (host) =>
    expectValidMessageOrder(host, {
      route: AlternatingTemplate,
      modelId: "devstral-small",
      thinkingTokens: 0,
    }),

  async "of Anthropic Messages, with a manual thinking budget @ci-2"(host) {
    const model = host.major === 1 ? { options: MANUAL_BUDGET } : { settings: MANUAL_BUDGET };
    const { last } = await expectValidMessageOrder(host, {
      route: AnthropicMessages,
      modelId: "claude-sonnet-4-5",
      model,
    });
    expect(last.body.thinking.type).to.equal("enabled");
  },

  "of OpenAI Responses @ci-1": (host) =>
    expectValidMessageOrder(host, { route: OpenAiResponses, modelId: "gpt-5.6", write: host.patch }),

  "of Gemini @ci-2": (host) => expectValidMessageOrder(host, { route: Gemini, modelId: "gemini-3-pro" }),
});

describeOnHosts([OLD_V1, V1, V2], "under the lean profile", {
  async "shows excerpts of old commands, and an old file's current state @quick"(host) {
    const { files, script } = createReadingTask(host, 18, 3_000);
    const passes = createArray(200, (index) => `ok ${index} parses a row`);
    Object.assign(files, {
      "net.ts": "const PORT = 8123;\nconst RETRY_LIMIT = 3;\n",
      "version.txt": "7.31.4\n",
      "tests.txt": [...passes, "FAIL keeps the last field", ...passes].join("\n"),
    });
    const work = [
      host.shell("true"),
      host.read("net.ts"),
      host.edit("net.ts", "RETRY_LIMIT = 3", "RETRY_LIMIT = 11"),
      host.shell("cat version.txt"),
      host.shell("cat tests.txt; exit 1"),
    ];
    await withLeanSandbox(host, { files, window: 70_000 }, async (sandbox) => {
      const run = await sandbox.run([...work, ...script]);
      expectFinishedWithoutCompaction(run);
      expect(getWorkLogLines(run.last).join("\n"))
        .to.match(/^\[\w+\] read net\.ts[^]*PORT = 8123[^]*^\[\w+\] edit net\.ts\n[^[]*RETRY_LIMIT = 11/m)
        .and.to.match(/cat version\.txt\n {4}7\.31\.4$/m)
        .and.to.match(/cat tests\.txt; exit 1 \(exit 1\)\n[^[]*FAIL keeps the last field/)
        .and.not.to.include(passes[100]);
    });
  },
});

describeOnHosts([V1, V2], "needs no compaction under the lean profile", {
  async "for 20 screenshots"(host) {
    const names = createArray(20, (index) => `shot${index}.png`);
    const files = Object.fromEntries(
      names.map((name) => [name, createScreenshot(name, { width: 2_000, height: 2_000 })]),
    );
    await withLeanSandbox(host, { files }, async (sandbox) => {
      const run = await sandbox.run(names.map((name) => host.read(name)));
      expectFinishedWithoutCompaction(run);
      expect(getWorkLogLines(run.last).join("\n")).to.match(/read shot1\.png \(image hidden\)/);
      expect(run.last.images).to.be.within(4, 15);
    });
  },
});
