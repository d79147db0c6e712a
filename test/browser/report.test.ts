import { join } from "node:path";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { expect } from "chai";
import { chromium } from "playwright-core";
import which from "which";
import { createBilledMessages, removeInRounds } from "../support/billed-sessions.js";
import { runCli } from "../support/child-process.js";
import { createTempDirectory } from "../support/paths.js";
import { TestDatabase } from "../support/session-database.js";
import { createText, createArray } from "../support/text.js";
import {
  createBashCall,
  createHistory,
  createReadCall,
  createReadCalls,
  createToolCall,
} from "../support/v1-messages.js";

const HTML_INJECTION = `</script>"'><img src=x onerror=document.title=1>`;
const LONG_COMMAND = `echo ${"very long ".repeat(200)}needle`;
const BROWSERS = [process.env.CHROME_PATH, "chromium", "chromium-browser", "google-chrome"];

const createExport = (title, steps) => JSON.stringify({ info: { title }, messages: createHistory(steps) });
const FILES = {
  "in/1.json": createExport(HTML_INJECTION, [
    createBashCall(HTML_INJECTION, 1),
    createToolCall(HTML_INJECTION, {}, createText(4_000)),
    createReadCall("C:\\Users\\Zoë\\src\\main.ts", 2_500),
    createBashCall(LONG_COMMAND, 0, 5),
    ...createReadCalls(80, 2_500),
  ]),
  "in/2.json": createExport(
    "Failing tests",
    createArray(100, () => createBashCall("npm test", 1, 2_500)),
  ),
  "in/3.json": createExport("A small one", [
    createReadCall("a.ts"),
    createToolCall("edit", { filePath: "b.ts" }, "ok"),
  ]),
  ...Object.fromEntries(
    createArray(40, (index) => [
      `list/${index}.json`,
      createExport(`Session ${index}`, createReadCalls(30, 10)),
    ]),
  ),
  "long.json": createExport("Long", createReadCalls(260, 2_500)),
  "a.jsonc": '{ "dtc": { "targetRatio": 0.5 } }',
  "b.jsonc": '{ "dtc": { "targetRatio": 0.6 } }',
  "off/opencode/dcp.jsonc": '{ "enabled": false }',
};

/** Returns the CSS color `variables` that fill at most 50 pixels of `canvas`. */
function findMissingColors(canvas, variables) {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return variables.filter((variable) => {
    const hex = getComputedStyle(canvas).getPropertyValue(variable);
    const color = hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    const isMatchingPixel = (_, index) =>
      index % 4 === 0 && color.every((value, at) => data[index + at] === value);
    return data.filter(isMatchingPixel).length <= 50;
  });
}

