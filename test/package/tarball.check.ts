import { execSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { runNode } from "../support/child-process.js";
import { ROOT } from "../support/paths.js";
import { installTarball, packTarball } from "../support/tarball.js";
import { createHistory, createReadCalls } from "../support/v1-messages.js";

const TYPED_USE = `
import { createDcp, type Strategy } from "opencode-dcp";
import plugin from "opencode-dcp/server";
const largest: Strategy = { name: plugin.id, choose: ({ candidates }) => candidates.filter(({ tokens }) => tokens > 9) };
export default createDcp({ strategies: [largest] });
// @ts-expect-error a strategy needs choose()
createDcp({ strategies: [{ name: "none" }] });
`;

describe("the packed tarball", () => {
  let files;
  let project;
  const readShippedFile = (file) => readFileSync(join(project, "node_modules", "opencode-dcp", file), "utf8");

  before(() => {
    const packed = packTarball();
    files = packed.files;
    project = installTarball(packed.tarball, {
      "use.ts": TYPED_USE,
      "session.json": JSON.stringify(createHistory(createReadCalls(3))),
    });
  });

  it("contains only the bundles, types, example and manual", () => {
    expect(files.filter((file) => !/^(docs|dist\/chunks)\//.test(file))).to.have.members([
      ..."index.js index.d.ts api.js api.d.ts application/extensions.d.ts cli.js tui.js report-page.js THIRD-PARTY-NOTICES.txt"
        .split(" ")
        .map((file) => `dist/${file}`),
      ..."config/dcp.jsonc dcp.schema.json package.json LICENSE README.md README.zh-CN.md ARCHITECTURE.md".split(
        " ",
      ),
    ]);
  });

  it("has a licence notice for each bundled library", () => {
    const bundles = files
      .filter((file) => file.endsWith(".js"))
      .map(readShippedFile)
      .join("\n");
    const bundled = [...bundles.matchAll(/^\/\/ .*node_modules\/((?:@[^/]+\/)?[^/]+)\//gm)].map(
      ([, name]) => name,
    );
    const licensedNames = readShippedFile("dist/THIRD-PARTY-NOTICES.txt")
      .split("\n-----\n\n")
      .map((notice) => notice.split(" ")[0]);
    expect(bundled).to.include.members(["tsyringe", "reflect-metadata", "class-validator", "jsonc-parser"]);
    expect(licensedNames).to.include.members([...new Set(bundled), "chart.js"]);
    expect(readShippedFile("LICENSE")).to.include("GNU AFFERO GENERAL PUBLIC LICENSE");
  });

  it("installs no peer, and loads in plain Node", async () => {
    expect(readdirSync(join(project, "node_modules")).filter((name) => !name.startsWith("."))).to.eql([
      "opencode-dcp",
    ]);
    const script = `
      const [api, server] = await Promise.all([import("opencode-dcp"), import("opencode-dcp/server")]);
      console.log(Object.keys(api).join(), Object.keys(server).join(), Object.keys(server.default).join());`;
    expect((await runNode(["--input-type=module", "-e", script], { cwd: project })).stdout).to.equal(
      "createDcp,runReplay default id,server,setup\n",
    );
  });

  it("has types that check without its peer", () => {
    const compiler = join(ROOT, "node_modules", "typescript", "bin", "tsc");
    const { status, stdout } = spawnSync(
      process.execPath,
      [compiler, "--noEmit", "--strict", "--module", "nodenext", "use.ts"],
      { cwd: project, encoding: "utf8" },
    );
    expect({ status, stdout }).to.eql({ status: 0, stdout: "" });
  });

  it("provides a working opencode-dcp command", () => {
    const output = execSync("npm exec --offline -- opencode-dcp replay session.json --html report.html", {
      cwd: project,
      encoding: "utf8",
    });
    expect(output).to.include("Your settings");
    expect(readFileSync(join(project, "report.html"), "utf8")).to.include(
      readShippedFile("dist/report-page.js"),
    );
  });
});
