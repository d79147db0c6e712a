name: Checks

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  static:
    name: Format, lint, types, package, audit
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - run: npm run format:check
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run check:package
      # The bundled libraries are devDependencies, so those are audited too.
      - run: npm audit --audit-level=moderate

  unit:
    name: Unit tests (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - run: npm run test:unit

  peer-types:
    name: Types against @opencode-ai/plugin@${{ matrix.peer }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        peer: ["1.4.3", "1"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      # A range alone would keep the locked version, so the newest match is looked up.
      - run: |
          version=$(npm view "@opencode-ai/plugin@$PEER" version --json | jq -r '[.] | flatten | .[]' | sort -V | tail -1)
          npm install --no-save --ignore-scripts "@opencode-ai/plugin@$version"
        shell: bash
        env:
          PEER: ${{ matrix.peer }}
      - run: npm run typecheck

  hosts:
    name: Real OpenCode
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - run: sudo apt-get update -qq && sudo apt-get install -qq tmux
      - run: npm run test:host -- --grep "@quick|@ci"

  browser:
    name: Report page
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - run: npm run test:browser
        env:
          CHROME_PATH: google-chrome
