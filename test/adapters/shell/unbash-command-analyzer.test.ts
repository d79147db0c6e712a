import { expect } from "chai";
import * as fc from "fast-check";
import { UnbashCommandAnalyzer } from "../../../src/adapters/shell/unbash-command-analyzer.js";

const analyzeCommand = (command) => new UnbashCommandAnalyzer().analyzeCommand(command, "/project");
const isReadOnly = (command) => analyzeCommand(command).sideEffects.length === 0;
const splitLines = (text) => text.trim().split(/\n\s*/);

const READ_ONLY_COMMANDS = splitLines(String.raw`
  cat src/a.ts
  cd src && sed -n '1,9p;20,$p' a.ts | head 2>/dev/null
  sed -E 's/a;b/c/g' a.ts
  git status --short && git --no-pager log --oneline | head -3
  git -C docs diff HEAD~1 2>&1
  git branch -a
  git stash list
  gh pr view 12 --json title
  grep -rn "git push; deploy > x" docs
  grep -n "\"name\"\|\"version\"" package.json
  find . \( -name '*.ts' -o -name '*.js' \) | xargs wc -l | sort -rn | uniq -c
  for file in src/*.{ts,js}; do echo "$(wc -l < "$file")"; done
  awk -F, 'NR>1 { print $2 }' a.csv
  diff <(ls a) <(ls b)
  timeout 5 command ls
  command -v node
  grep a <<< foo
  Get-ChildItem src\lib -Recurse 2>$null | Select-Object -First 5`);

const UNPROVEN_COMMANDS = {
  "an unknown program": String.raw`
    ./cat a.ts
    "git status"
    "timeout 5" ls
    $TOOL a.ts
    npm test
    curl -s localhost
    curl -sX POST localhost/orders
    kubectl -n test delete pod web
    git -C docs push
    git branch spike
    git stash
    command git push
    nohup python train.py > train.log &
    ls | xargs rm
    env -S 'rm a.ts'
    eval ls`,
  "a nested command": `
    echo "$(git push)"
    echo \`git push\`
    echo \${name:-$(git push)}
    echo $(( $(git push) + 1 ))
    cat <(git push)
    cat < "$(git push)"
    [[ -n $(git push) ]]
    case $(git push) in *) ls;; esac
    if true; then (ls; git push); fi
    ls() { cat a.ts; }`,
  "a redirection": `
    cat a.ts > b.ts
    ls >> log
    ls &> log
    ls >& log
    cat <> a.ts
    { ls; } >| log
    > a.ts`,
  "a dangerous argument": `
    sed -i s/a/b/ a.ts
    sed -ni 1p a.ts
    sed s/a/b/ a.ts --in-place
    sed -n 'w b.ts' a.ts
    sed 's/a/b/w b.ts' a.ts
    sed 's/a/b/e' a.ts
    sed -n 1p $FLAGS a.ts
    ls | xargs sed -n 1p
    find . -delete
    find . -{name,delete}
    find . -exec rm {} +
    find . -fprint list
    sort -o a.ts a.ts
    sort -ro a.ts a.ts
    sort --out=a.ts a.ts
    uniq a.ts b.ts
    awk '{ print > "b.ts" }' a.ts
    awk 'BEGIN { system("rm a.ts") }'
    awk -i inplace 1 a.ts
    rg --pre ./convert x
    tree -o list
    date -s 12:00
    git -c core.pager=./run log
    git diff --output=a.ts
    git grep -O./run x`,
  "an assignment": `
    GIT_EXTERNAL_DIFF=./run git diff
    PATH=./bin; ls
    export PATH=./bin
    for PATH in ./bin; do ls; done
    LC_ALL=C ls`,
  "a syntax error": `
    cat "a.ts
    if ls; then
    echo "$(ls | )"`,
  "PowerShell or cmd": String.raw`
    Get-ChildItem src | Remove-Item
    Get-ChildItem src | Sort-Object { Remove-Item $_ }
    ls | sort {rm $_}
    ls | Select-Object @{n='x';e={rm $_}}
    echo @(Remove-Item a.ts)
    echo (Remove-Item a.ts)
    dir src\; Remove-Item a.ts
    dir src\& del a.ts
    dir "src\"; Remove-Item a.ts; dir "lib\"
    echo it's > a.txt & echo it's
    type nul > a.ts
    sort a.txt /O b.txt`,
};

