import { expect } from "chai";
import { OLD_V1 } from "./hosts.js";

/**
 * A title that ends in `@quick` runs in `npm test`, and one in `@ci` in `.ci/run`. Any other runs in
 * `npm run test:full` alone. With `-1` or `-2` after it, the tag holds only on the current OpenCode of that number.
 */
export const resolveTitleTag = (host, title) =>
  title.replace(/( @\w+)-(\d)$/, (_, tag, major) =>
    host !== OLD_V1 && host.major === Number(major) ? tag : "",
  );

/** Declares each of `scenarios`, a function of the host, as a test on each of `hosts`. */
export function describeOnHosts(hosts, subject, scenarios) {
  for (const host of hosts) {
    describe(`real OpenCode ${host.version}, ${subject}`, function () {
      this.timeout(300_000);
      for (const [title, scenario] of Object.entries(scenarios))
        it(resolveTitleTag(host, title), () => scenario(host));
    });
  }
}

const createRequestFormatter = (run) => (request) =>
  `request ${run.requests.indexOf(request)}: ${request.isCompaction ? "a compaction" : "a step"} of ${request.tokens} tokens ${request.violations.join("; ")}`;

/** Expects that `run` finished and that the provider accepted every request. */
export function expectFinished(run) {
  const rejected = run.rejected.map(createRequestFormatter(run));
  expect(rejected, `rejected ${rejected.slice(0, 3).join(", ")}`).to.be.empty;
  expect(run.finished, `finished, with this log:\n${run.log.slice(-1_000)}\n`).to.equal(true);
}

export function expectFinishedWithoutCompaction(run) {
  expectFinished(run);
  const compactions = run.compactions.map(createRequestFormatter(run));
  expect(compactions, compactions.join(", ")).to.be.empty;
}
