import { join } from "node:path";
import { expect } from "chai";
import { OLD_V1, V1, V2 } from "../host/support/hosts.js";
import { runNode } from "./child-process.js";
import { ROOT } from "./paths.js";

// In parallel mode, mocha's --fail-zero would fail each file without the tag, so this checks for empty selections.
describe("the tags of the real-host tests", () => {
  let titles;
  const filterByTag = (tag, { version }) =>
    titles.filter((title) => title.endsWith(tag) && title.includes(version));

  before(async () => {
    const mocha = join(ROOT, "node_modules", "mocha", "bin", "mocha.js");
    const args = [mocha, "--dry-run", "--reporter", "json", "build/test/host"];
    const { stdout } = await runNode(args, { cwd: ROOT, timeout: 120_000 });
    titles = JSON.parse(stdout).tests.map(({ fullTitle }) => fullTitle);
  });

  it("select every OpenCode version for npm test, and each current one for .ci/run", () => {
    for (const host of [OLD_V1, V1, V2]) expect(filterByTag(" @quick", host), host.version).not.to.be.empty;
    for (const host of [V1, V2]) expect(filterByTag(" @ci", host), host.version).not.to.be.empty;
  });

  it("have no host suffix in the final test titles", () => {
    expect(titles.filter((title) => /@\w+-\d$/.test(title))).to.eql([]);
  });
});
