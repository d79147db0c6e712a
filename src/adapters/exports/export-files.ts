import { createReadStream, existsSync, statSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";

export const STANDARD_INPUT = "-";

const MAX_FILE_BYTES = 256 * 1024 * 1024;
const TOO_LARGE_MESSAGE = "it is larger than 256 MiB";

/** Returns `path` itself or, if it is a directory, the `.json` files directly in it. */
export async function listExportFiles(path: string): Promise<string[]> {
  if (path === STANDARD_INPUT || !(await stat(path)).isDirectory()) return [path];
  const names = (await readdir(path)).filter((name) => /^[^.].*\.json$/is.test(name));
  const paths = names.toSorted().map((name) => join(path, name));
  // A broken link stays in the list, so that it is reported.
  const files = paths.filter((file) => !existsSync(file) || statSync(file).isFile());
  if (files.length === 0) throw new Error("the directory has no .json file");
  return files;
}

export async function readExport(file: string): Promise<Uint8Array> {
  if (file === STANDARD_INPUT) return readWithinLimit(process.stdin);
  if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error(TOO_LARGE_MESSAGE);
  return readWithinLimit(createReadStream(file, { highWaterMark: 1024 * 1024 }));
}

/** Reads `stream` to its end. Throws beyond `MAX_FILE_BYTES`, since a pipe's size is not known in advance. */
export async function readWithinLimit(stream: Readable): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    byteCount += chunk.length;
    if (byteCount > MAX_FILE_BYTES) throw new Error(TOO_LARGE_MESSAGE);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
