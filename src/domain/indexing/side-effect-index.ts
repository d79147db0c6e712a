import type { SizedCall } from "../projection/indexed-step.js";

const MAX_SIGNATURE_WORDS = 6;
/** More than a log can list. Lower-ranked side effects are dropped, so that ranking takes constant time. */
const MAX_RANKED_ENTRIES = 200;
/** A check or a file operation ranks like this many similar calls, since repeating it is usually harmless. */
const LOCAL_SCOPE_FACTOR = 4;
/** The newest of many similar calls ranks like one of this many, below a file operation that ran once. */
const NEWEST_SIMILAR_COUNT = LOCAL_SCOPE_FACTOR + 1;

/** A node in a trie of signatures. */
interface Prefix {
  /** The signatures that start with it, and those of them that share a longer prefix with another. */
  signatureCount: number;
  nestedCount: number;
  readonly children: Map<string, Prefix>;
}

interface Entry {
  readonly call: SizedCall;
  readonly prefixes: readonly Prefix[];
  readonly isLocal: boolean;
}

/**
 * Ranks the calls that are not proven to be read-only, most unusual first. Two side effects are similar if each has
 * the same longest shared prefix, so a hundred runs of different test files don't displace one `git push`.
 */
export class SideEffectIndex {
  private readonly root = createPrefix();
  /** Oldest first. */
  private entries: Entry[] = [];

  addCall(call: SizedCall): void {
    for (const { signature, scope } of call.analysis.sideEffects) {
      this.entries.push({ call, prefixes: this.addSignature(signature), isLocal: scope === "local" });
      if (this.entries.length < 2 * MAX_RANKED_ENTRIES) continue;
      const retained = new Set(this.rankEntries().slice(0, MAX_RANKED_ENTRIES));
      this.entries = this.entries.filter((entry) => retained.has(entry));
    }
  }

  listRanked(): SizedCall[] {
    return [...new Set(this.rankEntries().map(({ call }) => call))];
  }

  private addSignature(signature: readonly string[]): Prefix[] {
    let parent = this.root;
    return signature.slice(0, MAX_SIGNATURE_WORDS).map((word) => {
      const prefix = parent.children.getOrInsertComputed(word, createPrefix);
      // The second signature with a prefix also nests the first.
      if (++prefix.signatureCount > 1) parent.nestedCount += prefix.signatureCount === 2 ? 2 : 1;
      return (parent = prefix);
    });
  }

  /** Sorts by the number of similar side effects, then newest first. */
  private rankEntries(): Entry[] {
    const seenPrefixes = new Set<Prefix>();
    const ranked = this.entries.toReversed().map((entry) => {
      const prefix = entry.prefixes.findLast(({ signatureCount }) => signatureCount > 1);
      let similarCount = prefix ? prefix.signatureCount - prefix.nestedCount : 1;
      if (prefix && !seenPrefixes.has(prefix)) similarCount = Math.min(similarCount, NEWEST_SIMILAR_COUNT);
      if (prefix) seenPrefixes.add(prefix);
      return { entry, rank: similarCount * (entry.isLocal ? LOCAL_SCOPE_FACTOR : 1) };
    });
    return ranked.sort((left, right) => left.rank - right.rank).map(({ entry }) => entry);
  }
}

function createPrefix(): Prefix {
  return { signatureCount: 0, nestedCount: 0, children: new Map() };
}
