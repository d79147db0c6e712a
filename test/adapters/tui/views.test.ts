import { readFileSync } from "node:fs";
import { expect } from "chai";
import { createToast } from "../../../src/adapters/opencode/shared/tui-protocol.js";
import { buildComparisonRows } from "../../../src/adapters/tui/cost-view.js";
import { buildDetailRows } from "../../../src/adapters/tui/details-view.js";
import { SERVER_MISSING, VERSION_MISMATCH } from "../../../src/adapters/tui/server-connection.js";
import { buildSidebarRows } from "../../../src/adapters/tui/status-view.js";
import { ZERO_COST_TOTALS } from "../../../src/application/ports/cost-totals.js";
import { getAdvice, RETENTION_CAUSE_LABELS } from "../../../src/application/project/advice.js";
import { formatRows } from "../../support/fake-tui.js";
import { getBundleUrl } from "../../support/paths.js";
import { createArray } from "../../support/text.js";

/** The width of the host's sidebar, excluding its scroll bar. */
const SIDEBAR_COLUMNS = 36;

const SKIP_REASONS = (
  "disabled unusable-limits unknown-model catalog-unavailable history-unavailable media unfamiliar-content " +
  "no-identity commit-failed internal-error"
).split(" ");

const ROUND = { stepIndex: 30, trigger: "over-target", freedTokens: 40_000, wasSent: true };
const METRICS = {
  unfoldedPromptTokens: 80_000,
  sentPromptTokens: 40_000,
  overheadTokens: 9_000,
  thresholdTokens: 92_000,
  retainedTokens: 20_000,
  usesRounds: true,
  rounds: [ROUND],
  isPaused: false,
  deferralReason: "under-target",
  nextRound: { prompt: 73_000 },
};

function createStatus({ metrics, changes, report, latest, ...commands } = {}) {
  return {
    isPaused: false,
    isPruneRequested: false,
    ...commands,
    latest: {
      reportedPromptTokens: 41_000,
      isForecast: false,
      ...latest,
      report: {
        profile: "standard",
        changes: { targetTokens: 64_000, foldedOutputs: 16, loggedSteps: 0, ...changes },
        metrics: { ...METRICS, ...metrics },
        ...report,
      },
    },
  };
}

const renderSidebar = (overrides) =>
  formatRows(buildSidebarRows(undefined, createStatus(overrides))).split("\n");
const withRetained = (retainedTokensByCause, overrides = {}) => ({
  ...overrides,
  metrics: {
    retainedTokensByCause,
    retainedTokens: 70_000,
    deferralReason: "too-little",
    nextRound: undefined,
    ...overrides.metrics,
  },
});

describe("the sidebar", () => {
  it("corrects the forecast by the provider's reported token count", () => {
    expect(renderSidebar()).to.eql([
      "DCP context pruning",
      "41,000 tokens sent",
      "16 old outputs folded in 1 round",
      "Next round at about 74,000 tokens",
      "/dcp for details",
    ]);
  });

  it("says when a round is imminent, and when a pause would bring it", () => {
    const renderLines = (nextRound) =>
      renderSidebar({ metrics: { nextRound: { prompt: 73_000, ...nextRound } } }).slice(3, -1);
    expect(renderLines({ isNext: true })).to.eql(["A round is due after the next step"]);
    expect(renderLines({ followsPause: true })).to.eql([
      "Next round at about 74,000 tokens",
      "or after a pause, when it is free",
    ]);
  });

  it("marks a predicted prompt size as approximate", () => {
    expect(renderSidebar({ latest: { reportedPromptTokens: 0 } })[1]).to.equal("About 40,000 tokens sent");
  });

  it("shows no folds for a request that was sent unchanged", () => {
    expect(
      renderSidebar({ report: { skipped: "commit-failed" }, latest: { reportedPromptTokens: 0 } }).slice(1),
    ).to.eql([
      "About 80,000 tokens sent",
      "Nothing folded",
      "The request couldn't be changed",
      "/dcp says what to do",
    ]);
  });

  it("mentions no rounds when batching is off", () => {
    const status = { metrics: { usesRounds: false } };
    expect(renderSidebar(status).join()).to.include("Next fold").and.not.include("round");
    expect(formatRows(buildDetailRows(undefined, createStatus(status), {}))).to.not.include("Rounds");
  });

  it("fits six short lines in every state, excluding the cost", () => {
    const large = {
      unfoldedPromptTokens: 9_500_000,
      sentPromptTokens: 900_000,
      nextRound: { prompt: 950_000 },
      rounds: createArray(99, () => ROUND),
    };
    const reports = [
      { metrics: large, changes: { foldedOutputs: 999 }, latest: { reportedPromptTokens: 0 } },
      { metrics: large, changes: { loggedSteps: 9_999 }, report: { profile: "lean" } },
      ...SKIP_REASONS.map((skipped) => ({ report: { skipped } })),
      ...[0, 16].flatMap((foldedOutputs) => [
        withRetained({ recent: 1 }, { changes: { foldedOutputs } }),
        withRetained({}, { changes: { foldedOutputs }, metrics: { overheadTokens: 80_000 } }),
        ...["under-target", "too-little", "not-paid-back", "paused"].map((deferralReason) => ({
          changes: { foldedOutputs },
          metrics: { deferralReason, isPaused: deferralReason === "paused" },
        })),
      ]),
    ];
    const commands = [{}, { isPaused: true }, { isPruneRequested: true }];
    const sidebars = [
      ...reports.flatMap((overrides) =>
        commands.map((command) => renderSidebar({ ...overrides, ...command })),
      ),
      ...[undefined, SERVER_MISSING, VERSION_MISMATCH].map((error) =>
        formatRows(buildSidebarRows(error)).split("\n"),
      ),
    ];
    expect(sidebars.filter((lines) => lines.length > 6 || new Set(lines).size < lines.length)).to.eql([]);
    expect(sidebars.flat().filter((line) => line.length > SIDEBAR_COLUMNS)).to.eql([]);
  });
});

