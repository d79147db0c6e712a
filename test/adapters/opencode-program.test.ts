import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { OpencodeProgram } from "../../src/adapters/opencode-program/opencode-program.js";
import { createTempDirectory } from "../support/paths.js";

const MODELS = { data: [{ providerID: "local", id: "model", limit: { context: 64_000, output: 8_000 } }] };

/** Queries a model's context window from an OpenCode 2 that fails `failureCount` times with `status`. */
async function queryAfterFailures(failureCount, status) {
  const opencode = `#!/bin/sh
if [ "$1" = --version ]; then echo 2.2.5; exit; fi
printf . >> "$0.tries"
if [ $(wc -c < "$0.tries") -le ${failureCount} ]; then echo "HTTP ${status}" >&2; exit 1; fi
echo '${JSON.stringify(MODELS)}'
`;
  const file = join(createTempDirectory({ opencode }), "opencode");
  chmodSync(file, 0o755);
  const answer = await (
    await OpencodeProgram.detect(file)
  )
    .getModelInfo({ providerId: "local", modelId: "model" })
    .then(
      ({ limits }) => limits.context,
      ({ message }) => message,
    );
  return { answer, tries: readFileSync(`${file}.tries`).length };
}

describe("OpencodeProgram", () => {
  it("retries while OpenCode 2 is starting", async () => {
    expect(await queryAfterFailures(2, "503 Service Unavailable")).to.eql({ answer: 64_000, tries: 3 });
  });

  it("fails after four attempts, and immediately on any other error", async () => {
    expect(await queryAfterFailures(9, 503)).to.eql({ answer: "OpenCode says: HTTP 503", tries: 4 });
    expect(await queryAfterFailures(9, 500)).to.eql({ answer: "OpenCode says: HTTP 500", tries: 1 });
  });
});
