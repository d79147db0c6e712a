const SMALL_LIMITS = [
  { context: 32_768, output: 4_096 },
  { context: 40_000, output: 4_000 },
  { context: 48_000, output: 8_000 },
];

const mergeProbabilities = ({ probabilities }, added) => ({ probabilities: { ...probabilities, ...added } });
const mergeModel = ({ model }, added) => ({ model: { ...model, ...added } });

function addFaults(traits, probability, ...faultKinds) {
  return {
    ...mergeProbabilities(traits, { injectedFault: probability }),
    faultKinds: [...(traits.faultKinds ?? []), ...faultKinds],
  };
}

/** For each edge case: its probability, and a function that returns the traits that it overrides. */
const EDGE_CASES = {
  interruptions: [
    0.15,
    (traits, edgeCaseRandom) =>
      mergeProbabilities(traits, { interruption: edgeCaseRandom.pickOne(0.05, 0.2, 0.5) }),
  ],
  prose: [
    0.15,
    (traits, edgeCaseRandom) => ({
      ...mergeProbabilities(traits, { prose: edgeCaseRandom.pickOne(0.2, 0.6, 1) }),
      maxSteps: 120,
    }),
  ],
  "thinking at a turn's start": [
    0.15,
    (traits) =>
      mergeModel(traits, { id: "claude-sonnet-4-5-main", billsOldReasoning: false, opensWithThinking: true }),
  ],
  "repeated instructions": [
    0.12,
    ({ callWeights }, edgeCaseRandom) => ({
      callWeights: { ...callWeights, sameInstructions: edgeCaseRandom.nextLogUniform(1, 8) },
    }),
  ],
  "sub-agents": [
    0.12,
    ({ callWeights }, edgeCaseRandom) => ({
      callWeights: { ...callWeights, longTask: edgeCaseRandom.nextLogUniform(1, 20) },
    }),
  ],
  "a small window": [
    0.12,
    (traits, edgeCaseRandom) => ({
      ...mergeModel(traits, { limit: edgeCaseRandom.pickOne(...SMALL_LIMITS) }),
      overheadTokens: Math.min(traits.overheadTokens, 11_000),
    }),
  ],
  "a model without limits": [
    0.08,
    (traits) =>
      traits.otherModel
        ? { otherModel: { ...traits.otherModel, hasNoLimits: true } }
        : mergeModel(traits, { hasNoLimits: true }),
  ],
  "an unreliable catalog": [0.15, (traits) => addFaults(traits, 0.04, "catalog fails", "catalog is late")],
  "unreliable stored history": [0.1, (traits) => addFaults(traits, 0.04, "history fails", "history is late")],
  "another plugin's notes": [
    0.1,
    (traits, edgeCaseRandom) => addFaults(traits, edgeCaseRandom.pickOne(0.04, 0.3), "note"),
  ],
  "a template that requires roles to alternate": [0.08, (traits) => mergeModel(traits, { alternates: true })],
};

/** Returns `baseTraits` with randomly chosen edge cases applied, and their names in `edgeCases`. */
export function addEdgeCases(baseTraits, edgeCaseRandom) {
  let traits = { ...baseTraits, edgeCases: [] };
  for (const [name, [probability, createOverrides]] of Object.entries(EDGE_CASES)) {
    if (edgeCaseRandom.nextBoolean(probability))
      traits = {
        ...traits,
        ...createOverrides(traits, edgeCaseRandom),
        edgeCases: [...traits.edgeCases, name],
      };
  }
  return traits;
}
