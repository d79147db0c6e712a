interface TrieNode<Value> {
  readonly text: string;
  readonly value: Value;
  /** The texts that differ from `text`, keyed by their character at an offset where they differ. */
  branches: { readonly offset: number; readonly nodes: Map<string | number, TrieNode<Value>> }[] | undefined;
}

/** The pseudo-offset whose discriminant is the text's length. */
const LENGTH = -1;
const MAX_CACHED_OFFSETS = 8;

/**
 * A map with long texts as keys. A native Map would hash every byte, which costs more than all the rest
 * of a request, and V8 hashes only the length of a text over 16 kB, which makes many versions of one
 * file quadratic. This looks at lengths and single characters, then compares once.
 */
export class TextMap<Value> {
  private readonly groups = new Map<string | number, TrieNode<Value>>();
  /** The offsets to try first, since versions of one file tend to differ at the same few. */
  private readonly offsets = [LENGTH];

  /** Returns the value stored for `text` in `group`, storing `value` first if there is none. */
  getOrInsert(group: string, text: string, value: Value): Value {
    let nodes = this.groups;
    let key: string | number = group;
    for (let node = nodes.get(key); node; node = nodes.get(key)) {
      const known = node.text;
      let branch = node.branches?.find(
        ({ offset }) => getDiscriminant(text, offset) !== getDiscriminant(known, offset),
      );
      if (!branch) {
        const offset = this.findDifference(known, text);
        if (offset === undefined) return node.value;
        branch = { offset, nodes: new Map() };
        (node.branches ??= []).push(branch);
      }
      nodes = branch.nodes;
      key = getDiscriminant(text, branch.offset);
    }
    nodes.set(key, { text, value, branches: undefined });
    return value;
  }

  private findDifference(left: string, right: string): number | undefined {
    const likely = this.offsets.find(
      (offset) => getDiscriminant(left, offset) !== getDiscriminant(right, offset),
    );
    if (likely !== undefined || left === right) return likely;

    // The engine compares slices far faster than a loop compares characters.
    let start = 0;
    for (let end = left.length; end - start > 1;) {
      const middle = (start + end) >>> 1;
      if (left.slice(start, middle) === right.slice(start, middle)) start = middle;
      else end = middle;
    }
    if (this.offsets.length < MAX_CACHED_OFFSETS) this.offsets.push(start);
    return start;
  }
}

function getDiscriminant(text: string, offset: number): number {
  if (offset === LENGTH) return text.length;
  return offset < text.length ? text.charCodeAt(offset) : -1;
}
