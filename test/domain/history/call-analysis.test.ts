import { expect } from "chai";
import { UnbashCommandAnalyzer } from "../../../src/adapters/shell/unbash-command-analyzer.js";
import { FileStateIndex } from "../../../src/domain/history/file-state-index.js";
import { createCall, createCommandCall, createReadCall, createStep } from "../../support/steps.js";

const createToolCall = (name, input, rest = {}) =>
  createCall(name, name === "task" ? "task" : "other", { input, ...rest });

function indexAfterRead(later, path = "src/a.ts") {
  const fileStates = new FileStateIndex("/project", undefined, new UnbashCommandAnalyzer());
  const copy = createReadCall(path);
  const laterCall = typeof later === "string" ? createCommandCall(later, 0) : later;
  for (const each of [copy, laterCall]) fileStates.addStep(createStep(each));
  return { fileStates, mayHaveChanged: fileStates.findUntrackedWrite(copy, Infinity) === laterCall };
}

const splitLines = (text) => text.trim().split(/\n\s*/);

describe("a call without file effects or a snapshot", () => {
  it("may write a file that its command targets, or any file if a program is unknown", () => {
    const commands = splitLines(`
      echo x >> src/a.ts
      cat other.ts>src/a.ts
      cd src && sed -i 's/a;b/c/' a.ts
      cd "$ROOT" && sudo tee a.ts
      perl -pi -e s/a/b/ 'src/a.ts'
      sed -i.bak s/a/b/ src/*.ts
      grep -rl old . | xargs -n 1 sed -i s/old/new/
      for f in src/*; do sed -i s/a/b/ "$f"; done
      find . -name '*.ts' -exec sed -i s/a/b/ {} +
      cp /tmp/a.ts src/
      cp /tmp/b.ts src/a.ts
      mv src lib
      rm -rf src
      rm -rf ./*
      rm src/{a,b}.ts
      (cd lib && make); sed -i s/a/b/ src/a.ts
      git stash
      cd docs && git -c a=b stash pop
      git reset --hard HEAD~1
      git checkout main
      git checkout -- ./src/a.ts
      git checkout .
      git restore src
      git pull --rebase
      git apply fix.diff
      patch -p1 < fix.diff
      npx prettier --write .
      pnpm exec eslint --fix src
      npm run format
      npm run lint:fix
      cargo fmt
      go fmt ./...
      python3 tools/rewrite.py src/a.ts
      ./generate --out=src/a.ts
      bash -c "rm src/a.ts"
      node -e "fs.writeFileSync('src/a.ts', '')"
      gh pr checkout 12
      hg update default
      unzip -o sources.zip
      ./generate
      make
      npx jest -u
      make test generate
      npm run test:update
      curl -so src/a.ts localhost/a
      cp -t src /tmp/a.ts
      rm -r "$DIRECTORY"
      rm -r */
      rm src/[ab].ts
      cd missing; rm src/a.ts
      cd "$ROOT" && rm -r src
      grep a <<< foo; sed -i s/a/b/ src/a.ts
      PATH=./bin ls
      ls src | rm
      rm src\\a.ts
      rm b.ts,src/a.ts
      cp -Destination src/a.ts -Path b.ts
      Get-ChildItem src -Filter *.ts | Remove-Item
      Set-Content -Path src\\a.ts -Value x`);
    commands.push(
      "cat > notes.md <<'END-OF-NOTES'\nIt's done.\nEND-OF-NOTES\nsed -i s/a/b/ src/a.ts",
      `python3 - <<'EOF'\n${"print(1)\n".repeat(2_000)}open('src/a.ts', 'w')\nEOF`,
      "python3 - <<'EOF'\nopen('src/a.ts', 'w')\nEOF",
      `cat > notes.md <<EOF\n${"It's long.\n".repeat(2_000)}EOF\nrm src/a.ts`,
    );
    expect(commands.filter((text) => !indexAfterRead(text).mayHaveChanged)).to.eql([]);
  });

  it("does not write a file if each program is known to write only other files", () => {
    const commands = splitLines(`
      chmod +x src/a.ts
      grep format src/a.ts
      grep -i "rm src/a.ts" -r src 2>/dev/null
      sed -n 1,20p src/a.ts
      cat src/a.ts > out.txt
      rm lib/a.ts; cat src/a.ts
      cd lib && rm a.ts
      sed -i s/a/b/ lib/a.ts
      rm -rf dist *.log
      cp src/a.ts /tmp/
      curl -sX POST localhost/orders -d id=1
      npm test 2>&1 | tail -20
      npm test -- format
      npm run build && npm run format:check
      just check && pnpm test:unit
      CI=1 timeout 60 npx vitest run src/a.ts
      npx prettier --check src
      npx eslint src/a.ts
      python -m pytest src/
      cargo test fmt
      git status --short && git diff src/a.ts
      git add src/a.ts && git commit -m "fix: format src/a.ts" && git push
      git stash list
      mkdir -p src # then rm -rf src
      Get-Content src\\a.ts | Format-Table`);
    commands.push("cat > notes.md <<EOF\nrm src/a.ts\nEOF");
    expect(commands.filter((text) => indexAfterRead(text).mayHaveChanged)).to.eql([]);
  });

  it("may write a file even if it fails", () => {
    expect(indexAfterRead(createCommandCall("sed -i s/a/b/ src/a.ts && false", 1)).mayHaveChanged).to.equal(
      true,
    );
  });

  it("may write a file outside the project only if it mentions the file or its directory", () => {
    const mentioning = [
      "./generate --out=/etc/app/a.conf",
      "cd /etc/app && ./generate",
      "vim ../etc/app/a.conf",
    ];
    const commands = [...mentioning, "./generate", "./generate /etc/other"];
    expect(commands.filter((text) => indexAfterRead(text, "/etc/app/a.conf").mayHaveChanged)).to.eql(
      mentioning,
    );
  });

  it("may write any file if it is an unknown tool or a sub-agent that can edit", () => {
    const changing = [
      createToolCall("hashline_edit", { file_path: "/project/src/a.ts" }),
      createToolCall("fs_apply", { changes: [{ target: "src/a.ts" }] }, { status: "error" }),
      createToolCall("ide_get_and_apply_fixes", {}),
      createToolCall("lsp_rename", { filePath: "src/b.ts", newName: "total" }),
      createToolCall("pty_spawn", { command: "git", args: ["stash"] }),
      createToolCall("task", { subagent_type: "general", prompt: "Tidy up." }),
    ];
    const others = [
      createToolCall("lsp", { filePath: "src/a.ts" }),
      createToolCall("webfetch", { url: "http://localhost/src/a.ts" }),
      createToolCall("task", { subagent_type: "explore", prompt: "Look at src/a.ts." }),
    ];
    expect([...changing, ...others].filter((each) => indexAfterRead(each).mayHaveChanged)).to.eql(changing);
  });

  it("is named in preference to an earlier call that may have written any file", () => {
    const fileStates = new FileStateIndex("/project", undefined, new UnbashCommandAnalyzer());
    const calls = [
      createReadCall("a.ts"),
      ...["./generate", "sed -i s/a/b/ a.ts"].map((text) => createCommandCall(text, 0)),
    ];
    for (const call of calls) fileStates.addStep(createStep(call));
    expect(calls.map(({ step }) => fileStates.findUntrackedWrite(calls[0], step))).to.eql([
      undefined,
      calls[1],
      calls[2],
    ]);
  });

  it("never ends a file's state", () => {
    for (const command of ["rm src/a.ts", "mv src/a.ts src/b.ts", "Remove-Item src/a.ts -WhatIf"]) {
      const { fileStates, mayHaveChanged } = indexAfterRead(command);
      expect(mayHaveChanged, command).to.equal(true);
      expect(fileStates.getCurrentCopies("/project/src/a.ts"), command).to.have.length(1);
    }
  });

  it("references the known files that it reads by name", () => {
    const reading = [
      "cat src/a.ts",
      "cd src && sed -n 1,9p a.ts | head 2>/dev/null",
      "git show HEAD:src/a.ts",
    ];
    const isReferenced = (text) =>
      indexAfterRead(text).fileStates.findReferencedFiles(createCommandCall(text, 0)).length === 1;
    expect([...reading, "cat a.ts", "ls src"].filter(isReferenced)).to.eql(reading);
  });
});
