import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "chai";
import { SqliteSessionDatabase } from "../../../src/adapters/sqlite/sqlite-session-database.js";
import { CommandError } from "../../../src/application/ports/command-console.js";
import { createTempDirectory, ROOT } from "../../support/paths.js";
import { TestDatabase } from "../../support/session-database.js";

const createV1Message = (created, text = "Hello") => ({
  info: { role: "user", time: { created } },
  parts: [{ type: "text", text }],
});

describe("SqliteSessionDatabase", () => {
  let writer;
  let reader;
  const listIds = (filter) => reader.listSessions(filter).map(({ id }) => id);
  const loadSession = (id) => reader.loadSession(reader.listSessions().find((session) => session.id === id));
  beforeEach(() => {
    writer = new TestDatabase();
    reader = new SqliteSessionDatabase(writer.file);
  });
  afterEach(() => writer.isOpen && writer.close());

  it("lists both hosts' sessions by update time, and the latest copy of one that both have", () => {
    writer.addV1Session("ses_a", [], { time_updated: 1 });
    writer.addV1Session("ses_child", [], { time_updated: 2, parent_id: "ses_a" });
    writer.addV2Session("ses_a", [], {
      time_created: 1,
      time_updated: 3,
      fork_session_id: "ses_0",
      title: null,
    });
    expect(reader.listSessions()[0]).to.eql({
      id: "ses_a",
      isV1: false,
      title: "",
      directory: "/deleted/project",
      directoryExists: false,
      projectId: "global",
      projectDirectory: "/deleted/project",
      parentId: undefined,
      forkOriginId: "ses_0",
      createdAtMs: 1,
      updatedAtMs: 3,
    });
    expect(reader.listSessions().map(({ parentId }) => parentId)).to.eql([undefined, "ses_a"]);
    expect(listIds({ isV1: true })).to.eql(["ses_child", "ses_a"]);
  });

  it("infers the origin of an OpenCode 1 fork, but not for sessions that merely start together", () => {
    writer.addV1Session("ses_origin", [createV1Message(10)], { time_created: 8 });
    writer.addV1Session("ses_parallel", [createV1Message(10)], { time_created: 9 });
    writer.addV1Session("ses_fork", [createV1Message(10)], { time_created: 50 });
    writer.addV1Session("ses_orphan", [createV1Message(20)], { time_created: 60 });
    const forks = reader.listSessions().filter(({ forkOriginId }) => forkOriginId);
    expect(forks.map(({ id, forkOriginId }) => [id, forkOriginId])).to.eql([["ses_fork", "ses_origin"]]);
  });

  it("selects a repository with its worktrees, or the directories outside any", () => {
    const root = createTempDirectory({ "app/.git/HEAD": "", "app/vendor/.git/HEAD": "", "tree/.git": "" });
    const projectIds = { "app/src": "a", tree: "a", "app/vendor": "v", notes: "global", notes2: "global" };
    for (const [name, id] of Object.entries(projectIds))
      writer.addV1Session(name, [], { directory: join(root, name), project_id: id });
    expect(listIds({ project: join(root, "app", "test") })).to.have.members(["app/src", "tree"]);
    expect(listIds({ project: join(root, "notes") })).to.eql(["notes"]);
    expect(listIds({ project: root })).to.have.members(["notes", "notes2"]);
    const { projectDirectory } = reader.listSessions().find(({ id }) => id === "app/src");
    expect(projectDirectory).to.equal(join(root, "app"));
  });

  it("loads what is committed while another connection writes, with the parts of a streaming message", () => {
    const content = [{ type: "text", text: "Streaming" }];
    writer.addV2Session("ses_a", [{ id: "msg_1", type: "assistant", content: [] }]);
    const ids = { message_id: "msg_1", session_id: "ses_a" };
    writer.insertRow("session_part", { ...ids, ordinal: 0, data: JSON.stringify(content[0]) });
    writer.exec("begin immediate; delete from session_message");
    expect(loadSession("ses_a").messages).to.eql([{ id: "msg_1", type: "assistant", content }]);
  });

  it("fails only for the session with an invalid row, without quoting it", () => {
    writer.addV1Session("ses_a", [createV1Message(1)]);
    writer.addV1Session("ses_b", [createV1Message(2)]);
    writer.exec("update part set data = 'private' where session_id = 'ses_a'");
    expect(() => loadSession("ses_a")).to.throw(/^one of its rows is not a JSON object$/);
    expect(loadSession("ses_b").messages[0].parts[0]).to.include({ text: "Hello", sessionID: "ses_b" });
  });

  for (const change of [
    "drop table session; drop table session_v2",
    "alter table part rename column data to payload",
    "alter table session_v2 drop column directory",
  ]) {
    it(`refuses an unknown schema and leaves the file unchanged: ${change}`, () => {
      writer.exec(change);
      writer.close();
      const before = readFileSync(writer.file);
      expect(listIds).to.throw(CommandError, /opencode\.db has a schema that .* doesn't know \(no such/);
      expect(readFileSync(writer.file).equals(before)).to.equal(true);
    });
  }

  it("names a file that is not a database, and creates none that is missing", () => {
    const directory = createTempDirectory({ "text.db": "Not a database. ".repeat(20) });
    reader = new SqliteSessionDatabase(join(directory, "text.db"));
    expect(listIds).to.throw(CommandError, /text\.db can't be read \(file is not a database\)/);
    reader = new SqliteSessionDatabase(join(directory, "missing.db"));
    expect([listIds(), existsSync(join(directory, "missing.db"))]).to.eql([[], false]);
  });

  it("is imported by the command, and by no bundle that a host loads", () => {
    const listImports = (file) =>
      [...readFileSync(file, "utf8").matchAll(/^(?:import|\} from) .*?"(.+)";$/gm)].flatMap(([, name]) =>
        name.startsWith(".") ? listImports(join(dirname(file), name)) : name,
      );
    const importsSqlite = (name) => listImports(join(ROOT, "dist", name)).includes("node:sqlite");
    expect(["cli.js", "index.js", "api.js", "tui.js"].filter(importsSqlite)).to.eql(["cli.js"]);
  });
});
