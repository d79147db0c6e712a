// Turns recorded conversations into samples: an old item at one step, and how often the following steps needed it.
import { ReferenceIndex } from "../../../src/application/replay/reference-index.js";
import { bindEngine } from "../../../src/composition/engine.js";
import { DEFAULT_OUTPUT_CAP } from "../../../src/domain/budget/budget-resolver.js";
import { isCurrentCopy } from "../../../src/domain/history/file-state-index.js";
import { HistoryIndex } from "../../../src/domain/indexing/history-index.js";
import { isReply } from "../../../src/domain/projection/indexed-step.js";
import * as model from "../../../src/domain/retention/reuse-model.js";
import { applyDefaults } from "../../../src/domain/settings/settings.js";
import { excerptCall } from "../../../src/domain/work-log/call-excerpt.js";
import { formatCallLine } from "../../../src/domain/work-log/call-line.js";
import { truncateEnd } from "../../../src/domain/work-log/truncation.js";

/** In messages: the distance between sampled rounds, and how far ahead each looks, which is about a round's interval. */
const [ROUND_INTERVAL, LOOK_AHEAD] = [5, 20];
/** An edit that cannot quote its lines fails, while a missing name may only cost a search. */
const MISS_WEIGHTS = { name: 1, quote: 1, editedFile: 0.5 };

/** Returns `{ kind, level, tokens, age, stepCount, needCount }` for each item at each sampled round of `recordings`. */
export async function collectSamples(recordings) {
  const indexed = [];
  for (const recording of recordings)
    indexed.push({ recording, references: await ReferenceIndex.build(recording) });
  const commonNames = findCommonNames(indexed);
  const samples = [];
  for (const { recording, references } of indexed) {
    const sampler = new Sampler(await createHistoryIndex(recording), references);
    const { messages } = recording;
    for (const [messageIndex, { steps }] of messages.entries()) {
      for (const step of steps) sampler.addStep(step);
      const upcoming = messages.slice(messageIndex, messageIndex + 1 + LOOK_AHEAD);
      if (messageIndex % ROUND_INTERVAL === 0 && upcoming.length > LOOK_AHEAD / 2)
        samples.push(sampler.sampleRound(upcoming, commonNames));
    }
  }
  return samples.flat();
}

/** Returns the names that occur in several project directories. A model knows those without being shown. */
function findCommonNames(indexed) {
  const directoriesByName = new Map();
  for (const { recording, references } of indexed)
    for (const message of recording.messages)
      for (const name of references.getReferences(message).names)
        directoriesByName.getOrInsert(name, new Set()).add(recording.directory);
  return new Set(directoriesByName.keys().filter((name) => directoriesByName.get(name).size > 1));
}

async function createHistoryIndex({ rules, directory = "/" }) {
  const { budgetResolver, planner } = bindEngine({
    settings: applyDefaults({ profile: "lean" }),
    outputCap: DEFAULT_OUTPUT_CAP,
    projectDirectory: directory,
    catalog: { getModelInfo: async () => ({ limits: { context: 1e6, output: 0 } }) },
  });
  const budget = await budgetResolver.resolveBudget({ providerId: "", modelId: "" }, rules);
  const session = planner.createSession(
    { steps: [], usesCache: true },
    { budget, estimatedOverheadTokens: 0 },
  );
  return new HistoryIndex(session.current.options);
}

/** Follows one conversation, and knows which level of which item holds each name and line that the model will use. */
class Sampler {
  private readonly items = [];
  private readonly holdersByReference = new Map();
  /** The references in content that no round removes. */
  private readonly fixedReferences = new Set();
  private readonly fileItems = new Map();

  constructor(
    private readonly index: HistoryIndex,
    private readonly references: ReferenceIndex,
  ) {}

  addStep(step) {
    const indexedStep = this.index.addStep(step);
    const { toolSteps, attachedFiles } = this.index.steps;
    const { estimator } = this.index.options;
    const text = step.texts.join("\n");
    if (step.author === "user") {
      this.addFixedText(text);
      for (const file of attachedFiles)
        if (file.step.indexedStep === indexedStep) this.addCall(file, new Set());
    } else if (isReply(step)) {
      const start = truncateEnd(text, model.REPLY_EXCERPT_TOKENS, estimator);
      const held = this.addItem(model.getReplyFeatures(indexedStep, "excerpt"), start, new Set());
      this.addItem(model.getReplyFeatures(indexedStep, "full"), text, held);
    } else if (step.calls.length > 0) {
      const sizedStep = toolSteps.at(-1);
      const lines = step.calls.map((call) => formatCallLine(call, sizedStep.directory, estimator));
      lines.push(truncateEnd(text, model.MAX_STEP_TEXT_TOKENS, estimator));
      const held = this.addItem(model.getStepFeatures(sizedStep), lines.join("\n"), new Set());
      for (const call of sizedStep.calls) this.addCall(call, held);
    }
  }

