import { chmodSync, cpSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { runNode } from "../../support/child-process.js";
import { ROOT, createTempDirectory, writeFiles } from "../../support/paths.js";

export const INSTALL_PATH = "./plugins/opencode-dcp";
export const API_KEY = "sk-secret-key";

export const createModel = (id, context = 100_000, overrides = {}) => ({
  providerID: "local",
  id,
  limit: { context, output: 8_000 },
  options: { apiKey: API_KEY },
  ...overrides,
});

/** Returns a PATH directory whose `opencode` prints `version` and `models`, or fails if that is no array. */
function createFakeOpencode(version, models) {
  const failure = `echo "${typeof models === "string" ? models : "bad"} ${API_KEY}" >&2; exit 1`;
  const listing = Array.isArray(models) ? `echo '${JSON.stringify(models)}'` : failure;
  const script = `#!/bin/sh\nif [ "$1" = --version ]; then echo ${version}; else ${listing}; fi\n`;
  const directory = createTempDirectory({ opencode: script });
  chmodSync(join(directory, "opencode"), 0o755);
  return directory;
}

/** Copies the built package, with `version` in its manifest. */
export function createPackage(version, directory = createTempDirectory()) {
  for (const name of ["dist", "LICENSE"])
    cpSync(join(ROOT, name), join(directory, name), { recursive: true });
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  return writeFiles(directory, { "package.json": JSON.stringify({ ...manifest, version }) });
}

/** A home directory with a space in its path, whose OpenCode config directory contains `files`. */
export class UserHome {
  constructor(
    files = {},
    { versions = ["1.19.5"], models = [createModel("model")], project = {}, env = {} } = {},
  ) {
    this.home = join(createTempDirectory(), "Ada's home");
    this.configDirectory = writeFiles(join(this.home, ".config", "opencode"), files);
    this.project = createTempDirectory({ ".git/HEAD": "", ...project });
    const PATH = [
      createTempDirectory(),
      ...versions.map((version) => createFakeOpencode(version, models)),
    ].join(delimiter);
    this.env = { HOME: this.home, PATH, ...env };
  }

  run(args, from = ROOT) {
    return runNode([join(from, "dist", "cli.js"), ...args.split(" ")], { cwd: this.project, env: this.env });
  }

  resolvePath = (name) => join(this.configDirectory, name);
  readFile = (name) => readFileSync(this.resolvePath(name), "utf8");
  listFiles = () => readdirSync(this.configDirectory);

  /** The result changes after any write, even of identical bytes. */
  getChangeTimes = () =>
    readdirSync(this.configDirectory, { recursive: true }).map((name) => [
      name,
      lstatSync(this.resolvePath(name)).ctimeMs,
    ]);
}
