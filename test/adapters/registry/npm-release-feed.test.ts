import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "chai";
import sinon from "sinon";
import { runNode } from "../../support/child-process.js";
import { ROOT, createTempDirectory } from "../../support/paths.js";
import { createPackument, getPublishedBuild, REPOSITORY } from "../../support/published-build.js";

/** Starts the built plugin in a process that exits at the first toast, or after `timeoutMs`. */
async function startWithRegistry(respond, timeoutMs, build = getPublishedBuild()) {
  const server = createServer(respond);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const registry = `http://127.0.0.1:${server.address().port}/mirror`;
  // Users configure a registry in the .npmrc of their home directory.
  const home = createTempDirectory({ ".npmrc": `registry=${registry}\n` });
  const script = `
    const { default: plugin } = await import(${JSON.stringify(pathToFileURL(join(build, "dist", "index.js")).href)});
    const timer = setTimeout(() => {
      const sockets = process.getActiveResourcesInfo().filter((kind) => kind.startsWith("TCP"));
      console.log("sockets holding the process:", sockets.length);
    }, ${timeoutMs});
    const showToast = ({ body }) => { console.log(body.message); clearTimeout(timer); };
    await plugin.server({ directory: ".", client: { app: { log() {} }, tui: { showToast } } });`;
  try {
    return await runNode(["--input-type=module", "-e", script], { env: { HOME: home, USERPROFILE: home } });
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

const serveLatest =
  (version, repository = REPOSITORY) =>
  (request, response) => {
    const isAbbreviated = request.headers.accept.includes("install-v1");
    if (request.url === "/mirror/opencode-dcp")
      response.end(createPackument(version, isAbbreviated ? undefined : repository));
    else response.writeHead(404).end();
  };

describe("the update notice", () => {
  it("comes from the registry in the user's npm config", async () => {
    expect((await startWithRegistry(serveLatest("99.0.0"), 20_000)).stdout).to.include("99.0.0 is available");
  });

  it("queries no registry in a build without a repository field", async () => {
    const respond = sinon.spy(serveLatest("99.0.0"));
    expect((await startWithRegistry(respond, 1_000, ROOT)).stdout).to.equal(
      "sockets holding the process: 0\n",
    );
    expect(respond.callCount).to.equal(0);
  });

  for (const [title, respond] of Object.entries({
    "an older version": serveLatest("0.0.1"),
    "a stranger's package of the same name": serveLatest("99.0.0", {
      url: "git+https://git.example/other/dcp.git",
    }),
    "a package that names no repository": serveLatest("99.0.0", null),
    "a version that is none": serveLatest("new!"),
    "an error page": (_request, response) => response.writeHead(500).end("<html>"),
    "a registry that never answers": () => {},
  })) {
    it(`is absent for ${title}, and doesn't keep the process alive`, async () => {
      expect(await startWithRegistry(respond, 1_000)).to.eql({
        code: 0,
        stdout: "sockets holding the process: 0\n",
        stderr: "",
      });
    });
  }
});
