import { setImmediate as settled } from "node:timers/promises";
import { expect } from "chai";
import sinon from "sinon";
import { Notifier } from "../../src/application/notifier.js";
import { LiveSettings } from "../../src/application/settings/live-settings.js";
import { createArray } from "../support/text.js";

async function startNotifier({ settings = {}, notices = [], findNewerVersion = sinon.stub().resolves() }) {
  const reporter = { log: sinon.spy(), showToast: sinon.spy() };
  const layers = { readLayers: () => [{ source: "file", values: settings, overrides: [], notices }] };
  const notifier = new Notifier(new LiveSettings(layers, new Map()), reporter, {
    findNewerVersion: findNewerVersion,
  });
  notifier.announceStartup();
  await settled();
  return { notifier, ...reporter };
}

describe("Notifier", () => {
  it("announces a newer version", async () => {
    const { log, showToast } = await startNotifier({ findNewerVersion: sinon.stub().resolves("9.0.0") });
    expect(showToast.args).to.eql([["info", "opencode-dcp 9.0.0 is available. Nothing was installed."]]);
    expect(log.args).to.eql(showToast.args);
  });

  it("is silent when there is no newer version, or the check fails", async () => {
    for (const findNewerVersion of [sinon.stub().resolves(), sinon.stub().rejects()]) {
      const { notifier, log, showToast } = await startNotifier({ findNewerVersion });
      notifier.repeatStartupToasts();
      expect([findNewerVersion.callCount, log.callCount, showToast.callCount]).to.eql([1, 0, 0]);
    }
  });

  it("skips the update check when autoUpdate or the plugin is off", async () => {
    const findNewerVersion = sinon.stub();
    for (const settings of [{ autoUpdate: false }, { enabled: false }])
      await startNotifier({ settings, findNewerVersion });
    expect(findNewerVersion.called).to.equal(false);
  });

  it("limits the notices sent to the host for a file with many invalid keys", async () => {
    const { log, showToast } = await startNotifier({
      notices: createArray(5_000, (index) => ({ message: `key ${index}` })),
    });
    expect(log.callCount).to.equal(51);
    expect(showToast.args).to.eql([
      ["warn", "key 0\nkey 1\nkey 2\n4997 more; `opencode-dcp config` lists them all."],
    ]);
  });

  it("repeats startup toasts only once", async () => {
    const { notifier, showToast } = await startNotifier({ notices: [{ message: "bad key" }] });
    notifier.repeatStartupToasts();
    notifier.repeatStartupToasts();
    expect(showToast.args).to.eql(createArray(2, () => ["warn", "bad key"]));
  });
});
