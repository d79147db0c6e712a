import { hash } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { ModelRecord, ModelRecordStore } from "../../application/ports/model-record-store.js";
import type { ModelRef } from "../../domain/history/transcript.js";
import { toFiniteNumber, toObject, toObjectArray, type JsonObject } from "../opencode/shared/json-guards.js";
import { parseModelLimits } from "../opencode/shared/model-catalog.js";

const FORMAT_VERSION = 1;
const PRICE_KEYS = ["above", "input", "cacheRead", "cacheWrite", "output"] as const;

/** Stores one file for each key, so that concurrent processes never overwrite each other's records. */
export class FileModelRecordStore implements ModelRecordStore {
  /** The last text for each file, which stands in for a file that can't be written. */
  private readonly latestTexts = new Map<string, string>();

  constructor(private readonly storeDirectory: string) {}

  readRecord(model: ModelRef, directory: string): ModelRecord | undefined {
    const parseFile = (file: string) =>
      parseRecord(() => this.latestTexts.get(file) ?? readFileSync(file, "utf8"));
    return this.listFiles(model, directory).values().map(parseFile).find(Boolean);
  }

  /** Runs for every request, so it skips a record that it has written before. */
  writeRecord(model: ModelRef, directory: string, { thresholdTokens, limits, prices }: ModelRecord): void {
    const text = JSON.stringify({ version: FORMAT_VERSION, thresholdTokens, limit: limits, prices });
    for (const file of this.listFiles(model, directory)) {
      if (this.latestTexts.get(file) === text) continue;
      this.latestTexts.set(file, text);
      try {
        mkdirSync(this.storeDirectory, { recursive: true });
        writeFileAtomic.sync(file, text, { fsync: false });
      } catch {
        // `stats` then assumes the model's limits, and says so.
      }
    }
  }

  /** Returns the file for the project `directory`, then the file for all projects. */
  private listFiles({ providerId, modelId }: ModelRef, directory: string): string[] {
    return [directory, ""].map((scope) =>
      join(this.storeDirectory, `${hash("sha1", JSON.stringify([providerId, modelId, scope]))}.json`),
    );
  }
}

/** Returns undefined if the text is unreadable or invalid, or has another format version. */
function parseRecord(readText: () => string): ModelRecord | undefined {
  try {
    const stored = toObject(JSON.parse(readText()));
    const { version, thresholdTokens, prices } = stored;
    if (version !== FORMAT_VERSION || typeof thresholdTokens !== "number") return undefined;
    return {
      thresholdTokens,
      limits: parseModelLimits(stored),
      prices: toObjectArray(prices).filter(isPriceTier),
    };
  } catch {
    return undefined;
  }
}

function isPriceTier(tier: JsonObject): tier is Record<(typeof PRICE_KEYS)[number], number> {
  return PRICE_KEYS.every((key) => toFiniteNumber(tier[key]) !== undefined);
}
