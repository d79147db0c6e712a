import { expect } from "chai";
import { createSandbox } from "sinon";
import { encodePacket, decodePacket } from "../../../src/adapters/opencode/shared/tui-protocol.js";
import { Dashboard } from "../../../src/adapters/tui/dashboard.js";
import { formatRows } from "../../support/fake-tui.js";

const EMPTY_STATUS = { type: "status", sessionId: "a", status: { isPaused: false, isPruneRequested: false } };

describe("Dashboard", () => {
  const sinon = createSandbox();
  let clock;
  beforeEach(() => {
    clock = sinon.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  });
  afterEach(() => sinon.restore());

  function openDashboard(sessionId, send = sinon.stub().resolves()) {
    const host = {
      getSessionId: () => sessionId,
      sendPacket: send,
      showToast: sinon.spy(),
      onPacket: sinon.spy(),
      onReconnect: sinon.spy(),
    };
    const screen = { redraw: sinon.spy(), open: sinon.spy() };
    const dashboard = new Dashboard(host, screen);
    return {
      host,
      screen,
      dashboard,
      receive: host.onPacket.args[0][0],
      listRequestTypes: () => send.args.map(([sent]) => decodePacket("server", sent).type),
      renderSidebar: () => formatRows(dashboard.getSidebarRows("a")),
      runCommand: (command) =>
        dashboard
          .createCommands()
          .find(({ name }) => name === command)
          .run(),
    };
  }

  for (const [failure, send] of Object.entries({
    "nothing answers": () => sinon.stub().resolves(),
    "the host refuses": () => sinon.stub().rejects({ type: "rpc.unavailable" }),
    "the host throws": () => sinon.stub().throws(),
  })) {
    it(`reports a missing server plugin when ${failure}, and stops retrying`, () => {
      const { renderSidebar, screen } = openDashboard("a", send());
      clock.tick(4_000);
      expect(renderSidebar()).to.include("Loading");
      clock.tick(1_000);
      expect([renderSidebar().includes("server plugin is missing"), screen.redraw.callCount]).to.eql([
        true,
        1,
      ]);
      clock.tick(100_000);
      expect(clock.countTimers()).to.equal(0);
    });
  }

  it("recovers when a slow server plugin responds", () => {
    const { renderSidebar, receive } = openDashboard("a");
    clock.tick(20_000);
    receive(encodePacket("terminal", EMPTY_STATUS));
    expect(renderSidebar()).to.include("No request yet");
    expect(clock.countTimers()).to.equal(0);
  });

  it("sends a command once, since a second /dcp-pause would undo it", () => {
    const { runCommand, listRequestTypes } = openDashboard("a");
    runCommand("dcp-pause");
    clock.tick(100_000);
    expect(listRequestTypes().filter((type) => type === "pause")).to.have.length(1);
  });

  it("rejects commands without a server plugin, but opens /dcp to explain why", () => {
    const { runCommand, listRequestTypes, host, screen } = openDashboard("a");
    clock.tick(5_000);
    runCommand("dcp-prune");
    runCommand("dcp");
    expect(listRequestTypes()).to.not.include("prune");
    expect(host.showToast.args[0][1]).to.include("opencode.json");
    expect(formatRows(screen.open.args[0][1]())).to.include("opencode.json");
  });

  it("rejects commands when no session is open", () => {
    const { runCommand, listRequestTypes, host } = openDashboard(undefined);
    for (const command of ["dcp", "dcp-log", "dcp-pin", "dcp-prune", "dcp-pause"]) runCommand(command);
    expect([listRequestTypes(), host.showToast.callCount]).to.eql([["hello"], 5]);
  });

  it("requests an estimate only while the sidebar renders, once for each status, and one at a time", () => {
    const { receive, renderSidebar, listRequestTypes, host } = openDashboard("a");
    const report = {
      changes: { foldedOutputs: 3, loggedSteps: 0 },
      metrics: { rounds: [], deferralReason: "under-target" },
    };
    const request = () =>
      receive(
        encodePacket("terminal", {
          ...EMPTY_STATUS,
          status: { latest: { report, reportedPromptTokens: 9 } },
        }),
      );
    const answer = () => receive(encodePacket("terminal", { type: "estimate", sessionId: "a" }));
    const countEstimateRequestsAfter = (...actions) => {
      for (const action of actions) action();
      clock.tick(60_000);
      return listRequestTypes().filter((type) => type === "estimate").length;
    };
    expect(countEstimateRequestsAfter(request)).to.equal(0);
    expect(countEstimateRequestsAfter(renderSidebar)).to.equal(1);
    expect(countEstimateRequestsAfter(request, renderSidebar, request, renderSidebar)).to.equal(1);
    expect(countEstimateRequestsAfter(answer, renderSidebar)).to.equal(2);
    expect(countEstimateRequestsAfter(answer, renderSidebar)).to.equal(2);
    expect(
      countEstimateRequestsAfter(
        request,
        renderSidebar,
        () => host.onReconnect.yield(),
        request,
        renderSidebar,
      ),
    ).to.equal(3);
  });

  it("requests the status again after a reconnect", () => {
    const { host, listRequestTypes, receive } = openDashboard("a");
    receive(encodePacket("terminal", EMPTY_STATUS));
    host.onReconnect.yield();
    expect(listRequestTypes()).to.eql(["watch", "watch"]);
  });

  it("ignores the host's commands, its own requests and a truncated packet", () => {
    const { receive, renderSidebar } = openDashboard("a");
    for (const other of [
      "session.new",
      undefined,
      encodePacket("server", EMPTY_STATUS),
      encodePacket("terminal", EMPTY_STATUS).slice(0, -3),
    ])
      receive(other);
    expect(renderSidebar()).to.include("Loading");
  });

  it("ignores events from another protocol version, and reports the mismatch", () => {
    const { receive, renderSidebar } = openDashboard("a");
    receive(encodePacket("terminal", { ...EMPTY_STATUS, version: 1 }));
    expect(renderSidebar()).to.include("differ in version");
  });
});