  /** `messages` starts with the latest one, which is in the recent zone. What they hold needs no old item. */
  sampleRound(messages, commonNames) {
    const needCounts = new Map();
    const addNeed = (item, count) => needCounts.set(item, (needCounts.get(item) ?? 0) + count);
    const [shown, accessedPaths] = [new Set(this.fixedReferences), new Set()];
    for (const message of messages) {
      const { names, quotes } = this.references.getReferences(message);
      const needs = quotes.map((lines) => [lines, MISS_WEIGHTS.quote]);
      needs.push([names.filter((name) => !commonNames.has(name)), MISS_WEIGHTS.name]);
      for (const [group, weight] of message === messages[0] ? [] : needs)
        for (const [item, share] of this.shareNeed(group.filter((each) => !shown.has(each))))
          addNeed(item, share * weight);
      for (const step of message.steps) {
        for (const matches of this.references.listMatches(step)) for (const each of matches) shown.add(each);
        for (const { kind, file } of step.calls.flatMap((call) => call.getFileEffects())) {
          const item = this.fileItems.get(this.index.steps.fileStates.getCurrentCopies(file)[0]?.file);
          if (kind !== "edit") accessedPaths.add(file);
          else if (item && !accessedPaths.has(file) && message !== messages[0]) {
            addNeed(item, MISS_WEIGHTS.editedFile);
            accessedPaths.add(file);
          }
        }
      }
    }
    const fileItems = [...this.fileItems].map(([file, item]) =>
      Object.assign(item, model.getFileFeatures(file, item.stepIndex)),
    );
    return [...this.items.filter(isCurrent), ...fileItems]
      .map((item) => {
        const { kind, level, tokens, stepIndex } = item;
        const age = this.index.indexedSteps.length - stepIndex;
        return {
          kind,
          level,
          tokens,
          age,
          stepCount: messages.length - 1,
          needCount: needCounts.get(item) ?? 0,
        };
      })
      .filter(({ tokens, age }) => tokens > 0 && age > 1);
  }

  /** Gives each holder of a reference in `group` an equal share of it. An item, or a file, gets its largest share. */
  private shareNeed(group) {
    const shares = new Map();
    for (const reference of group) {
      const holders = (this.holdersByReference.get(reference) ?? []).filter(isCurrent);
      for (const holder of holders)
        for (const item of [holder, ...holder.copies.map(({ file }) => this.fileItems.get(file))])
          shares.set(item, Math.max(shares.get(item) ?? 0, 1 / holders.length));
    }
    return shares;
  }

  private addCall(sizedCall, heldByLine) {
    const { call, step, copies, excerptTokens, retentionReason } = sizedCall;
    if (retentionReason || this.index.steps.pins.hasCall(call)) return this.addFixedText(call.output);
    for (const { file } of copies) this.fileItems.set(file, { stepIndex: step.indexedStep.index });
    const excerpt = excerptCall(call, step.directory, excerptTokens, this.index.options.estimator).join("\n");
    const held = this.addItem(model.getCallFeatures(sizedCall, "excerpt"), excerpt, heldByLine, copies);
    this.addItem(model.getCallFeatures(sizedCall, "full"), call.getContent(step.directory), held, copies);
  }

  /** Adds a level that shows `text`, above levels that hold `heldBelow`. Returns all that they hold together. */
  private addItem(features, text, heldBelow, copies = []) {
    const item = { ...features, copies };
    const held = this.references.findInText(text);
    this.items.push(item);
    for (const reference of held.difference(heldBelow))
      this.holdersByReference.getOrInsert(reference, []).push(item);
    return held.union(heldBelow);
  }

  private addFixedText(text) {
    for (const reference of this.references.findInText(text)) this.fixedReferences.add(reference);
  }
}

function isCurrent({ copies }) {
  return copies.every(isCurrentCopy);
}
