import { join } from "node:path";
import { runNode } from "../support/child-process.js";
import { ROOT, createTempDirectory } from "../support/paths.js";
import { createArray } from "../support/text.js";
import { createHistory, createReadCall, createReadCalls, createToolCall } from "../support/v1-messages.js";

/** Prints CPU seconds, which other load on the machine doesn't inflate. */
const PRINT_CPU_TIME_SCRIPT = `process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  console.error("\\n" + (user + system) / 1e6);
});`;

/** Returns the CPU seconds to replay `exports` under all policies and write the JSON and HTML reports. */
async function measureReplayCpuSeconds(exports, args = []) {
  const files = Object.fromEntries(exports.map((json, index) => [`in/${index}.json`, json]));
  const cwd = createTempDirectory({ ...files, "time.cjs": PRINT_CPU_TIME_SCRIPT });
  const command = [join(ROOT, "dist", "cli.js"), "replay", "in", "--json", "--html", "page.html", ...args];
  const { code, stderr } = await runNode(["--require", "./time.cjs", ...command], { cwd, timeout: 600_000 });
  if (code !== 0) throw new Error(`replay exited with code ${code}: ${stderr}`);
  return Number(stderr.trim().split("\n").at(-1));
}

/** Every line has unique identifiers and each edit quotes some, since the replay tracks both across the session. */
function createMixedStep(index) {
  const file = Math.floor(index / 4) % 30;
  const filePath = `f${file}.ts`;
  const createCode = (count, fileIndex = file) =>
    createArray(
      count,
      (line) => `const total${fileIndex}_${line} = sumPrices(items${fileIndex}_${line}, taxRate);`,
    ).join("\n");
  // One step in 16 uses identifiers from a file that was read much earlier.
  const source = index % 16 === 2 ? (file * 7) % 30 : file;
  if (index % 4 === 2)
    return createToolCall(
      "edit",
      { filePath, oldString: createCode(8), newString: createCode(4, source) },
      "ok",
    );
  if (index % 4 === 3)
    return createToolCall("bash", { command: "npm test" }, createCode(100), {
      metadata: { exit: index % 3 },
    });
  return createToolCall("read", { filePath }, createCode(170));
}

export async function measureReplayCommand() {
  const session = JSON.stringify(createHistory(createArray(200, createMixedStep)));
  const rows = [
    {
      name: "CPU seconds for 100 sessions of 200 steps",
      value: await measureReplayCpuSeconds(createArray(100, () => session)),
      max: 30,
    },
  ];
  const kinds = {
    different: (count) => createReadCalls(count, 2_500),
    identical: (count) => createArray(count, () => createReadCall("a.ts", 2_500)),
  };
  for (const [kind, createSteps] of Object.entries(kinds)) {
    const measureSeconds = (count) =>
      measureReplayCpuSeconds([JSON.stringify(createHistory(createSteps(count)))], ["--window", "1m"]);
    const [shortSeconds, longSeconds] = [await measureSeconds(2_000), await measureSeconds(20_000)];
    rows.push({
      name: `Time for 20,000 ${kind} reads ÷ that for 2,000, 1M window`,
      value: longSeconds / shortSeconds,
      note: `(${longSeconds.toFixed(1)} s and ${shortSeconds.toFixed(1)} s)`,
      max: 12,
    });
  }
  return rows;
}
