name: Bug report
description: Something broke, or nothing was folded. docs/troubleshooting.md answers the common cases.
labels: [bug]
body:
  - type: textarea
    id: what
    attributes:
      label: What happened, and what did you expect?
    validations:
      required: true
  - type: input
    id: model
    attributes:
      label: Provider and model
    validations:
      required: true
  - type: textarea
    id: doctor
    attributes:
      label: Output of `opencode-dcp doctor --json`
      description: Run it in the project's directory. It shows versions, settings and paths, and no key or conversation text.
      render: text
    validations:
      required: true
  - type: textarea
    id: statistics
    attributes:
      label: Debug statistics
      description: >-
        Set `"debug": true` in dcp.jsonc, restart OpenCode and repeat the problem. Paste the `statistics` lines from
        `~/.local/share/opencode/log` (on OpenCode 2, from `dcp.log` there). They hold no conversation text or keys.
      render: text
    validations:
      required: true
