import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { runOpenCode } from "../bench/opencode-process.js";
import { runNode } from "../support/child-process.js";
import { ROOT, createTempDirectory } from "../support/paths.js";
import { createText, createArray } from "../support/text.js";
import { V1, V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { createReadingTask, createRecallCall } from "./support/tasks.js";

const CLI = join(ROOT, "build", "test", "bench", "answers", "cli.js");
const OUTPUT_LIMIT = 8_000;
const FACTS = ["The old colour is vermilion.", "The new colour is turquoise."];

const createQuestion = (quote) => ({
  kind: "finding",
  where: "tool-output",
  question: `Which colour is ${quote.split(" ")[1]}?`,
  key: /(\w+)\.$/.exec(quote)[1],
  quote,
});

const listToolNames = ({ body }) => (body.tools ?? []).map((tool) => tool.function.name);

/** Detects the role from `request` and returns that role's reply. */
function replyAsRole(request) {
  const { text } = request;
  if (text.includes("<conversation>")) return "## Objective\n- Read the files.";
  if (text.includes("<history>"))
    return JSON.stringify([...FACTS, "The next colour is invented."].map(createQuestion));
  if (text.includes("<sheet>")) {
    const grades = [...text.matchAll(/^(q\d)\. .*\nKey: (.*)((?:\n[A-Z]: .*)+)/gm)].map(
      ([, id, key, lines]) => {
        const marks = lines
          .trim()
          .split("\n")
          .map((line) => [line[0], line.includes(key) ? "right" : "unknown"]);
        return [id, Object.fromEntries(marks)];
      },
    );
    return JSON.stringify(Object.fromEntries(grades));
  }
  const hasRecalled = request.body.messages.at(-1).role === "tool";
  if (listToolNames(request).length > 0 && !hasRecalled) return createRecallCall({ query: "The old colour" });
  const [q1, q2] = FACTS.map((fact) => (text.includes(fact) ? fact : "I don't know"));
  return `\`\`\`json\n${JSON.stringify({ q1, q2 })}\n\`\`\``;
}

/** Returns a function that runs the benchmark as a user who has DCP installed and allows every tool. */
async function createBenchRunner(sandbox) {
  const options = { env: await sandbox.getEnvironment(), timeout: 280_000 };
  // Otherwise the scripted model treats each request without tools as a compaction.
  sandbox.model.onRequest = (request) => (request.isCompaction = false);
  return (args, input) => runNode([CLI, ...args], { ...options, input });
}

const listMissesByPolicy = ({ policies }) =>
  Object.fromEntries(
    policies.map(({ policy, misses }) => [policy, misses.map(({ key, mark }) => `${key} ${mark}`)]),
  );

describe("the answers benchmark on real OpenCode", function () {
  this.timeout(600_000);
  const work = createTempDirectory();
  const getRunArgs = (host) => ["run", work, "--model", "mock/model", "--opencode", host.binary];
  let standard;

  it(`scores a hidden fact as unknown and a shown one as right, and resumes, on ${V1.version}`, async () => {
    const { files, script } = createReadingTask(V1, 14, 4_000);
    files["old.txt"] = `${createText(2_000)}\n${FACTS[0]}\n${createText(2_000)}`;
    files["new.txt"] = FACTS[1];
    const steps = [script[0], V1.shell("cat old.txt"), ...script.slice(1), V1.read("new.txt")];
    const config = { permission: { "*": "allow", bash: "allow" } };

    await withSandbox(
      V1,
      { files, config, models: { model: createModelLimit(200_000) } },
      async (sandbox) => {
        const recorded = await sandbox.run(steps, { plugins: [] });
        const exports = createTempDirectory({ "colours.json": await sandbox.export(recorded.sessionId) });
        const data = join(sandbox.home, "data", "opencode");
        const readDatabaseFiles = () =>
          readdirSync(data)
            .filter((name) => name.startsWith("opencode.db"))
            .map((name) => readFileSync(join(data, name)));
        const before = readDatabaseFiles();

        const bench = await createBenchRunner(sandbox);
        const run = getRunArgs(V1);
        const window = String(recorded.last.tokens + OUTPUT_LIMIT);
        const optionArgs = ["--window", window, "--output-limit", String(OUTPUT_LIMIT), "--questions", "3"];

        const requests = sandbox.model.setScript([
          replyAsRole,
          replyAsRole,
          "I would rather not.",
          ...createArray(10, () => replyAsRole),
        ]);
        const declined = await bench([...run, exports, ...optionArgs], "n\n");
        expect(declined.stdout, declined.stderr).to.include("mock/model: 7, and up to 11 more for recall.");
        expect(requests).to.have.length(0);

        const first = await bench(run, "y\n");
        expect(first.stdout, first.stderr).to.include("[3/7] colours: reader-summary\n  Invalid reply");
        expect(first.code).to.equal(1);
        const second = await bench([...run, "--yes"]);
        expect(second.stdout, second.stderr).to.include("Model calls to mock/model: 2.");
        expect(second.code).to.equal(0);

        const metrics = JSON.parse((await bench(["report", work, "--json"])).stdout);
        standard = requests[3];
        const isFactInLeanRequest = requests[4].text.includes(FACTS[0]);
        expect(listMissesByPolicy(metrics)).to.deep.equal({
          summary: ["vermilion unknown"],
          standard: ["vermilion unknown"],
          lean: isFactInLeanRequest ? [] : ["vermilion unknown"],
          "lean-recall": [],
        });
        expect(metrics.policies.map(({ right }) => right)).to.deep.equal([
          0.5,
          0.5,
          isFactInLeanRequest ? 1 : 0.5,
          1,
        ]);
        expect(metrics.policies.at(-1).recalledTokensPerQuestion).to.be.above(0);
        expect(metrics.droppedQuestions).to.equal(1);

        // Seven tasks, one retry, and one more call after the recall.
        expect(requests.map(listToolNames).map(String).join("|")).to.equal("|||||dcp_recall|dcp_recall||");
        expect(requests.at(-1).text).not.to.match(/\b(summary|standard|lean)\b/);
        expect(readDatabaseFiles()).to.have.length.above(0).and.to.deep.equal(before);
      },
    );
  });

  it(`measures another build on those questions on ${V2.version}, and leaves no session behind`, async () => {
    // In this window the user's own DCP would shorten the request further, if it were enabled.
    const models = { model: createModelLimit(standard.tokens + 2_000) };
    await withSandbox(V2, { models, settings: { profile: "lean" } }, async (sandbox) => {
      const bench = await createBenchRunner(sandbox);
      await bench(["add", work, "two", "--policies", "standard,lean-recall"]);
      const requests = sandbox.model.setScript(createArray(4, () => replyAsRole));
      const { code, stderr } = await bench([...getRunArgs(V2), "--yes"]);
      expect(code, stderr).to.equal(0);

      expect(
        listMissesByPolicy(JSON.parse((await bench(["report", work, "--json"])).stdout)),
      ).to.deep.include({
        "standard@two": ["vermilion unknown"],
        "lean-recall@two": [],
      });
      expect(requests.map(listToolNames).map(String).join("|")).to.equal("|dcp_recall|dcp_recall|");
      expect(requests[0].outputs).to.deep.equal(standard.outputs);
      const program = { binary: V2.binary, cwd: sandbox.project, env: await sandbox.getEnvironment([]) };
      const stored = await runOpenCode(program, ["api", "--standalone", "GET", "/api/session"]);
      expect(JSON.parse(stored).data).to.deep.equal([]);
    });
  });
});
