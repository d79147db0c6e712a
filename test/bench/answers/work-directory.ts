import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";

const FORMAT_VERSION = 1;
const MANIFEST_FILE = "benchmark.json";

/**
 * `tasks/` has a directory for each conversation and role, with only that role's material. `private/` has the
 * histories, answer keys and requests, and `builds/` a copy of each measured build.
 */
export class WorkDirectory {
  constructor(path) {
    this.root = resolve(path);
  }

  static open(path) {
    const work = new WorkDirectory(path);
    if (!work.isPrepared) throw new Error(`${path} is not a work directory: create one with "prepare"`);
    const { version, ...manifest } = work.read(MANIFEST_FILE);
    if (version !== FORMAT_VERSION)
      throw new Error(`${path} has format version ${version}, expected ${FORMAT_VERSION}`);
    return Object.assign(work, { manifest });
  }

  get isPrepared() {
    return this.has(MANIFEST_FILE);
  }

  saveManifest(manifest) {
    this.manifest = manifest;
    this.write(MANIFEST_FILE, { version: FORMAT_VERSION, ...manifest });
  }

  /** Returns the conversation names in `only`, or all of them if it is undefined. */
  listConversations(only) {
    return selectNames(this.manifest.conversations, only, "conversation");
  }

  resolvePath(file) {
    return join(this.root, file);
  }

  has(file) {
    return existsSync(this.resolvePath(file));
  }

  read(file) {
    return JSON.parse(readFileSync(this.resolvePath(file), "utf8"));
  }

  write(file, value) {
    mkdirSync(dirname(this.resolvePath(file)), { recursive: true });
    writeFileAtomic.sync(this.resolvePath(file), JSON.stringify(value, null, 1), { fsync: false });
  }
}

export function selectNames(names, only, kind) {
  const unknownName = only?.find((name) => !names.includes(name));
  if (unknownName) throw new Error(`unknown ${kind} "${unknownName}", expected one of ${names.join(", ")}`);
  return names.filter((name) => !only || only.includes(name));
}

/** Returns the file paths of conversation `name`, relative to the work directory. */
export const getConversationPaths = (name) => ({
  conversation: `private/${name}/conversation.json`,
  hostSummary: `private/${name}/host-summary.json`,
  questions: `private/${name}/questions.json`,
  request: (policy) => `private/${name}/request-${policy}.json`,
  recallLog: (policy) => `private/${name}/recall-${policy}.jsonl`,
  sheet: (number) => `private/${name}/sheet-${number}.json`,
  task: (role) => `tasks/${name}/${role}`,
});
