import { mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import {
  FileControlStore,
  MAX_FILE_COUNT,
  MAX_EVENT_COUNT,
} from "../../../src/adapters/controls/file-control-store.js";
import { runNode } from "../../support/child-process.js";
import { createTempDirectory, getBundleUrl } from "../../support/paths.js";
import { createArray } from "../../support/text.js";

const NONE = { pruneAsked: false, paused: false, pins: [], marks: [] };
const PAUSED = {
  pruneAsked: false,
  paused: true,
  pins: ["k3f9a2"],
  marks: [
    { stepId: "msg_1", action: "pin", pinId: "k3f9a2" },
    { stepId: "msg_1", action: "pause" },
  ],
};
const SAVED = JSON.stringify({ version: 3, ...PAUSED });

function createStore(directory) {
  const notices = [];
  return { store: new FileControlStore(directory, (message) => notices.push(message)), notices };
}

describe("FileControlStore", () => {
  it("creates no file before the first write", () => {
    const home = createTempDirectory();
    const { store, notices } = createStore(join(home, "controls"));
    expect(store.read("a")).to.eql(NONE);
    store.delete("a");
    expect([...readdirSync(home), ...notices]).to.eql([]);
  });

  it("stores a version, ids and flags, which another store reads immediately", () => {
    const directory = join(createTempDirectory(), "dcp", "controls");
    const other = createStore(directory).store;
    expect(other.read("a")).to.eql(NONE);
    createStore(directory).store.update("a", () => PAUSED);
    expect([other.read("a"), other.read("b")]).to.eql([PAUSED, NONE]);
    expect(readdirSync(directory)).to.eql(["a.json"]);
    expect(readFileSync(join(directory, "a.json"), "utf8")).to.equal(SAVED);
  });

  it("loses no pin when three processes update one session", async () => {
    const directory = createTempDirectory();
    const storeUrl = import.meta.resolve("../../../src/adapters/controls/file-control-store.js");
    const script = `
      const { FileControlStore } = await import(${JSON.stringify(storeUrl)});
      const store = new FileControlStore(".", console.error);
      for (let index = 0; index < 150; index++)
        store.update("a", (controls) => ({ ...controls, pins: [...controls.pins, process.pid + "-" + index] }));`;
    const runs = await Promise.all(createArray(3, () => runNode(["-e", script], { cwd: directory })));
    expect(runs.map(({ stderr }) => stderr)).to.eql(["", "", ""]);
    expect(new Set(createStore(directory).store.read("a").pins).size).to.equal(450);
    expect(readdirSync(directory)).to.eql(["a.json"]);
  });

  it("takes over the lock of a process that has died", () => {
    const directory = createTempDirectory();
    mkdirSync(join(directory, "a.json.lock"));
    utimesSync(join(directory, "a.json.lock"), 1, 1);
    createStore(directory).store.update("a", () => PAUSED);
    expect(createStore(directory).store.read("a")).to.eql(PAUSED);
  });

  it("adds no signal handler to the host's process, and leaves `fs` unpatched", async () => {
    const script = `
      const { default: fs } = await import("node:fs");
      const { close } = fs;
      await import(${JSON.stringify(getBundleUrl("index.js"))});
      console.log(JSON.stringify([process.listenerCount("SIGINT"), fs.close === close]));`;
    expect((await runNode(["-e", script])).stdout).to.equal("[0,true]\n");
  });

  it("deletes the file with its session", () => {
    const directory = createTempDirectory({ "a.json": SAVED, "b.json": SAVED });
    createStore(directory).store.delete("a");
    expect(readdirSync(directory)).to.eql(["b.json"]);
  });

  it("maps any session id to a distinct file inside its directory", () => {
    const home = createTempDirectory();
    const { store } = createStore(join(home, "controls"));
    const ids = ["../a", "..\\a", "a/b", "a%47;b", "\ud800"];
    for (const id of ids) store.update(id, () => PAUSED);
    expect(readdirSync(home)).to.eql(["controls"]);
    expect(readdirSync(join(home, "controls"))).to.have.length(ids.length);
  });

  it("reads a file that an editor saved with a BOM", () => {
    expect(createStore(createTempDirectory({ "a.json": `\uFEFF${SAVED}\r\n` })).store.read("a")).to.eql(
      PAUSED,
    );
  });

  for (const [defect, content] of Object.entries({
    empty: "",
    truncated: SAVED.slice(0, 30),
    "of another shape": '{"version":1,"paused":"yes"}',
    "of an unknown action": SAVED.replace('"pause"', '"stop"'),
    "missing a pin's call": SAVED.replace(',"pinId":"k3f9a2"', ""),
    "of other pins": SAVED.replace('["k3f9a2"]', "[7]"),
  })) {
    it(`warns once about a file that is ${defect}, and overwrites it on the next write`, () => {
      const directory = createTempDirectory({ "a.json": content });
      const { store, notices } = createStore(directory);
      expect([store.read("a"), store.read("a")]).to.eql([NONE, NONE]);
      expect(notices).to.have.length(1);
      expect(notices[0]).to.include(join(directory, "a.json"));
      store.update("a", () => PAUSED);
      expect(createStore(directory).store.read("a")).to.eql(PAUSED);
    });
  }

  for (const [kind, content] of Object.entries({
    "of a later version": SAVED.replace('"version":3', '"version":4'),
    "of a later version and another shape": '\uFEFF{ "version": 10, "kept": ["k3f9a2"] }',
    "too large to read": SAVED + " ".repeat(1e6),
  })) {
    it(`never overwrites a file that is ${kind}, and keeps the controls in memory`, () => {
      const directory = createTempDirectory({ "a.json": content });
      const { store, notices } = createStore(directory);
      expect(store.read("a")).to.eql(NONE);
      store.update("a", () => NONE);
      store.update("a", () => PAUSED);
      expect(store.read("a")).to.eql(PAUSED);
      expect(readFileSync(join(directory, "a.json"), "utf8")).to.equal(content);
      expect(notices).to.have.length(2);
      expect(notices.join()).to.match(/left unchanged.*last only until OpenCode restarts/);
    });
  }

  it("falls back to memory with one warning while writes fail, and saves again afterwards", () => {
    const directory = join(createTempDirectory({ controls: "a file in the directory's place" }), "controls");
    const { store, notices } = createStore(directory);
    expect(store.read("a")).to.eql(NONE);
    store.update("a", () => PAUSED);
    store.update("b", () => PAUSED);
    store.delete("b");
    expect([store.read("a"), store.read("b")]).to.eql([PAUSED, NONE]);
    expect(notices).to.have.length(1);
    expect(notices[0]).to.include("until OpenCode restarts").and.include(directory);

    rmSync(directory);
    mkdirSync(directory);
    store.update("a", () => NONE);
    writeFileSync(join(directory, "a.json"), SAVED);
    expect(store.read("a")).to.eql(PAUSED);
  });

  it("keeps the latest marks of a session", () => {
    const { store, notices } = createStore(createTempDirectory());
    const marks = createArray(MAX_EVENT_COUNT + 1, (index) => ({
      stepId: `msg_${index}`.padEnd(40, "x"),
      action: "resume",
    }));
    store.update("a", () => ({ ...NONE, marks }));
    expect(store.read("a").marks).to.eql(marks.slice(1));
    expect(notices).to.eql([]);
  });

  it("deletes the least recently written file beyond the maximum count", () => {
    const directory = createTempDirectory(
      Object.fromEntries(createArray(MAX_FILE_COUNT, (index) => [`s${index}.json`, SAVED])),
    );
    utimesSync(join(directory, "s7.json"), 1, 1);
    createStore(directory).store.update("new", () => PAUSED);
    expect(readdirSync(directory))
      .to.have.length(MAX_FILE_COUNT)
      .and.include("new.json")
      .and.not.include("s7.json");
  });
});
