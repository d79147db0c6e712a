name: Publish

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tag:
    name: The tag matches package.json
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v6
      # The whole ref, because a run started by hand may be on a branch with a tag's name.
      - run: |
          expected="refs/tags/v$(jq -r .version package.json)"
          if [ "$GITHUB_REF" != "$expected" ]; then
            echo "::error::Only $expected may publish, and this is $GITHUB_REF."
            exit 1
          fi

  checks:
    needs: tag
    uses: ./.github/workflows/checks.yml

  full:
    name: Every real-host test, and the long search
    needs: tag
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: npm ci
      - run: sudo apt-get update -qq && sudo apt-get install -qq tmux
      - run: npm run test:full

  publish:
    needs: [tag, checks, full]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      # Trusted publishing: the registry accepts this workflow's identity, so there is no token.
      id-token: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
          package-manager-cache: false
      - run: npm ci
      # Provenance needs the manifest to name the repository that built it. Publishing builds again,
      # and the update notice then tells this package from a namesake by the same field.
      - run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: npm publish
