import "reflect-metadata/lite";
import { expect } from "chai";
import sinon from "sinon";
import { Uninstall } from "../../src/application/install/uninstall.js";

function createUninstall({ isConfirmed }) {
  const installation = {
    isInstalled: () => true,
    uninstall: sinon.spy(),
    listLoadedPlugins: () => ({ server: [], tui: [] }),
  };
  const handOver = { runForAllProjects: sinon.stub().resolves(true) };
  const output = { confirm: sinon.stub().resolves(isConfirmed), printLine: () => {} };
  const useCase = new Uninstall({ findHosts: sinon.stub().resolves([]) }, installation, handOver, output);
  return { useCase, removeFiles: installation.uninstall, handOver: handOver.runForAllProjects };
}

describe("Uninstall", () => {
  it("changes nothing if the user declines", async () => {
    const { useCase, removeFiles, handOver } = createUninstall({ isConfirmed: false });
    await useCase.run(undefined, true);
    expect([handOver.callCount, removeFiles.callCount]).to.eql([0, 0]);
  });

  it("hands sessions over before it removes files", async () => {
    const { useCase, removeFiles, handOver } = createUninstall({ isConfirmed: true });
    await useCase.run(undefined, true);
    sinon.assert.callOrder(handOver, removeFiles);
  });
});
