import { join } from "node:path";
import { expect } from "chai";
import { readV2HostConfig } from "../../../src/adapters/config/v2-host-config.js";
import { createTempDirectory } from "../../support/paths.js";

const DEFAULTS = {
  auto: true,
  buffer: undefined,
  cacheWarmingMs: 0,
  pageLimit: { bytes: 51_200, lines: 2_000 },
};
const GLOBAL = "xdg/opencode/opencode.json";
const PROJECT = "repo/opencode.jsonc";

function readConfig(files, getVariables = (_root) => ({})) {
  const root = createTempDirectory(files);
  const variables = { XDG_CONFIG_HOME: join(root, "xdg"), ...getVariables(root) };
  return readV2HostConfig(join(root, "repo", "pkg"), variables);
}

const compaction = (keys) => JSON.stringify({ compaction: keys });

describe("readV2HostConfig", () => {
  it("returns the host's defaults if there is no file", () => {
    expect(readConfig({})).to.eql(DEFAULTS);
  });

  it("applies the host's order of precedence", () => {
    const filesByPrecedence = [
      GLOBAL,
      "xdg/opencode/opencode.jsonc",
      "named.json",
      "opencode.json",
      "repo/opencode.json",
      PROJECT,
      ".opencode/opencode.json",
      "repo/pkg/.opencode/opencode.jsonc",
    ].map((file, tokens) => [file, compaction({ buffer: tokens })]);
    const getFileVariables = (root) => ({ OPENCODE_CONFIG: join(root, "named.json") });
    for (const tokens of filesByPrecedence.keys())
      expect(
        readConfig(Object.fromEntries(filesByPrecedence.slice(0, tokens + 1)), getFileVariables).buffer,
      ).to.eql({ tokens });

    const getContentVariables = () => ({ OPENCODE_CONFIG_CONTENT: compaction({ buffer: 99 }) });
    expect(readConfig(Object.fromEntries(filesByPrecedence), getContentVariables).buffer).to.eql({
      tokens: 99,
    });
  });

  it("merges by key, and returns no other keys", () => {
    expect(
      readConfig({
        [GLOBAL]:
          '{ "warming": { "interval": "3 minutes" }, "compaction": { "auto": false }, "apiKey": "k" }',
        [PROJECT]: '\uFEFF// mine\r\n{ "compaction": { "buffer": "12.5%", }, }',
      }),
    ).to.eql({ ...DEFAULTS, auto: false, buffer: { share: 0.125 }, cacheWarmingMs: 1_800_000 });
    expect(readConfig({ [GLOBAL]: '{ "warming": true }', [PROJECT]: '{ "warming": false }' })).to.eql(
      DEFAULTS,
    );
  });

  it("parses the cache warming duration only in the format that the host accepts", () => {
    const readWarmingMinutes = (duration) =>
      readConfig({ [PROJECT]: JSON.stringify({ warming: { duration } }) }).cacheWarmingMs / 60_000;
    const accepted = ["2 hours", "1.5 minutes", "1 day", "90 seconds", "60000 millis"];
    expect(accepted.map(readWarmingMinutes)).to.eql([120, 1.5, 1_440, 1.5, 1]);
    expect(["2h", 7_200_000, "soon"].map(readWarmingMinutes)).to.eql([0, 0, 0]);
  });

  it("substitutes variables and files, except those that unrelated keys refer to", () => {
    const files = {
      [PROJECT]: `{
        "providers": { "p": { "apiKey": "{env:KEY}", "timeout": {env:UNSET}, "headers": "{file:.}" } },
        "compaction": { "buffer": "{env:SHARE}%", "auto": {env:AUTO} },
        "tool_output": { "max_lines": {file:./limits/lines} },
        "warming": {file:../warming}
      }`,
      "repo/limits/lines": "60\r\n",
      warming: "true",
    };
    expect(readConfig(files, () => ({ KEY: '"', SHARE: "40", AUTO: "false" }))).to.eql({
      auto: false,
      buffer: { share: 0.4 },
      cacheWarmingMs: 1_800_000,
      pageLimit: { bytes: 51_200, lines: 60 },
    });
    const missing = '{ "compaction": { "auto": false, "buffer": "{file:gone}", "reserved": "{env:UNSET}" } }';
    expect(readConfig({ [PROJECT]: missing })).to.eql({ ...DEFAULTS, auto: false });
  });

  it("takes the tool output limits from the last file that sets any", () => {
    const files = {
      [GLOBAL]: '{ "tool_output": { "max_bytes": 9 } }',
      [PROJECT]: '{ "tool_output": { "max_lines": 60 } }',
    };
    expect(readConfig(files).pageLimit).to.eql({ bytes: 51_200, lines: 60 });
  });

  it("falls back to OpenCode 1's `reserved` if `buffer` is absent", () => {
    expect(readConfig({ [PROJECT]: compaction({ reserved: 5 }) }).buffer).to.eql({ tokens: 5 });
    expect(readConfig({ [PROJECT]: compaction({ reserved: 5, buffer: 6 }) }).buffer).to.eql({ tokens: 6 });
  });

  it("skips the global directory with OPENCODE_CONFIG_DIR, and the project if its config is disabled", () => {
    const files = {
      [GLOBAL]: compaction({ auto: false }),
      "custom/opencode.json": '{ "warming": true }',
      [PROJECT]: compaction({ buffer: 5 }),
    };
    expect(
      readConfig(files, (root) => ({
        OPENCODE_CONFIG_DIR: join(root, "custom"),
        OPENCODE_CONFIG_PROJECT_DISABLE: "1",
      })),
    ).to.eql({ ...DEFAULTS, cacheWarmingMs: 1_800_000 });
  });

  it("ignores files and values that are invalid for the host", () => {
    for (const broken of [
      { [PROJECT]: '{ "compaction": { "buffer": 1 }' },
      { [PROJECT]: "[".repeat(500_000) },
      { [`${PROJECT}/inside`]: "" },
      ...["100%", "0%", "20", -1, 1.5, null].map((buffer) => ({
        [PROJECT]: compaction({ buffer, auto: 0 }),
      })),
    ])
      expect(readConfig({ [GLOBAL]: compaction({ buffer: 7 }), ...broken })).to.eql({
        ...DEFAULTS,
        buffer: { tokens: 7 },
      });
  });
});
