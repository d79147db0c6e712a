import { homedir } from "node:os";
import { basename, delimiter, join, resolve } from "node:path";
import isBefore from "semver/functions/lt.js";
import which from "which";
import type { HostProgram } from "../../application/ports/host-program.js";
import type { ModelRef } from "../../domain/history/transcript.js";
import type { ModelCatalog, ModelInfo } from "../../domain/ports/model-catalog.js";
import { parseEmbeddedJson } from "../exports/embedded-json.js";
import { toObject, toNonEmptyString, type JsonObject } from "../opencode/shared/json-guards.js";
import { parseV1ModelInfo } from "../opencode/v1/v1-catalog.js";
import { hostEnablesThinkingDrop } from "../opencode/v1/v1-thinking.js";
import { parseV2ModelInfo } from "../opencode/v2/v2-catalog.js";
import { decodeText } from "../text/plain-text.js";
import { createProjectCatalog } from "./model-files.js";
import { runProgram } from "./run-program.js";

const MAX_ATTEMPTS = 4;
const WITHOUT_PROJECT_CONFIG = { OPENCODE_DISABLE_PROJECT_CONFIG: "1" };

const V1_DIALECT = {
  modelsArgs: ["models", "--verbose"],
  toModelInfo: parseV1ModelInfo,
};

/** Without `--standalone`, each command would start a background service and leave it running. */
const V2_DIALECT = {
  modelsArgs: ["api", "--standalone", "GET", "/api/model"],
  toModelInfo: parseV2ModelInfo,
};

/** Searches PATH and the directory of OpenCode's install script, unless `program` is given. */
export async function findHosts(program?: string): Promise<HostProgram[]> {
  const path = [process.env.PATH, join(homedir(), ".opencode", "bin")].join(delimiter);
  const findAll = (name: string) => which.sync(name, { path, all: true, nothrow: true }) ?? [];
  const programs = [...new Set(program ? [program] : ["opencode", "opencode2"].flatMap(findAll))];
  const results = await Promise.allSettled(programs.map((file) => OpencodeProgram.detect(file)));
  const hosts = results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
  return hosts.filter((host) => host === hosts.find(({ version }) => version === host.version));
}

/** Queries OpenCode through its command line. */
export class OpencodeProgram implements HostProgram {
  readonly isV1: boolean;
  readonly supportsTuiPlugins: boolean;
  private readonly dialect: typeof V1_DIALECT;
  private readonly projectCatalogs = new Map<string, ModelCatalog>();
  private globalCatalog: ModelCatalog | undefined;
  private catalog: Promise<JsonObject[]> | undefined;

  private constructor(
    readonly program: string,
    readonly version: string,
    private readonly env?: NodeJS.ProcessEnv,
  ) {
    this.isV1 = Number.parseInt(version) < 2;
    this.supportsTuiPlugins = !this.isOlderThan("1.19.0");
    this.dialect = this.isV1 ? V1_DIALECT : V2_DIALECT;
  }

  static async detect(program: string): Promise<OpencodeProgram> {
    const output = decodeText(await runProgram(program, ["--version"]));
    const [, version] = /^(?:opencode v?)?(\d+\.\d+\.\d+)/m.exec(output) ?? [];
    if (version === undefined) throw new Error("it prints no OpenCode version");
    return new OpencodeProgram(program, version);
  }

  isOlderThan(version: string): boolean {
    return isBefore(this.version, version);
  }

  enablesThinkingDrop(modelInfo: ModelInfo): boolean {
    return hostEnablesThinkingDrop(this.version, modelInfo);
  }

  getProjectCatalog(directory: string): ModelCatalog {
    const globalCatalog = (this.globalCatalog ??= new OpencodeProgram(
      this.program,
      this.version,
      WITHOUT_PROJECT_CONFIG,
    ));
    return this.projectCatalogs.getOrInsertComputed(directory, () =>
      createProjectCatalog(directory, globalCatalog),
    );
  }

  async importSession(file: string, directory: string): Promise<void> {
    const program = basename(this.program) === this.program ? this.program : resolve(this.program);
    const env = { ...WITHOUT_PROJECT_CONFIG, OPENCODE_PURE: "1", PWD: directory };
    await runProgram(program, ["import", file], { cwd: directory, env, detached: true });
  }

  async getModelInfo({ providerId, modelId }: ModelRef): Promise<ModelInfo | undefined> {
    const entries = await (this.catalog ??= this.queryObjects(this.dialect.modelsArgs));
    const entry = entries.find(({ providerID, id }) => providerID === providerId && id === modelId);
    return entry && this.dialect.toModelInfo(entry);
  }

  async listAgentModels(): Promise<[name: string, modelInfo: ModelInfo][] | undefined> {
    const entries = await this.queryObjects(this.dialect.modelsArgs).catch((error: unknown) => {
      if (!isStartupTimeout(error)) throw error;
    });
    return entries?.flatMap((entry) => {
      // Image and embedding models call no tools and have no context window.
      const { toolcall, tools } = toObject(entry.capabilities);
      const name = `${toNonEmptyString(entry.providerID)}/${toNonEmptyString(entry.id)}`;
      return (toolcall ?? tools) === false ? [] : [[name, this.dialect.toModelInfo(entry)]];
    });
  }

  /** Returns the objects that the command prints, whether in sequence, as an array or as an array in `data`. */
  private async queryObjects(args: readonly string[]): Promise<JsonObject[]> {
    const output = decodeText(await this.runWithRetry(args));
    try {
      return [...parseEmbeddedJson(output)].flatMap((value) => toObject(value).data ?? value).map(toObject);
    } catch {
      // The parser's own message quotes the output, which can contain an API key.
      throw new Error(`"opencode ${args.join(" ")}" printed invalid JSON`);
    }
  }

  private runWithRetry(args: readonly string[], remainingAttempts = MAX_ATTEMPTS): Promise<Uint8Array> {
    return runProgram(this.program, args, { env: this.env }).catch((error: unknown) => {
      if (remainingAttempts === 1 || !isStartupTimeout(error)) throw error;
      return this.runWithRetry(args, remainingAttempts - 1);
    });
  }
}

/** OpenCode 2 fails with this when its plugins start slowly. It has already waited, so a retry needs no delay. */
const isStartupTimeout = (error: unknown) => /\bHTTP 503\b/.test(String(error));