describe("UnbashCommandAnalyzer", () => {
  it("proves a command read-only if every part of it is on the allow-list", () => {
    const commands = [...READ_ONLY_COMMANDS, "cat <<'END'\n$(git push)\nEND"];
    expect(commands.filter((command) => !isReadOnly(command))).to.eql([]);
  });

  for (const [cause, commands] of Object.entries(UNPROVEN_COMMANDS))
    it(`does not prove a command with ${cause}`, () => {
      expect(splitLines(commands).filter(isReadOnly)).to.eql([]);
    });

  it("does not prove any composition that contains an unproven command", async () => {
    const composers = [
      (inner, other) => `${other} && ${inner}`,
      (inner, other) => `{ ${inner}\n} | ${other}`,
      (inner) => `echo "$( ${inner}\n)"`,
      (inner, other) => `while ${other}; do ${inner}\ndone`,
      (inner) => `cat <<'END-OF-NOTES'\nit's text\nEND-OF-NOTES\n${inner}`,
      (inner) => `cat <<END\n$( ${inner}\n)\nEND`,
    ];
    const layer = fc.tuple(fc.constantFrom(...composers), fc.constantFrom(...READ_ONLY_COMMANDS));
    const unproven = fc.constantFrom(...Object.values(UNPROVEN_COMMANDS).flatMap(splitLines));
    const property = fc.property(unproven, fc.array(layer, { maxLength: 3 }), (command, layers) => {
      const script = layers.reduce((inner, [compose, other]) => compose(inner, other), command);
      expect(isReadOnly(script), script).to.equal(false);
    });
    await fc.assert(property, { seed: 1, numRuns: 1_000 });
  });

  it("does not prove, and does not throw on, a command that is nested too deeply", () => {
    const commands = ["echo $(".repeat(5_000) + ")".repeat(5_000), `echo $((${"1+".repeat(50_000)}$(rm a)))`];
    expect(commands.map((command) => analyzeCommand(command).mayWriteAnyFile)).to.eql([true, true]);
  });

  it("assumes that a check changes no source file only if all its options are known", () => {
    const mayWriteAnyFile = (command) => analyzeCommand(command).mayWriteAnyFile;
    const checks = [
      "npm test -- --grep cart",
      "pytest -xq --tb=short",
      "tsc --noEmit -p .",
      "go test -run A ./...",
    ];
    const writers = splitLines(`
      npm run format
      npm run lint
      npm run test:snapshots
      jest -ui
      pytest --force-regen
      cargo test -- --bless
      cargo fix
      make fmt
      go test ./... -golden
      ruff check --add-noqa .
      tsc --init`);
    expect([...checks, ...writers].filter(mayWriteAnyFile)).to.eql(writers);
  });

  it("does not prove a command in a Windows directory if cmd would find an operator in it", () => {
    const commands = [
      "echo #12 & del a.ts",
      "dir #x | del a.ts",
      "echo 'a > a.ts'",
      'echo ^" & del a.ts & echo ^"',
    ];
    const mayWriteOnWindows = (command) =>
      new UnbashCommandAnalyzer().analyzeCommand(command, "C:/project").mayWriteAnyFile;
    expect([...commands, "grep 'a|b' a.ts && ls # list"].filter(mayWriteOnWindows)).to.eql(commands);
    expect(commands.filter(isReadOnly)).to.eql(commands);
  });

  it("reports whether a command prints a file or a server's response", () => {
    const commands = [
      "sed -n 1,9p a.ts",
      "git show HEAD:a.ts",
      "gh issue view 3",
      "curl -s localhost",
      "ls | head",
    ];
    const sources = commands.map((command) => analyzeCommand(command).source);
    expect(sources).to.eql(["file", "file", "server", "server", undefined]);
  });
});
