// What stays in context under the lean profile's defaults, tested through each host's hook.
import { createPatch } from "diff";
import { expect } from "chai";
import { HOST_DRIVERS } from "../support/host-drivers.js";
import { createText, createArray } from "../support/text.js";

const createUserMessage = (text, rest = {}) => ({ role: "user", text, ...rest });
const createReply = (text) => ({ role: "assistant", text, calls: [] });
const createStep = (...calls) => ({ role: "assistant", calls });
const createFileCall = (kind, file, input, rest) => ({
  kind,
  file,
  input,
  spelling: "absolute",
  output: "Done.",
  ...rest,
});
const createPageRead = (file, lines, first, last) =>
  createFileCall(
    "read",
    file,
    { offset: first },
    { output: undefined, first, lines: lines.slice(first - 1, last), total: lines.length },
  );
const createRead = (file, lines) => ({ ...createPageRead(file, lines, 1, lines.length), input: {} });
const createWrite = (file, lines) => createFileCall("write", file, { content: lines.join("\n") });
const createEdit = (file, oldString, newString, diff?) =>
  createFileCall("edit", file, { oldString, newString }, { diff });
const createCommand = (command, output = "") => ({ kind: "command", input: { command }, output, exit: 0 });
const skill = { kind: "skill", input: { name: "style" }, output: "Use tabs." };

const createLines = (name, count) =>
  createArray(
    count,
    (index) => `- ${name}_${index} has to round each price to whole cents before the tax is added`,
  );
const countDistinctLines = (text, name) => new Set(text.match(new RegExp(`\\b${name}_\\d+`, "g"))).size;
let serial = 0;
/** Returns `count` steps that touch none of a test's files and are large enough to trigger rounds. */
const createFillerSteps = (count, tokens = 3_000) =>
  createArray(count, () =>
    createStep(createCommand(`npm test -- part${++serial}`, createText(tokens, `part ${serial}`))),
  );

