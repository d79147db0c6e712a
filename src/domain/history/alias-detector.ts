import type { FileCopy, KnownFile } from "./file-registry.js";

const MAX_COMPARED_READS = 10;
/** Shorter text is common to many files. */
const MIN_CHARS = { copy: 40, quote: 8 };

/** Infers from their content that two paths are a link and its target, which no host reports. */
export class AliasDetector {
  private readonly reads: FileCopy[] = [];
  private readonly readsByLength = new Map<number, FileCopy[]>();
  private indexedReadCount = 0;

  addRead(read: FileCopy): void {
    this.reads.push(read);
  }

  /** Returns a file that was read with the same content as `file` or, if `file` is unread, with `replacedText`. */
  findAlias(file: KnownFile, replacedText = ""): KnownFile | undefined {
    const ownRead = file.currentCopies.find(({ kind }) => kind === "read");
    if (!ownRead) {
      const line = /\S.*/.exec(replacedText)?.[0].trimEnd() ?? "";
      if (line.length < MIN_CHARS.quote) return undefined;
      return this.reads.slice(-MAX_COMPARED_READS).findLast(({ call }) => call.output.includes(line))?.file;
    }
    for (const read of this.reads.slice(this.indexedReadCount))
      this.readsByLength.getOrInsert(read.call.getContent().length, []).push(read);
    this.indexedReadCount = this.reads.length;
    const text = ownRead.call.getContent();
    if (text.length < MIN_CHARS.copy) return undefined;
    const candidates = this.readsByLength.get(text.length)?.slice(-MAX_COMPARED_READS);
    return candidates?.findLast((read) => read.file !== file && read.call.getContent() === text)?.file;
  }
}
