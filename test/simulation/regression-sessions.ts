// Sessions that once exposed a defect. Most sit at a size boundary, so changing a number can make one trivial.
import {
  createModel,
  createStep,
  createTurn,
  INTERRUPTED_CALL,
  readDenseFile,
  readFile,
  repeatItems,
  runFailingTest,
  SCREENSHOT,
  writeFile,
} from "./explicit-session.js";

/** The standard profile cannot fold a write, and 140 lines is the largest. */
const LARGE_WRITE = writeFile(140);
const INPUT_LIMIT = { limit: { context: 160_000, input: 96_000, output: 64_000 } };
const NO_OLD_REASONING = { billsOldReasoning: false };

const SMALL_MODEL = createModel(32_000, 4_000, 2.7, { id: "small" });
const SMALL_DENSE_MODEL = createModel(32_000, 4_000, 2.4, { id: "small" });
const COSTLY_IMAGE_MODEL = createModel(200_000, 32_000, 3.4, { id: "other", imageTokens: 4_100 });

const SMALL_IMAGE_MODEL = createModel(64_000, 4_000, 3.9, { id: "small", imageTokens: 3_300 });

const repeatStep = (count, calls, options?) => repeatItems(count, createStep(calls, options));
const WRITE_PAIR = [createStep(LARGE_WRITE, { reasoningTokens: 1_500 }), createStep(LARGE_WRITE)];

