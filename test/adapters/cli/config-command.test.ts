import { expect } from "chai";
import { runCli } from "../../support/child-process.js";
import { createTempDirectory } from "../../support/paths.js";

const runConfigCommand = (settings, env = {}) =>
  runCli(["config"], { cwd: createTempDirectory({ ".opencode/dcp.json": JSON.stringify(settings) }), env });

describe("opencode-dcp config", () => {
  it("distinguishes a profile's default from a global default", async () => {
    expect((await runConfigCommand({ profile: "lean" })).stdout)
      .to.match(/profile +│ "lean" +│ .*dcp\.json/)
      .and.to.match(/minimumSavingsTokens +│ 128 +│ lean profile/)
      .and.to.match(/models +│ \{\} +│ default/);
  });

  it("lists the entries of models in order, as plain text", async () => {
    const models = { "b/*": { profile: "lean" }, "a/\u001B[2J*": { dtc: { targetRatio: 0.5 } } };
    const { code, stdout } = await runConfigCommand({ models });
    expect(code).to.equal(0);
    expect(stdout).to.match(/b\/\* +│ profile +│ "lean" +│ .*dcp\.json.*\n.*dtc\.targetRatio +│ 0\.5/);
    expect(stdout).not.to.include("\u001B");
  });

  it("lists the entries of agents after those of models", async () => {
    const settings = { agents: { plan: { profile: "standard" } }, models: { "p/*": { profile: "lean" } } };
    expect((await runConfigCommand(settings)).stdout).to.match(
      /models +│ p\/\* .*\n.*agents +│ plan +│ profile +│ "standard"/,
    );
  });

  it("respects OPENCODE_DISABLE_PROJECT_CONFIG", async () => {
    const { stdout } = await runConfigCommand({ debug: true }, { OPENCODE_DISABLE_PROJECT_CONFIG: "1" });
    expect(stdout).to.match(/debug +│ false +│ default/);
  });
});
