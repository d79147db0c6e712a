import { expect } from "chai";
import { CLEARED_PLACEHOLDER } from "../support/text.js";
import { V1, V2 } from "./support/hosts.js";
import { createUnknownPartPlugins } from "./support/plugins.js";
import { OpenAiResponses } from "./support/routes/openai-responses.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { describeOnHosts, expectFinished, expectFinishedWithoutCompaction } from "./support/scenarios.js";
import { createScreenshot } from "./support/screenshot.js";
import { EAGER, createReadingTask, createReadWriteTask } from "./support/tasks.js";

const WITH_ATTACHMENT = { args: ["--file", "shot.png"] };

describeOnHosts([V1, V2], "with media and unknown parts", {
  async "keeps its folds after a message with a screenshot, in an oversized session"(host) {
    const { files, script } = createReadingTask(host, 72);
    const models = { model: { ...createModelLimit(100_000), ...host.createModalities("text", "image") } };
    const options = { files: { ...files, "shot.png": createScreenshot() }, models, caching: true };
    await withSandbox(host, options, async (sandbox) => {
      const first = await sandbox.run(script.slice(0, 48));
      const run = await sandbox.resume(first, script.slice(48), WITH_ATTACHMENT);
      expectFinishedWithoutCompaction(run);
      expect(first.last.folded).to.be.above(15);
      expect(run.firstResumedRequest.folded).to.be.at.least(first.last.folded);
      expect(run.last.folded).to.be.above(first.last.folded);
      expect(run.last.images).to.equal(1);
    });
  },

  async "omits the user's earlier images under lean when they exceed the window of a smaller model"(host) {
    const modalities = host.createModalities("text", "image");
    const models = {
      model: { ...createModelLimit(200_000), ...modalities },
      small: { ...createModelLimit(64_000), ...modalities },
    };
    const options = { files: { "shot.png": createScreenshot() }, models, settings: { profile: "lean" } };
    await withSandbox(host, options, async (sandbox) => {
      const first = await sandbox.run([], { args: Array(16).fill(WITH_ATTACHMENT.args).flat() });
      const run = await sandbox.resume(first, [], {
        args: ["--model", "mock/small", ...WITH_ATTACHMENT.args],
      });
      expectFinishedWithoutCompaction(run);
      expect([first.last.images, run.last.images]).to.eql([16, 1]);
      expect(run.last.text.match(/DCP omitted an image here/g)).to.have.length(16);
    });
  },

  async "makes the compaction request fit despite an unknown part"(host) {
    const { files, script } = createReadWriteTask(host, 80, 1_500);
    const options = { files, caching: true, models: { model: createModelLimit(64_000) } };
    await withSandbox(host, options, async (sandbox) => {
      const run = await sandbox.run(script, {
        prompt: "See the hologram.",
        plugins: createUnknownPartPlugins("hologram"),
      });
      expectFinished(run);
      expect(run.compactions).not.to.be.empty;
      expect(run.requests[run.requests.indexOf(run.compactions[0]) - 1].folded).to.be.above(0);
      expect(run.compactions[0].text).to.include(CLEARED_PLACEHOLDER);
    });
  },

  async "leaves a short session with an image unchanged, unless asked to fold around it"(host) {
    const { files, script } = createReadingTask(host, 3);
    const models = { model: { ...createModelLimit(100_000), ...host.createModalities("text", "image") } };
    const options = { files: { ...files, "shot.png": createScreenshot() }, models, settings: EAGER };
    await withSandbox(host, options, async (sandbox) => {
      expect((await sandbox.run(script, WITH_ATTACHMENT)).last).to.include({ images: 1, folded: 0 });
      sandbox.useSettings({ dtc: { ...EAGER.dtc, foldAroundMedia: true } });
      expect((await sandbox.run(script, WITH_ATTACHMENT)).last).to.include({ images: 1, folded: 2 });
    });
  },

  async "continues folding where the host turns images into text for a text-only model"(host) {
    const { files, script } = createReadingTask(host, 3);
    const models = { model: { ...createModelLimit(100_000), ...host.createModalities("text") } };
    const options = { files: { ...files, "shot.png": createScreenshot() }, models, settings: EAGER };
    await withSandbox(host, options, async (sandbox) => {
      const { last } = await sandbox.run([host.read("shot.png"), ...script], WITH_ATTACHMENT);
      expect(last.text.match(/does not support image input/g)).to.have.length(2);
      expect(last).to.include({ images: 0, folded: 2 });
    });
  },
});

describeOnHosts([V2], "with media and unknown parts", {
  async "replaces the user's older images with a marker for a smaller compaction model"(host) {
    const { files, script } = createReadWriteTask(host, 40);
    const modalities = host.createModalities("text", "image");
    const options = {
      files: { ...files, "shot.png": createScreenshot() },
      models: {
        model: { ...createModelLimit(64_000), ...modalities },
        small: { ...createModelLimit(48_000), ...modalities },
      },
      config: { ...host.createCompactionModelConfig("small"), compaction: { buffer: 30_000 } },
    };
    await withSandbox(host, options, async (sandbox) => {
      const first = await sandbox.run([], { args: Array(8).fill(WITH_ATTACHMENT.args).flat() });
      const run = await sandbox.resume(first, script, WITH_ATTACHMENT);
      expectFinished(run);
      expect(run.compactions[0].images).to.equal(1);
      expect(run.compactions[0].text.match(/DCP omitted an image here/g)).to.have.length(8);
    });
  },

  async "folds after the provider's own compaction, and forwards that part @ci"(host) {
    const { files, script } = createReadingTask(host, 48);
    const failures = script.slice(0, 30).map((_, index) => host.shell(`cat f${index}.ts; exit 1`));
    const models = {
      "gpt-5.6": { ...createModelLimit(100_000), settings: { compaction: { type: "native" } } },
    };
    await withSandbox(host, { files, models, route: OpenAiResponses, caching: true }, async (sandbox) => {
      const run = await sandbox.run([...failures, ...failures.slice(0, 4), ...script]);
      expectFinished(run);
      expect(run.compactions).to.have.length(1);
      expect(run.last.body.input.filter(({ type }) => type === "compaction")).to.have.length(1);
      expect(run.last.folded).to.be.above(15);
    });
  },
});