describe("the HTML report in Chromium", function () {
  this.timeout(240_000);
  const cwd = createTempDirectory(FILES);
  let browser;

  before(async () => {
    const executablePath = BROWSERS.map((name) => name && which.sync(name, { nothrow: true })).find(Boolean);
    if (!executablePath) throw new Error("Install Chromium, or set CHROME_PATH.");
    for (const line of [
      "in --html many.html",
      "in/1.json --html one.html",
      "list --html list.html",
      "long.json --html long.html --config a.jsonc --config b.jsonc",
    ])
      expect((await runCli(["replay", ...line.split(" ")], { cwd })).code).to.equal(0);
    const env = { XDG_CONFIG_HOME: join(cwd, "off") };
    expect((await runCli(["replay", "in/2.json", "--html", "off.html"], { cwd, env })).code).to.equal(0);
    using database = new TestDatabase();
    for (const [index, title] of [HTML_INJECTION, "Pruned late"].entries()) {
      const getRemovedTokens = index === 0 ? removeInRounds : (request) => (request >= 28 ? 20_000 : 0);
      const messages = createBilledMessages(70 - 40 * index, {
        getRemovedTokens,
        startMs: 1e12 + index * 1e8,
      });
      database.addV1Session(`ses_${index}`, messages, { title, directory: `/${title}` });
    }
    const statsOptions = { cwd, env: { OPENCODE_DB: database.file } };
    expect((await runCli(["stats", "--html", "stats.html"], statsOptions)).code).to.equal(0);
    browser = await chromium.launch({
      executablePath,
      args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
    });
  });

  after(() => browser?.close());

  /** Opens `address`, runs `use`, and asserts that the page loaded nothing else and logged no error. */
  async function withPage(address, use, options = {}) {
    const page = await browser.newPage({ offline: true, ...options });
    const [requests, errors] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => errors.push(message.text()));
    await page.goto(new URL(address, pathToFileURL(join(cwd, "/"))).href);
    await use(page);
    expect({ requests: requests.length, errors }).to.eql({ requests: 1, errors: [] });
    await page.close();
  }

  const getVisibleTexts = (page, selector) => page.locator(`${selector} >> visible=true`).allInnerTexts();

  it("of `stats` lists days, projects and sessions, and links a session to its explanation", () =>
    withPage("stats.html", async (page) => {
      expect(await page.locator(".advice").innerText()).to.match(
        /^2 sessions: 100 requests, \$[^]*% less than no plugin/,
      );
      expect(await getVisibleTexts(page, "thead th:first-child")).to.eql([
        "Day",
        "Project",
        "Model",
        "Cause",
        "Session",
      ]);
      expect(await page.locator(".bar").count()).to.equal(4);
      expect(await getVisibleTexts(page, ".index a")).to.eql([HTML_INJECTION, "Pruned late"]);
      await page.getByRole("button", { name: "Spent" }).last().click();
      await page.locator(".index a").first().click();
      expect(await page.locator(".session:target").innerText()).to.match(
        /Pruned late[^]*% more than[^]*broke the cache/,
      );
      expect(await page.title()).to.equal("opencode-dcp stats");
    }));

  it("has the advice and the settings on top, and the index before any session", () =>
    withPage("many.html", async (page) => {
      const headings = [
        "What should I use?",
        "What was compared?",
        "How do they compare?",
        "Where does the cost go?",
        "Which sessions gain?",
      ];
      expect(await getVisibleTexts(page, "h2")).to.eql(headings);
      expect(await page.locator(".advice").innerText()).to.match(
        /^What should I use[^]*With your settings[^]*"profile": "lean"/,
      );
    }));

  it("sorts the index, and navigates to a session and back, by keyboard alone", () =>
    withPage("many.html", async (page) => {
      const pressKeys = async (...keys) => {
        for (const key of keys) await page.keyboard.press(key);
      };
      const adviceLinkCount = await page.locator(".advice a").count();
      await pressKeys(...createArray(adviceLinkCount + 3, () => "Tab"), "Enter");
      expect(await getVisibleTexts(page, ".index a")).to.eql([
        "A small one",
        HTML_INJECTION,
        "Failing tests",
      ]);
      await pressKeys("Enter");
      expect(await getVisibleTexts(page, ".index a")).to.eql([
        "Failing tests",
        HTML_INJECTION,
        "A small one",
      ]);
      await pressKeys("Tab", "Tab", "Tab", "Tab", "Enter");
      await page.locator("#session-2").waitFor();
      expect(await getVisibleTexts(page, ".session h2")).to.eql(["Failing tests"]);
      await page.locator("#session-2 canvas[width]").waitFor();
      await pressKeys("Tab", "Enter");
      await page.locator("#session-2").waitFor({ state: "hidden" });
    }));

  it("finds a call in any session, by either slash or the end of a long command", () =>
    withPage("many.html", async (page) => {
      for (const query of ["c:\\users\\zoë\\SRC", "Zoe\u0308/src/main", "long needle"]) {
        await page.locator("#sessions input").fill(query);
        expect(await getVisibleTexts(page, ".index a"), query).to.eql([HTML_INJECTION]);
      }
      await page.locator(".index a >> visible=true").click();
      expect(await getVisibleTexts(page, ".calls tbody th")).to.eql([`bash ${LONG_COMMAND}`]);
      await page.locator("#session-1 input").fill("");
      expect(await getVisibleTexts(page, ".calls tbody th")).to.have.length(84);
    }));

  it("finds and highlights separate words, a full path, a status and a session's name", () =>
    withPage("many.html#session-1", async (page) => {
      for (const [query, expectedMarks] of [
        ["read main.ts", ["read", "main.ts"]],
        ["c:/users/zoë/src/main.ts", ["C:\\Users\\Zoë\\src\\main.ts"]],
        ["folded main.ts", ["main.ts", "Folded"]],
        ["failing TESTS", ["Failing", "tests"]],
        ["3.json", ["3.json"]],
        ["<img onerror", createArray(4, () => ["<img", "onerror"]).flat()],
        ["", []],
      ]) {
        await page.locator("#sessions input").fill(query);
        expect(await getVisibleTexts(page, "mark"), query).to.eql(expectedMarks);
      }
      await page.locator("#sessions input").fill("needle");
      const isClipped = (cell) => cell.scrollHeight > cell.clientHeight;
      expect(await page.locator(".scroll-container:has(mark)").evaluate(isClipped)).to.equal(false);
      await page.locator("#sessions input").fill("small one");
      await page.locator(".index a >> visible=true").click();
      expect(await getVisibleTexts(page, ".calls tbody th")).to.have.length(2);
    }));

  it("names, explains and links the worst session", () =>
    withPage("many.html", async (page) => {
      expect(await page.locator(".advice").innerText()).to.match(
        /lean profile.*The worst session, "A small one", costs the same: .* is too short for a work log/,
      );
      await page.locator(".advice a").last().click();
      expect(await getVisibleTexts(page, ".session h2")).to.eql(["A small one"]);
    }));

  it("filters by the query that the browser restores on back navigation", async () => {
    const page = await browser.newPage({ offline: true });
    await page.goto(pathToFileURL(join(cwd, "many.html")).href);
    await page.locator("#sessions input").fill("needle");
    await page.goto(pathToFileURL(join(cwd, "one.html")).href);
    await page.goBack();
    await page.getByText("1 of 3 sessions").waitFor({ timeout: 20_000 });
    expect(await getVisibleTexts(page, ".index a")).to.eql([HTML_INJECTION]);
    await page.close();
  });

  it("searches the calls and their status, and not the reasons or figures beside them", () =>
    withPage("one.html", async (page) => {
      for (const [query, matches] of [
        ["latest steps", 0],
        ["kept f79", 1],
        ["folded f79", 0],
        ["main.ts (", 0],
        ["2,5", 0],
        ["read f79", 1],
      ]) {
        await page.locator("input").fill(query);
        expect(await getVisibleTexts(page, ".calls tbody th"), query).to.have.length(matches);
      }
    }));

  it("sorts dispositions by their request, with kept calls last, and names by their numbers", () =>
    withPage("long.html", async (page) => {
      const sortByColumn = async (name, column) => {
        await page.locator(".calls").getByRole("button", { name }).click();
        return page.locator(`.calls tbody tr > :nth-child(${column})`).allTextContents();
      };
      const requests = (await sortByColumn("Your settings", 4)).map((text) =>
        Number(/request (\d+)/.exec(text)?.[1] ?? 999),
      );
      expect([requests[0] < 100, requests.some((at) => at > 100 && at < 999), requests.at(-1)]).to.eql([
        true,
        true,
        999,
      ]);
      expect(requests).to.eql(requests.toSorted((left, right) => left - right));
      expect((await sortByColumn("Call", 1)).slice(0, 3)).to.eql(["read f0.ts", "read f1.ts", "read f2.ts"]);
    }));

  for (const width of [1_200, 320]) {
    it(`restores the scroll position and focus in a long list, with no header over a row, at ${width} px`, () =>
      withPage(
        "list.html",
        async (page) => {
          const link = page.getByRole("link", { name: "Session 25" });
          const isUncovered = (element) => {
            const { x, y } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + 2, y + 2));
          };
          for (const back of [
            () => page.goBack(),
            () => page.getByRole("link", { name: "Back to" }).click(),
          ]) {
            await link.click();
            await page.locator(".session:target canvas[width]").waitFor();
            await back();
            await page.locator(".session:target").waitFor({ state: "detached" });
            await page.waitForFunction("document.activeElement.textContent === 'Session 25'");
            expect(await link.evaluate(isUncovered)).to.equal(true);
          }
          await link.evaluate((element) => element.closest("tr").scrollIntoView());
          expect(await link.evaluate(isUncovered)).to.equal(true);
        },
        { viewport: { width, height: 700 } },
      ));
  }

  it("shows each call's disposition", async () => {
    const getDispositionTexts = async (page, column) =>
      (await getVisibleTexts(page, `.calls td:nth-child(${column})`)).map((text) =>
        text.replace(/\s+/g, " ").trim(),
      );
    await withPage("one.html", async (page) => {
      const [own, lean] = [await getDispositionTexts(page, 4), await getDispositionTexts(page, 5)];
      expect(own[0]).to.equal("Kept the command did not succeed");
      expect(own[2]).to.match(/^Folded at request \d+ it was old$/);
      expect(own.at(-1)).to.equal("Kept it is among the latest steps");
      expect(lean[3]).to.match(/^Logged at request \d+ by the end, .+$/);
    });
    await withPage("off.html", async (page) => {
      const own = await getDispositionTexts(page, 4);
      expect(own[0]).to.match(/^Lost to the compaction at request \d+ kept until then: DCP is off$/);
      expect(own.at(-1)).to.equal("Kept DCP is off");
    });
  });

  it("breaks a request down into parts that add up to its size in the chart", () =>
    withPage("many.html#session-2", async (page) => {
      const session = page.locator("#session-2");
      const text = await session.innerText();
      expect(text).to.match(/nothing was shortened, because too little[^]*Failed commands/);
      const { series } = JSON.parse(await session.locator("canvas").getAttribute("data-chart"));
      const parts = await getVisibleTexts(page, ".breakdown td:nth-child(2)");
      const total = parts.reduce((sum, part) => sum + Number(part.replaceAll(",", "")), 0);
      expect(total).to.equal(series[1].prompts[/Request (\d+) had/.exec(text)[1] - 1]);
    }));

  it("counts an edit of a file that was never read as an edit", () =>
    withPage("many.html#session-3", async (page) => {
      expect(await page.locator("#session-3").innerText())
        .to.include("0 of 1")
        .and.to.include("never passed its target");
    }));

  it("escapes the conversation's text", () =>
    withPage("one.html", async (page) => {
      expect(await getVisibleTexts(page, ".session h2")).to.eql([HTML_INJECTION]);
      expect((await getVisibleTexts(page, ".calls tbody th"))[0]).to.equal(`bash ${HTML_INJECTION}`);
      expect(await page.locator("img").count()).to.equal(0);
      expect(await page.title()).to.equal("opencode-dcp replay");
    }));

  for (const [address, width, colorScheme] of [
    ["one.html", 1_200, "light"],
    ["one.html", 320, "dark"],
    ["many.html#session-1", 1_200, "dark"],
    ["many.html#session-1", 320, "light"],
    ["off.html", 320, "light"],
    ["long.html", 320, "light"],
    ["stats.html", 1_200, "light"],
    ["stats.html#session-1", 320, "dark"],
  ]) {
    it(`fits, draws each line and passes axe: ${address}, ${width} px, ${colorScheme}`, () =>
      withPage(
        address,
        async (page) => {
          expect(await page.evaluate("document.documentElement.scrollWidth")).to.be.at.most(width);
          const findOverflowingCells = (cells) =>
            cells.filter((cell) => cell.scrollWidth > cell.clientWidth + 1).map((cell) => cell.textContent);
          expect(await page.locator("td >> visible=true").evaluateAll(findOverflowingCells)).to.eql([]);
          const colors = ["--series-0", "--series-1", "--series-2", "--danger"];
          const canvas = page.locator("canvas >> visible=true");
          if (!address.startsWith("stats"))
            expect(await canvas.evaluate(findMissingColors, colors)).to.eql([]);
          await page.evaluate(axe.source);
          const { violations, passes } = await page.evaluate("axe.run()");
          expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`)).to.eql([]);
          expect(passes.map(({ id }) => id)).to.include("color-contrast");
        },
        { viewport: { width, height: 800 }, colorScheme },
      ));
  }
});
