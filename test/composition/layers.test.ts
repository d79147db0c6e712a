import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { runNode } from "../support/child-process.js";
import { ROOT, createTempDirectory } from "../support/paths.js";

const formatImport = (source, name = "x") => `export { ${name} } from "${source}";`;

const ALLOWED = {
  "domain/planning/down.ts": formatImport("../work-log/layout.js"),
  "domain/a/port.ts": formatImport("../ports/model-catalog.js"),
  "domain/inject.ts": formatImport("tsyringe", "inject"),
  "application/a/domain.ts": formatImport("../../domain/planning/planner.js"),
  "application/ports/domain.ts": formatImport("../../domain/planning/planner.js"),
  "adapters/a/io.ts": formatImport("node:fs"),
};
const REJECTED = {
  "domain/history/up.ts": formatImport("../projection/plan.js"),
  "domain/ports/up.ts": formatImport("../budget/prices.js"),
  "domain/budget/beside.ts": formatImport("../protection/pin-index.js"),
  "domain/work-log/up.ts": formatImport("../planning/planner.js"),
  "domain/planning/io.ts": formatImport("node:fs"),
  "domain/io.ts": formatImport("node:fs"),
  "domain/clock.ts": "export const now = Date.now();",
  "domain/container.ts": formatImport("tsyringe", "container"),
  "domain/use-case.ts": formatImport("../application/notifier.js"),
  "domain/a/adapter.ts": formatImport("../../adapters/opencode/shared/shapes.js"),
  "domain/entry.ts": formatImport("../index.js"),
  "application/library.ts": formatImport("zod/mini"),
  "application/a/planner-internals.ts": formatImport("../../domain/planning/rounds.js"),
  "application/adapter.ts": formatImport("../adapters/opencode/shared/shapes.js"),
  "application/a/root.ts": formatImport("../../composition/engine.js"),
  "application/ports/use-case.ts": formatImport("../project/request-projector.js"),
  "domain/hen.ts": 'import type { Egg } from "./egg.js"; export type Hen = Egg[];',
  "domain/egg.ts": 'import type { Hen } from "./hen.js"; export type Egg = Hen[];',
  "adapters/a/root.ts": formatImport("../../composition/engine.js"),
  "adapters/a/peer.ts": formatImport("@opencode-ai/plugin"),
};

describe("the linter", () => {
  it("rejects only imports that violate a layer or create a cycle", async () => {
    const sources = Object.entries({ ...ALLOWED, ...REJECTED }).map(([file, code]) => [`src/${file}`, code]);
    const config = readFileSync(join(ROOT, ".oxlintrc.json"));
    const cwd = createTempDirectory({ ".oxlintrc.json": config, ...Object.fromEntries(sources) });
    const linter = join(ROOT, "node_modules", "oxlint", "bin", "oxlint");
    const { stdout } = await runNode([linter, "--format", "json", "src"], { cwd });
    const rejected = JSON.parse(stdout)
      .diagnostics.filter(({ code }) => /no-restricted|no-cycle/.test(code))
      .map(({ filename }) => filename.slice("src/".length));
    expect([...new Set(rejected)]).to.have.members(Object.keys(REJECTED));
  });
});
