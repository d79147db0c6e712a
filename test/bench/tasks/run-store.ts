import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";

const FORMAT_VERSION = 1;

const listDirectory = (directory) => (existsSync(directory) ? readdirSync(directory).toSorted() : []);
export const readJson = (file) => JSON.parse(readFileSync(file, "utf8"));

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/**
 * `runs/` has each run's record under its name. Paths that a model can see have random names, which hide the policy:
 * its project in `projects/`, OpenCode's home in `homes/`, and its seat in `seats/`.
 */
export class RunStore {
  constructor(path) {
    this.root = resolve(path);
    this.seatsDirectory = join(this.root, "seats");
    this.seatCommand = join(this.root, "seat");
  }

  /** Returns the existing run with these `parameters`, or a new one. Throws if it is running or they differ. */
  openRun(parameters) {
    const name = [parameters.task, parameters.policy, parameters.label].filter(Boolean).join("-");
    const run = new Run(this, name);
    run.record ??= {
      version: FORMAT_VERSION,
      id: randomBytes(4).toString("hex"),
      terms: parameters,
      turns: 0,
      interruptions: 0,
    };
    const changed = Object.keys({ ...parameters, ...run.record.terms }).find(
      (key) => parameters[key] !== run.record.terms[key],
    );
    if (changed) throw new Error(`${name} was started with a different ${changed}: give this run a --label`);
    if (run.isRunning) throw new Error(`${name} is running in process ${run.record.pid}`);
    return run;
  }

  listRuns() {
    const runs = listDirectory(join(this.root, "runs")).map((name) => new Run(this, name));
    if (runs.length === 0) throw new Error(`${this.root} contains no runs`);
    return runs.filter(({ record }) => record);
  }

  listSeats() {
    return listDirectory(this.seatsDirectory).flatMap((seatId) => {
      const directory = join(this.seatsDirectory, seatId);
      try {
        const { pid, run } = readJson(join(directory, "owner"));
        const idleMs = Date.now() - statSync(directory).mtimeMs;
        return isAlive(pid)
          ? { seatId, directory, run, idleMs, isTaken: existsSync(join(directory, "taken")) }
          : [];
      } catch {
        // The entry is not a seat directory, or has just been deleted.
        return [];
      }
    });
  }
}

class Run {
  constructor(store, name) {
    Object.assign(this, { store, name });
    if (!existsSync(this.resolvePath("run.json"))) return;
    this.record = readJson(this.resolvePath("run.json"));
    if (this.record.version !== FORMAT_VERSION)
      throw new Error(`${name} has format version ${this.record.version}, expected ${FORMAT_VERSION}`);
  }

  get project() {
    return join(this.store.root, "projects", this.record.id);
  }

  get home() {
    return join(this.store.root, "homes", this.record.id);
  }

  get isRunning() {
    return this.record.pid !== undefined && isAlive(this.record.pid);
  }

  resolvePath(name) {
    return join(this.store.root, "runs", this.name, name);
  }

  save(changes) {
    Object.assign(this.record, changes);
    mkdirSync(this.resolvePath(""), { recursive: true });
    writeFileAtomic.sync(this.resolvePath("run.json"), JSON.stringify(this.record, null, 1), {
      fsync: false,
    });
  }
}