for (const host of HOST_DRIVERS) {
  /** Sends the prefix of `messages` for each of `lengths`. `text` has the tool results, and `all` the whole request. */
  async function sendRequests(messages, lengths, context = 200_000) {
    const plugin = await host.startPlugin({
      settings: { profile: "lean" },
      limit: { context, output: 8_000 },
    });
    const history = messages.map((message, index) =>
      host.toStoredMessage(
        { id: `msg_${index}`, ...message },
        { created: index, prompt: 0, callId: () => `call_${++serial}` },
      ),
    );
    const requests = [];
    for (const length of lengths) {
      const sentMessages = host.normalizeRequest(await plugin.sendRequest(history.slice(0, length)));
      const text = sentMessages.flatMap(({ calls }) => calls.map(({ result }) => result)).join("\n");
      requests.push({
        sentMessages,
        text,
        all: JSON.stringify(sentMessages),
        recall: (id) => plugin.recall(history, { id }),
      });
    }
    return requests;
  }

  /** Sends `messages` as one request, and asserts that it contains a work log. */
  async function sendLastRequest(...messages) {
    const [request] = await sendRequests(messages, [messages.length]);
    expect(request.text).to.include("<work-log>");
    return request;
  }
  const createOpening = () => [createUserMessage("Go on."), ...createFillerSteps(4)];

  describe(`under lean on ${host.name}, the model`, function () {
    this.timeout(20_000);

    describe("after a checkpoint", () => {
      const createCheckpoint = (input) => createStep({ kind: "dcp_prune", input, output: "Cleared." });
      const createWork = () => [
        createUserMessage("Fix the rounding as TASK.md says."),
        ...createFillerSteps(4, 600),
        createStep(createRead("TASK.md", createLines("task", 20))),
        createStep(createCommand("git push origin main", "To example:repo")),
        ...["a", "b"].flatMap((name) => [
          createStep(createRead(`src/${name}.ts`, createLines(name, 40))),
          createStep(createEdit(`src/${name}.ts`, `${name}_1 `, `${name}_100 `)),
        ]),
        createStep({ ...createCommand("cat build.log", createLines("failure", 40).join("\n")), exit: 1 }),
        ...createFillerSteps(1, 600),
      ];
      const countLines = ({ all }) =>
        ["task", "a", "b", "failure"].map((name) => countDistinctLines(all, name));

      it("sees its summary, what it kept, the task and its side effects, and can recall the rest", async () => {
        const messages = [
          ...createWork(),
          createCheckpoint({ summary: "Tax comes last.", keep: "src/a.ts, none" }),
        ];
        const [before, after] = await sendRequests(messages, [messages.length - 1, messages.length]);
        expect([before.text.includes("<work-log>"), countLines(before)]).to.eql([false, [20, 41, 41, 40]]);
        expect(countLines(after)).to.eql([20, 41, 0, 0]);
        expect(after.all).to.include("Tax comes last.").and.include("git push origin main");
        const [, id] = /\[(\w+)\] read src\/b\.ts/.exec(after.text);
        expect(countDistinctLines(await after.recall(id), "b")).to.equal(40);
      });

      it("keeps a result by its id, until a later checkpoint gives another list", async () => {
        const first = [...createWork(), createCheckpoint({ summary: "First summary." })];
        const plugin = await host.startPlugin({
          settings: { profile: "lean" },
          limit: { context: 200_000, output: 8_000 },
        });
        const sendMessages = async (messages) => {
          const history = messages.map((message, index) =>
            host.toStoredMessage(
              { id: `msg_${index}`, ...message },
              { created: index, prompt: 0, callId: () => `call_${index}` },
            ),
          );
          return { all: JSON.stringify(await plugin.sendRequest(history)) };
        };
        const [, id] = /\[(\w+)\] \w+ cat build\.log \(exit 1/.exec((await sendMessages(first)).all);
        const second = [
          ...first,
          createCheckpoint({ keep: `[${id}]` }),
          ...createFillerSteps(60),
          createCheckpoint({}),
        ];
        expect(countLines(await sendMessages(second))).to.eql([20, 0, 0, 40]);
        const third = await sendMessages([
          ...second,
          createCheckpoint({ summary: "Third.", keep: "src/b.ts" }),
        ]);
        expect(countLines(third)).to.eql([20, 0, 41, 0]);
        expect(third.all).to.include("First summary.");
      });

      it("sees the latest summary at any size, and a bounded number of older ones", async () => {
        const steps = createArray(30, (index) => [
          createCheckpoint({
            summary: `${createText(index === 29 ? 6_000 : 500)} summary_${index} ${createText(100)}`,
          }),
          ...createFillerSteps(2, 600),
        ]).flat();
        const messages = [...createOpening(), ...steps, ...createFillerSteps(60)];
        const [many, last] = await sendRequests(messages, [5 + 29 * 3, messages.length]);
        expect(countDistinctLines(many.all, "summary")).to.be.within(4, 8);
        expect(many.all).to.include("summary_28 ");
        expect(last.all).to.include("summary_29 ");
      });
    });

    describe("still sees", () => {
      it("a whole file after it has read some of its lines again", async () => {
        const lines = createLines("row", 300);
        const steps = [
          createStep(createRead("a.ts", lines)),
          createStep(createPageRead("a.ts", lines, 281, 290)),
        ];
        expect(
          countDistinctLines(
            (await sendLastRequest(...createOpening(), ...steps, ...createFillerSteps(18, 4_000))).text,
            "row",
          ),
        ).to.equal(300);
      });

      it("a file that a patch updates while it deletes another", async () => {
        const patchText =
          "*** Begin Patch\n*** Update File: table.ts\n@@\n+one more\n*** Delete File: junk.txt\n*** End Patch";
        const { all } = await sendLastRequest(
          ...createOpening(),
          ...createFillerSteps(12),
          createStep(createRead("table.ts", createLines("row", 100))),
          createStep(createRead("junk.txt", createLines("junk", 100))),
          createStep({ kind: "patch", input: { patchText }, output: "Success." }),
          ...createFillerSteps(5, 12_000),
        );
        expect([countDistinctLines(all, "row"), countDistinctLines(all, "junk")]).to.eql([100, 0]);
        expect(all).to.include("+one more").and.to.include("junk.txt");
      });

      for (const [title, approval] of [
        [
          "the host names it",
          createUserMessage("The plan at .opencode/plans/1-tax.md has been approved.", { synthetic: true }),
        ],
        ["the user only agrees", createUserMessage("好的")],
      ]) {
        it(`a plan that it wrote, if ${title}`, async () => {
          const plan = createStep(createWrite(".opencode/plans/1-tax.md", createLines("item", 30)));
          const { all } = await sendLastRequest(
            ...createOpening(),
            plan,
            createReply("It is written."),
            approval,
            ...createFillerSteps(120),
          );
          expect(countDistinctLines(all, "item")).to.equal(30);
        });
      }

      for (const [form, formatItem] of [
        ["dashes", (line) => line],
        ["numbers", (line, index) => line.replace("-", `${index + 1}.`)],
        ["bold numbers", (line, index) => line.replace("-", `**${index + 1}.**`)],
        ["named steps", (line, index) => line.replace("-", `Step ${index + 1}:`)],
        ["Chinese numbers", (line, index) => line.replace("- ", `（${index + 1}）`)],
        ["a table", (line, index) => `${line.replace("-", `| ${index + 1} |`)} |`],
      ]) {
        it(`a plan in a reply, in ${form}, many turns after the approval`, async () => {
          const createTurn = (index) => [
            createUserMessage(index === 0 ? "Approved" : "Go on."),
            createStep(createEdit("a.ts", `${index}`, `${index + 1}`)),
            ...createFillerSteps(3),
            createReply(`Done:\n${createLines("done", 60).join("\n")}`),
          ];
          const plan = createReply(createLines("item", 30).map(formatItem).join("\n"));
          const { all } = await sendLastRequest(
            ...createOpening(),
            plan,
            ...createArray(12, createTurn).flat(),
            createUserMessage("Next."),
            ...createFillerSteps(30),
          );
          expect(countDistinctLines(all, "item")).to.equal(30);
          expect(all).to.include("this old reply");
        });
      }

      it("an approved plan after it has answered questions with lists", async () => {
        const createQuestionTurn = () => [
          createUserMessage("What is left?"),
          createReply(createLines("left", 6).join("\n")),
          createUserMessage("Go on."),
        ];
        const createEditTurn = () => [
          createStep(createEdit("a.ts", "1", "2")),
          ...createFillerSteps(6),
          createReply(createText(2_500)),
        ];
        const { all } = await sendLastRequest(
          ...createOpening(),
          createReply(createLines("item", 30).join("\n")),
          createUserMessage("Approved"),
          ...createArray(4, () => [...createEditTurn(), ...createQuestionTurn()]).flat(),
          ...createArray(6, () => [...createEditTurn(), createUserMessage("Go on.")]).flat(),
          ...createFillerSteps(30),
        );
        expect(countDistinctLines(all, "item")).to.equal(30);
      });

      const ticket = createLines("item", 14).join("\n");
      for (const [request, call] of [
        ["Implement ticket 88", createCommand("gh issue view 88", ticket)],
        ["Implement ticket 7", createCommand("./tracker show 7", ticket)],
        ["Сделай SHOP-412", { kind: "jira_get", input: { key: "SHOP-412" }, output: ticket }],
        [
          "Do https://example.com/t/a.",
          { kind: "webfetch", input: { url: "https://example.com/t/a" }, output: ticket },
        ],
        ["Take my next task", { kind: "linear_next", input: {}, output: ticket }],
      ]) {
        it(`what it fetched for "${request}"`, async () => {
          const { text } = await sendLastRequest(
            createUserMessage(request),
            ...createFillerSteps(1),
            createStep(call),
            ...createFillerSteps(120),
          );
          expect(countDistinctLines(text, "item")).to.equal(14);
        });
      }

      const FILE_MENTIONS = [
        ["Follow 需求说明.md closely", "需求说明.md"],
        ["请按照需求说明.md来做", "docs/需求说明.md"],
        ['Follow "docs/Release notes 2.md"', "docs/Release notes 2.md"],
        ["Follow my docs/the plan.md", "my docs/the plan.md"],
        ["Следуй Требования.md строго", "Требования.md"],
        ["ทำตามข้อกำหนด.mdด้วย", "ข้อกำหนด.md"],
        ["ทำตามข้อกำหนดของระบบชำระเงินออนไลน์.md", "ข้อกำหนดของระบบชำระเงินออนไลน์.md"],
        ["Suis résumé.md", "résumé.md".normalize("NFD")],
        ["요구사항.md를 따라".normalize("NFD"), "요구사항.md"],
        ["Follow SPEC.MD", "SPEC.MD"],
        ["Follow docs\\plan.md", "docs/plan.md"],
        ["Compare lib/a.ts with src/a.ts", "lib/a.ts"],
        ["Mind .editorconfig", ".editorconfig"],
      ];
      for (const [request, file] of FILE_MENTIONS) {
        it(`the file named in "${request}", whether it reads that before or after`, async () => {
          const reads = [
            createStep(createRead(file, createLines("item", 80))),
            createStep(createRead("other.md", createLines("other", 80))),
          ];
          for (const opening of [
            [createUserMessage(request), ...createFillerSteps(4), ...reads],
            [...createOpening(), ...reads, createReply("Read."), createUserMessage(request)],
          ]) {
            const { text } = await sendLastRequest(...opening, ...createFillerSteps(60));
            expect(countDistinctLines(text, "item")).to.equal(80);
            expect(countDistinctLines(text, "other")).to.be.below(80);
          }
        });
      }

      for (const [call, line] of [
        [createCommand('gh issue create --title "Tax"', "https://example.com/issues/512"), "gh issue create"],
        [createCommand("git push origin tax", "To example.com: 512 objects"), "git push origin tax"],
        [createCommand("npm run migrate:up", "Applied 512_add_tax"), "migrate:up"],
        [
          {
            kind: "tracker_create_issue",
            input: { title: "The tax is rounded twice" },
            output: "Created 512",
          },
          "tracker_create_issue",
        ],
      ]) {
        it(`that it ran ${line}, and its result, after hundreds of steps and commits`, async () => {
          const later = createArray(200, (index) => [
            ...createFillerSteps(2, 300),
            createStep(createCommand(`git commit -m part${index}`, "1 file changed")),
          ]);
          const { text } = await sendLastRequest(
            createUserMessage("Go on."),
            createStep(createCommand("ls")),
            createStep(call),
            ...later.flat(),
          );
          expect(text).to.include(line).and.to.include(call.output).and.to.include("not listed");
        });
      }

      it("the host's diff, where it differs from the input of a retained edit", async () => {
        const diff = createPatch("a.ts", "open\none\ntwo\nclose\n", "open\nuno\nclose\n");
        const loose = createEdit("a.ts", "open\none\nclose", "open\nuno\nclose", diff);
        const { sentMessages } = await sendLastRequest(
          ...createOpening(),
          createStep(loose, skill),
          ...createFillerSteps(60),
        );
        const { result } = sentMessages.flatMap(({ calls }) => calls).find(({ tool }) => tool === "edit");
        expect(result).to.match(/the host recorded this change:\n[^]*^-two$/m);
      });
    });

    it("gets a bounded prompt in a small window from one read followed only by edits", async () => {
      const edits = createArray(900, (index) =>
        createStep(
          createEdit(
            "a.ts",
            createLines(`v${index}`, 10).join("\n"),
            createLines(`v${index + 1}`, 10).join("\n"),
          ),
        ),
      );
      const messages = [
        createUserMessage("Go on."),
        createStep(createRead("a.ts", createLines("v0", 10))),
        ...edits,
      ];
      const requests = await sendRequests(
        messages,
        createArray(16, (index) => 152 + index * 50),
        64_000,
      );
      for (const { all } of requests) expect(all.length / 3.4).to.be.below(56_000);
      expect(requests.at(-1).text).to.include("<work-log>");
    });

    describe("reads a log", () => {
      const createMixedHistory = () => {
        const createTurn = () => [
          ...createFillerSteps(9, 600),
          createStep(...createFillerSteps(2, 600).map(({ calls }) => calls[0])),
          createStep(skill),
          ...createFillerSteps(9, 600),
        ];
        return createArray(20, () => [
          createUserMessage("Go on."),
          ...createTurn(),
          createReply("Done."),
        ]).flat();
      };

      it("in chronological order", async () => {
        const { sentMessages } = await sendLastRequest(...createMixedHistory());
        const parts = sentMessages
          .flatMap(({ calls }) => calls)
          .flatMap(({ input, result }) => [
            input.command ?? "",
            ...(result.match(/^\[\w+\] \w+ npm test.*/gm) ?? []),
          ])
          .flatMap((line) => /part(\d+)/.exec(line)?.[1] ?? [])
          .map(Number);
        expect(parts).to.have.length.above(60);
        expect(parts).to.eql([...new Set(parts)].toSorted((left, right) => left - right));
      });

      it("whose counts add up, in each block and over the request", async () => {
        const messages = createMixedHistory();
        const { sentMessages, text } = await sendLastRequest(...messages);
        const parseCallCount = (match) => Number(match?.[2] ?? match?.[1] ?? 0);
        let steps = 0;
        for (const block of text.match(/<work-log>[^]*?<\/work-log>/g)) {
          const heading = /log of (\d+) of your steps(?: \((\d+) calls\))?/.exec(block);
          const unlisted = [...block.matchAll(/(\d+) older steps?(?: \((\d+) calls\))? of these/g)];
          expect(unlisted).to.have.length.below(2);
          expect(parseCallCount(unlisted[0]) + (block.match(/^\[\w+\] /gm)?.length ?? 0)).to.equal(
            parseCallCount(heading),
          );
          steps += Number(heading[1]);
        }
        expect(text).to.include("not listed");
        expect(steps).to.equal(messages.length - sentMessages.length);
      });

      it("whose warning identifies an unlisted call by its command and a recallable id", async () => {
        const { text, recall } = await sendLastRequest(
          createUserMessage("Mind net.ts"),
          ...createFillerSteps(4),
          createStep(createRead("net.ts", createLines("row", 80))),
          createStep(createCommand("sed -i s/a/b/ net.ts")),
          ...createFillerSteps(500, 300),
        );
        const [, id] = /sed -i s\/a\/b\/ net\.ts \[(\w+)\] may have changed it/.exec(text);
        expect(await recall(id)).to.include("sed -i s/a/b/ net.ts");
      });
    });

    for (const [title, createFillerCommand] of Object.entries({
      "test runs": (index) => `npm test -- part${index}`,
      "different scripts": (index) => `node scripts/task${index}.js && python tools/step${index}.py`,
      "other uses of the same programs": (index) =>
        [
          `curl -s localhost/items/${index}`,
          `git commit -m "Part ${index}"`,
          `kubectl -n test get pod web${index}`,
        ][index % 3],
    }))
      it(`sees the line of each unusual command after 300 steps of ${title}`, async () => {
        const commands = [
          "curl -sX POST localhost/refunds -d order=5512",
          "kubectl -n test delete pod web",
          "git -C docs push",
          "command git push origin billing",
          "nohup python train.py > train.log &",
          'echo "$(git push --tags)"',
          "Invoke-RestMethod -Method Post -Uri (Get-Content url.txt)",
        ];
        const { all } = await sendLastRequest(
          ...createOpening(),
          ...commands.map((command) => createStep(createCommand(command, "ok"))),
          createStep(createCommand("git log --oneline -7", "3f9a2c1 Keep the last field")),
          ...createArray(300, (index) =>
            createStep(createCommand(createFillerCommand(index), createText(700, `part ${index}`))),
          ),
        );
        expect(commands.filter((command) => !all.includes(JSON.stringify(command).slice(1, -1)))).to.eql([]);
        expect(all).not.to.include("git log");
      });

    it("is never told that a command deleted a file", async () => {
      const { text } = await sendLastRequest(
        createUserMessage("Mind a.ts"),
        ...createFillerSteps(4),
        createStep(createRead("a.ts", createLines("row", 80))),
        ...[
          "mv a.ts a.ts.bak && npm test && mv a.ts.bak a.ts",
          "Move-Item -Destination a.ts -Path b.ts",
          "Remove-Item a.ts -WhatIf",
        ].map((command) => createStep(createCommand(command))),
        ...createFillerSteps(300, 700),
      );
      expect(text).to.include("row_79").and.include("may have changed").and.not.include("deleted");
    });

    it("gets a set of files back if it reads some again close together, and not if far apart", async () => {
      const createReadStep = (name) => createStep(createRead(`${name}.ts`, createLines(name, 80)));
      const countLastFileLines = async (readsBetween) => {
        const again = createArray(4, (index) => [
          ...createArray(readsBetween, (other) => createReadStep(`new${index}x${other}`)),
          createReadStep(`set${index}`),
        ]);
        const set = createArray(12, (index) => createReadStep(`set${index}`));
        const { text } = await sendLastRequest(
          ...createOpening(),
          ...set,
          ...createFillerSteps(200),
          ...again.flat(),
        );
        return countDistinctLines(text, "set11");
      };
      expect([await countLastFileLines(0), await countLastFileLines(3)]).to.eql([80, 0]);
    });

    it("sees a side effect that ran once after many groups of similar commands", async () => {
      const commands = ["npm publish", "npm run deploy", "rm -rf uploads"];
      const scripts = createArray(240, (index) =>
        createStep(createCommand(`node task${index % 40}.js ${index}`, createText(900, `task ${index}`))),
      );
      const steps = commands.map((command) => createStep(createCommand(command)));
      const { all } = await sendLastRequest(
        ...createOpening(),
        ...steps,
        ...scripts,
        ...createFillerSteps(150),
      );
      expect(commands.filter((command) => !all.includes(command))).to.eql([]);
    });

    it("sees the user's answer to a question in any language, through a tool of any name", async () => {
      const questions = ["Soll ich die Spalte löschen?", "要删除这一列吗？", "Je la supprime ? Oui ou non."];
      const answers = questions.map((_, index) => createLines(`answer${index}`, 4).join("\n"));
      const steps = questions.map((message, index) =>
        createStep({ kind: "chat_send", input: { message }, output: answers[index] }),
      );
      const { text } = await sendLastRequest(...createOpening(), ...steps, ...createFillerSteps(300));
      for (const answer of answers) expect(text).to.include(answer);
    });

    it("sees the rules that a plugin appended to a search or a command, without their outputs", async () => {
      const output = createLines("match", 80).join("\n");
      const rules = [
        "\n\n[Rule: .rules/money.md] Use cents.",
        "\n<system-reminder>\nUse tabs.\n</system-reminder>",
      ];
      const { text } = await sendLastRequest(
        ...createOpening(),
        createStep({ kind: "grep", input: { pattern: "price" }, output, appended: rules[0] }),
        createStep({ ...createCommand("ls", output), appended: rules[1] }),
        ...createFillerSteps(300),
      );
      for (const rule of rules) expect(text).to.include(rule);
      expect(text).not.to.include("match_40");
    });

    it("sees the verdict that follows an unknown tool's progress, in any language or format", async () => {
      const progress = createLines("progress", 36);
      const outputs = {
        "Verbindung abgelehnt": [...progress, "Fehler: Verbindung abgelehnt"].join("\n"),
        "permission denied": [...progress, "Upload: permission denied", ...progress].join("\n"),
        aborted: JSON.stringify({ progress, status: "aborted" }),
      };
      const steps = Object.values(outputs).map((output, job) =>
        createStep({ kind: "ci_run", input: { job }, output }),
      );
      const { text } = await sendLastRequest(...createOpening(), ...steps, ...createFillerSteps(25));
      for (const verdict of Object.keys(outputs)) expect(text).to.include(verdict);
      expect(text).not.to.include("progress_20");
    });

    it("is notified once if its working set does not fit, and not otherwise", async () => {
      const countOverflowNotices = async (files) => {
        const createReadPass = () =>
          createArray(files, (index) =>
            createStep(createRead(`f${index}.ts`, createLines(`f${index}`, 150))),
          );
        const messages = [createUserMessage("Go on."), ...createArray(4, createReadPass).flat()];
        const [{ text }] = await sendRequests(messages, [messages.length], 100_000);
        return text.match(/doesn't all fit/g)?.length ?? 0;
      };
      expect([await countOverflowNotices(40), await countOverflowNotices(12)]).to.eql([1, 0]);
    });
  });
}