describe("advice", () => {
  const getSentence = (overrides) => getAdvice(createStatus(overrides).latest.report).sentence;

  it("is a distinct sentence with a fix for each reason, and /dcp shows it", () => {
    const states = [
      ...SKIP_REASONS.map((skipped) => ({ report: { skipped } })),
      ...["under-target", "too-little", "not-paid-back"].map((deferralReason) => ({
        metrics: { deferralReason },
      })),
      { metrics: { deferralReason: "paused", isPaused: true }, isPaused: true },
      withRetained({ error: 1 }),
    ];
    expect(new Set(states.map(getSentence)).size).to.equal(states.length);
    for (const state of states) {
      expect(getSentence(state))
        .to.match(/; .+\.$/)
        .and.not.include(". ");
      expect(formatRows(buildDetailRows(undefined, createStatus(state), {}))).to.include(getSentence(state));
    }
  });

  it("names the largest cause", () => {
    expect(getSentence(withRetained({ recent: 16_000, "unknown-tool": 54_000 }))).to.include(
      "tools that can't fold",
    );
    expect(getSentence(withRetained({ recent: 54_000, "unknown-tool": 16_000 }))).to.include(
      "the latest steps",
    );
    expect(getSentence(withRetained({ recent: 1 }, { metrics: { overheadTokens: 80_000 } }))).to.include(
      "AGENTS.md",
    );
  });

  it("names no setting for any cause, since only a replay can tell what would help", () => {
    for (const cause of Object.keys(RETENTION_CAUSE_LABELS))
      expect(getSentence(withRetained({ [cause]: 70_000 })), cause).to.not.match(/dtc\.|lean|dcp\.jsonc/);
  });
});

describe("the cost", () => {
  const createEstimate = (totals, overrides = {}) => ({
    totals: {
      ...ZERO_COST_TOTALS,
      requestCount: 9,
      changedRequestCount: 5,
      spentUnits: 116,
      baselineUnits: 100,
      ...totals,
    },
    isPartial: false,
    subAgentCount: 0,
    assumptions: [],
    ...overrides,
  });
  const DOLLARS = { spentDollars: 11.6, baselineDollars: 10 };

  const renderLines = (estimate) =>
    formatRows(buildSidebarRows(undefined, createStatus(), estimate))
      .split("\n")
      .slice(4, -1);

  it("shows a loss as a warning with its cause, and no other percentage than the sidebar's", () => {
    const rows = buildComparisonRows(createEstimate({ ...DOLLARS, roundMissDollars: 2 }));
    expect(rows).to.deep.include({ text: "Est. cost 16% more than no plugin", tone: "warning" });
    expect(formatRows(rows)).to.match(
      /Spent +\$11\.60[^]*No plugin.* \$10\.00[^]*broke the cache \(\$2\.00\)/,
    );
    expect(formatRows(rows).match(/\d+%/g)).to.eql(["16%"]);
  });

  it("shows a ratio for a model with no prices, and what lean would have done", () => {
    expect(formatRows(buildComparisonRows(createEstimate({}, { leanRelativeCost: 0.96 }))))
      .to.include("Est. cost 16% more than no plugin")
      .and.include("The lean profile would have cost 4% less than no plugin")
      .and.not.include("$");
  });

  it("separates actual from estimated cost, shows the sub-agents' share, and fits the sidebar", () => {
    const totals = { ...DOLLARS, subAgentDollars: 1.5, baselineCompactionCount: 2 };
    expect(renderLines(createEstimate(totals, { subAgentCount: 2 }))).to.eql([
      "$11.60 spent",
      "$1.50 of it by 2 sub-agents",
      "Est. cost 16% more than no plugin",
      "and 2 compactions fewer",
    ]);
    const largeTotals = {
      spentDollars: 2_500,
      baselineDollars: 1_000,
      subAgentDollars: 1_000,
      compactionCount: 300,
    };
    const widest = createEstimate(largeTotals, { isPartial: true, subAgentCount: 120 });
    expect(renderLines(widest).filter((line) => line.length > SIDEBAR_COLUMNS)).to.eql([]);
  });

  it("shows no saving that rounds to 0%", () => {
    expect(renderLines(createEstimate({ spentUnits: 99.7 }))).to.eql(["Est. cost the same as no plugin"]);
  });

  it("is left out of the sidebar where DCP changed nothing", () => {
    expect(renderLines(createEstimate({ ...DOLLARS, changedRequestCount: 0 }))).to.eql([]);
  });
});

describe("a toast", () => {
  it("keeps line breaks and replaces control characters", () => {
    expect(createToast("warn", "a\u001B[2J\nb\u0007").message).to.equal("a\uFFFD[2J\nb\uFFFD");
  });
});

describe("the TUI plugin's bundle", () => {
  it("excludes tsyringe, which would prevent it from loading", () => {
    const bundle = readFileSync(new URL(getBundleUrl("tui.js")), "utf8");
    expect(["dcp-pin", "tsyringe"].map((name) => bundle.includes(name))).to.eql([true, false]);
  });
});
