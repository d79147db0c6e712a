import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { FileModelRecordStore } from "../../../src/adapters/models/file-model-record-store.js";
import {
  createBilledMessages,
  MODEL_RECORD,
  removeInRounds,
  sumCosts,
} from "../../support/billed-sessions.js";
import { runCli } from "../../support/child-process.js";
import { createTempDirectory } from "../../support/paths.js";
import { TestDatabase } from "../../support/session-database.js";
import * as v2 from "../../support/v2-messages.js";

const DAY_MS = 86_400_000;
const OLD_START_MS = Date.UTC(2026, 0, 1, 23, 59, 30);

describe("opencode-dcp stats", function () {
  this.timeout(120_000);
  const [project, dataHome] = [createTempDirectory({ ".git/HEAD": "" }), createTempDirectory()];
  const recentStartMs = Date.now() - DAY_MS;
  const pruned = createBilledMessages(70, { getRemovedTokens: removeInRounds, startMs: recentStartMs });
  const [parent, forkOwn] = [pruned.slice(0, 51), pruned.slice(51)];
  const subAgent = createBilledMessages(3, { startMs: recentStartMs + 500 });
  const old = createBilledMessages(40, { startMs: OLD_START_MS });
  let database;

  before(() => {
    database = new TestDatabase();
    const recent = { directory: project, time_created: recentStartMs, time_updated: Date.now() };
    database.addV1Session("ses_parent", parent, { ...recent, title: "Fix\u001B[2J it" });
    database.addV1Session("ses_sub", subAgent, { ...recent, parent_id: "ses_parent" });
    database.addV1Session(
      "ses_fork",
      structuredClone(pruned).map(({ info, parts }) => ({ info: { ...info, id: `${info.id}_copy` }, parts })),
      { ...recent, time_created: forkOwn[0].info.time.created - 1 },
    );
    database.addV1Session("ses_old", old, {
      time_created: OLD_START_MS,
      time_updated: OLD_START_MS + 60_000,
    });
    database.addV1Session("ses_empty", [], recent);
    const records = new FileModelRecordStore(join(dataHome, "opencode", "dcp", "models"));
    records.writeRecord({ providerId: "p", modelId: "m" }, project, MODEL_RECORD);
  });
  after(() => database.close());

  const runCommand = (args, { file = database.file, cwd } = {}) =>
    runCli(args, { cwd, env: { OPENCODE_DB: file, XDG_DATA_HOME: dataHome, TZ: "UTC" } });
  const readJson = async (args, options) =>
    JSON.parse((await runCommand([...args, "--json"], options)).stdout);

  it("sums all projects, with sub-agents in their parent and a fork's history once", async () => {
    const { total, sessions, projects, models, days, guessed } = await readJson(["stats"]);
    expect(total).to.include({ sessionCount: 3, requestCount: 113, spentBySubAgents: sumCosts(subAgent) });
    expect(total.spent).to.be.closeTo(sumCosts([...pruned, ...subAgent, ...old]), 1e-9);
    expect(total.estimatedWithoutPlugin).to.be.closeTo(
      sumCosts([...createBilledMessages(70), ...subAgent, ...old]),
      0.03,
    );
    expect(total.cacheMissCost.round).to.be.above(0);
    expect(sessions.map(({ id }) => id)).to.have.members(["ses_parent", "ses_fork", "ses_old"]);
    expect(sessions.find(({ id }) => id === "ses_old").relativeCost).to.equal(1);
    expect(projects.map((row) => [row.project, row.sessionCount])).to.eql([
      [project, 2],
      ["/deleted/project", 1],
    ]);
    expect([models.map(({ model }) => model), guessed]).to.eql([["p/m"], []]);
    expect(days.slice(0, 2).map((row) => [row.day, row.requestCount])).to.eql([
      ["2026-01-01", 29],
      ["2026-01-02", 11],
    ]);
  });

  it("selects requests by --since, and sessions by --project", async () => {
    expect((await readJson(["stats", "--since", "7d"])).total).to.include({
      sessionCount: 2,
      requestCount: 73,
    });
    expect((await readJson(["stats", "--since", "2026-01-02"])).total.requestCount).to.equal(84);
    expect((await readJson(["stats", "--project"], { cwd: project })).total.requestCount).to.equal(73);
  });

  it("gives one session's figures, with the estimate for lean and no control character", async () => {
    const { stdout, code } = await runCommand(["stats", "ses_parent"]);
    expect(code).to.equal(0);
    expect(stdout.replaceAll("\n", " "))
      .to.include('"Fix\uFFFD[2J it": 53 requests')
      .and.match(/of it by sub-agents.*Estimated cost: \d+% less than no plugin/)
      .and.include("The lean profile would have cost")
      .and.include("DCP's rounds");
  });

  it("prints tables that fit 80 columns, and leaves the database unchanged", async () => {
    const readBytes = () => ["", "-wal"].map((suffix) => readFileSync(database.file + suffix));
    const bytesBefore = readBytes();
    const { stdout } = await runCommand(["stats"]);
    expect(stdout).to.match(/│ Day[^]*│ Project[^]*│ Model[^]*ses_parent/);
    expect(stdout.split("\n").filter(({ length }) => length > 80)).to.eql([]);
    expect(readBytes().every((bytes, index) => bytes.equals(bytesBefore[index]))).to.equal(true);
  });

  it("names and skips an unreadable session, and reads OpenCode 2's", async () => {
    using other = new TestDatabase();
    other.addV1Session("ses_bad", old);
    other.exec("update part set data = '{'");
    const [prompt, response] = v2.createHistory(v2.createReadCalls(1));
    other.addV2Session("ses_v2", [prompt, { ...response, cost: 2, tokens: old[1].info.tokens }]);
    const { stdout, stderr, code } = await runCommand(["stats", "--json"], other);
    expect([code, stderr]).to.eql([
      1,
      "opencode-dcp: ses_bad was skipped: one of its rows is not a JSON object\n",
    ]);
    expect(JSON.parse(stdout).total).to.include({ spent: 2, estimatedWithoutPlugin: 2, sessionCount: 1 });
  });

  it("reports zero where there is no database", async () => {
    const { total } = await readJson(["stats"], { file: join(dataHome, "missing.db") });
    expect(total).to.include({ spent: 0, estimatedWithoutPlugin: 0, sessionCount: 0, requestCount: 0 });
  });

  for (const [line, code, message] of [
    ["ses_missing", 1, "OpenCode has no such session"],
    ["--since week", 2, "Expected a duration"],
    ["--since 2026-02-30", 2, "Expected a duration"],
    ["ses_old --project", 2, "not both"],
    ["--json --html -", 2, "can't share standard output"],
    ["--html DATABASE", 2, "would overwrite"],
  ]) {
    it(`refuses ${line}`, async () => {
      const result = await runCommand(["stats", ...line.replace("DATABASE", database.file).split(" ")]);
      expect([result.code, result.stdout]).to.eql([code, ""]);
      expect(result.stderr).to.include(message);
    });
  }

  it("agrees with `replay`, which counts a fork's inherited history only if the fork is replayed alone", async () => {
    const createExport = (messages, created) => JSON.stringify({ info: { time: { created } }, messages });
    const cwd = createTempDirectory({
      "parent.json": createExport(parent, recentStartMs),
      "fork.json": createExport(pruned, forkOwn[0].info.time.created - 1),
    });
    const [both, forkAlone] = [
      await readJson(["replay", "."], { cwd }),
      await readJson(["replay", "fork.json"], { cwd }),
    ];
    const { tokensSent } = forkAlone.total.none;
    expect(both.total.none.tokensSent).to.be.closeTo(tokensSent, 0.01 * tokensSent);
    expect(both.conversations.map(({ requests }) => requests)).to.eql([20, 50]);
  });
});
