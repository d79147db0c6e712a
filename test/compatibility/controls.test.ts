import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { FileControlStore } from "../../src/adapters/controls/file-control-store.js";
import { ROOT, createTempDirectory } from "../support/paths.js";

describe("a stored controls file", () => {
  for (const number of [1, 2, 3]) {
    it(`of version ${number} loads completely, and is not rewritten until the next command`, () => {
      const text = readFileSync(
        join(ROOT, "test", "compatibility", "stored", `controls-${number}.json`),
        "utf8",
      );
      const { version, ...saved } = JSON.parse(text.replaceAll("callId", "pinId"));
      expect(version).to.equal(number);
      const directory = createTempDirectory({ "a.json": text });
      const notices = [];
      const openStore = () => new FileControlStore(directory, (message) => notices.push(message));

      const controls = openStore().read("a");
      expect(controls).to.eql({ pins: [], ...saved });
      expect(readFileSync(join(directory, "a.json"), "utf8")).to.equal(text);

      const pinned = { ...controls, pins: [...controls.pins, "9c01xyz2"] };
      openStore().update("a", () => pinned);
      expect([openStore().read("a"), notices]).to.eql([pinned, []]);
    });
  }
});
