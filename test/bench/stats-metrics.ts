import { join } from "node:path";
import { FileModelRecordStore } from "../../src/adapters/models/file-model-record-store.js";
import { compareEstimateWithBill } from "../simulation/billing.js";
import { createBilledMessages, MODEL_RECORD, removeInRounds } from "../support/billed-sessions.js";
import { runNode } from "../support/child-process.js";
import { ROOT, createTempDirectory } from "../support/paths.js";
import { TestDatabase } from "../support/session-database.js";

/** Prints CPU seconds, which other load on the machine doesn't inflate, and the peak memory in megabytes. */
const PRINT_USAGE_SCRIPT = `process.on("exit", () => {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  console.error("\\n" + JSON.stringify({ seconds: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024 }));
});`;

/** Runs `stats` on a week of sessions, each with 200 reads of 2,500 tokens. */
export async function measureStatsCommand() {
  const cwd = createTempDirectory({ "usage.cjs": PRINT_USAGE_SCRIPT });
  const records = new FileModelRecordStore(join(cwd, "opencode", "dcp", "models"));
  records.writeRecord({ providerId: "p", modelId: "m" }, cwd, { ...MODEL_RECORD, thresholdTokens: 168_000 });
  using database = new TestDatabase();
  const measureUsage = async (...args) => {
    const command = ["--require", "./usage.cjs", join(ROOT, "dist", "cli.js"), "stats", "--json", ...args];
    const env = { OPENCODE_DB: database.file, XDG_DATA_HOME: cwd };
    const { code, stderr } = await runNode(command, { cwd, env, timeout: 600_000 });
    if (code !== 0) throw new Error(`stats exited with code ${code}: ${stderr}`);
    return JSON.parse(stderr.trim().split("\n").at(-1));
  };
  const addSessions = (startIndex, endIndex) => {
    for (let index = startIndex; index < endIndex; index++) {
      const startMs = Date.now() - (index + 1) * 3_000_000;
      const messages = createBilledMessages(200, { getRemovedTokens: removeInRounds, startMs });
      database.addV1Session(`ses_${index}`, messages, { time_created: startMs, time_updated: startMs });
    }
  };

  addSessions(0, 50);
  const small = await measureUsage("--since", "7d");
  addSessions(50, 200);
  const [large, single] = [await measureUsage("--since", "7d"), await measureUsage("ses_0")];
  return [
    { name: "CPU seconds for 200 sessions of 200 steps", value: large.seconds, max: 10 },
    { name: "CPU seconds for one of them, with the replay of lean", value: single.seconds, max: 1 },
    {
      name: "Peak memory for 200 sessions ÷ that for 50",
      value: large.megabytes / small.megabytes,
      note: `(${large.megabytes.toFixed(0)} MB and ${small.megabytes.toFixed(0)} MB)`,
      max: 1.2,
    },
  ];
}

/** Compares the estimated saving with the real one, for each profile on the seeds in the range. */
export async function measureEstimateError({ firstSeed, seeds }) {
  const rows = [];
  for (const profile of ["standard", "lean"]) {
    const runs = await Array.fromAsync({ length: seeds }, (_, index) =>
      compareEstimateWithBill(firstSeed + index, { profile }),
    );
    const results = runs.filter(Boolean);
    const errors = results.map(({ estimatedRatio, realRatio }) => 100 * Math.abs(estimatedRatio - realRatio));
    errors.sort((left, right) => left - right);
    const falseSavingCount = results.filter(({ ratioWithoutDcp }) => ratioWithoutDcp !== 1).length;
    rows.push(
      { name: `${profile}: median error in points`, value: errors[errors.length >> 1], max: 3 },
      { name: `${profile}: 90th percentile`, value: errors[Math.floor(errors.length * 0.9)] },
      {
        name: `${profile}: runs without DCP that show a change`,
        value: falseSavingCount,
        note: `of ${results.length}`,
        max: 0,
      },
    );
  }
  return rows;
}
