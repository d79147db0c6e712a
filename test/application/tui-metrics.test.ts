import { expect } from "chai";
import { runCli } from "../support/child-process.js";
import { MODEL_LIMITS } from "../support/fake-hosts.js";
import { openTui, SERVERS } from "../support/fake-tui.js";
import * as v1 from "../support/v1-messages.js";

const OVERHEAD_TOKENS = 8_000;
const createPrices = (input) => ({
  input,
  output: 5 * input,
  cache: { read: input / 10, write: 1.25 * input },
});
const MODELS = {
  model: { ...MODEL_LIMITS, cost: {} },
  small: { ...MODEL_LIMITS, cost: createPrices(1) },
  large: { context: 1_000_000, output: 8_000, cost: createPrices(3) },
  twin: { context: 1_000_000, output: 8_000, cost: createPrices(30) },
};

/** Runs turns of `[model, reads]` through the plugin, with usage that matches the folded requests. */
async function runSession(...turns) {
  const server = await SERVERS["OpenCode 1"]({ limits: MODELS, settings: { debug: true } });
  const [history, roundSteps] = [[], []];
  let [folded, prompt] = [0, 0];
  for (const [model, reads] of turns) {
    history.push(v1.createUserMessage("Go on.", { model }));
    for (let read = 0; read < reads; read++) {
      const { length } = await server.sendRequest(history);
      if (length > folded) roundSteps.push(history.length);
      const cached = read === 0 || length > folded ? 0 : prompt;
      [folded, prompt] = [length, OVERHEAD_TOKENS + server.getStatistics().estimatedAfter];
      const tokens = { input: 0, output: 30, reasoning: 0, cache: { read: cached, write: prompt - cached } };
      const cost =
        ((MODELS[model].cost?.input ?? 0) * (30 * 5 + cached / 10 + (prompt - cached) * 1.25)) / 1e6;
      const info = { providerID: "p", modelID: model, tokens, cost };
      history.push(v1.createResponse(v1.createReadCall(`f${history.length}.ts`, 2_500), info));
    }
  }
  server.storeHistory(history);
  await server.finishStep(prompt);
  const tui = openTui(server);
  tui.runCommand("dcp");
  const details = await tui.waitForDialog("No plugin");
  return { history, roundSteps, folded, details, sidebar: await tui.waitForSidebar("tokens sent") };
}

const getRowCells = ({ details }, name) =>
  new RegExp(`^${name}.*?  (.*?) *$`, "m").exec(details)[1].split(/ {2,}/);
const getDollars = (session, name) => Number(getRowCells(session, name)[0].slice(1));

describe("the TUI's metrics", () => {
  it("match `replay` for a long session's saving and compaction count", async () => {
    const session = await runSession(["model", 110]);
    const { stdout } = await runCli(
      ["replay", "-", "--json", "--window", "100000", "--output-limit", "8000", "--cache", "claude"],
      { input: JSON.stringify(session.history) },
    );
    const { none, standard, lean } = JSON.parse(stdout).total;
    expect([none.summaries > 1, standard.summaries]).to.eql([true, 0]);
    expect(session.sidebar)
      .to.include(`folded in ${session.roundSteps.length} rounds`)
      .and.include(` no plugin\nand ${none.summaries} compactions fewer`);
    const parseRatio = (text, opening) => {
      const [, percent = 0, direction] = new RegExp(`${opening} (?:(\\d+)% (less|more)|the same)`).exec(text);
      return 1 + (direction === "less" ? -percent : +percent) / 100;
    };
    expect(parseRatio(session.sidebar, "Est. cost")).to.equal(parseRatio(session.details, "Est. cost"));
    // The TUI's costs include output tokens, which are the same under every policy.
    expect(parseRatio(session.details, "Est. cost")).to.be.closeTo(standard.relativeCost, 0.03);
    expect(parseRatio(session.details, "would have cost")).to.be.closeTo(lean.relativeCost, 0.02);
    expect(session.details).to.include("Guessed: the prices of p/model.");
  });

  for (const turns of [
    [
      ["large", 70],
      ["small", 1],
    ],
    [
      ["large", 70],
      ["small", 30],
    ],
    [
      ["small", 40],
      ["large", 40],
      ["small", 2],
    ],
  ]) {
    it(`list no round at a step that had none: ${turns.join("; ")}`, async () => {
      const { sidebar, details, folded, roundSteps } = await runSession(...turns);
      expect(sidebar).to.match(new RegExp(`^${folded} old outputs folded$`, "m"));
      expect(details).to.include("folded at once when the model or the settings changed");
      const listed = [...details.matchAll(/^Step (\d+):/gm)].map(([, step]) => Number(step));
      expect(roundSteps).to.include.members(listed);
    });
  }

  it("show no folds once a larger window has undone them", async () => {
    const { sidebar, details } = await runSession(["small", 40], ["large", 1]);
    expect(sidebar).to.include("Nothing folded");
    expect(details).to.not.include("Rounds");
  });

  it("price past requests with the window and prices that applied to them", async () => {
    const before = await runSession(["large", 90]);
    const smaller = await runSession(["large", 90], ["small", 1]);
    expect(getRowCells(smaller, "No plugin").at(-1)).to.equal("1 compaction");
    expect(getDollars(smaller, "No plugin") - getDollars(before, "No plugin")).to.be.within(0, 0.5);

    // One request of about 240,000 tokens, uncached, at $37.50 a million.
    const costlier = await runSession(["large", 90], ["twin", 1]);
    expect(getDollars(costlier, "No plugin") - getDollars(before, "No plugin")).to.be.within(8, 10);
  });
});
