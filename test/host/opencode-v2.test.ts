import { expect } from "chai";
import { createText } from "../support/text.js";
import { V2 } from "./support/hosts.js";
import { createModelLimit, withSandbox } from "./support/sandbox.js";
import { EAGER, isFolded, createReadingTask } from "./support/tasks.js";

describe(`real OpenCode ${V2.version}, beyond the shared scenarios`, function () {
  this.timeout(300_000);

  it("keeps a command that timed out or went to the background, and distinguishes parallel commands", async () => {
    const settings = { dtc: { ...EAGER.dtc, minimumSavingsTokens: 1 } };
    const script = [
      V2.shell("cat big.ts; sleep 5", { timeout: 500 }),
      V2.shell("cat big.ts", { background: true }),
      [V2.shell("cat big.ts; exit 3"), V2.shell("cat big.ts")],
      V2.read("big.ts"),
    ];
    await withSandbox(V2, { files: { "big.ts": createText(900) }, settings }, async (sandbox) => {
      const { last } = await sandbox.run(script);
      expect(last.outputs.map(isFolded)).to.eql([false, false, false, true, false]);
    });
  });

  it("reads the project's own dcp.jsonc, where bash is an alias of shell", async () => {
    const files = {
      "big.ts": createText(900),
      ".opencode/dcp.jsonc": '{ "dtc": { "protectedTools": ["bash"] } }',
    };
    await withSandbox(V2, { files, settings: EAGER }, async (sandbox) => {
      const { last } = await sandbox.run([V2.shell("cat big.ts"), V2.read("big.ts"), V2.read("big.ts")]);
      expect(last.outputs.map(isFolded)).to.eql([false, true, false]);
    });
  });

  it("folds before the host compacts, on a small window with the highest ratio", async () => {
    const { files, script } = createReadingTask(V2, 30, 900);
    const settings = { dtc: { targetRatio: 1, protectRecentTokens: 0 } };
    await withSandbox(
      V2,
      { files, settings, models: { model: createModelLimit(40_000, 2_000) } },
      async (sandbox) => {
        const { compactions, last } = await sandbox.run(script);
        expect(compactions).to.be.empty;
        expect(last.folded).to.be.above(0);
      },
    );
  });
});
