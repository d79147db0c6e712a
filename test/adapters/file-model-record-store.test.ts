import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { FileModelRecordStore } from "../../src/adapters/models/file-model-record-store.js";
import { MODEL_RECORD } from "../support/billed-sessions.js";
import { createTempDirectory } from "../support/paths.js";

const MODEL = { providerId: "p", modelId: "../m" };

describe("FileModelRecordStore", () => {
  it("gives another process a project's own record, or else the latest of any project", () => {
    const directory = createTempDirectory();
    new FileModelRecordStore(directory).writeRecord(MODEL, "/a", MODEL_RECORD);
    new FileModelRecordStore(directory).writeRecord(MODEL, "/b", { ...MODEL_RECORD, thresholdTokens: 5 });
    const store = new FileModelRecordStore(directory);
    expect(JSON.parse(JSON.stringify(store.readRecord(MODEL, "/a")))).to.eql(MODEL_RECORD);
    expect(store.readRecord(MODEL, "/c").thresholdTokens).to.equal(5);
    expect(store.readRecord({ ...MODEL, modelId: "other" }, "/a")).to.equal(undefined);
  });

  it("ignores a file that is corrupt or has another version", () => {
    const directory = createTempDirectory();
    new FileModelRecordStore(directory).writeRecord(MODEL, "/a", MODEL_RECORD);
    for (const text of ["{", "null", '{"version":2,"thresholdTokens":5}']) {
      for (const name of readdirSync(directory)) writeFileSync(join(directory, name), text);
      expect(new FileModelRecordStore(directory).readRecord(MODEL, "/a")).to.equal(undefined);
    }
  });

  it("keeps a record in memory if its directory can't be written", () => {
    const store = new FileModelRecordStore(join(createTempDirectory({ file: "" }), "file"));
    store.writeRecord(MODEL, "/a", MODEL_RECORD);
    expect(store.readRecord(MODEL, "/a").prices).to.eql(MODEL_RECORD.prices);
  });
});
