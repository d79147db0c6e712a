import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "chai";
import { ROOT } from "../support/paths.js";
import { createPackument, getPublishedBuild, REPOSITORY } from "../support/published-build.js";
import { OLD_V1, V1, V2 } from "./support/hosts.js";
import { withSandbox } from "./support/sandbox.js";

/** Merges the result of `change` into the environment with which `sandbox` starts the host. */
function overrideEnvironment(sandbox, change) {
  const original = sandbox.getEnvironment.bind(sandbox);
  sandbox.getEnvironment = async (plugins) => {
    const variables = await original(plugins);
    return { ...variables, ...change(variables) };
  };
}

function createPluginOptionsOverride(host, options) {
  return ({ OPENCODE_CONFIG_CONTENT }) => {
    const config = JSON.parse(OPENCODE_CONFIG_CONTENT);
    if (host.major === 1) config.plugin = [[pathToFileURL(ROOT).href, options]];
    else config.plugins.at(-1).options = options;
    return { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) };
  };
}

for (const host of [OLD_V1, V1, V2]) {
  describe(`settings on real OpenCode ${host.version}`, function () {
    this.timeout(300_000);

    it("take the entry's options, and a file above the worktree only where the host would", async () => {
      const files = { ".opencode/dcp.jsonc": '{ "fromAbove": 1 }', "repo/a.txt": "" };
      await withSandbox(host, { files }, async (sandbox) => {
        sandbox.project = join(sandbox.project, "repo");
        execFileSync("git", ["init", "--quiet"], { cwd: sandbox.project });
        overrideEnvironment(sandbox, createPluginOptionsOverride(host, { fromOptions: 1 }));
        const { log } = await sandbox.run([]);
        expect(log).to.match(/options in opencode\.json: \\?"fromOptions/);
        expect(log.includes("fromAbove")).to.equal(host.major === 2);
        expect(log.includes("above the git worktree")).to.equal(host.major === 1);
      });
    });

    if (host === OLD_V1) return;
    it("report a newer version from the configured registry", async () => {
      const registry = createServer((_request, response) =>
        response.end(createPackument("99.0.0", REPOSITORY)),
      );
      await once(registry.listen(0, "127.0.0.1"), "listening");
      try {
        await withSandbox(host, { settings: { autoUpdate: true } }, async (sandbox) => {
          overrideEnvironment(sandbox, () => ({
            npm_config_registry: `http://127.0.0.1:${registry.address().port}`,
          }));
          const { log } = await sandbox.run([host.shell("sleep 1")], { plugins: [getPublishedBuild()] });
          expect(log).to.include("opencode-dcp 99.0.0 is available");
        });
      } finally {
        registry.close();
      }
    });
  });
}