/** Arguments for `createExplicitSession`, by title. */
export const REGRESSION_SESSIONS = {
  "the recent steps alone exceed the window": {
    model: createModel(64_000, 8_000, 3.5),
    turns: [createTurn([...repeatStep(4, readFile(75)), ...repeatStep(3, repeatItems(3, readFile(235)))])],
  },

  "interrupted steps report no usage, so the host misses a compaction": {
    model: createModel(160_000, 64_000, 4.2, INPUT_LIMIT),
    turns: [
      createTurn([...repeatStep(7, readFile(300)), ...repeatStep(10, LARGE_WRITE)]),
      ...repeatItems(6, createTurn([createStep([...repeatItems(3, LARGE_WRITE), INTERRUPTED_CALL])])),
      createTurn([]),
    ],
  },

  "large interrupted steps fill a small window whose usage is intermittent": {
    model: createModel(32_000, 4_000, 2.9),
    overheadTokens: 8_000,
    usage: "intermittent",
    turns: [
      createTurn([createStep([readFile(150), readFile(470), INTERRUPTED_CALL])]),
      createTurn([createStep([...repeatItems(3, readFile(120)), INTERRUPTED_CALL])]),
      createTurn([]),
    ],
  },

  "old turns have only large writes to attach the work log to": {
    major: 2,
    model: createModel(64_000, 8_000, 2.5),
    turns: repeatItems(14, createTurn([createStep(LARGE_WRITE), createStep([], { textBytes: 2_000 })])),
  },

  "one dense read after a long paste exceeds the window": {
    model: createModel(32_768, 4_096, 4.2),
    overheadTokens: 11_000,
    turns: [
      createTurn([], { promptBytes: 4_100 }),
      ...repeatItems(
        3,
        createTurn([
          createStep(readDenseFile(40), { reasoningTokens: 900 }),
          createStep([], { textBytes: 8_000 }),
        ]),
      ),
      createTurn([], { promptBytes: 22_000 }),
      createTurn([createStep(readDenseFile(260))]),
    ],
  },

  "the user switches to a smaller model just after a compaction": {
    model: createModel(64_000, 8_000, 3.7),
    otherModel: SMALL_MODEL,
    turns: [
      createTurn([
        ...repeatStep(26, [readFile(50), writeFile(50)]),
        createStep(repeatItems(2, readDenseFile(150))),
      ]),
      createTurn([createStep(readDenseFile(140))], { model: SMALL_MODEL }),
    ],
  },

  "the user switches to a smaller model that counts more tokens for the same text": {
    model: createModel(40_000, 4_000, 3.2),
    otherModel: SMALL_DENSE_MODEL,
    compactionModel: createModel(100_000, 8_000, 2.3, { id: "compactor" }),
    overheadTokens: 9_000,
    caching: false,
    turns: [
      createTurn([...repeatStep(2, LARGE_WRITE), ...repeatStep(8, readFile(100)), createStep([])]),
      createTurn([createStep(readFile(150), { reasoningTokens: 500 })], { model: SMALL_DENSE_MODEL }),
    ],
  },

  "the compaction model counts more tokens for the user's images": {
    major: 2,
    model: createModel(96_000, 8_000, 4.3, { imageTokens: 1_300 }),
    compactionModel: createModel(64_000, 8_000, 3.9, { id: "compactor", imageTokens: 3_300 }),
    turns: repeatItems(
      14,
      createTurn(
        [createStep([readFile(80), writeFile(100)]), createStep([writeFile(100), INTERRUPTED_CALL])],
        { image: true },
      ),
    ),
  },

  "the user's images alone exceed the compaction model's window": {
    major: 2,
    model: createModel(96_000, 8_000, 4.3, { imageTokens: 1_300 }),
    compactionModel: createModel(64_000, 8_000, 3.9, { id: "compactor", imageTokens: 3_300 }),
    turns: repeatItems(30, createTurn([createStep([readFile(80), writeFile(60)])], { image: true })),
  },

  ...Object.fromEntries(
    [1, 2].map((major) => [
      `the user's images exceed the window after a change of model on OpenCode ${major}`,
      {
        major,
        model: createModel(96_000, 8_000, 4.3, { imageTokens: 800 }),
        otherModel: SMALL_IMAGE_MODEL,
        turns: [
          ...repeatItems(19, createTurn([createStep([readFile(80), writeFile(60)])], { image: true })),
          createTurn([createStep(readFile(20))], { model: SMALL_IMAGE_MODEL }),
        ],
      },
    ]),
  ),

  "another plugin adds a note to the request that starts a round": {
    model: createModel(64_000, 8_000, 3.4, { id: "claude-opus-5-5" }),
    overheadTokens: 21_000,
    turns: [
      createTurn([
        ...repeatStep(3, readFile(150), { reasoningTokens: 500 }),
        ...repeatStep(7, LARGE_WRITE),
        createStep(LARGE_WRITE, { injectedFault: "note" }),
      ]),
    ],
  },

  "the catalog is late and the provider reports no usage": {
    model: createModel(200_000, 32_000, 3),
    overheadTokens: 24_000,
    usage: "missing",
    reportsOverflow: true,
    turns: [
      createTurn([
        ...repeatStep(5, readFile(100)),
        createStep(readFile(100), { injectedFault: "catalog fails" }),
        ...repeatStep(28, readFile(100)),
      ]),
      createTurn([
        createStep(readFile(50)),
        createStep(readFile(50), { injectedFault: "catalog is late" }),
        createStep(readFile(50)),
      ]),
    ],
  },

  "a dense step immediately precedes a compaction": {
    major: 2,
    model: createModel(64_000, 8_000, 3.6, NO_OLD_REASONING),
    overheadTokens: 18_000,
    caching: false,
    reportsOverflow: true,
    turns: [
      createTurn([200, 90, 230].map((lines) => createStep(readFile(lines)))),
      createTurn([createStep(readDenseFile(25))]),
      createTurn([
        createStep([30, 270, 40, 60].map(readFile)),
        createStep([readDenseFile(400), readFile(90)]),
      ]),
    ],
  },

  "a compaction's input omits the previous summary, which hides an earlier round": {
    model: createModel(32_000, 4_000, 2.2, NO_OLD_REASONING),
    overheadTokens: 7_000,
    caching: false,
    reportsOverflow: true,
    turns: [
      createTurn([
        createStep(LARGE_WRITE),
        ...repeatItems(2, [createStep(LARGE_WRITE), createStep(readFile(50))]),
        ...[79, 100, 140, 28].map((lines) => createStep(writeFile(lines))),
        ...[500, 1_500, 0].map((reasoningTokens) => createStep(readFile(50), { reasoningTokens })),
        ...repeatStep(2, LARGE_WRITE),
      ]),
    ],
  },

  "text of mixed density is compacted by another model": {
    major: 2,
    model: createModel(128_000, 16_000, 4, { imageTokens: 1_700 }),
    compactionModel: createModel(64_000, 16_000, 2.7, {
      id: "compactor",
      imageTokens: 4_400,
      ...NO_OLD_REASONING,
    }),
    overheadTokens: 13_000,
    caching: false,
    reportsOverflow: true,
    turns: [
      createTurn(
        [
          ...WRITE_PAIR,
          createStep(readDenseFile(100)),
          ...repeatItems(2, WRITE_PAIR),
          createStep(readDenseFile(200)),
          ...repeatItems(3, [...WRITE_PAIR, createStep(readDenseFile(50), { reasoningTokens: 1_500 })]),
          ...repeatItems(5, WRITE_PAIR),
        ],
        { image: true },
      ),
    ],
  },

  "the user switches models after many screenshots": {
    model: createModel(200_000, 32_000, 3.4, { imageTokens: 2_800 }),
    otherModel: COSTLY_IMAGE_MODEL,
    overheadTokens: 9_000,
    caching: false,
    reportsOverflow: true,
    turns: [
      createTurn(repeatStep(30, [SCREENSHOT, readFile(110)])),
      createTurn([createStep([SCREENSHOT, SCREENSHOT])], { model: COSTLY_IMAGE_MODEL }),
    ],
  },

  "a round coincides with a dense step": {
    major: 2,
    model: createModel(100_000, 8_000, 4.2),
    reportsOverflow: true,
    turns: [
      createTurn([
        ...repeatStep(2, readFile(200)),
        ...repeatStep(10, runFailingTest(250)),
        ...[400, 350, 300].map((lines) => createStep(readDenseFile(lines))),
      ]),
    ],
  },

  "the text is dense and the provider reports zero usage": {
    model: createModel(160_000, 64_000, 2.5, INPUT_LIMIT),
    overheadTokens: 12_000,
    usage: "zero",
    caching: false,
    reportsOverflow: true,
    turns: [
      ...repeatItems(2, createTurn(repeatStep(6, [readFile(50), LARGE_WRITE, LARGE_WRITE]))),
      createTurn([createStep(LARGE_WRITE)]),
    ],
  },
};
