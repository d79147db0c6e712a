import { findMainModel } from "../../src/application/ports/recording.js";
import { bindEngine } from "../../src/composition/engine.js";
import { DEFAULT_OUTPUT_CAP } from "../../src/domain/budget/budget-resolver.js";
import { predictPromptTokens } from "../../src/domain/budget/usage-calibrator.js";
import { DEFAULT_SETTINGS } from "../../src/domain/settings/settings.js";
import { loadRecordings } from "./recordings.js";
import { computeMedian } from "./statistics.js";

const catalog = { getModelInfo: async () => ({ limits: { context: 1_000_000, output: 32_000 } }) };

/** Returns the planner's relative prediction error for each reported prompt that follows another. */
async function computePredictionErrors(recording) {
  const { messages, rules } = recording;
  const model = findMainModel(recording);
  const parts = { settings: DEFAULT_SETTINGS, outputCap: DEFAULT_OUTPUT_CAP, projectDirectory: ".", catalog };
  const { budgetResolver, planner } = bindEngine(parts);
  const conditions = { budget: await budgetResolver.resolveBudget(model, rules), estimatedOverheadTokens: 0 };
  const errors = [];
  let session;
  let hasReport;
  for (const { usage, compaction, steps } of messages) {
    // An export doesn't record which messages a compaction retained, so the next prompt can't be predicted.
    if (!session || compaction)
      [session, hasReport] = [planner.createSession({ steps: [] }, conditions), false];
    if (usage?.prompt > 0 && steps.length > 0) {
      const { calibrator, projection } = session.current;
      const predictedTokens = predictPromptTokens(calibrator.calibration, projection.tokens);
      if (hasReport) errors.push(Math.abs(predictedTokens / usage.prompt - 1));
      hasReport = true;
    }
    for (const step of steps) session.appendStep(step, session.current);
  }
  return errors;
}

export async function measurePredictionError(directory) {
  const errors = [];
  for (const recording of await loadRecordings(directory))
    errors.push(...(await computePredictionErrors(recording)));
  const sorted = errors.toSorted((left, right) => left - right);
  const note = `(${errors.length} prompts)`;
  return [
    { name: "Error of the predicted prompt, median, %", value: 100 * computeMedian(sorted), note, max: 0.5 },
    { name: "The same, 95th percentile, %", value: 100 * sorted[Math.floor(sorted.length * 0.95)], max: 3 },
  ];
}
