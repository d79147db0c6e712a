import { join } from "node:path";
import { expect } from "chai";
import { searchProject } from "../../../src/adapters/config/settings-search.js";
import { readEnvironment } from "../../../src/adapters/environment/environment.js";
import { createTempDirectory } from "../../support/paths.js";

const [IN_HOME, ABOVE, IN_REPO] = ["", "work/", "work/repo/"].map(
  (directory) => `${directory}.opencode/dcp.jsonc`,
);

/** Runs each search from a package of a repository in the home directory. Returns [file, warning count]. */
function runSearches(files, variables = {}) {
  const home = createTempDirectory(
    Object.fromEntries([...files, "work/repo/.git"].map((file) => [file, ""])),
  );
  const environment = { ...readEnvironment(variables), home };
  const directory = join(home, "work", "repo", "pkg");
  const findName = (path) => files.find((name) => join(home, name) === path);
  const runSearch = (location) => {
    const { file, ignoredFile } = searchProject(environment, { directory, ...location });
    return [findName(file), ignoredFile ? 1 : 0];
  };
  return {
    v1: runSearch({ host: "v1", worktree: join(home, "work", "repo") }),
    v2: runSearch({ host: "v2" }),
    command: runSearch({ host: "cli" }),
  };
}

describe("searchProject", () => {
  it("finds the nearest settings file, including the worktree's own", () => {
    const expected = [IN_REPO, 0];
    expect(runSearches([IN_HOME, ABOVE, IN_REPO])).to.eql({ v1: expected, v2: expected, command: expected });
  });

  it("stops at the worktree on OpenCode 1, and warns about the ignored file", () => {
    expect(runSearches([ABOVE])).to.eql({ v1: [undefined, 1], v2: [ABOVE, 0], command: [ABOVE, 1] });
  });

  it("finds ~/.opencode, which both hosts read", () => {
    const expected = [IN_HOME, 0];
    expect(runSearches([IN_HOME])).to.eql({ v1: expected, v2: expected, command: expected });
    expect(runSearches([IN_HOME, IN_REPO], { OPENCODE_DISABLE_PROJECT_CONFIG: "1" }).v1).to.eql(expected);
  });

  for (const [variables, v1, v2] of [
    [{ OPENCODE_DISABLE_PROJECT_CONFIG: "1" }, undefined, undefined],
    [{ OPENCODE_DISABLE_PROJECT_CONFIG: "TRUE" }, undefined, undefined],
    [{ OPENCODE_DISABLE_PROJECT_CONFIG: "0" }, IN_REPO, IN_REPO],
    [{ OPENCODE_CONFIG_PROJECT_DISABLE: "true" }, IN_REPO, undefined],
    [{ OPENCODE_CONFIG_PROJECT_DISABLE: "0", OPENCODE_DISABLE_PROJECT_CONFIG: "1" }, undefined, IN_REPO],
  ]) {
    it(`mirrors each host with ${JSON.stringify(variables)}`, () => {
      expect(runSearches([IN_REPO], variables)).to.deep.include({ v1: [v1, 0], v2: [v2, 0] });
    });
  }
});
